#include "report/cutoff.h"

#include "read/internal.h"

enum { LEAST_LATER_EVENTS = 1 << 10 };

struct kt_cutoff kt_cutoff_for(const struct kt_report *report, struct kt_reader *reader)
{
    const int64_t to_ns = report->request->filter.to_ns;
    /* Work that lacks its start or its end is counted, and explained, only at the very end. */
    bool is_possible = to_ns != INT64_MAX && kt_reader_is_whole(reader);
    for (size_t i = 0; i < report->trace->process_count; i++)
        is_possible &= !(report->trace->processes[i].flags & (KT_STARTED_LATE | KT_STOPPED_EARLY));
    return (struct kt_cutoff){.is_possible = is_possible,
                              .follows_ranges = report->view->on_range != nullptr,
                              .to_ns = to_ns,
                              .until_ns = to_ns};
}

bool kt_cutoff_is_reached(struct kt_cutoff *cutoff, const struct kt_analysis *analysis,
                          const struct kt_event *event)
{
    if (event->start_ns < cutoff->to_ns) {
        if (event->kind <= KT_OVERHEAD)
            cutoff->until_ns = kt_max(cutoff->until_ns, event->end_ns);
        else if (event->kind <= KT_MARK && cutoff->follows_ranges)
            cutoff->is_possible = false; /* A range counts its work, however late that runs. */
        return false;
    }
    /* Asking goes through all pending calls, so it is done at each doubling. */
    const uint64_t later = cutoff->later_events += event->start_ns > cutoff->until_ns;
    if (later < LEAST_LATER_EVENTS || later & (later - 1))
        return false;
    cutoff->is_reached = kt_analysis_has_settled(analysis, cutoff->to_ns, cutoff->until_ns);
    cutoff->is_possible = !cutoff->is_reached;
    return cutoff->is_reached;
}
