/* Turns the results of the analysis into spans and series. */

#include "report/html/timeline.h"

void kt_timeline_init(struct kt_timeline *timeline, const struct kt_report *report)
{
    timeline->trace = report->trace;
    timeline->filter = &report->request->filter;
    timeline->overview.from_ns = timeline->filter->from_ns;
    timeline->overview.to_ns = timeline->filter->to_ns;
    timeline->detail.spots = timeline->spots.items;
    timeline->detail.spot_count = KT_SPOTS;
    for (size_t i = 0; i < report->trace->process_count; i++)
        timeline->detail.process_count +=
            kt_filter_takes_process(timeline->filter, &report->trace->processes[i]);
}

void kt_timeline_release(struct kt_timeline *timeline)
{
    kt_detail_release(&timeline->detail);
    kt_overview_release(&timeline->overview);
    kt_lanes_release(&timeline->lanes);
}

static struct kt_lane *thread_lane(struct kt_timeline *timeline, uint32_t process, uint32_t tid)
{
    return kt_lanes_borrow(&timeline->lanes, KT_LANE_THREAD, process, tid);
}

static struct kt_lane *stream_lane(struct kt_timeline *timeline, uint32_t process, uint32_t stream)
{
    return kt_lanes_borrow(&timeline->lanes, KT_LANE_STREAM, process, stream);
}

static struct kt_lane *gpu_lane(struct kt_timeline *timeline, const struct kt_event *event)
{
    return kt_lanes_borrow(&timeline->lanes, KT_LANE_GPU, KT_UNKNOWN, event->gpu);
}

static struct kt_box box_of_call(struct kt_timeline *timeline, const struct kt_call *call)
{
    return (struct kt_box){call->start_ns, call->end_ns,
                           thread_lane(timeline, call->process, call->tid)->index, call->name};
}

static struct kt_box box_of_operation(struct kt_timeline *timeline, const struct kt_event *event)
{
    return (struct kt_box){event->start_ns, event->end_ns,
                           stream_lane(timeline, event->process, event->stream)->index,
                           event->kind == KT_COPY ? event->direction : event->name};
}

static enum kt_span_kind kind_of(const struct kt_operation *operation)
{
    if (operation->event->kind == KT_KERNEL)
        return operation->is_communication ? KT_SPAN_COMMUNICATION : KT_SPAN_KERNEL;
    return operation->event->kind == KT_COPY ? KT_SPAN_COPY : KT_SPAN_MEMSET;
}

static void join_operation(struct kt_timeline *timeline, struct kt_span *span,
                           const struct kt_operation *operation)
{
    span->has_partner = true;
    span->partner = box_of_operation(timeline, operation->event);
    span->partner_kind = kind_of(operation);
}

/* Keeps the largest parts, in their order. */
static void take_parts(struct kt_span *span, const struct kt_parts *parts)
{
    for (unsigned i = 0; i < parts->count && span->part_count < KT_SPAN_PARTS; i++) {
        unsigned larger = 0;
        for (unsigned k = 0; parts->count > KT_SPAN_PARTS && k < parts->count; k++)
            larger += parts->ns[k] > parts->ns[i] || (parts->ns[k] == parts->ns[i] && k < i);
        if (larger < KT_SPAN_PARTS) {
            span->causes[span->part_count] = parts->causes[i];
            span->parts_ns[span->part_count++] = (float)parts->ns[i];
        }
    }
}

static void chart_parts(struct kt_timeline *timeline, struct kt_lane *lane, int64_t start_ns,
                        const struct kt_parts *parts)
{
    for (unsigned i = 0; i < parts->count; start_ns += parts->ns[i++])
        kt_overview_add(&timeline->overview, &lane->series[parts->causes[i]], start_ns,
                        start_ns + parts->ns[i]);
}

/* Time in which operations overlap goes to the one that started first. */
static void chart_busy(struct kt_timeline *timeline, struct kt_lane *lane,
                       const struct kt_span *span)
{
    size_t series = span->kind == KT_SPAN_KERNEL          ? KT_SERIES_KERNEL
                    : span->kind == KT_SPAN_COMMUNICATION ? KT_SERIES_COMMUNICATION
                                                          : KT_SERIES_COPY;
    kt_overview_add(&timeline->overview, &lane->series[series],
                    kt_max(span->box.start_ns, lane->busy_until_ns), span->box.end_ns);
    lane->busy_until_ns = kt_max(lane->busy_until_ns, span->box.end_ns);
}

