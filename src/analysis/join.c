#include "analysis/join.h"

#include <string.h>

#include "analysis/blocked.h"
#include "analysis/must.h"

enum {
    MOST_AWAITING = 1 << 19,
    CACHE_LINE_BYTES = 64,
    FETCHED_CALLS = 3,
    FETCHED_IDS = 16,
    RECENT_CALLS = 1 << 10,
    LASTING_CALLS = 1 << 15, /* Graph launches and copies, which can have many operations. */
};

static struct kt_call_state **bucket_of(const struct kt_call_index *index, uint32_t process,
                                        uint64_t correlation)
{
    return &index->buckets[(kt_map_hash(process, correlation >> 16) + correlation) &
                           (index->size - 1)];
}

struct kt_call_state *kt_join_find(const struct kt_state *state, const struct kt_event *event)
{
    struct kt_call_state *call = state->calls.count
                                     ? *bucket_of(&state->calls, event->process, event->correlation)
                                     : nullptr;
    while (call &&
           (call->call.correlation != event->correlation || call->call.process != event->process))
        call = call->next;
    return call;
}

static void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile(""); /* GCC drops loops and functions that do nothing else. */
}

/* For an object of a stock, which starts a cache line. */
static void prefetch_all(const void *object, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
        prefetch((const char *)object + at);
}

static const struct kt_call_state *likely_call(const struct kt_state *state,
                                               const struct kt_event *event)
{
    return kt_is_operation(event) ? *bucket_of(&state->calls, event->process, event->correlation)
                                  : nullptr;
}

void kt_join_fetch(const struct kt_state *state, const struct kt_event *first,
                   const struct kt_event *second, const struct kt_event *third)
{
    prefetch(bucket_of(&state->calls, first->process, first->correlation));
    const struct kt_call_state *call = likely_call(state, second);
    if (call)
        prefetch_all(call, sizeof *call);
    call = likely_call(state, third);
    if (call && call->next)
        prefetch_all(call->next, sizeof *call);
    if (call && call->evidence)
        prefetch_all(call->evidence, sizeof *call->evidence);
}

static void link_call(struct kt_call_index *index, struct kt_call_state *call)
{
    struct kt_call_state **bucket = bucket_of(index, call->call.process, call->call.correlation);
    call->next = *bucket;
    *bucket = call;
    index->count++;
}

static void remember(struct kt_call_index *index, struct kt_call_state *call)
{
    if (index->count >= index->size / 2) {
        struct kt_call_index grown = {.size = index->size ? 2 * index->size : 1024};
        grown.buckets = kt_allocate(grown.size * sizeof(void *));
        for (size_t i = 0; i < index->size; i++) {
            for (struct kt_call_state *moved; (moved = index->buckets[i]); link_call(&grown, moved))
                index->buckets[i] = moved->next;
        }
        free((void *)index->buckets);
        *index = grown;
    }
    link_call(index, kt_call_retain(call));
    prefetch(bucket_of(index, call->call.process, call->call.correlation + FETCHED_IDS));
}

static void forget(struct kt_state *state, struct kt_call_state *call)
{
    struct kt_call_state **link =
        bucket_of(&state->calls, call->call.process, call->call.correlation);
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    state->calls.count--;
    kt_call_release(state, call);
}

static void retire(struct kt_state *state, struct kt_call_state *call)
{
    enum kt_role role = call->call.role;
    bool is_lasting = kt_role_enqueues_work(role) && role != KT_ROLE_LAUNCH;
    struct kt_call_ring *ring = is_lasting ? &state->lasting_calls : &state->recent_calls;
    size_t size = is_lasting ? LASTING_CALLS : RECENT_CALLS;
    if (ring->calls.count < size) {
        kt_must(KT_PUSH(ring->calls, call));
        return;
    }
    const struct kt_call *soon =
        &ring->calls.items[(ring->oldest + FETCHED_CALLS) & (size - 1)]->call;
    prefetch(bucket_of(&state->calls, soon->process, soon->correlation));
    prefetch_all(ring->calls.items[(ring->oldest + 2 * (size_t)FETCHED_CALLS) & (size - 1)],
                 sizeof *call);
    forget(state, ring->calls.items[ring->oldest]);
    ring->calls.items[ring->oldest] = call;
    ring->oldest = (ring->oldest + 1) & (size - 1);
}

static void stop_awaiting(struct kt_state *state, struct kt_call_state *call)
{
    state->awaiting_count--;
    call->awaits_work = false;
}

