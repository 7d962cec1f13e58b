#include "analysis/gain_replay.h"

#include "analysis/must.h"

enum {
    FOLLOW_NS = 1500,     /* From an operation's end to the start of one queued behind it. */
    GRAPH_NODE_NS = 1000, /* The same in a graph, with the node's share of the launch. */
    LATENCY_NS = 20000,   /* An operation that starts later than this was held up. */
    GLUE_NS = 200000,     /* Host code between two launches that a graph would replace. */
    NOTABLE_NS = 50000,
    NOTABLE_PART = 32, /* A smaller share of the time makes no finding. */
    /* The host may lead by one to two such periods, which averages a launch queue's length. */
    REVIEW_OPERATIONS = 680,
};

static_assert(KT_SCENARIOS <= 32, "a set of scenarios is a uint32_t");
#define ONLY(scenario) (1U << (scenario))
#define FOR_EACH(scenario, set)                                                                    \
    for (uint32_t rest = (set), scenario;                                                          \
         rest && ((scenario) = (uint32_t)__builtin_ctz(rest), true); rest &= rest - 1)

/* Causes for which a call waits until the GPU gets somewhere, and not for a fixed time. */
static const uint32_t WAITS = ONLY(KT_CAUSE_SYNC) | ONLY(KT_CAUSE_PAGEABLE_COPY) |
                              ONLY(KT_CAUSE_FREE) | ONLY(KT_CAUSE_LAUNCH_BLOCKING) |
                              ONLY(KT_CAUSE_QUEUE_FULL) | ONLY(KT_CAUSE_LOCAL_MEMORY);

/* Causes that hold up an operation after its call. */
static const uint32_t HOLDS = ONLY(KT_CAUSE_DEFAULT_STREAM) | ONLY(KT_CAUSE_HOST_FUNC) |
                              ONLY(KT_CAUSE_CHANNEL) | ONLY(KT_CAUSE_SM_FULL) |
                              ONLY(KT_CAUSE_UNEXPLAINED);

static inline void wake(struct kt_replay *replay, uint32_t scenarios)
{
    FOR_EACH (scenario, scenarios & ~replay->awake) {
        struct kt_replay_clocks *clocks = &replay->clocks[scenario];
        clocks->slept_ns = clocks->gpu_ns;
        clocks->woke_after = replay->operations;
        clocks->queued_ns = 0;
    }
    replay->awake |= scenarios;
    replay->seen_since_review |= scenarios;
}

static uint32_t scenarios_without(const struct kt_parts *parts)
{
    uint32_t scenarios = 0;
    for (unsigned i = 0; i < parts->count; i++)
        scenarios |= ONLY(kt_scenario_without(parts->causes[i]));
    return scenarios;
}

static int64_t part_removed_by(const struct kt_parts *parts, unsigned scenario)
{
    int64_t ns = 0;
    for (unsigned i = 0; i < parts->count; i++)
        ns += kt_scenario_without(parts->causes[i]) == scenario ? parts->ns[i] : 0;
    return ns;
}

/* Moves the host over its own code, up to a call. Returns how much of the call is news: another
 * thread may have launched meanwhile, which shows that the call did not hold up the process. */
static inline int64_t reach_call(struct kt_replay *replay, const struct kt_call *call)
{
    const int64_t code_ns = call->start_ns - replay->host_until_ns;
    const int64_t call_ns = call->end_ns - kt_max(call->start_ns, replay->host_until_ns);
    const bool launches = call->role == KT_ROLE_LAUNCH || call->role == KT_ROLE_MEMSET ||
                          (call->role == KT_ROLE_ASYNC_COPY && !call->blockage);
    if (call_ns <= 0)
        return 0;
    if (code_ns > GLUE_NS && replay->host_until_ns) {
        if (call->start_ns > replay->busy_until_ns)
            wake(replay, ONLY(KT_SCENARIO_HOST));
        if (replay->awake & ONLY(KT_SCENARIO_HOST))
            replay->clocks[KT_SCENARIO_HOST].host_ns += code_ns;
    } else if (launches && replay->follows_launch && replay->awake & ONLY(KT_SCENARIO_GRAPH)) {
        replay->clocks[KT_SCENARIO_GRAPH].host_ns +=
            kt_max(0, kt_max(0, code_ns) + kt_min(call_ns, call->ordinary_ns) - GRAPH_NODE_NS);
    }
    replay->follows_launch = launches;
    replay->host_until_ns = call->end_ns;
    return call_ns;
}

