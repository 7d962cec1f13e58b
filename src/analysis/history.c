#include "analysis/history.h"

#include <string.h>

#include "analysis/blocked.h"
#include "analysis/must.h"

enum { MOST_SPANS = 2048 };

/* Adds the time from *cursor_ns up to `until_ns`, if any, and moves the cursor there. */
static void charge(struct kt_parts *parts, enum kt_cause cause, int64_t *cursor_ns,
                   int64_t until_ns)
{
    if (until_ns > *cursor_ns) {
        kt_parts_add(parts, cause, until_ns - *cursor_ns);
        *cursor_ns = until_ns;
    }
}

static void charge_slow_call(struct kt_state *state, struct kt_call_state *slow,
                             struct kt_idleness *idle, int64_t *cursor_ns, int64_t until_ns)
{
    struct kt_parts *parts = &idle->parts;
    kt_blocked_settle(state, slow, nullptr);
    const struct kt_call *call = &slow->call;
    int64_t edge_ns = call->start_ns + call->ordinary_ns;
    charge(parts, KT_CAUSE_CALL, cursor_ns, kt_min(edge_ns, until_ns));
    for (unsigned i = 0; call->blockage && i < call->blockage->parts.count; i++) {
        edge_ns += call->blockage->parts.ns[i];
        const enum kt_cause cause = call->blockage->parts.causes[i];
        const int64_t from_ns = *cursor_ns;
        charge(parts, cause, cursor_ns, kt_min(edge_ns, until_ns));
        kt_idleness_charge(idle,
                           (struct kt_charge){kt_caller_of(call), cause, *cursor_ns - from_ns});
    }
}

void kt_history_note_drain(struct kt_device_state *device, const struct kt_call *call)
{
    const int64_t drained_ns = device->gpu->busy_until_ns;
    if (!call->blockage || call->start_ns >= drained_ns ||
        call->end_ns < kt_max(drained_ns - KT_CLOCK_SLACK_NS, device->gpu->last_start_ns))
        return;
    enum kt_cause cause = kt_parts_largest(&call->blockage->parts);
    bool waits_for_gpu = cause == KT_CAUSE_SYNC || cause == KT_CAUSE_PAGEABLE_COPY ||
                         cause == KT_CAUSE_FREE || cause == KT_CAUSE_LAUNCH_BLOCKING ||
                         cause == KT_CAUSE_MODULE_LOAD || cause == KT_CAUSE_LOCAL_MEMORY;
    /* Several reads in a row are one drain. */
    struct kt_lost_lead *lead = &device->lost_lead;
    if (waits_for_gpu && (lead->has_kernel_since || lead->left_ns < drained_ns - call->start_ns))
        *lead = (struct kt_lost_lead){drained_ns - call->start_ns, cause, kt_work_of_call(call),
                                      kt_caller_of(call), false};
}

static void walk(struct kt_state *state, const struct kt_thread_state *thread,
                 struct kt_device_state *device, int64_t from_ns, int64_t until_ns,
                 struct kt_idleness *idle)
{
    struct kt_parts *parts = &idle->parts;
    const struct kt_span *spans = thread->spans.items;
    size_t i = thread->spans.count;
    while (i && spans[i - 1].end_ns > from_ns - KT_CLOCK_SLACK_NS)
        i--;
    for (; i < thread->spans.count && spans[i].start_ns < until_ns; i++) {
        charge(parts, KT_CAUSE_HOST, &from_ns, spans[i].start_ns);
        if (spans[i].slow_call) {
            const struct kt_call *call = &spans[i].slow_call->call;
            const int64_t before_ns = from_ns;
            charge_slow_call(state, spans[i].slow_call, idle, &from_ns, until_ns);
            kt_idleness_blame(idle, kt_work_of_call(call),
                              call->blockage ? from_ns - before_ns : 0);
            kt_history_note_drain(device, call);
        } else {
            charge(parts, spans[i].cause, &from_ns, kt_min(spans[i].end_ns, until_ns));
        }
    }
    charge(parts, KT_CAUSE_HOST, &from_ns, until_ns);
}

