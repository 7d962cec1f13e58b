#ifndef KT_HTML_TIMELINE_H
#define KT_HTML_TIMELINE_H

#include "report/html/lanes.h"
#include "report/html/spots.h"

/* All that the page draws, gathered in bounded memory. */
struct kt_timeline {
    const struct kt_trace *trace;
    const struct kt_filter *filter;
    bool has_begun;
    struct kt_lanes lanes;
    struct kt_overview overview;
    struct kt_spots spots;
    struct kt_detail detail;
};

/* The timeline starts as zeros, and must stay where it is. */
void kt_timeline_init(struct kt_timeline *timeline, const struct kt_report *report);
void kt_timeline_release(struct kt_timeline *timeline);

/* Takes every event first, and keeps the ranges and marks. */
void kt_timeline_add_event(struct kt_timeline *timeline, const struct kt_event *event);
void kt_timeline_add_operation(struct kt_timeline *timeline, const struct kt_operation *operation);
void kt_timeline_add_gap(struct kt_timeline *timeline, const struct kt_operation *ended_by);
void kt_timeline_add_call(struct kt_timeline *timeline, const struct kt_call *call,
                          const struct kt_operation *first);
struct kt_span kt_timeline_span_of_unfinished(struct kt_timeline *timeline,
                                              const struct kt_unfinished *unfinished);

/* Writes it as the page's script elements. */
void kt_timeline_write(struct kt_timeline *timeline, struct kt_report *report);

#endif /* KT_HTML_TIMELINE_H */