/* The scenarios in which a call, blocked or not, would not be there to wait. */
static uint32_t scenarios_dropping(const struct kt_replay *replay, const struct kt_call *call,
                                   bool is_pageable)
{
    if (call->role == KT_ROLE_ALLOC || call->role == KT_ROLE_FREE)
        return ONLY(KT_SCENARIO_MEMORY);
    if (is_pageable)
        return ONLY(KT_CAUSE_PAGEABLE_COPY);
    if (!kt_role_syncs(call->role) && call->role != KT_ROLE_BLOCKING_COPY)
        return 0;
    if (call->blockage)
        return scenarios_without(&call->blockage->parts) & WAITS;
    return ONLY(KT_CAUSE_SYNC) | (replay->follows_pageable_copy ? ONLY(KT_CAUSE_PAGEABLE_COPY) : 0);
}

/* Moves the host over a call that is slow, or that would wait if the GPU were busy. The trace does
 * not show all that it waits for, so it is taken to need whatever had ended when it returned. */
static void pass_call(struct kt_replay *replay, const struct kt_call *call, int64_t call_ns,
                      const struct kt_event *copy)
{
    const bool is_pageable = copy && kt_copy_is_pageable(copy);
    const uint32_t dropped = scenarios_dropping(replay, call, is_pageable);
    const uint32_t causes = call->blockage ? scenarios_without(&call->blockage->parts) : 0;
    const bool has_waited = call->role != KT_ROLE_ALLOC &&
                            (causes & WAITS || (causes & ONLY(KT_CAUSE_MODULE_LOAD) &&
                                                call->blockage->gpu_busy_ns > NOTABLE_NS));
    const bool waits = has_waited || kt_role_syncs(call->role) || call->role == KT_ROLE_FREE ||
                       (copy && copy->end_ns <= call->end_ns &&
                        (is_pageable || call->role == KT_ROLE_BLOCKING_COPY));
    /* Negative if the GPU was done before the call began. */
    const int64_t waited_ns =
        kt_min(kt_min(replay->busy_until_ns, call->end_ns) - call->start_ns, call_ns);
    FOR_EACH (scenario, replay->awake) {
        struct kt_replay_clocks *clocks = &replay->clocks[scenario];
        if (dropped & ONLY(scenario))
            clocks->host_ns += call->blockage && copy ? kt_max(0, call_ns - FOLLOW_NS) : call_ns;
        else if (causes & ONLY(scenario))
            clocks->host_ns += kt_min(call_ns, part_removed_by(&call->blockage->parts, scenario));
        else if (waits)
            clocks->host_ns = kt_min(clocks->host_ns + kt_max(0, waited_ns),
                                     clocks->gpu_ns + kt_max(0, -waited_ns));
    }
    replay->follows_pageable_copy = is_pageable;
}

void kt_replay_call(struct kt_replay *replay, const struct kt_call *call)
{
    if (call->tid != replay->last_tid && !kt_map_get(&replay->launching_threads, 0, call->tid))
        return;
    int64_t call_ns = reach_call(replay, call);
    if (!call_ns)
        return;
    if (call->blockage)
        wake(replay, scenarios_without(&call->blockage->parts));
    pass_call(replay, call, call_ns, nullptr);
}

/* In bytes a nanosecond, as PCIe 5, 4 and 3 reach with pinned memory. */
static uint64_t link_speed(const struct kt_gpu *gpu)
{
    return gpu->compute_major >= 9 ? 50 : gpu->compute_major == 8 ? 25 : 12;
}

/* How much less time an operation itself would take. */
static int64_t shortening(const struct kt_operation *operation, const struct kt_gpu *gpu,
                          unsigned scenario)
{
    const struct kt_event *event = operation->event;
    const int64_t run_ns = event->end_ns - event->start_ns;
    if (event->kind != KT_COPY)
        return scenario == KT_SCENARIO_COMMUNICATION && operation->is_communication ? run_ns : 0;
    if (scenario != KT_CAUSE_PAGEABLE_COPY || !kt_copy_is_pageable(event))
        return scenario == KT_SCENARIO_COPIES ? run_ns : 0;
    return kt_max(0, run_ns - LATENCY_NS - (int64_t)(event->bytes / link_speed(gpu)));
}

