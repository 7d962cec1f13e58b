#include "analysis/sweep.h"

#include "analysis/blocked.h"
#include "analysis/delay.h"
#include "analysis/history.h"
#include "analysis/idle.h"
#include "analysis/join.h"
#include "analysis/must.h"

enum { READBACK_BYTES = 4096 };

/* Of endings at one time, an operation's comes before that of the call that waited for it. */
enum ending { OPERATION_ENDS, CALL_ENDS };

struct kt_running {
    struct kt_work work;
    struct kt_room *room; /* nullptr if it takes none that is known. */
    struct kt_footprint footprint;
    struct kt_call_state *graph_launch;
};

static void schedule(struct kt_state *state, int64_t time_ns, enum ending ending, void *item)
{
    kt_must(kt_heap_push(&state->endings, (struct kt_heap_entry){
                                              time_ns, ending, state->endings_scheduled++, item}));
}

static void end_operation(struct kt_state *state, struct kt_running *running, int64_t end_ns)
{
    state->processes.items[running->work.process]->last_completion =
        (struct kt_bound){end_ns, running->work};
    if (running->room)
        kt_room_leave(running->room, &running->footprint, end_ns);
    if (running->graph_launch) {
        running->graph_launch->graph->last_ended_node = (struct kt_bound){end_ns, running->work};
        kt_call_release(state, running->graph_launch);
    }
    kt_stock_give_back(&state->running_stock, running);
}

static void pass_time(struct kt_state *state, int64_t now_ns)
{
    state->swept_ns = now_ns;
    for (const struct kt_heap_entry *top;
         (top = kt_heap_top(&state->endings)) && top->key <= now_ns;) {
        const struct kt_heap_entry ending = *top;
        kt_heap_pop(&state->endings);
        if (ending.tie == OPERATION_ENDS) {
            end_operation(state, ending.item, ending.key);
        } else {
            kt_blocked_witness_end(state, ending.item);
            kt_call_release(state, ending.item);
        }
    }
}

static void suspect(struct kt_state *state, struct kt_call_state *call,
                    struct kt_call_state *before)
{
    kt_blocked_suspect(state, call, before);
    schedule(state, call->call.end_ns, CALL_ENDS, kt_call_retain(call));
}

/* Any overhead makes its call a suspect, however short the call. */
static void add_overhead(struct kt_state *state, struct kt_thread_state *thread, uint32_t kind,
                         int64_t start_ns, int64_t end_ns)
{
    struct kt_call_state *call = thread->last_call;
    if (call->is_settled)
        return;
    if (!call->evidence) {
        suspect(state, call, nullptr);
        kt_history_mark_slow(thread, call);
    }
    kt_blocked_note_overhead(call, kind, start_ns, end_ns);
}

void kt_sweep_take_overhead(struct kt_state *state, const struct kt_event *event)
{
    enum kt_cause cause = kt_blocked_cause_of(event->overhead);
    if (cause == KT_CAUSES)
        return;
    const struct kt_call_state *named = kt_join_find(state, event);
    uint32_t tid = named && event->start_ns < named->call.end_ns ? named->call.tid : event->tid;
    struct kt_thread_state *thread = kt_state_thread(state, event->process, tid);
    if (thread->last_call && event->start_ns < thread->last_call->call.end_ns) {
        add_overhead(state, thread, event->overhead, event->start_ns, event->end_ns);
    } else if (event->end_ns > thread->last_lone_overhead.end_ns) {
        thread->last_lone_overhead = *event;
        kt_history_add(state, thread, event->start_ns, event->end_ns, cause, nullptr);
    }
}

