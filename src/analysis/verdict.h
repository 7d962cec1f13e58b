#ifndef KT_VERDICT_H
#define KT_VERDICT_H

#include "analysis/stats.h"

enum kt_bottleneck { KT_GPU_BOUND, KT_HOST_BOUND, KT_SYNC_BOUND, KT_STALLED, KT_BOTTLENECKS };

/* nullptr for KT_BOTTLENECKS. */
const char *kt_bottleneck_name(enum kt_bottleneck bottleneck);

/* The group to which idle time of this cause counts. */
enum kt_bottleneck kt_bottleneck_of(enum kt_cause cause);

/* The host's code, its calls and the start latency are one problem with one fix, so the largest of
 * the three speaks for all. */
static inline bool kt_cause_speaks_for(enum kt_cause speaker, enum kt_cause cause)
{
    return cause == speaker ||
           (kt_bottleneck_of(speaker) == KT_HOST_BOUND && kt_bottleneck_of(cause) == KT_HOST_BOUND);
}

struct kt_verdict {
    enum kt_bottleneck bottleneck;    /* KT_BOTTLENECKS if nothing ran. */
    kt_sum judged_ns;                 /* The sum of the next. */
    kt_sum shares_ns[KT_BOTTLENECKS]; /* Busy time, and then idle time by group. */
    kt_sum startup_ns;
    bool includes_startup; /* Because little else remains. */
};

/* Over all GPUs. */
struct kt_verdict kt_verdict_of_trace(const struct kt_stats *stats);
struct kt_verdict kt_verdict_of_gpu(const struct kt_gpu_stats *gpu, bool includes_startup);

/* The idle time of a cause on which a verdict rests. */
kt_sum kt_judged_idle_ns(const struct kt_gpu_stats *gpu, enum kt_cause cause,
                         bool includes_startup);

#endif /* KT_VERDICT_H */
