#include "analysis/blocked.h"

#include <string.h>

#include "analysis/must.h"

enum {
    SLOW_NS = 50000,
    SLOW_TIMES_ORDINARY = 5,
    DEFAULT_COST_NS = 10000,
    WAKE_UP_NS = 100000,   /* From a completion to the return of a call that waited for it. */
    HAND_OVER_NS = 200000, /* The same from the return of a lock's holder. */
    SHALLOWEST_FULL_QUEUE = 32,
    GRAPH_SAMPLES = 2,
};

static int64_t duration_of(const struct kt_call_state *call)
{
    return call->call.end_ns - call->call.start_ns;
}

static struct kt_norm *norm_of(struct kt_state *state, const struct kt_call_state *call)
{
    return kt_state_name(state, call->call.name)->cost;
}

static int64_t ordinary_cost(struct kt_state *state, const struct kt_call_state *call)
{
    const struct kt_norm *cost = norm_of(state, call);
    return cost->samples.count ? cost->median_ns : DEFAULT_COST_NS;
}

void kt_blocked_learn(struct kt_state *state, const struct kt_call_state *call)
{
    if (!call->evidence && duration_of(call) < SLOW_NS)
        kt_norm_learn(norm_of(state, call), duration_of(call));
}

static bool is_forced_to_block(struct kt_state *state, const struct kt_call_state *call)
{
    return kt_role_launches(call->call.role) &&
           kt_state_process(state, call->call.process)->is_launch_blocking;
}

bool kt_blocked_is_slow(struct kt_state *state, const struct kt_call_state *call)
{
    /* Short waits inflate the ordinary cost of calls that are meant to wait. */
    enum kt_role role = call->call.role;
    bool may_wait = kt_role_syncs(role) || kt_role_copies(role) || role == KT_ROLE_FREE;
    int64_t ns = duration_of(call);
    return (ns >= SLOW_NS &&
            ns > (may_wait ? 2 : SLOW_TIMES_ORDINARY) * ordinary_cost(state, call)) ||
           is_forced_to_block(state, call);
}

void kt_blocked_suspect(struct kt_state *state, struct kt_call_state *call,
                        struct kt_call_state *before)
{
    const struct kt_call *facts = &call->call;
    call->evidence = kt_stock_take(&state->evidence_stock, sizeof *call->evidence);
    *call->evidence = (struct kt_evidence){};
    if (kt_role_syncs(facts->role) && before && kt_role_copies(before->call.role))
        call->evidence->copy_before = kt_call_retain(before);
    if (kt_role_syncs(facts->role) || kt_role_copies(facts->role) ||
        is_forced_to_block(state, call))
        return; /* These wait without the driver's lock. */
    /* A long call must not be crowded out by the many short ones that it outlasts. */
    struct kt_process_state *process = kt_state_process(state, facts->process);
    struct kt_lock_candidate *oldest = process->slow_calls;
    for (size_t i = 1; i < KT_COUNT(process->slow_calls); i++)
        if (process->slow_calls[i].end_ns < oldest->end_ns)
            oldest = &process->slow_calls[i];
    *oldest = (struct kt_lock_candidate){
        facts->start_ns, facts->end_ns, facts->tid, facts->role, kt_work_of_call(facts),
    };
}

enum kt_cause kt_blocked_cause_of(uint32_t overhead)
{
    switch (overhead) {
    case KT_OVERHEAD_QUEUE_FULL:
        return KT_CAUSE_QUEUE_FULL;
    case KT_OVERHEAD_MODULE_LOAD:
    case KT_OVERHEAD_FUNCTION_LOAD:
        return KT_CAUSE_MODULE_LOAD;
    case KT_OVERHEAD_JIT:
        return KT_CAUSE_JIT;
    case KT_OVERHEAD_PROFILER:
        return KT_CAUSE_PROFILER;
    default:
        return KT_CAUSES;
    }
}

void kt_blocked_note_overhead(struct kt_call_state *call, enum kt_overhead_kind kind,
                              int64_t start_ns, int64_t end_ns)
{
    struct kt_evidence *evidence = call->evidence;
    enum kt_cause cause = kt_blocked_cause_of(kind);
    evidence->has_queue_record |= cause == KT_CAUSE_QUEUE_FULL;
    evidence->has_load_record |= cause == KT_CAUSE_MODULE_LOAD;

    /* Where overheads nest, as a compilation does in a load, the inner one tells more. */
    start_ns = kt_max(start_ns, call->call.start_ns);
    end_ns = kt_max(start_ns, kt_min(end_ns, call->call.end_ns));
    int64_t shared_ns = kt_max(0, kt_min(end_ns, evidence->recorded_until_ns) - start_ns);
    int64_t *outer_ns = &evidence->recorded_ns[evidence->outermost_record];
    int64_t taken_ns = kt_min(shared_ns, *outer_ns);
    *outer_ns -= taken_ns;
    evidence->recorded_ns[kind] += end_ns - start_ns - shared_ns + taken_ns;
    if (end_ns > evidence->recorded_until_ns) {
        evidence->recorded_until_ns = end_ns;
        evidence->outermost_record = kind;
    }
}

