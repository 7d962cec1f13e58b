#ifndef KT_APIS_H
#define KT_APIS_H

#include <stdint.h>

/* The driver functions that are traced, and where their arguments lie. */

enum kt_api_role {
    KT_API_PLAIN,
    KT_API_LAUNCHES_KERNEL,
    KT_API_SYNCS,
    KT_API_POLLS, /* Too frequent to record, but may be the first to tell of a fault. */
    KT_API_CREATES_STREAM,
    KT_API_BEGINS_CAPTURE,
    KT_API_ENDS_CAPTURE,
    KT_API_CREATES_CONTEXT,
    KT_API_ENDS_CONTEXT,
    KT_API_OPENS_WINDOW,
    KT_API_CLOSES_WINDOW,
};

/* Each uint8_t but `role` and `item_bytes` is 1 more than an offset into CUPTI's structure of the
 * function's arguments, or 0 if it has no such argument. */
struct kt_api {
    const char *name;
    uint8_t role;
    uint8_t stream, launch_config, new_stream, stream_flags;
    uint8_t event; /* Or the handle of the memory that is mapped. */
    uint8_t count, item_bytes;
    uint8_t new_pitch; /* In place of item_bytes. */
    uint8_t address, new_address;
    uint8_t device, context, memory_properties; /* Where it acts, if not on the current device. */
    bool uses_default_stream, destroys_stream;
    bool is_per_thread; /* The null stream means this thread's default stream. */
};

/* The last id is for the runtime's cudaDeviceSynchronize, which is traced only under a CUPTI too
 * old to know the driver function that it may call. */
enum { KT_API_IDS = 2048, KT_API_DEVICE_SYNC = KT_API_IDS - 1 };

/* By callback id. A function that is not traced has no name. */
extern struct kt_api kt_apis[KT_API_IDS];

/* Fills kt_apis from the names that the loaded CUPTI gives its ids, which may be newer than the
 * headers that ktrace was built with. */
void kt_apis_learn(void);

#endif /* KT_APIS_H */