static struct kt_folded_spans *find_folded(struct kt_thread_state *thread,
                                           const struct kt_gpu_state *gpu)
{
    for (size_t i = 0; i < thread->folded.count; i++)
        if (thread->folded.items[i].gpu == gpu)
            return &thread->folded.items[i];
    return nullptr;
}

void kt_history_account(struct kt_state *state, struct kt_thread_state *thread,
                        struct kt_device_state *device, int64_t until_ns, struct kt_idleness *idle)
{
    const struct kt_gpu_state *gpu = device->gpu;
    int64_t from_ns = gpu->busy_until_ns;
    if (from_ns < thread->folded_until_ns) {
        const struct kt_folded_spans *folded = find_folded(thread, gpu);
        if (folded && folded->gap_start_ns == from_ns && thread->folded_until_ns <= until_ns) {
            *idle = folded->idle;
            from_ns = thread->folded_until_ns;
        }
        charge(&idle->parts, KT_CAUSE_UNEXPLAINED, &from_ns,
               kt_min(thread->folded_until_ns, until_ns));
    }
    walk(state, thread, device, from_ns, until_ns, idle);
}

static void drop_oldest(struct kt_state *state, struct kt_thread_state *thread, size_t count)
{
    struct kt_span *spans = thread->spans.items;
    thread->folded_until_ns = spans[count - 1].end_ns;
    for (size_t i = 0; i < count; i++)
        if (spans[i].slow_call)
            kt_call_release(state, spans[i].slow_call);
    thread->spans.count -= count;
    memmove(spans, spans + count, thread->spans.count * sizeof *spans);
}

static void fold_older_half(struct kt_state *state, struct kt_thread_state *thread)
{
    const size_t half = MOST_SPANS / 2;
    const int64_t until_ns = thread->spans.items[half - 1].end_ns;
    const struct kt_process_state *process = kt_state_process(state, thread->process);
    for (size_t i = 0; i < process->devices.count; i++) {
        const struct kt_gpu_state *gpu = process->devices.items[i]->gpu;
        if (gpu->busy_until_ns >= until_ns)
            continue;
        struct kt_folded_spans folded = {.gpu = gpu, .gap_start_ns = gpu->busy_until_ns};
        kt_history_account(state, thread, process->devices.items[i], until_ns, &folded.idle);
        struct kt_folded_spans *earlier = find_folded(thread, gpu);
        if (earlier)
            *earlier = folded;
        else
            kt_must(KT_PUSH(thread->folded, folded));
    }
    drop_oldest(state, thread, half);
}

/* Spans from before every open gap are of no use. */
static void drop_past_spans(struct kt_state *state, struct kt_thread_state *thread)
{
    const struct kt_process_state *process = kt_state_process(state, thread->process);
    int64_t busy_until_ns = process->devices.count ? INT64_MAX : 0;
    for (size_t i = 0; i < process->devices.count; i++)
        busy_until_ns = kt_min(busy_until_ns, process->devices.items[i]->gpu->busy_until_ns);
    size_t past = 0;
    while (past < thread->spans.count &&
           thread->spans.items[past].end_ns <= busy_until_ns - KT_CLOCK_SLACK_NS)
        past++;
    if (past)
        drop_oldest(state, thread, past);
}

void kt_history_add(struct kt_state *state, struct kt_thread_state *thread, int64_t start_ns,
                    int64_t end_ns, enum kt_cause cause, struct kt_call_state *slow_call)
{
    size_t count = thread->spans.count;
    if (count && end_ns < thread->spans.items[count - 1].end_ns) {
        kt_call_release(state, slow_call); /* It lies within an overhead. */
        return;
    }
    if (count && count % 64 == 0)
        drop_past_spans(state, thread);
    if (thread->spans.count == MOST_SPANS)
        fold_older_half(state, thread);
    kt_must(KT_PUSH(thread->spans, (struct kt_span){start_ns, end_ns, slow_call, cause}));
}

void kt_history_mark_slow(struct kt_thread_state *thread, struct kt_call_state *call)
{
    struct kt_span *last =
        thread->spans.count ? &thread->spans.items[thread->spans.count - 1] : nullptr;
    if (last && !last->slow_call && last->start_ns == call->call.start_ns &&
        last->end_ns == call->call.end_ns)
        last->slow_call = kt_call_retain(call);
}