/* The other thread's call that lasted through most of this one and ended with it. */
static void find_lock_holder(const struct kt_process_state *process, struct kt_call_state *call)
{
    const struct kt_call *waiter = &call->call;
    int64_t middle_ns = waiter->start_ns + duration_of(call) / 2, earliest_ns = INT64_MAX;
    int64_t window_ns = kt_max(HAND_OVER_NS, duration_of(call) / 50);
    for (size_t i = 0; i < KT_COUNT(process->slow_calls); i++) {
        const struct kt_lock_candidate *other = &process->slow_calls[i];
        /* A heavy call may go on for a little after it unlocks. */
        bool may_end_later = kt_role_is_heavy(other->role) && !kt_role_is_heavy(waiter->role);
        if (other->work.kind && other->tid != waiter->tid &&
            other->start_ns <= waiter->start_ns + duration_of(call) / 10 &&
            other->start_ns < earliest_ns && other->end_ns > middle_ns &&
            other->end_ns >= waiter->end_ns - window_ns &&
            other->end_ns <= waiter->end_ns + (may_end_later ? window_ns : 0)) {
            earliest_ns = other->start_ns;
            call->evidence->blockage.lock_holder = other->work;
        }
    }
}

/* Looks at the world as the call ends, or as its operation starts if that is sooner. */
static void witness(struct kt_state *state, struct kt_call_state *call)
{
    const struct kt_process_state *process = kt_state_process(state, call->call.process);
    struct kt_evidence *evidence = call->evidence;
    evidence->last_completion_ns = process->last_completion.ns;
    for (size_t i = 0; i < process->devices.count; i++) {
        int64_t until_ns = kt_min(process->devices.items[i]->busy_until_ns, call->call.end_ns);
        evidence->blockage.gpu_busy_ns =
            kt_max(evidence->blockage.gpu_busy_ns, until_ns - call->call.start_ns);
    }
    find_lock_holder(process, call);
    evidence->is_witnessed = true;
}

void kt_blocked_witness_end(struct kt_state *state, struct kt_call_state *call)
{
    if (call->is_settled)
        return;
    witness(state, call);
    if (!call->awaits_work)
        kt_blocked_settle(state, call, nullptr);
}

static bool ends_after(const struct kt_call_state *call, int64_t completion_ns)
{
    return completion_ns > call->call.start_ns &&
           completion_ns - KT_CLOCK_SLACK_NS <= call->call.end_ns &&
           call->call.end_ns - completion_ns <= WAKE_UP_NS;
}

/* Fast calls line up with completions by chance too, so without a record this needs a deep queue
 * that has stopped growing. */
static bool found_queue_full(struct kt_state *state, const struct kt_call_state *call,
                             const struct kt_operation *first)
{
    if (!first || call->evidence->has_load_record ||
        kt_state_process(state, call->call.process)->records_queue_full)
        return false;
    uint64_t most = kt_state_stream_of(state, first->event)->depth.most;
    return first->depth >= SHALLOWEST_FULL_QUEUE && first->depth >= most - most / 10 &&
           ends_after(call, call->evidence->last_completion_ns);
}

void kt_blocked_note_local_memory(struct kt_device_state *device, const struct kt_operation *kernel)
{
    struct kt_local_size *sizes = device->local_sizes;
    const uint64_t bytes = kernel->event->local_bytes_total;
    if (bytes == KT_UNKNOWN64)
        return;
    for (size_t i = 0; i < KT_COUNT(device->local_sizes); i++)
        if (sizes[i].bytes == bytes)
            return;
    bool is_growth = sizes[0].bytes && kernel->call;
    memmove(sizes + 1, sizes, sizeof device->local_sizes - sizeof *sizes);
    sizes[0] = (struct kt_local_size){bytes, is_growth ? kernel->call->end_ns : 0};
}

static bool grew_local_memory(struct kt_state *state, const struct kt_call_state *call,
                              const struct kt_event *kernel)
{
    const struct kt_device_state *device = kt_state_stream_of(state, kernel)->device;
    const uint64_t bytes = kernel->local_bytes_total;
    bool is_larger = false;
    for (size_t i = 0; bytes != KT_UNKNOWN64 && i < KT_COUNT(device->local_sizes); i++) {
        const struct kt_local_size *size = &device->local_sizes[i];
        if (size->bytes == bytes) /* Another thread's kernel can be the first to show the growth. */
            return !call->evidence->has_load_record && size->call_end_ns > call->call.start_ns;
        is_larger |= size->bytes && bytes > size->bytes;
    }
    return is_larger;
}