static int compare_calls(const void *left, const void *right)
{
    const struct kt_call *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return KT_COMPARE(a->correlation, b->correlation);
}

/* Stops waiting for the work of the `count` oldest calls, and gives each to `mourn` first. */
static void give_up_on_oldest(struct kt_state *state, size_t count,
                              void (*mourn)(struct kt_state *, const struct kt_call_state *))
{
    struct kt_call_state **calls = kt_allocate((state->awaiting_count + 1) * sizeof(void *));
    size_t found = 0;
    for (size_t i = 0; i < state->calls.size; i++)
        for (struct kt_call_state *call = state->calls.buckets[i]; call; call = call->next)
            if (call->awaits_work)
                calls[found++] = call;
    qsort((void *)calls, found, sizeof(void *), compare_calls);
    for (size_t i = 0; i < count && i < found; i++) {
        mourn(state, calls[i]);
        stop_awaiting(state, calls[i]);
        kt_blocked_settle(state, calls[i], nullptr);
        forget(state, calls[i]);
    }
    free((void *)calls);
}

bool kt_join_awaits_work_from_before(const struct kt_state *state, int64_t time_ns)
{
    for (size_t i = 0; i < state->calls.size; i++)
        for (const struct kt_call_state *call = state->calls.buckets[i]; call; call = call->next)
            if (call->awaits_work && call->call.start_ns < time_ns)
                return true;
    return false;
}

static void report_overflow(struct kt_state *state, const struct kt_call_state *call)
{
    if (state->observer && kt_role_launches(call->call.role))
        state->observer->on_overflow(state->observer->context);
}

static void await_work(struct kt_state *state, struct kt_call_state *call)
{
    if (state->awaiting_count == MOST_AWAITING)
        give_up_on_oldest(state, MOST_AWAITING / 4, report_overflow);
    call->awaits_work = true;
    state->awaiting_count++;
}

static struct kt_call_state *create_call(struct kt_state *state, const struct kt_event *event)
{
    struct kt_name_state *name = kt_state_name(state, event->name);
    if (!name->cost)
        name->cost = kt_baseline_borrow_norm(state->baseline, KT_NORM_OF_API, event->name);
    struct kt_call_state *call = kt_stock_take(&state->call_stock, sizeof *call);
    /* In two steps, since GCC clears anything larger with a slow string instruction. */
    memset(&call->references, 0, sizeof *call - offsetof(struct kt_call_state, references));
    call->call = (struct kt_call){
        .start_ns = event->start_ns,
        .end_ns = event->end_ns,
        .ordinary_ns = event->end_ns - event->start_ns,
        .correlation = event->correlation,
        .name = event->name,
        .process = event->process,
        .tid = event->tid,
        .stream = event->stream,
        .error = event->error,
        .stack = event->detail,
        .role = name->role,
    };
    call->references = 1;
    call->stream_kind = (uint8_t)kt_min(event->stream_kind, UINT8_MAX);
    if (state->nesting)
        call->call.scope = kt_nesting_place(state->nesting, &call->call);
    return call;
}

struct kt_call_state *kt_join_admit(struct kt_state *state, const struct kt_event *event)
{
    struct kt_process_state *process = kt_state_process(state, event->process);
    const struct kt_call_state *twin =
        event->correlation > process->newest_correlation ? nullptr : kt_join_find(state, event);
    if (twin && twin->call.tid == event->tid && event->start_ns < twin->call.end_ns)
        return nullptr;
    struct kt_call_state *call = create_call(state, event);
    if (twin || event->correlation == KT_UNKNOWN64)
        return call;

    if (event->correlation > process->newest_correlation)
        process->newest_correlation = event->correlation;
    remember(&state->calls, call);
    if (kt_role_enqueues_work(call->call.role) && kt_call_took_effect(event) && event->bytes != 0)
        await_work(state, call);
    else
        retire(state, call);
    return call;
}

void kt_join_match(struct kt_state *state, struct kt_call_state *call)
{
    if (!call->awaits_work)
        return;
    stop_awaiting(state, call);
    retire(state, call);
}

static void add_unfinished(struct kt_state *state, struct kt_unfinished unfinished,
                           const struct kt_call *call)
{
    unfinished.api = call ? call->name : KT_UNKNOWN;
    unfinished.tid = call ? call->tid : KT_UNKNOWN;
    unfinished.is_in_chosen_range = kt_call_is_in_chosen_range(call);
    unfinished.call_start_ns = call ? call->start_ns : KT_NO_TIME;
    kt_must(KT_PUSH(state->unfinished, unfinished));
}

