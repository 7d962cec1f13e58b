#include "analysis/gain.h"

#include "analysis/gain_replay.h"
#include "analysis/must.h"

struct kt_gains {
    const struct kt_trace *trace;
    KT_ARRAY(struct kt_replay *) replays;      /* By process; nullptr until its first operation. */
    KT_ARRAY(uint32_t) processes;              /* In order of their first operations. */
    KT_ARRAY(struct kt_replay_stream) streams; /* Their `count` is not kept, nor that of replays. */
};

struct kt_gains *kt_gains_create(const struct kt_trace *trace)
{
    struct kt_gains *gains = KT_NEW(struct kt_gains);
    gains->trace = trace;
    return gains;
}

void kt_gains_destroy(struct kt_gains *gains)
{
    if (!gains)
        return;
    for (size_t i = 0; i < gains->processes.count; i++) {
        struct kt_replay *replay = gains->replays.items[gains->processes.items[i]];
        kt_map_clear(&replay->launching_threads, nullptr);
        free(replay);
    }
    free((void *)gains->replays.items);
    free(gains->processes.items);
    free(gains->streams.items);
    free(gains);
}

void kt_gains_add_operation(struct kt_gains *gains, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    kt_must(KT_RESERVE(gains->replays, event->process + (size_t)1) &&
            KT_RESERVE(gains->streams, operation->stream_index + (size_t)1));
    struct kt_replay **replay = &gains->replays.items[event->process];
    if (!*replay) {
        *replay = KT_NEW(struct kt_replay);
        kt_must(KT_PUSH(gains->processes, event->process));
    }
    kt_replay_operation(*replay, &gains->streams.items[operation->stream_index], operation,
                        &gains->trace->gpus[event->gpu]);
}

void kt_gains_add_call(struct kt_gains *gains, const struct kt_call *call)
{
    bool matters = call->blockage || kt_role_syncs(call->role) || call->role == KT_ROLE_ALLOC ||
                   call->role == KT_ROLE_FREE;
    if (matters && !call->is_nested && call->process < gains->replays.capacity &&
        gains->replays.items[call->process])
        kt_replay_call(gains->replays.items[call->process], call);
}

static int64_t gain_of(const struct kt_replay *replay, unsigned scenario, bool includes_startup)
{
    const struct kt_replay_clocks *clocks = &replay->clocks[scenario];
    return kt_max(0, clocks->gpu_ns - (includes_startup ? 0 : kt_max(0, clocks->startup_ns)));
}

/* A job ends with its last process. */
static int64_t gain_of_job(const struct kt_gains *gains, unsigned scenario, bool includes_startup)
{
    int64_t best_ns = 0, end_ns = 0, new_end_ns = 0, inherited_ns = 0;
    for (size_t i = 0; i < gains->processes.count; i++)
        best_ns = kt_max(best_ns, gain_of(gains->replays.items[gains->processes.items[i]], scenario,
                                          includes_startup));
    for (size_t i = 0; i < gains->processes.count; i++) {
        const uint32_t process = gains->processes.items[i];
        const struct kt_replay *replay = gains->replays.items[process];
        /* One that started when all others were done is taken to have waited for them. */
        if (gains->trace->processes[process].start_ns >= end_ns)
            inherited_ns = end_ns - new_end_ns;
        /* A rank gains what it spent waiting for the one that gains most. */
        int64_t gain_ns = kt_min(
            best_ns, gain_of(replay, scenario, includes_startup) +
                         (scenario == KT_SCENARIO_COMMUNICATION ? 0 : replay->communication_ns));
        end_ns = kt_max(end_ns, replay->busy_until_ns);
        new_end_ns = kt_max(new_end_ns, replay->busy_until_ns - gain_ns - inherited_ns);
    }
    return end_ns - new_end_ns;
}

/* nullptr for what no replay covers. */
static const char *premise_of(unsigned scenario)
{
    static const char *const premises[KT_SCENARIOS] = {
        [KT_SCENARIO_GRAPH] = "with the launches in a graph",
        [KT_SCENARIO_HOST] = "with the long stretches of host code out of the way",
        [KT_SCENARIO_MEMORY] = "with the memory allocated once",
        [KT_SCENARIO_COPIES] = "with the copies gone or hidden",
        [KT_SCENARIO_COMMUNICATION] = "with the communication hidden",
        [KT_CAUSE_SYNC] = "with no such syncs",
        [KT_CAUSE_PAGEABLE_COPY] = "with pinned copies and no wait for them",
        [KT_CAUSE_LAUNCH_BLOCKING] = "with launches that do not wait",
        [KT_CAUSE_QUEUE_FULL] = "with a longer queue",
    };
    if (premises[scenario])
        return premises[scenario];
    bool has_no_replay = scenario == KT_CAUSE_STREAM || scenario == KT_CAUSE_EVENT ||
                         scenario == KT_CAUSE_GRAPH || scenario == KT_CAUSE_CLOCK_SKEW ||
                         scenario == KT_CAUSE_NOT_TRACED || scenario == KT_CAUSE_OTHER_PROCESS;
    return has_no_replay ? nullptr : "with no such stalls";
}

static struct kt_gain estimate(const struct kt_gains *gains, const struct kt_findings *findings,
                               unsigned scenario)
{
    const char *premise = premise_of(scenario);
    return (struct kt_gain){
        premise ? gain_of_job(gains, scenario, findings->verdict.includes_startup) : KT_NO_TIME,
        premise};
}

struct kt_gain kt_gains_estimate(const struct kt_gains *gains, const struct kt_findings *findings,
                                 size_t index)
{
    const struct kt_finding *finding = &findings->items[index];
    if (gains && finding->topic == KT_TOPIC_COPIES)
        return estimate(gains, findings, KT_SCENARIO_COPIES);
    if (gains && finding->topic == KT_TOPIC_COMMUNICATION)
        return estimate(gains, findings, KT_SCENARIO_COMMUNICATION);
    bool is_full = finding->cause == KT_CAUSE_SM_FULL && finding->is_harmless;
    if (!gains || finding->topic != KT_TOPIC_CAUSE || is_full)
        return (struct kt_gain){KT_NO_TIME, nullptr};
    if (kt_bottleneck_of(finding->cause) != KT_HOST_BOUND)
        return estimate(gains, findings, kt_scenario_without(finding->cause));

    struct kt_gain graph = estimate(gains, findings, KT_SCENARIO_GRAPH);
    struct kt_gain host = estimate(gains, findings, KT_SCENARIO_HOST);
    return host.ns > graph.ns ? host : graph;
}
