#ifndef KT_SHORTFALLS_H
#define KT_SHORTFALLS_H

#include "format/writer.h"

/* What sampling had to leave out. Tracing goes on in every case. */

enum kt_shortfall {
    KT_CUPTI_TOO_OLD,
    KT_NO_RIGHTS,
    KT_GPU_TAKEN,
    KT_SAMPLER_REFUSED,
    KT_SAMPLER_FAILED,
    KT_SAMPLER_OVERFLOWED,
    KT_SAMPLES_HELD_BACK, /* From here on they give no warning: the closing line counts them. */
    KT_SAMPLES_DROPPED,
    KT_SAMPLES_WITHOUT_ROOM,
    KT_SAMPLES_WITHOUT_MODULE,
    KT_SHORTFALLS,
};

/* Call it before each recording. */
void kt_shortfalls_clear(void);

/* From any thread. `reason` is nullptr or a constant that ends the shortfall's own words. */
void kt_shortfalls_note(enum kt_shortfall shortfall, const char *reason);
void kt_shortfalls_count(enum kt_shortfall shortfall, uint64_t samples);

/* For the worker thread: hands them to the writer as losses, and returns their number. */
unsigned kt_shortfalls_report(struct kt_writer *writer);

#endif /* KT_SHORTFALLS_H */