static bool waited_for_own_kernel(struct kt_state *state, const struct kt_call_state *call,
                                  const struct kt_event *kernel)
{
    if (!kt_role_launches(call->call.role) || kernel->start_ns >= call->call.end_ns)
        return false;
    return is_forced_to_block(state, call) ||
           (call->call.role == KT_ROLE_LAUNCH && ends_after(call, kernel->end_ns) &&
            kernel->end_ns - kernel->start_ns > duration_of(call) / 4 * 3);
}

/* What the call itself is known to wait for; KT_CAUSES if nothing. */
static enum kt_cause judge_wait(struct kt_state *state, struct kt_call_state *call,
                                const struct kt_operation *first)
{
    struct kt_evidence *evidence = call->evidence;
    /* A sync belongs to the copy before it, if that is what it waited for. */
    const struct kt_call_state *copy = evidence->copy_before;
    if (!copy || copy->copied_ns < call->call.start_ns + duration_of(call) / 2)
        copy = call;
    enum kt_role role = call->call.role;
    evidence->blockage.transfer = copy->transfer;
    if (evidence->has_queue_record)
        return KT_CAUSE_QUEUE_FULL;
    if (copy->is_pageable)
        return KT_CAUSE_PAGEABLE_COPY;
    if (kt_role_syncs(role) || role == KT_ROLE_BLOCKING_COPY)
        return KT_CAUSE_SYNC;
    if (role == KT_ROLE_FREE && evidence->blockage.gpu_busy_ns > duration_of(call) / 10)
        return KT_CAUSE_FREE;
    /* Launches that wait behind the one that grows local memory show the growth too. */
    const struct kt_work *holder = &evidence->blockage.lock_holder;
    bool is_behind_launch =
        holder->kind && kt_role_launches(kt_state_name(state, holder->name)->role);
    if (first && kt_role_launches(role) && !is_behind_launch &&
        grew_local_memory(state, call, first->event))
        return KT_CAUSE_LOCAL_MEMORY;
    return found_queue_full(state, call, first) ? KT_CAUSE_QUEUE_FULL : KT_CAUSES;
}

/* A tracer's brief stall can fall into any call, and says nothing of the rest of it. */
static bool had_work_of_its_own(const struct kt_call_state *call)
{
    const struct kt_evidence *evidence = call->evidence;
    return evidence->has_load_record || evidence->recorded_ns[KT_OVERHEAD_JIT] ||
           evidence->recorded_ns[KT_OVERHEAD_PROFILER] > duration_of(call) / 2;
}

/* The cause of the blocked time that no overhead event covers. */
static enum kt_cause judge(struct kt_state *state, struct kt_call_state *call,
                           const struct kt_operation *first)
{
    const struct kt_evidence *evidence = call->evidence;
    enum kt_cause cause = judge_wait(state, call, first);
    if (cause != KT_CAUSES)
        return cause;
    if (evidence->blockage.lock_holder.kind && !had_work_of_its_own(call))
        return KT_CAUSE_DRIVER_LOCK;
    if (evidence->recorded_ns[KT_OVERHEAD_JIT] > duration_of(call) / 2)
        return KT_CAUSE_JIT;
    switch (call->call.role) {
    case KT_ROLE_ALLOC:
    case KT_ROLE_FREE:
        return KT_CAUSE_ALLOC;
    case KT_ROLE_COMPILE:
        return KT_CAUSE_JIT;
    case KT_ROLE_INIT:
        return KT_CAUSE_INIT;
    case KT_ROLE_LOAD:
        return KT_CAUSE_MODULE_LOAD;
    default:
        return evidence->has_load_record ? KT_CAUSE_MODULE_LOAD : KT_CAUSE_UNEXPLAINED;
    }
}

/* A graph's launch costs by the node, so it is measured against that graph's other launches.
 * Returns KT_CAUSE_CALL if it was ordinary after all. */
static enum kt_cause judge_graph_launch(struct kt_state *state, const struct kt_call_state *call,
                                        const struct kt_operation *first, bool is_first_launch)
{
    if (is_first_launch)
        return KT_CAUSE_INIT;
    uint64_t key = (uint64_t)call->call.process << 32 | first->event->graph;
    struct kt_norm *cost = kt_baseline_borrow_norm(state->baseline, KT_NORM_OF_GRAPH, key);
    bool is_ordinary = cost->samples.count >= GRAPH_SAMPLES &&
                       duration_of(call) / SLOW_TIMES_ORDINARY <= cost->median_ns;
    return is_ordinary ? KT_CAUSE_CALL : KT_CAUSE_UNEXPLAINED;
}

