#include "analysis/delay.h"

#include "analysis/must.h"

enum {
    LEAST_LATENCY_LIMIT_NS = 10000,
    LATENCY_TIMES_MEDIAN = 3,
    LOAD_TIMES_LATENCY = 3,
    LONGEST_LATENCY_SAMPLE_NS = 100000,
    CONTEXT_SWITCH_NS = 1000000, /* At most, from one process's work to another's. */
};

/* Moves along an operation's delay, handing each stretch to a cause. */
struct cutter {
    struct kt_operation *operation;
    bool is_first_use; /* Its code was loaded in its launch call. */
    int64_t cursor_ns, start_ns;
    int64_t gap_start_ns;
    int64_t could_run_ns; /* From when the work that it was told to follow was done. */
};

static const struct kt_work nothing;

static bool holds_back(enum kt_cause cause)
{
    return kt_cause_blocks_calls(cause) || cause == KT_CAUSE_DEFAULT_STREAM ||
           cause == KT_CAUSE_CHANNEL || cause == KT_CAUSE_SM_FULL ||
           cause == KT_CAUSE_OTHER_PROCESS || cause == KT_CAUSE_UNEXPLAINED;
}

static inline void cut(struct cutter *cutter, enum kt_cause cause, int64_t until_ns,
                       const struct kt_work *work)
{
    struct kt_operation *operation = cutter->operation;
    const int64_t from_ns = cutter->cursor_ns;
    until_ns = kt_min(until_ns, cutter->start_ns);
    if (until_ns <= from_ns)
        return;
    cutter->cursor_ns = until_ns;
    kt_parts_add(&operation->delay, cause, until_ns - from_ns);
    operation->waited_for[cause] = *work;
    if (until_ns > cutter->gap_start_ns)
        kt_parts_add(&operation->idle.parts, cause,
                     until_ns - kt_max(from_ns, cutter->gap_start_ns));

    struct kt_hold hold = {kt_max(from_ns, cutter->could_run_ns),
                           kt_min(until_ns, cutter->gap_start_ns), cause};
    if (holds_back(cause) && hold.to_ns > hold.from_ns)
        operation->holds[operation->hold_count++] = hold;
}

static void cut_call(struct cutter *cutter, const struct kt_call *call)
{
    cut(cutter, KT_CAUSE_CALL, call->start_ns + call->ordinary_ns, &nothing);
    const struct kt_blockage *blockage = call->blockage;
    for (unsigned i = 0; blockage && i < blockage->parts.count; i++) {
        enum kt_cause cause = blockage->parts.causes[i];
        cut(cutter, cause, cutter->cursor_ns + blockage->parts.ns[i],
            cause == KT_CAUSE_DRIVER_LOCK ? &blockage->lock_holder : &nothing);
    }
}

/* The call knows better, since a graph's nodes need not run in its stream. */
static uint32_t stream_kind_of(const struct kt_call_state *call, const struct kt_event *operation)
{
    return call && call->stream_kind ? call->stream_kind : operation->stream_kind;
}

static struct kt_bound default_stream_bound(const struct kt_device_state *device, uint32_t kind)
{
    if (kind == KT_STREAM_LEGACY)
        return device->blocking_streams;
    return kind == KT_STREAM_BLOCKING ? device->legacy_stream : (struct kt_bound){};
}

/* A graph's nodes may run on streams of the driver's own, but together they take one turn in the
 * stream of the launch. */
static void begin_graph(struct kt_state *state, struct kt_call_state *call,
                        struct kt_stream_state *stream, const struct kt_event *node)
{
    struct kt_graph_run *graph = call->graph = KT_NEW(struct kt_graph_run);
    bool is_told = call->call.stream != KT_UNKNOWN;
    graph->stream = is_told ? kt_state_stream(state, node->process, call->call.stream) : stream;

    graph->start_ns = node->start_ns;
    graph->turn = kt_order_take_turn(&graph->stream->order, call->call.start_ns);
    graph->default_stream = default_stream_bound(stream->device, stream_kind_of(call, node));
}

/* The trace has no edges, so a node is taken to follow the one that ended last before it. */
static struct kt_bound earlier_node(const struct kt_graph_run *graph,
                                    const struct kt_stream_state *stream, uint64_t correlation)
{
    struct kt_bound bound = graph->last_ended_node;
    if (stream->order.turn.stream.work.correlation == correlation)
        kt_bound_raise(&bound, &stream->order.turn.stream);
    return bound;
}

static const struct kt_bound *other_process(const struct kt_gpu_state *gpu, uint32_t process)
{
    const struct kt_bound *other =
        gpu->last_kernel.work.process == process ? &gpu->last_of_other : &gpu->last_kernel;
    return other->work.kind && other->work.process != process ? other : nullptr;
}

