#include "report/dispatch.h"

static bool is_asked_for(const struct kt_report *report, uint64_t correlation)
{
    return report->request->explain == KT_UNKNOWN64 || report->request->explain == correlation;
}

static void on_operation(void *context, const struct kt_operation *operation)
{
    struct kt_report *report = context;
    const struct kt_view *view = report->view;
    struct kt_filter *filter = &report->request->filter;
    report->false_starts += operation->has_false_start;
    if (!operation->call && operation->event->kind == KT_KERNEL && !report->has_stopped) {
        bool is_late = report->trace->processes[operation->event->process].flags & KT_STARTED_LATE;
        ++*(is_late ? &report->in_flight_at_start : &report->kernels_without_call);
    }
    if (!is_asked_for(report, operation->event->correlation))
        return;

    if (operation->idle_ns &&
        (!report->is_filtered || kt_filter_takes_gap(filter, &report->names, operation))) {
        report->taken++;
        if (report->keeps_stats) {
            kt_stats_add_gap(&report->stats, operation);
            kt_sites_add_gap(&report->sites, operation);
        }
        if (view->on_gap)
            view->on_gap(report, operation);
    }
    bool is_taken =
        !report->is_filtered || kt_filter_takes_operation(filter, &report->names, operation);
    if (report->keeps_stats)
        kt_stats_add_vacancy(&report->stats, report->trace, operation, is_taken);
    if (is_taken) {
        report->taken++;
        if (report->keeps_stats)
            kt_stats_add_operation(&report->stats, operation);
        if (report->gains)
            kt_gains_add_operation(report->gains, operation);
        if (view->on_operation)
            view->on_operation(report, operation);
    }
}

static void on_call(void *context, const struct kt_call *call, const struct kt_operation *first)
{
    struct kt_report *report = context;
    if (!is_asked_for(report, call->correlation) ||
        (report->is_filtered &&
         !kt_filter_takes_call(&report->request->filter, &report->names, call, first)))
        return;
    report->taken++;
    if (report->keeps_stats) {
        kt_stats_add_call(&report->stats, call, first);
        kt_sites_add_call(&report->sites, call);
    }
    if (report->gains && !first)
        kt_gains_add_call(report->gains, call);
    if (report->view->on_call)
        report->view->on_call(report, call, first);
}

static void on_unfinished(void *context, const struct kt_unfinished *unfinished)
{
    struct kt_report *report = context;
    if (report->has_stopped) /* Its end is in the part that was left unread. */
        return;
    if (unfinished->work.kind == KT_KERNEL) {
        bool goes_on = report->trace->processes[unfinished->work.process].flags & KT_STOPPED_EARLY;
        ++*(goes_on ? &report->in_flight_at_end : &report->unfinished_launches);
    }
    if (!is_asked_for(report, unfinished->work.correlation) ||
        !kt_filter_takes_unfinished(&report->request->filter, &report->names, unfinished))
        return;
    report->taken++;
    kt_stats_add_unfinished(&report->stats, unfinished);
    if (report->view->on_unfinished)
        report->view->on_unfinished(report, unfinished);
}

static void on_overflow(void *context)
{
    ((struct kt_report *)context)->forgotten_launches++;
}

static bool chooses_range(void *context, const struct kt_event *range)
{
    const struct kt_report *report = context;
    return kt_filter_chooses_range(&report->request->filter, report->trace, range);
}

static void on_range(void *context, const struct kt_range *range)
{
    struct kt_report *report = context;
    report->crowded_ranges += range->is_crowded;
    if (report->view->on_range &&
        kt_filter_takes_range(&report->request->filter, report->trace, range)) {
        report->taken++;
        report->view->on_range(report, range);
    }
}

struct kt_observer kt_dispatch_results(struct kt_report *report)
{
    return (struct kt_observer){report, on_operation, on_call, on_unfinished, on_overflow};
}

struct kt_range_observer kt_dispatch_ranges(struct kt_report *report)
{
    return (struct kt_range_observer){report, chooses_range, on_range};
}

void kt_dispatch_event(struct kt_report *report, const struct kt_event *event)
{
    report->end_ns = kt_max(report->end_ns, kt_max(event->start_ns, event->end_ns));
    if (event->kind == KT_LABEL)
        kt_names_add_label(&report->names, event);
    if (event->kind != KT_SAMPLES && report->view->on_event)
        report->view->on_event(report, event);
    else if (event->kind == KT_SAMPLES && report->view->on_samples)
        report->view->on_samples(report, event);
}