/* For how long an operation waited beside others that it could have joined. */
static int64_t held_for(const struct kt_operation *operation, unsigned scenario)
{
    int64_t ns = 0;
    for (unsigned i = 0; i < operation->hold_count; i++)
        if (kt_scenario_without(operation->holds[i].cause) == scenario)
            ns += operation->holds[i].to_ns - operation->holds[i].from_ns;
    return ns;
}

/* Wakes the scenarios in which the operation would start or end sooner. Returns those that remove
 * a cause of its delay. */
static inline uint32_t notice_costs(struct kt_replay *replay, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    const struct kt_call *call = operation->call;
    uint32_t costly = 0, causes = 0;
    for (unsigned i = 0; i < operation->hold_count; i++)
        if (operation->holds[i].cause != KT_CAUSE_UNEXPLAINED ||
            operation->holds[i].to_ns - operation->holds[i].from_ns > LATENCY_NS)
            causes |= ONLY(kt_scenario_without(operation->holds[i].cause));
    if (operation->idle_ns > LATENCY_NS)
        causes |= scenarios_without(&operation->delay) & (HOLDS | ONLY(KT_CAUSE_QUEUE_FULL));
    if (call && call->blockage)
        causes |= scenarios_without(&call->blockage->parts) & ~ONLY(KT_CAUSE_QUEUE_FULL);
    /* A GPU with no room is doing all that it can. */
    if (causes && operation->resource != KT_RESOURCE_EMPTY_SM)
        causes &= ~(ONLY(KT_CAUSE_SM_FULL) | ONLY(KT_CAUSE_OTHER_PROCESS));

    if (operation->idle_ns > GRAPH_NODE_NS &&
        operation->idle_ns > (event->end_ns - event->start_ns) / NOTABLE_PART)
        costly |= ONLY(KT_SCENARIO_GRAPH);
    if (event->kind == KT_COPY || operation->is_communication) {
        bool is_copy = event->kind == KT_COPY;
        int64_t *total_ns = is_copy ? &replay->copying_ns : &replay->communication_ns;
        *total_ns += operation->busy_ns;
        if (*total_ns > (event->end_ns - replay->first_ns) / NOTABLE_PART)
            costly |= ONLY(is_copy ? KT_SCENARIO_COPIES : KT_SCENARIO_COMMUNICATION);
    }
    if (costly | causes)
        wake(replay, costly | causes);
    return causes;
}

/* An operation waits for its call, for its stream, and for whatever had ended on the GPU before it,
 * since an event that held nothing up leaves no sign. It moves as far as the least slack allows. */