static void note_order(struct kt_state *state, const struct kt_call *call, uint64_t handle)
{
    struct kt_process_state *process = kt_state_process(state, call->process);
    if (call->role == KT_ROLE_DEVICE_SYNC) {
        process->blind_until_ns = kt_min(process->blind_until_ns, call->end_ns);
        for (size_t i = 0; i < process->streams_with_host_funcs.count; i++)
            kt_order_synchronise(&process->streams_with_host_funcs.items[i]->order, call);
        process->streams_with_host_funcs.count = 0;
    }
    if (call->stream == KT_UNKNOWN)
        return;

    struct kt_stream_state *stream = kt_state_stream(state, call->process, call->stream);
    if (call->role == KT_ROLE_STREAM_SYNC) {
        kt_order_synchronise(&stream->order, call);
    } else if (call->role == KT_ROLE_EVENT_RECORD && handle != KT_UNKNOWN64) {
        kt_order_record_event(&stream->order, &state->events, call, handle);
    } else if (call->role == KT_ROLE_EVENT_WAIT) {
        kt_order_wait_for_event(&stream->order, &state->events, call, handle);
    } else if (call->role == KT_ROLE_HOST_FUNC) {
        size_t count = process->streams_with_host_funcs.count;
        if (!stream->order.host_funcs_since_sync && count < state->streams.count)
            kt_must(KT_PUSH(process->streams_with_host_funcs, stream));
        kt_order_add_host_func(&stream->order, call);
    }
}

/* A fast call that starts no work is settled when its thread moves on: until then, an overhead can
 * turn up inside it. */
static void leave_last_call(struct kt_state *state, struct kt_thread_state *thread)
{
    struct kt_call_state *call = thread->last_call;
    if (!call)
        return;
    kt_blocked_learn(state, call);
    if (!call->evidence && !call->awaits_work)
        kt_blocked_settle(state, call, nullptr);
    kt_call_release(state, call);
    thread->last_call = nullptr;
}

static void take_nested_call(struct kt_state *state, struct kt_thread_state *thread,
                             struct kt_call_state *call)
{
    call->call.is_nested = true;
    if (call->call.role == KT_ROLE_LOAD && call->evidence)
        add_overhead(state, thread, KT_OVERHEAD_MODULE_LOAD, call->call.start_ns,
                     call->call.end_ns);
    if (!call->evidence && !call->awaits_work)
        kt_blocked_settle(state, call, nullptr);
    kt_call_release(state, call);
}

static void take_call(struct kt_state *state, const struct kt_event *event,
                      struct kt_call_state *call)
{
    struct kt_thread_state *thread = kt_state_thread(state, event->process, event->tid);
    struct kt_call_state *before = thread->last_call;
    if (!call->is_settled && !call->evidence && kt_blocked_is_slow(state, call))
        suspect(state, call, before);
    if (call->call.role == KT_ROLE_LOAD && kt_state_name(state, event->name)->loads_new_code)
        kt_state_process(state, event->process)->new_code_ns = event->start_ns;
    if (call->call.role >= KT_ROLE_DEVICE_SYNC && call->call.role <= KT_ROLE_HOST_FUNC &&
        kt_call_took_effect(event))
        note_order(state, &call->call, event->cuda_event);
    if (before && event->start_ns < before->call.end_ns && event->end_ns <= before->call.end_ns) {
        take_nested_call(state, thread, call);
        return;
    }

    leave_last_call(state, thread);
    thread->last_call = call;
    struct kt_call_state *slow = call->evidence ? kt_call_retain(call) : nullptr;
    kt_history_add(state, thread, event->start_ns, event->end_ns, KT_CAUSE_CALL, slow);
    const struct kt_event *overhead = &thread->last_lone_overhead;
    if (overhead->end_ns > event->start_ns && slow)
        add_overhead(state, thread, overhead->overhead, overhead->start_ns, overhead->end_ns);
}

static void note_transfer(struct kt_call_state *call, const struct kt_event *copy)
{
    call->copied_ns = copy->end_ns;
    call->is_pageable |= kt_copy_is_pageable(copy);
    if (copy->direction == KT_HOST_TO_DEVICE)
        call->transfer = KT_TRANSFER_UPLOAD;
    else if (copy->direction == KT_DEVICE_TO_HOST)
        call->transfer =
            copy->bytes <= READBACK_BYTES ? KT_TRANSFER_READBACK : KT_TRANSFER_DOWNLOAD;
}

