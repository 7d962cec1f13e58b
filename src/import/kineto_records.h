#ifndef KT_KINETO_RECORDS_H
#define KT_KINETO_RECORDS_H

#include "import/json.h"

/* Picks what ktrace uses out of a Kineto trace's JSON, whatever the order of its keys. */

enum kt_kineto_category {
    KT_KINETO_UNUSED = 1,
    KT_KINETO_CALL,
    KT_KINETO_KERNEL,
    KT_KINETO_COPY,
    KT_KINETO_MEMSET,
    KT_KINETO_SYNC,
    KT_KINETO_EVENT_RECORD,
    KT_KINETO_OVERHEAD,
    KT_KINETO_ANNOTATION,
    KT_KINETO_WINDOW,   /* The span in which the profiler ran. */
    KT_KINETO_METADATA, /* An event with no category. */
    KT_KINETO_DEVICE,   /* An element of deviceProperties. */
};

enum kt_kineto_number {
    KT_KINETO_START_NS,
    KT_KINETO_DURATION_NS,
    KT_KINETO_PID,
    KT_KINETO_TID,
    KT_KINETO_CORRELATION,
    KT_KINETO_DEVICE_ID,
    KT_KINETO_CONTEXT,
    KT_KINETO_STREAM,
    KT_KINETO_CHANNEL,
    KT_KINETO_BYTES,
    KT_KINETO_REGISTERS,
    KT_KINETO_SHARED_BYTES,
    KT_KINETO_GRAPH,
    KT_KINETO_GRAPH_NODE,
    KT_KINETO_AWAITED_STREAM,
    KT_KINETO_AWAITED_RECORD, /* The correlation id of the call that recorded the event. */
    KT_KINETO_GRID,
    KT_KINETO_BLOCK = KT_KINETO_GRID + 3,
    KT_KINETO_COMPUTE_MAJOR = KT_KINETO_BLOCK + 3,
    KT_KINETO_COMPUTE_MINOR,
    KT_KINETO_SM_COUNT,
    KT_KINETO_THREADS_PER_SM,
    KT_KINETO_REGISTERS_PER_SM,
    KT_KINETO_SHARED_BYTES_PER_SM,
    KT_KINETO_THREADS_PER_BLOCK,
    KT_KINETO_WARP_SIZE,
    KT_KINETO_NUMBERS,
};

struct kt_kineto_record {
    enum kt_kineto_category category;
    struct kt_word name;
    struct kt_word label;               /* args.name */
    int64_t numbers[KT_KINETO_NUMBERS]; /* KT_NO_TIME where absent. */
};

/* The trace's top-level values. */
enum kt_kineto_fact {
    KT_KINETO_BASE_NS = 1,
    KT_KINETO_HOST,
    KT_KINETO_RANK,
    KT_KINETO_DRIVER_VERSION,
    KT_KINETO_CUPTI_VERSION,
    KT_KINETO_WARNING, /* A line of the profiler's log. */
};

/* The callbacks return 0, or -1 with the error filled. */
struct kt_kineto_handler {
    int (*record)(void *context, const struct kt_kineto_record *record);
    int (*fact)(void *context, enum kt_kineto_fact fact, struct kt_word value);
};

/* Returns 0, or -1 with *err filled, as for JSON that has no list of events. */
int kt_kineto_read_records(const struct kt_import *import, const struct kt_kineto_handler *handler,
                           void *context, struct kt_json_outcome *outcome, struct kt_error *err);

#endif /* KT_KINETO_RECORDS_H */