/* A channel hands on its kernels in order, so one that waits holds up all behind it. */
static struct kt_bound channel_bound(struct kt_state *state, struct kt_stream_state *stream,
                                     const struct kt_operation *operation, bool is_crowded,
                                     int64_t latency_ns)
{
    const struct kt_event *event = operation->event;
    if (event->kind != KT_KERNEL || event->channel == KT_UNKNOWN)
        return (struct kt_bound){};
    const struct kt_channel_state *ahead = kt_state_channel(state, stream, event);
    if (!ahead->stream || ahead->stream == stream || ahead->call_start_ns > operation->call->end_ns)
        return (struct kt_bound){};
    /* The driver also makes some kernels, such as first launches, run one after the other. */
    bool took_turns = !is_crowded && ahead->end.ns <= event->start_ns &&
                      event->start_ns - ahead->end.ns <= latency_ns;
    return (struct kt_bound){took_turns ? ahead->end.ns : ahead->released_ns, ahead->end.work};
}

/* For an operation that started later than its turn explains. */
static void cut_holds(struct kt_state *state, struct cutter *cutter, struct kt_stream_state *stream,
                      const struct kt_footprint *footprint, const struct kt_work *host_func,
                      int64_t latency_ns)
{
    struct kt_operation *operation = cutter->operation;
    struct kt_crowding crowding;
    bool is_crowded =
        footprint && kt_room_find_crowding(&stream->device->room, footprint, cutter->cursor_ns,
                                           cutter->start_ns, latency_ns, &crowding);
    /* The GPU's side of a lazy load takes its turn behind all earlier work. */
    const struct kt_bound *ended =
        &kt_state_process(state, operation->event->process)->last_completion;
    if (cutter->is_first_use && (!is_crowded || crowding.resource == KT_RESOURCE_EMPTY_SM) &&
        !host_func->kind && ended->work.correlation < operation->event->correlation &&
        cutter->start_ns - ended->ns <= LOAD_TIMES_LATENCY * latency_ns)
        cut(cutter, KT_CAUSE_MODULE_LOAD,
            kt_max(ended->ns, ended->ns > cutter->cursor_ns ? cutter->start_ns - latency_ns : 0),
            &ended->work);

    struct kt_bound channel = channel_bound(state, stream, operation, is_crowded, latency_ns);
    bool is_queued = channel.ns - cutter->cursor_ns > latency_ns;
    /* That it needed an empty SM is the weakest evidence of all. */
    if (is_crowded && crowding.resource == KT_RESOURCE_EMPTY_SM && host_func->kind)
        is_crowded = false;

    /* Nothing records a host function's end, so it gets what nothing else accounts for. */
    if (host_func->kind && !(is_queued && cutter->start_ns - channel.ns <= latency_ns))
        cut(cutter, KT_CAUSE_HOST_FUNC,
            is_crowded ? crowding.from_ns : cutter->start_ns - latency_ns / LATENCY_TIMES_MEDIAN,
            host_func);
    if (is_queued)
        cut(cutter, KT_CAUSE_CHANNEL, channel.ns, &channel.work);
    if (is_crowded) {
        cut(cutter, KT_CAUSE_DISPATCH, kt_min(crowding.from_ns, cutter->cursor_ns + latency_ns),
            &nothing);
        cut(cutter, KT_CAUSE_UNEXPLAINED, crowding.from_ns, &nothing);
        if (crowding.to_ns > cutter->cursor_ns)
            operation->resource = crowding.resource;
        /* Blocks start as others drain, a moment before their kernel is seen to end. */
        const struct kt_bound *leaving = &state->next_to_leave;
        bool made_room = leaving->work.kind && crowding.to_ns == cutter->start_ns &&
                         leaving->ns - cutter->start_ns <= latency_ns;
        cut(cutter, KT_CAUSE_SM_FULL, crowding.to_ns,
            made_room                     ? &leaving->work
            : ended->ns == crowding.to_ns ? &ended->work
                                          : &crowding.occupant);
    }
}

static void cut_rest(struct kt_state *state, struct cutter *cutter, struct kt_stream_state *stream,
                     const struct kt_footprint *footprint, const struct kt_work *host_func)
{
    const struct kt_operation *operation = cutter->operation;
    const int64_t ready_ns = cutter->cursor_ns;
    struct kt_norm *latency =
        state->latencies[operation->event->kind == KT_KERNEL][ready_ns > operation->call->end_ns];
    int64_t limit_ns = kt_max(LEAST_LATENCY_LIMIT_NS, LATENCY_TIMES_MEDIAN * latency->median_ns);
    if (cutter->start_ns - ready_ns > limit_ns && operation->may_follow_unseen_work)
        cut(cutter, KT_CAUSE_NOT_TRACED, cutter->start_ns - limit_ns / LATENCY_TIMES_MEDIAN,
            &nothing);
    else if (cutter->start_ns - ready_ns > limit_ns)
        cut_holds(state, cutter, stream, footprint, host_func, limit_ns);

    const struct kt_bound *other = other_process(stream->device->gpu, operation->event->process);
    /* If the GPU last ran another process, it has to switch, however long ago that was. */
    bool is_shared =
        other && (other->ns > cutter->cursor_ns || other == &stream->device->gpu->last_kernel);
    if (cutter->cursor_ns == ready_ns && !is_shared && operation->idle_ns &&
        cutter->start_ns - ready_ns < LONGEST_LATENCY_SAMPLE_NS)
        kt_norm_learn(latency, cutter->start_ns - ready_ns);

    if (is_shared && cutter->start_ns - cutter->cursor_ns > limit_ns)
        cut(cutter, KT_CAUSE_OTHER_PROCESS,
            kt_min(kt_max(other->ns, cutter->cursor_ns) + CONTEXT_SWITCH_NS,
                   cutter->start_ns - limit_ns / LATENCY_TIMES_MEDIAN),
            &other->work);
    cut(cutter, KT_CAUSE_DISPATCH, cutter->cursor_ns + limit_ns, &nothing);
    cut(cutter, KT_CAUSE_UNEXPLAINED, cutter->start_ns, &nothing);
}

