#include "analysis/verdict.h"

enum { LEAST_STEADY_NS = 1000000, MOST_STARTUP_TIMES_STEADY = 200 };

const char *kt_bottleneck_name(enum kt_bottleneck bottleneck)
{
    static const char *const names[] = {"gpu-bound", "host-bound", "sync-bound", "stalled",
                                        nullptr};
    return names[bottleneck];
}

enum kt_bottleneck kt_bottleneck_of(enum kt_cause cause)
{
    switch (cause) {
    case KT_CAUSE_SYNC:
    case KT_CAUSE_PAGEABLE_COPY:
    case KT_CAUSE_LAUNCH_BLOCKING:
        return KT_SYNC_BOUND;
    case KT_CAUSE_HOST:
    case KT_CAUSE_CALL:
    case KT_CAUSE_DISPATCH:
        return KT_HOST_BOUND;
    default:
        return KT_STALLED;
    }
}

kt_sum kt_judged_idle_ns(const struct kt_gpu_stats *gpu, enum kt_cause cause, bool includes_startup)
{
    return gpu->idle.ns[cause] - (includes_startup ? 0 : gpu->startup_idle.ns[cause]);
}

static struct kt_verdict judge(const struct kt_gpu_stats *const *gpus, size_t count,
                               bool includes_startup)
{
    struct kt_verdict verdict = {.bottleneck = KT_BOTTLENECKS,
                                 .includes_startup = includes_startup};
    kt_sum *shares = verdict.shares_ns;
    for (size_t i = 0; i < count; i++) {
        if (!gpus[i])
            continue;
        verdict.bottleneck = KT_GPU_BOUND;
        verdict.startup_ns += kt_ledger_total(&gpus[i]->startup_idle);
        shares[KT_GPU_BOUND] += gpus[i]->added_busy_ns;
        for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
            shares[kt_bottleneck_of(cause)] += kt_judged_idle_ns(gpus[i], cause, includes_startup);
    }

    kt_sum idle_ns = shares[KT_HOST_BOUND] + shares[KT_SYNC_BOUND] + shares[KT_STALLED];
    verdict.judged_ns = shares[KT_GPU_BOUND] + idle_ns;
    if (idle_ns && idle_ns * 10 >= verdict.judged_ns) {
        verdict.bottleneck = KT_HOST_BOUND;
        for (enum kt_bottleneck group = KT_SYNC_BOUND; group < KT_BOTTLENECKS; group++)
            if (shares[group] > shares[verdict.bottleneck])
                verdict.bottleneck = group;
    }
    return verdict;
}

struct kt_verdict kt_verdict_of_gpu(const struct kt_gpu_stats *gpu, bool includes_startup)
{
    return judge(&gpu, 1, includes_startup);
}

struct kt_verdict kt_verdict_of_trace(const struct kt_stats *stats)
{
    const struct kt_gpu_stats *const *gpus = (const struct kt_gpu_stats *const *)stats->gpus.items;
    struct kt_verdict steady = judge(gpus, stats->gpus.count, false);
    bool little_remains = steady.startup_ns > steady.judged_ns &&
                          (steady.judged_ns < LEAST_STEADY_NS ||
                           steady.startup_ns > MOST_STARTUP_TIMES_STEADY * steady.judged_ns);
    return little_remains ? judge(gpus, stats->gpus.count, true) : steady;
}
