#include "analysis/cause.h"

#include <stddef.h>

const char *kt_cause_name(enum kt_cause cause)
{
    static const char *const names[KT_CAUSES + 1] = {
        [KT_CAUSE_CALL] = "call",
        [KT_CAUSE_QUEUE_FULL] = "queue-full",
        [KT_CAUSE_MODULE_LOAD] = "module-load",
        [KT_CAUSE_JIT] = "jit",
        [KT_CAUSE_LOCAL_MEMORY] = "local-memory",
        [KT_CAUSE_LAUNCH_BLOCKING] = "launch-blocking",
        [KT_CAUSE_DRIVER_LOCK] = "driver-lock",
        [KT_CAUSE_SYNC] = "sync",
        [KT_CAUSE_PAGEABLE_COPY] = "pageable-copy",
        [KT_CAUSE_FREE] = "free",
        [KT_CAUSE_ALLOC] = "alloc",
        [KT_CAUSE_INIT] = "init",
        [KT_CAUSE_PROFILER] = "profiler",
        [KT_CAUSE_STREAM] = "stream",
        [KT_CAUSE_EVENT] = "event",
        [KT_CAUSE_DEFAULT_STREAM] = "default-stream",
        [KT_CAUSE_HOST_FUNC] = "host-func",
        [KT_CAUSE_GRAPH] = "graph",
        [KT_CAUSE_CHANNEL] = "channel",
        [KT_CAUSE_SM_FULL] = "sm-full",
        [KT_CAUSE_DISPATCH] = "dispatch",
        [KT_CAUSE_OTHER_PROCESS] = "other-process",
        [KT_CAUSE_CLOCK_SKEW] = "clock-skew",
        [KT_CAUSE_HOST] = "host",
        [KT_CAUSE_NOT_TRACED] = "not-traced",
        [KT_CAUSE_UNEXPLAINED] = "unexplained",
        [KT_CAUSES] = nullptr,
    };
    return names[cause];
}

kt_sum kt_ledger_total(const struct kt_ledger *ledger)
{
    kt_sum total = 0;
    for (int cause = 0; cause < KT_CAUSES; cause++)
        total += ledger->ns[cause];
    return total;
}

enum kt_cause kt_ledger_largest(const struct kt_ledger *ledger)
{
    enum kt_cause largest = KT_CAUSES;
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        if (ledger->ns[cause] && (largest == KT_CAUSES || ledger->ns[cause] > ledger->ns[largest]))
            largest = cause;
    return largest;
}
