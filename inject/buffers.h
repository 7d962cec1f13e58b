#ifndef KT_BUFFERS_H
#define KT_BUFFERS_H

#include <cupti.h>

/* The pool of zeroed buffers that CUPTI fills with activity records. */

enum { KT_BUFFER_BYTES = 256 << 10, KT_MAX_BUFFER_RECORDS = KT_BUFFER_BYTES / 32 };

struct kt_buffer {
    uint8_t *bytes;
    size_t length;
    /* A word for each record, zero at first and kept until the buffer has come back. nullptr for a
     * buffer that was never looked into while CUPTI held it. */
    uint32_t *notes;
    int64_t lent_ns;
    bool predates_recording; /* So some of its records may too. */
};

/* Returns false if CUPTI gave the buffer back with operations under way. It is then set
 * aside for as long as CUPTI runs, in case CUPTI still writes to it. */
typedef bool kt_buffer_visitor(const struct kt_buffer *buffer, void *context);

/* Call it before each recording. `cupti_is_fresh` if it can know of no earlier buffer. */
bool kt_buffers_start(bool cupti_is_fresh);

/* CUPTI's two callbacks. */
void CUPTIAPI kt_buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records);
void CUPTIAPI kt_buffers_take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                                   size_t length);

/* Until the next start, no buffer is used twice: a launch that a forced flush overtakes may still
 * write to the buffer that the flush took from it. */
void kt_buffers_stop_recycling(void);

/* For the worker thread. Both go through the buffers in the order in which they were lent. */
void kt_buffers_drain_returned(kt_buffer_visitor *visit, void *context);
void kt_buffers_visit_held(kt_buffer_visitor *visit, void *context);

/* How many buffers CUPTI has. */
size_t kt_buffers_count_lent(void);

/* CUPTI completes a thread's records in the order of their launch. So behind a kernel that runs for
 * ever it keeps all that the thread runs in other streams. This says that it has gone too far. */
bool kt_buffers_are_hoarded(void);

#endif /* KT_BUFFERS_H */
