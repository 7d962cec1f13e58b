#include "analysis/analysis.h"

#include <string.h>
#include <sys/param.h>

#include "analysis/false_starts.h"
#include "analysis/join.h"
#include "analysis/must.h"
#include "analysis/sweep.h"

enum {
    LEARNING_EVENTS = 1 << 15,
    MOST_OPENING_EVENTS = 1 << 18, /* With ranges, from which nothing is learned. */
    CACHED_CALLS = 1 << 10,
    FETCH_EVENTS = 8,
    LEAST_WINDOW_EVENTS = 2 * FETCH_EVENTS,
    FIRST_WINDOW_EVENTS = 1 << 5,
    MOST_WINDOW_EVENTS = 1 << 14,
    MOST_SKEW_NS = 1000000000,
};

struct held_event {
    struct kt_event event;
    struct kt_call_state *call;
};

struct kt_analysis {
    const struct kt_trace *trace;
    const struct kt_observer *observer;
    struct kt_baseline baseline;
    struct kt_state state;
    struct kt_nesting nesting;

    /* The first events are gone through twice: once only to learn what is ordinary. */
    bool has_learned;
    KT_ARRAY(struct kt_event) opening;
    size_t opening_remarks;

    /* Events wait here for a little, while their calls are fetched into the cache. They wait longer
     * behind a kernel that has no call yet, since skewed clocks can put a kernel first. */
    struct held_event *window;
    size_t window_size;
    uint64_t window_first, window_end;
};

struct kt_analysis *kt_analysis_create(const struct kt_trace *trace,
                                       const struct kt_observer *observer)
{
    struct kt_analysis *analysis = KT_NEW(struct kt_analysis);
    analysis->trace = trace;
    analysis->observer = observer;
    analysis->window_size = FIRST_WINDOW_EVENTS;
    analysis->window = kt_allocate(analysis->window_size * sizeof *analysis->window);
    return analysis;
}

void kt_analysis_follow_ranges(struct kt_analysis *analysis,
                               const struct kt_range_observer *observer)
{
    analysis->nesting = (struct kt_nesting){.trace = analysis->trace, .scopes.observer = observer};
}

static bool needs_call(const struct kt_event *event)
{
    return kt_is_operation(event) && event->end_ns != KT_NO_TIME &&
           event->correlation != KT_UNKNOWN64;
}

static struct held_event *held_at(const struct kt_analysis *analysis, uint64_t position)
{
    return &analysis->window[position & (analysis->window_size - 1)];
}

/* A call is explained as its work starts, but it can go on and stall after that. */
static void bring_overheads_forward(struct kt_analysis *analysis, const struct kt_call *call)
{
    uint64_t end = MIN(analysis->window_end, analysis->window_first + LEAST_WINDOW_EVENTS);
    for (uint64_t position = analysis->window_first; position < end; position++) {
        struct kt_event *event = &held_at(analysis, position)->event;
        if (event->kind == KT_OVERHEAD && event->correlation == call->correlation &&
            event->process == call->process && event->end_ns != KT_NO_TIME &&
            event->start_ns < call->end_ns) {
            kt_sweep_take_overhead(&analysis->state, event);
            event->overhead = 0; /* Which is of no cause, and so is passed by in its turn. */
        }
    }
}

static void drain_window(struct kt_analysis *analysis, int64_t now_ns, size_t kept)
{
    for (; analysis->window_end - analysis->window_first > kept; analysis->window_first++) {
        struct held_event *held = held_at(analysis, analysis->window_first);
        if (needs_call(&held->event)) {
            held->call = kt_join_find(&analysis->state, &held->event);
            if (!held->call && now_ns - MOST_SKEW_NS < held->event.start_ns &&
                analysis->window_end - analysis->window_first < MOST_WINDOW_EVENTS)
                return;
            if (held->call && held->call->evidence &&
                held->call->call.end_ns > held->event.start_ns)
                bring_overheads_forward(analysis, &held->call->call);
        }
        if (analysis->state.false_starts.entries.count)
            kt_false_starts_release(&analysis->state, held->event.start_ns);
        if (!needs_call(&held->event) ||
            !kt_false_starts_hold(&analysis->state, &held->event, held->call))
            kt_sweep_step(&analysis->state, &held->event, held->call, false);
    }
}