void kt_join_declare_open(struct kt_state *state, const struct kt_event *event)
{
    struct kt_call_state *call = kt_join_find(state, event);
    struct kt_unfinished unfinished = {
        .work = kt_work_of(event),
        .device = event->device,
        .stream = event->stream,
        .last_seen_ns = event->start_ns,
    };
    if (event->kind == KT_CALL) {
        struct kt_call stuck = {.start_ns = event->start_ns,
                                .name = event->name,
                                .process = event->process,
                                .tid = event->tid};
        stuck.scope = state->nesting ? kt_nesting_place(state->nesting, &stuck) : nullptr;
        unfinished.last_seen_ns = state->trace->processes[event->process].end_ns;
        if (!call) /* Or else it returned after all. */
            add_unfinished(state, unfinished, &stuck);
        if (stuck.scope)
            kt_scope_release(&state->nesting->scopes, stuck.scope);
    } else if (event->kind != KT_OVERHEAD) {
        if (call)
            call->is_declared_open = true;
        if (event->graph != KT_UNKNOWN)
            unfinished.is_graph_node = true;
        add_unfinished(state, unfinished, call ? &call->call : nullptr);
    }
}

static void note_missing_kernel(struct kt_state *state, const struct kt_call_state *awaiting)
{
    const struct kt_call *call = &awaiting->call;
    /* A graph may hold nothing that leaves a record, so only a cut says that its work is missing.
     */
    bool lacks_kernel =
        call->role == KT_ROLE_LAUNCH ||
        (call->role == KT_ROLE_GRAPH_LAUNCH && !state->trace->processes[call->process].ending);
    struct kt_unfinished unfinished = {
        .work = {call->correlation, KT_UNKNOWN, call->process, KT_KERNEL},
        .device = KT_UNKNOWN,
        .stream = call->stream,
        .last_seen_ns = KT_NO_TIME,
    };
    if (lacks_kernel && !awaiting->is_declared_open)
        add_unfinished(state, unfinished, call);
}

static int compare_unfinished(const void *left, const void *right)
{
    const struct kt_unfinished *a = left, *b = right;
    if (a->call_start_ns != b->call_start_ns)
        return a->call_start_ns < b->call_start_ns ? -1 : 1;
    if (a->work.correlation != b->work.correlation)
        return a->work.correlation < b->work.correlation ? -1 : 1;
    return KT_COMPARE(a->free_since_ns, b->free_since_ns);
}

/* False if it ended after all: a killed tracer's last word on open work can be older than its last
 * operations. */
static bool find_turn(struct kt_state *state, struct kt_unfinished *unfinished)
{
    const struct kt_work *work = &unfinished->work;
    unfinished->free_since_ns = unfinished->call_start_ns;
    if (work->kind == KT_CALL) {
        int64_t progress_ns = kt_state_process(state, work->process)->last_completion.ns;
        unfinished->free_since_ns = kt_max(unfinished->call_start_ns, progress_ns);
    } else if (unfinished->stream != KT_UNKNOWN && unfinished->last_seen_ns != KT_NO_TIME) {
        struct kt_order *order = &kt_state_stream(state, work->process, unfinished->stream)->order;
        struct kt_turn turn = kt_order_take_turn(order, unfinished->call_start_ns);
        if (turn.stream.work.kind &&
            turn.stream.work.correlation - unfinished->is_graph_node >= work->correlation)
            return false;
        unfinished->free_since_ns =
            kt_max(unfinished->call_start_ns, kt_max(turn.stream.ns, turn.event.ns));
    }
    return true;
}

static void empty_ring(struct kt_state *state, struct kt_call_ring *ring)
{
    for (size_t i = 0; i < ring->calls.count; i++)
        kt_call_release(state, ring->calls.items[i]);
    free((void *)ring->calls.items);
}

void kt_join_finish(struct kt_state *state)
{
    give_up_on_oldest(state, SIZE_MAX, note_missing_kernel);
    empty_ring(state, &state->recent_calls);
    empty_ring(state, &state->lasting_calls);
    free((void *)state->calls.buckets);

    struct kt_unfinished *items = state->unfinished.items;
    size_t count = state->unfinished.count;
    for (size_t i = 0; i < count; i++) /* Keeps a graph's nodes in the tracer's order. */
        items[i].free_since_ns = (int64_t)i;
    if (count)
        qsort(items, count, sizeof *items, compare_unfinished);
    for (size_t i = 0; state->observer && i < count; i++)
        if (find_turn(state, &items[i]))
            state->observer->on_unfinished(state->observer->context, &items[i]);
}