void kt_timeline_add_operation(struct kt_timeline *timeline, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    struct kt_span span = {
        .box = box_of_operation(timeline, event),
        .correlation = event->correlation,
        .bytes = event->bytes,
        .process = event->process,
        .depth = (uint32_t)operation->depth,
        .kind = kind_of(operation),
        .has_partner = operation->call != nullptr,
        .partner_kind = KT_SPAN_CALL,
    };
    struct kt_lane *stream = timeline->lanes.all.items[span.box.lane];
    struct kt_lane *gpu = gpu_lane(timeline, event);
    stream->gpu = gpu->index;
    chart_busy(timeline, stream, &span);
    chart_busy(timeline, gpu, &span);
    if (operation->call) {
        span.partner = box_of_call(timeline, operation->call);
        take_parts(&span, &operation->delay);
        kt_overview_add(&timeline->overview, &gpu->series[KT_SERIES_QUEUE], span.partner.start_ns,
                        event->start_ns);
    }
    kt_detail_add(&timeline->detail, &span);
    kt_spots_offer_operation(&timeline->spots, &span);
    if (event->kind == KT_KERNEL)
        kt_spots_offer_parts(&timeline->spots, &span, &operation->delay, KT_WORST_KERNEL);
}

void kt_timeline_add_gap(struct kt_timeline *timeline, const struct kt_operation *ended_by)
{
    const struct kt_event *event = ended_by->event;
    struct kt_lane *gpu = gpu_lane(timeline, event);
    struct kt_span span = {
        .box = {event->start_ns - ended_by->idle_ns, event->start_ns, gpu->index, KT_UNKNOWN},
        .correlation = event->correlation,
        .process = event->process,
        .kind = KT_SPAN_GAP,
    };
    join_operation(timeline, &span, ended_by);
    take_parts(&span, &ended_by->idle.parts);
    chart_parts(timeline, gpu, span.box.start_ns, &ended_by->idle.parts);
    kt_detail_add(&timeline->detail, &span);
    kt_spots_offer_gap(&timeline->spots, &span);
    kt_spots_offer_parts(&timeline->spots, &span, &ended_by->idle.parts,
                         ended_by->ends_startup_gap ? KT_WORST_STARTUP_GAP : KT_WORST_GAP);
}

void kt_timeline_add_call(struct kt_timeline *timeline, const struct kt_call *call,
                          const struct kt_operation *first)
{
    struct kt_span span = {
        .box = box_of_call(timeline, call),
        .correlation = call->correlation,
        .process = call->process,
        .kind = KT_SPAN_CALL,
    };
    if (first)
        join_operation(timeline, &span, first);
    struct kt_lane *thread = timeline->lanes.all.items[span.box.lane];
    int64_t blocked_from_ns = call->start_ns + call->ordinary_ns;
    if (!call->is_nested)
        kt_overview_add(&timeline->overview, &thread->series[KT_CAUSE_CALL], call->start_ns,
                        blocked_from_ns);
    if (call->blockage)
        take_parts(&span, &call->blockage->parts);
    kt_detail_add(&timeline->detail, &span);
    if (call->blockage && !call->is_nested) {
        chart_parts(timeline, thread, blocked_from_ns, &call->blockage->parts);
        kt_spots_offer_parts(&timeline->spots, &span, &call->blockage->parts, KT_WORST_CALL);
    }
}

struct kt_span kt_timeline_span_of_unfinished(struct kt_timeline *timeline,
                                              const struct kt_unfinished *unfinished)
{
    const struct kt_work *work = &unfinished->work;
    const struct kt_lane *lane = work->kind == KT_CALL
                                     ? thread_lane(timeline, work->process, unfinished->tid)
                                     : stream_lane(timeline, work->process, unfinished->stream);
    int64_t start_ns = unfinished->free_since_ns >= 0 ? unfinished->free_since_ns
                                                      : kt_max(0, unfinished->last_seen_ns);
    return (struct kt_span){
        .box = {start_ns, kt_max(start_ns, unfinished->last_seen_ns), lane->index, work->name},
        .correlation = work->correlation,
        .process = work->process,
        .kind = KT_SPAN_UNFINISHED,
    };
}

void kt_timeline_add_event(struct kt_timeline *timeline, const struct kt_event *event)
{
    const struct kt_filter *filter = timeline->filter;
    const struct kt_process *process = &timeline->trace->processes[event->process];
    /* Another profiler's capture can begin minutes into its trace. */
    if (!timeline->has_begun && event->kind != KT_LABEL) {
        timeline->overview.from_ns = kt_max(filter->from_ns, event->start_ns);
        timeline->has_begun = true;
    }
    if ((event->kind != KT_RANGE && event->kind != KT_MARK) ||
        !kt_filter_takes_process(filter, process))
        return;
    bool is_open = event->kind == KT_RANGE && event->end_ns == KT_NO_TIME;
    int64_t end_ns = kt_max(event->start_ns, is_open ? process->end_ns : event->end_ns);
    if (event->start_ns >= filter->to_ns || end_ns < filter->from_ns)
        return;
    uint32_t tid = event->flags & KT_UNNESTED ? KT_UNKNOWN : event->tid;
    const struct kt_span span = {
        .box = {event->start_ns, end_ns, thread_lane(timeline, event->process, tid)->index,
                event->name},
        .correlation = KT_UNKNOWN64,
        .process = event->process,
        .kind = event->kind == KT_RANGE ? KT_SPAN_RANGE : KT_SPAN_MARK,
    };
    kt_detail_add(&timeline->detail, &span);
}