/* Twice the same ring, so each position still finds its event. */
static void widen_window(struct kt_analysis *analysis)
{
    size_t bytes = analysis->window_size * sizeof *analysis->window;
    struct held_event *wider = realloc(analysis->window, 2 * bytes);
    kt_must(wider != nullptr);
    memcpy(wider + analysis->window_size, wider, bytes);
    analysis->window = wider;
    analysis->window_size *= 2;
}

static void admit(struct kt_analysis *analysis, const struct kt_event *event)
{
    struct kt_state *state = &analysis->state;
    if (event->kind > KT_OVERHEAD) {
        if (!state->nesting)
            return;
        kt_nesting_admit(state->nesting, event);
    }
    if (analysis->window_end - analysis->window_first == analysis->window_size)
        widen_window(analysis);
    struct held_event *held = held_at(analysis, analysis->window_end++);
    held->event = *event;
    held->call = event->kind == KT_CALL && event->end_ns != KT_NO_TIME ? kt_join_admit(state, event)
                                                                       : nullptr;
    if (state->awaiting_count >= CACHED_CALLS)
        kt_join_fetch(state, event, &held_at(analysis, analysis->window_end - FETCH_EVENTS)->event,
                      &held_at(analysis, analysis->window_end - 3 * FETCH_EVENTS / 2)->event);
    drain_window(analysis, event->start_ns, LEAST_WINDOW_EVENTS);
}

static void start_pass(struct kt_analysis *analysis, const struct kt_observer *observer)
{
    kt_state_init(&analysis->state, analysis->trace, &analysis->baseline, observer);
    if (observer && analysis->nesting.trace)
        analysis->state.nesting = &analysis->nesting;
    for (size_t i = 0; i < analysis->opening.count; i++)
        admit(analysis, &analysis->opening.items[i]);
}

static void finish_pass(struct kt_analysis *analysis)
{
    drain_window(analysis, INT64_MAX, 0);
    kt_false_starts_release(&analysis->state, INT64_MAX);
    kt_sweep_finish(&analysis->state);
}

static void learn(struct kt_analysis *analysis)
{
    start_pass(analysis, nullptr);
    finish_pass(analysis);
    start_pass(analysis, analysis->observer);
    free(analysis->opening.items);
    analysis->has_learned = true;
}

void kt_analysis_feed(struct kt_analysis *analysis, const struct kt_event *event)
{
    if (event->kind > KT_OVERHEAD && (event->kind == KT_SAMPLES || !analysis->nesting.trace))
        return;
    if (analysis->has_learned) {
        admit(analysis, event);
        return;
    }
    kt_must(KT_PUSH(analysis->opening, *event));
    analysis->opening_remarks += event->kind > KT_OVERHEAD;
    if (analysis->opening.count - analysis->opening_remarks == LEARNING_EVENTS ||
        analysis->opening.count == MOST_OPENING_EVENTS)
        learn(analysis);
}

void kt_analysis_catch_up(struct kt_analysis *analysis)
{
    if (!analysis->has_learned)
        learn(analysis);
    drain_window(analysis, INT64_MAX, 0);
}

bool kt_analysis_has_settled(const struct kt_analysis *analysis, int64_t to_ns, int64_t until_ns)
{
    const struct kt_state *state = &analysis->state;
    if (!analysis->has_learned || state->swept_ns <= until_ns || state->false_starts.entries.count)
        return false;
    for (size_t i = 0; i < state->gpus.capacity; i++)
        if (state->gpus.items[i] && state->gpus.items[i]->busy_until_ns < to_ns)
            return false; /* An operation may yet end that gap. */
    return !kt_join_awaits_work_from_before(state, to_ns);
}

void kt_analysis_finish(struct kt_analysis *analysis)
{
    if (!analysis->has_learned)
        learn(analysis);
    finish_pass(analysis);
    kt_nesting_finish(&analysis->nesting);
    kt_baseline_release(&analysis->baseline);
    free(analysis->window);
    free(analysis);
}