void kt_delay_explain(struct kt_state *state, struct kt_call_state *call,
                      struct kt_stream_state *stream, const struct kt_footprint *footprint,
                      struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    const struct kt_gpu_state *gpu = stream->device->gpu;
    struct kt_turn turn;
    struct kt_bound default_stream, node = {};
    if (call->call.role == KT_ROLE_GRAPH_LAUNCH) {
        if (!call->graph)
            begin_graph(state, call, stream, event);
        turn = call->graph->turn;
        default_stream = call->graph->default_stream;
        node = earlier_node(call->graph, stream, event->correlation);
    } else {
        turn = kt_order_take_turn(&stream->order, call->call.start_ns);
        default_stream = default_stream_bound(stream->device, stream_kind_of(call, event));
    }

    if (event->start_ns < call->call.start_ns) {
        kt_parts_add(&operation->delay, KT_CAUSE_CLOCK_SKEW, event->start_ns - call->call.start_ns);
        operation->waited_for[KT_CAUSE_CLOCK_SKEW] = nothing;
        return;
    }
    struct cutter cutter = {
        .operation = operation,
        .is_first_use = call->evidence && call->evidence->has_load_record,
        .cursor_ns = call->call.start_ns,
        .start_ns = event->start_ns,
        .gap_start_ns = event->start_ns - operation->idle_ns,
        .could_run_ns = kt_max(kt_max(turn.stream.ns, turn.event.ns),
                               kt_max(node.ns, gpu->has_run ? gpu->first_start_ns : INT64_MAX)),
    };
    cut_call(&cutter, &call->call);
    cut(&cutter, KT_CAUSE_STREAM, turn.stream.ns, &turn.stream.work);
    cut(&cutter, KT_CAUSE_EVENT, turn.event.ns, &turn.event.work);
    cut(&cutter, KT_CAUSE_DEFAULT_STREAM, default_stream.ns, &default_stream.work);
    if (node.work.kind) {
        /* Later nodes also waited for whatever kept the first one. */
        cut(&cutter, KT_CAUSE_HOST_FUNC, turn.host_func.kind ? call->graph->start_ns : 0,
            &turn.host_func);
        cut(&cutter, KT_CAUSE_GRAPH, node.ns, &node.work);
        turn.host_func.kind = 0;
    }
    if (cutter.cursor_ns < cutter.start_ns)
        cut_rest(state, &cutter, stream, footprint, &turn.host_func);
}

/* A kernel that waits for room, or for its process's turn, has already left its channel. */
static int64_t time_past_channel(const struct kt_parts *delay)
{
    int64_t ns = 0;
    for (unsigned i = 0; i < delay->count; i++)
        if (delay->causes[i] == KT_CAUSE_SM_FULL || delay->causes[i] == KT_CAUSE_OTHER_PROCESS)
            ns += delay->ns[i];
    return ns;
}

void kt_delay_occupy(struct kt_state *state, const struct kt_call_state *call,
                     struct kt_stream_state *stream, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    const struct kt_bound end = {event->end_ns, kt_work_of(event)};
    struct kt_graph_run *graph = call ? call->graph : nullptr;
    kt_bound_raise(&stream->order.turn.stream, &end);
    if (graph)
        kt_bound_raise(&graph->stream->order.turn.stream, &end);

    uint32_t kind = stream_kind_of(call, event);
    if (kind == KT_STREAM_LEGACY)
        kt_bound_raise(&stream->device->legacy_stream, &end);
    else if (kind == KT_STREAM_BLOCKING)
        kt_bound_raise(&stream->device->blocking_streams, &end);

    if (event->kind != KT_KERNEL)
        return;
    struct kt_gpu_state *gpu = stream->device->gpu;
    if (gpu->last_kernel.work.kind && gpu->last_kernel.work.process != event->process)
        kt_bound_raise(&gpu->last_of_other,
                       end.ns >= gpu->last_kernel.ns ? &gpu->last_kernel : &end);
    kt_bound_raise(&gpu->last_kernel, &end);

    if (event->channel != KT_UNKNOWN) {
        struct kt_channel_state *channel = kt_state_channel(state, stream, event);
        channel->stream = stream;
        channel->call_start_ns = call ? call->call.start_ns : 0;
        channel->released_ns =
            kt_max(channel->released_ns, event->start_ns - time_past_channel(&operation->delay));
        channel->end = end;
    }
}