static inline void move_operation(struct kt_replay *replay, struct kt_replay_stream *stream,
                                  const struct kt_operation *operation, const struct kt_gpu *gpu,
                                  uint32_t causes)
{
    const struct kt_event *event = operation->event;
    const struct kt_call *call = operation->call;
    const int64_t start_ns = event->start_ns, until_ns = replay->busy_until_ns;
    /* Only time in which its GPU idled can be cut, and not that in which another process ran. */
    const int64_t gap_ns = kt_max(0, kt_min(start_ns - until_ns, operation->idle_ns));
    const int64_t queued_ns =
        call ? kt_min(start_ns, until_ns) - call->start_ns - call->ordinary_ns : 0;
    const int64_t late_ns = call ? start_ns - kt_max(call->end_ns, until_ns) - LATENCY_NS : 0;
    const int64_t unlaunched_ns = call && queued_ns <= 0 ? gap_ns - kt_max(0, late_ns) : 0;
    const bool is_graphable = call && call->role != KT_ROLE_GRAPH_LAUNCH;
    const bool may_shorten = event->kind == KT_COPY || operation->is_communication;

    FOR_EACH (scenario, replay->awake) {
        struct kt_replay_clocks *clocks = &replay->clocks[scenario];
        int64_t host_slack_ns = kt_max(0, queued_ns), gpu_slack_ns = unlaunched_ns - FOLLOW_NS;
        int64_t held_ns = 0;
        if (causes & ONLY(scenario)) {
            host_slack_ns = kt_max(host_slack_ns, part_removed_by(&operation->delay, scenario));
            host_slack_ns += queued_ns > 0 ? part_removed_by(&operation->idle.parts, scenario) : 0;
            gpu_slack_ns = gap_ns - FOLLOW_NS;
            held_ns = held_for(operation, scenario);
        } else if (scenario == KT_SCENARIO_GRAPH && is_graphable) {
            gpu_slack_ns = (gap_ns < LATENCY_NS ? gap_ns : unlaunched_ns) - GRAPH_NODE_NS;
            host_slack_ns += queued_ns > 0 && gap_ns < LATENCY_NS ? gap_ns : 0;
        }
        const int64_t own_ns =
            stream->operation > clocks->woke_after ? stream->shifts_ns[scenario] : clocks->slept_ns;
        /* What has been let past other work takes the rest of its stream along. */
        int64_t shift_ns =
            (stream->end_ns == until_ns || start_ns < until_ns ? kt_max(clocks->gpu_ns, own_ns)
                                                               : clocks->gpu_ns) +
            kt_max(0, gpu_slack_ns) + held_ns;
        shift_ns = kt_min(shift_ns, own_ns + kt_max(0, start_ns - stream->end_ns));
        if (call)
            shift_ns = kt_min(shift_ns, clocks->host_ns + host_slack_ns);
        if (may_shorten)
            shift_ns = kt_min(shift_ns + shortening(operation, gpu, scenario),
                              event->end_ns - replay->first_ns);
        stream->shifts_ns[scenario] = shift_ns;

        const int64_t gain_ns = kt_max(until_ns, event->end_ns) -
                                kt_max(until_ns - clocks->gpu_ns, event->end_ns - shift_ns);
        if (operation->ends_startup_gap)
            clocks->startup_ns += gain_ns - clocks->gpu_ns;
        clocks->gpu_ns = gain_ns;
    }
}

/* Holds the host's lead to what a launch queue takes, and lets settled scenarios sleep. */
static void review(struct kt_replay *replay, const struct kt_operation *operation)
{
    const bool is_queued = operation->call && operation->call->role != KT_ROLE_GRAPH_LAUNCH;
    FOR_EACH (scenario, replay->awake) {
        struct kt_replay_clocks *clocks = &replay->clocks[scenario];
        if (is_queued && scenario != KT_SCENARIO_GRAPH && scenario != KT_CAUSE_QUEUE_FULL)
            clocks->host_ns = kt_min(
                clocks->host_ns, kt_max(clocks->gpu_ns, replay->host_until_ns - clocks->queued_ns));
        clocks->queued_ns = operation->event->start_ns - clocks->gpu_ns;
        if (!(replay->seen_since_review & ONLY(scenario)) && clocks->host_ns == clocks->gpu_ns)
            replay->awake &= ~ONLY(scenario);
    }
    replay->seen_since_review = 0;
}

void kt_replay_operation(struct kt_replay *replay, struct kt_replay_stream *stream,
                         const struct kt_operation *operation, const struct kt_gpu *gpu)
{
    const struct kt_event *event = operation->event;
    const struct kt_call *call = operation->call;
    if (call && (call->tid != replay->last_tid || !replay->operations)) {
        replay->last_tid = call->tid;
        kt_must(kt_map_put(&replay->launching_threads, 0, call->tid, replay));
    }
    if (!replay->operations)
        replay->first_ns = replay->busy_until_ns = event->start_ns;
    const uint32_t causes = notice_costs(replay, operation);
    const int64_t call_ns = call ? reach_call(replay, call) : 0;
    if (replay->awake)
        move_operation(replay, stream, operation, gpu, replay->operations ? causes : 0);

    stream->end_ns = kt_max(stream->end_ns, event->end_ns);
    stream->operation = ++replay->operations;
    replay->busy_until_ns = kt_max(replay->busy_until_ns, event->end_ns);
    if (call_ns && replay->awake && (call->blockage || event->kind == KT_COPY))
        pass_call(replay, call, call_ns, event->kind == KT_COPY ? event : nullptr);
    else
        replay->follows_pageable_copy = false;
    if (replay->operations % REVIEW_OPERATIONS == 0)
        review(replay, operation);
}
