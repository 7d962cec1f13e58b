#ifndef KT_GAIN_REPLAY_H
#define KT_GAIN_REPLAY_H

#include "analysis/result.h"
#include "base/array.h"
#include "base/map.h"

/* One process, replayed under several scenarios at once. A replay keeps no times of its own, only
 * shifts: how much sooner than in the trace something would happen. */

/* A scenario below KT_CAUSES is the run without that cause. */
enum kt_scenario {
    KT_SCENARIO_GRAPH = KT_CAUSE_CALL,  /* Each run of launches is one graph launch. */
    KT_SCENARIO_HOST = KT_CAUSE_HOST,   /* No stretch of host code is long. */
    KT_SCENARIO_MEMORY = KT_CAUSE_FREE, /* Nothing is allocated or freed: one fix for both. */
    KT_SCENARIO_COPIES = KT_CAUSES,     /* They take no time. */
    KT_SCENARIO_COMMUNICATION,          /* Nor does that. */
    KT_SCENARIOS
};

static inline unsigned kt_scenario_without(enum kt_cause cause)
{
    return cause == KT_CAUSE_ALLOC ? (unsigned)KT_SCENARIO_MEMORY : (unsigned)cause;
}

struct kt_replay_clocks {
    int64_t host_ns;     /* The shift of the process's next call. */
    int64_t gpu_ns;      /* That of the end of all its work so far, which is the gain. */
    int64_t startup_ns;  /* How much of that was gained in start-up. */
    int64_t queued_ns;   /* When the operation of the last review would have started. */
    int64_t slept_ns;    /* The one shift that everything had while the scenario slept. */
    uint64_t woke_after; /* So many operations. */
};

struct kt_replay_stream {
    int64_t end_ns;
    uint64_t operation; /* Its latest, as the process counts them. */
    int64_t shifts_ns[KT_SCENARIOS];
};

/* All zeros is one that has not begun. */
struct kt_replay {
    uint64_t operations;
    int64_t first_ns, busy_until_ns, copying_ns, communication_ns;

    int64_t host_until_ns; /* The end of the latest call that was replayed. */
    bool follows_launch, follows_pageable_copy;
    uint32_t last_tid;
    struct kt_map launching_threads;

    /* Sets of scenarios. One sleeps, and costs nothing, while its cause does not show. */
    uint32_t awake, seen_since_review;
    struct kt_replay_clocks clocks[KT_SCENARIOS];
};

void kt_replay_operation(struct kt_replay *replay, struct kt_replay_stream *stream,
                         const struct kt_operation *operation, const struct kt_gpu *gpu);
void kt_replay_call(struct kt_replay *replay, const struct kt_call *call);

#endif /* KT_GAIN_REPLAY_H */
