#ifndef KT_CAUSE_H
#define KT_CAUSE_H

#include <stdint.h>

/* docs/causes.md describes each. */
enum kt_cause {
    KT_CAUSE_CALL,

    KT_CAUSE_QUEUE_FULL,
    KT_CAUSE_MODULE_LOAD,
    KT_CAUSE_JIT,
    KT_CAUSE_LOCAL_MEMORY,
    KT_CAUSE_LAUNCH_BLOCKING,
    KT_CAUSE_DRIVER_LOCK,
    KT_CAUSE_SYNC,
    KT_CAUSE_PAGEABLE_COPY,
    KT_CAUSE_FREE,
    KT_CAUSE_ALLOC,
    KT_CAUSE_INIT,
    KT_CAUSE_PROFILER,

    KT_CAUSE_STREAM,
    KT_CAUSE_EVENT,
    KT_CAUSE_DEFAULT_STREAM,
    KT_CAUSE_HOST_FUNC,
    KT_CAUSE_GRAPH,
    KT_CAUSE_CHANNEL,
    KT_CAUSE_SM_FULL,
    KT_CAUSE_DISPATCH,
    KT_CAUSE_OTHER_PROCESS,
    KT_CAUSE_CLOCK_SKEW,

    KT_CAUSE_HOST,
    KT_CAUSE_NOT_TRACED,
    KT_CAUSE_UNEXPLAINED,
    KT_CAUSES
};

const char *kt_cause_name(enum kt_cause cause);

static inline bool kt_cause_blocks_calls(enum kt_cause cause)
{
    return cause >= KT_CAUSE_QUEUE_FULL && cause <= KT_CAUSE_PROFILER;
}

/* A sum of times, which can pass 2^63. */
__extension__ typedef __int128 kt_sum;

static inline int64_t kt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t kt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline kt_sum kt_abs(kt_sum ns)
{
    return ns < 0 ? -ns : ns;
}

/* One stretch of time, shared out among causes in the order in which they first arose. Setting
 * `count` to 0 empties it. */
struct kt_parts {
    uint8_t count;
    uint8_t causes[KT_CAUSES];
    int64_t ns[KT_CAUSES];
};

static inline void kt_parts_add(struct kt_parts *parts, enum kt_cause cause, int64_t ns)
{
    if (ns == 0)
        return;
    for (unsigned i = 0; i < parts->count; i++) {
        if (parts->causes[i] == cause) {
            parts->ns[i] += ns;
            return;
        }
    }
    parts->causes[parts->count] = (uint8_t)cause;
    parts->ns[parts->count++] = ns;
}

/* KT_CAUSES if there are no parts. */
static inline enum kt_cause kt_parts_largest(const struct kt_parts *parts)
{
    unsigned largest = 0;
    for (unsigned i = 1; i < parts->count; i++)
        if (parts->ns[i] > parts->ns[largest])
            largest = i;
    return parts->count ? (enum kt_cause)parts->causes[largest] : KT_CAUSES;
}

/* Time by cause, summed over a trace. */
struct kt_ledger {
    kt_sum ns[KT_CAUSES];
};

static inline void kt_ledger_add(struct kt_ledger *ledger, const struct kt_parts *parts)
{
    for (unsigned i = 0; i < parts->count; i++)
        ledger->ns[parts->causes[i]] += parts->ns[i];
}

kt_sum kt_ledger_total(const struct kt_ledger *ledger);

/* KT_CAUSES if the ledger is empty. */
enum kt_cause kt_ledger_largest(const struct kt_ledger *ledger);

#endif /* KT_CAUSE_H */