/* In order of time: `cause`, then the recorded overheads, then `own_work_ns` of waiting for the
 * call's own kernel. */
static void share_out(struct kt_call_state *call, enum kt_cause cause, int64_t own_work_ns)
{
    struct kt_evidence *evidence = call->evidence;
    struct kt_parts *parts = &evidence->blockage.parts;
    int64_t shares_ns[KT_COUNT(evidence->recorded_ns)];
    int64_t left_ns = kt_call_blocked_ns(&call->call) - own_work_ns;
    for (unsigned kind = 1; kind < KT_COUNT(shares_ns); kind++)
        left_ns -= shares_ns[kind] = kt_min(left_ns, evidence->recorded_ns[kind]);

    /* Beside a record, a little more than the ordinary cost is no mystery. */
    bool is_slight =
        duration_of(call) < SLOW_NS || (evidence->recorded_until_ns && left_ns < SLOW_NS);
    if (cause == KT_CAUSE_LAUNCH_BLOCKING ||
        (cause == KT_CAUSE_UNEXPLAINED && own_work_ns && left_ns < SLOW_NS))
        own_work_ns += left_ns;
    else if (cause == KT_CAUSE_CALL || (cause == KT_CAUSE_UNEXPLAINED && is_slight))
        call->call.ordinary_ns += left_ns;
    else
        kt_parts_add(parts, cause, left_ns);
    for (unsigned kind = 1; kind < KT_COUNT(shares_ns); kind++)
        kt_parts_add(parts, kt_blocked_cause_of(kind), shares_ns[kind]);
    kt_parts_add(parts, KT_CAUSE_LAUNCH_BLOCKING, own_work_ns);
    if (parts->count)
        call->call.blockage = &evidence->blockage;
}

static void explain(struct kt_state *state, struct kt_call_state *call,
                    const struct kt_operation *first, bool is_first_graph_launch)
{
    if (!call->evidence->is_witnessed)
        witness(state, call);
    enum kt_cause cause = judge(state, call, first);
    int64_t own_work_ns = 0;
    if (first && waited_for_own_kernel(state, call, first->event)) {
        own_work_ns = call->call.end_ns - kt_max(call->call.start_ns, first->event->start_ns);
        /* When all launches wait, only the time until the kernel starts shows their cost. */
        if (duration_of(call) - own_work_ns < SLOW_NS)
            kt_norm_learn(norm_of(state, call), duration_of(call) - own_work_ns);
        /* Before that, it waited with its kernel only if there was something to wait for. */
        const struct kt_stream_state *stream = kt_state_stream_of(state, first->event);
        int64_t busy_ns = stream->device->gpu->busy_until_ns - call->call.start_ns;
        if (cause == KT_CAUSE_UNEXPLAINED && (busy_ns > (duration_of(call) - own_work_ns) / 2 ||
                                              kt_order_has_markers(&stream->order)))
            cause = KT_CAUSE_LAUNCH_BLOCKING;
    } else if (cause == KT_CAUSE_UNEXPLAINED && first && call->call.role == KT_ROLE_GRAPH_LAUNCH) {
        cause = judge_graph_launch(state, call, first, is_first_graph_launch);
    }
    if (cause != KT_CAUSE_DRIVER_LOCK)
        call->evidence->blockage.lock_holder.kind = 0;
    call->call.ordinary_ns = kt_min(ordinary_cost(state, call), duration_of(call) - own_work_ns);
    share_out(call, cause, own_work_ns);
}

void kt_blocked_settle(struct kt_state *state, struct kt_call_state *call,
                       const struct kt_operation *first)
{
    if (call->is_settled)
        return;
    bool is_graph = first && call->call.role == KT_ROLE_GRAPH_LAUNCH;
    bool is_first_graph_launch = is_graph && kt_state_is_new_graph(state, first->event);
    if (call->evidence)
        explain(state, call, first, is_first_graph_launch);
    call->is_settled = true;

    const struct kt_blockage *blockage = call->call.blockage;
    if (is_graph && (!blockage || kt_parts_largest(&blockage->parts) == KT_CAUSE_UNEXPLAINED)) {
        uint64_t key = (uint64_t)call->call.process << 32 | first->event->graph;
        kt_norm_learn(kt_baseline_borrow_norm(state->baseline, KT_NORM_OF_GRAPH, key),
                      duration_of(call));
    }

    if (state->observer)
        state->observer->on_call(state->observer->context, &call->call, first);
}