static void join_call(struct kt_state *state, struct kt_call_state *call,
                      struct kt_stream_state *stream, struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    operation->call = &call->call;
    operation->is_first_kernel_of_call = event->kind == KT_KERNEL && !call->has_kernel;
    operation->found_stream_empty = stream->order.turn.stream.ns <= call->call.start_ns;
    operation->depth = kt_depth_add(&stream->depth, call->call.start_ns, event->start_ns);
    operation->may_follow_unseen_work =
        stream->operations == 1 &&
        call->call.start_ns < kt_state_process(state, event->process)->blind_until_ns;
    call->has_kernel |= event->kind == KT_KERNEL;
    if (event->kind == KT_COPY && kt_role_copies(call->call.role))
        note_transfer(call, event);
    /* With skewed clocks, the sweep has not reached the call yet. */
    if (event->start_ns <= call->call.start_ns && !call->is_settled && !call->evidence &&
        kt_blocked_is_slow(state, call))
        suspect(state, call, nullptr);
    kt_join_match(state, call);
    kt_blocked_settle(state, call, operation);
}

static struct kt_bound find_next_to_leave(const struct kt_state *state, const struct kt_room *room)
{
    const struct kt_heap_entry *next = kt_heap_top(&state->endings);
    const struct kt_running *running = next && next->tie == OPERATION_ENDS ? next->item : nullptr;
    bool is_large = running && running->room == room && running->footprint.on_every_sm;
    return is_large ? (struct kt_bound){next->key, running->work} : (struct kt_bound){};
}

static void start_running(struct kt_state *state, struct kt_running *running,
                          struct kt_device_state *device, const struct kt_event *event)
{
    device->busy_until_ns = kt_max(device->busy_until_ns, event->end_ns);
    if (running->room)
        kt_room_enter(running->room, &running->footprint, &running->work, event->start_ns,
                      event->end_ns);
    schedule(state, event->end_ns, OPERATION_ENDS, running);
}

static void take_operation(struct kt_state *state, const struct kt_event *event,
                           struct kt_call_state *call, bool has_false_start)
{
    struct kt_stream_state *stream = kt_state_stream_of(state, event);
    struct kt_device_state *device = stream->device;
    struct kt_running *running = kt_stock_take(&state->running_stock, sizeof *running);
    struct kt_operation *operation = &state->operation;
    const bool is_kernel = event->kind == KT_KERNEL;
    const bool is_measured = operation->has_occupancy =
        is_kernel &&
        kt_room_measure(&device->room, event, &operation->occupancy, &running->footprint);
    running->work = kt_work_of(event);
    running->room = is_measured ? &device->room : nullptr;

    operation->event = event;
    operation->call = nullptr;
    operation->is_first_kernel_of_call = operation->found_stream_empty =
        operation->may_follow_unseen_work = false;
    operation->is_communication = is_kernel && kt_state_name(state, event->name)->is_communication;
    operation->stream_index = stream->index;
    operation->ordinal = ++stream->operations;
    operation->has_false_start = has_false_start;
    operation->depth = operation->delay.count = operation->hold_count = 0;
    operation->resource = KT_RESOURCES;

    if (call)
        join_call(state, kt_call_retain(call), stream, operation);
    state->next_to_leave = find_next_to_leave(state, &device->room);
    kt_blocked_note_local_memory(device, operation);
    kt_idle_open(state, device, operation);
    if (call)
        kt_delay_explain(state, call, stream, is_measured ? &running->footprint : nullptr,
                         operation);
    kt_idle_close(state, device, operation);
    kt_delay_occupy(state, call, stream, operation);
    if (state->observer)
        state->observer->on_operation(state->observer->context, operation);

    running->graph_launch = call && call->graph ? kt_call_retain(call) : nullptr;
    start_running(state, running, device, event);
    kt_call_release(state, call);
}

void kt_sweep_step(struct kt_state *state, const struct kt_event *event, struct kt_call_state *call,
                   bool has_false_start)
{
    if (state->nesting)
        kt_nesting_sweep(state->nesting, event);
    if (event->kind > KT_OVERHEAD)
        return;
    pass_time(state, event->start_ns);
    if (event->end_ns == KT_NO_TIME)
        kt_join_declare_open(state, event);
    else if (event->kind == KT_OVERHEAD)
        kt_sweep_take_overhead(state, event);
    else if (event->kind != KT_CALL)
        take_operation(state, event, call, has_false_start);
    else if (call)
        take_call(state, event, call);
}

void kt_sweep_finish(struct kt_state *state)
{
    pass_time(state, INT64_MAX);
    for (size_t i = 0; i < state->all_threads.count; i++)
        leave_last_call(state, state->all_threads.items[i]);
    kt_join_finish(state);
    kt_state_release(state);
}
