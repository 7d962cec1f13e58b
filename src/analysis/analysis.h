#ifndef KT_ANALYSIS_H
#define KT_ANALYSIS_H

#include "analysis/scope.h"

/* Turns a stream of events into explained calls and operations, in bounded memory. */
struct kt_analysis;

/* Both arguments must outlive the result. */
struct kt_analysis *kt_analysis_create(const struct kt_trace *trace,
                                       const struct kt_observer *observer);

/* Ranges are passed over unless this comes before the first event. The observer must outlive the
 * analysis. */
void kt_analysis_follow_ranges(struct kt_analysis *analysis,
                               const struct kt_range_observer *observer);

/* Takes events in order of start. The observer hears of them now or later. */
void kt_analysis_feed(struct kt_analysis *analysis, const struct kt_event *event);

/* For a trace that is still growing: tells the observer what can be told so far. */
void kt_analysis_catch_up(struct kt_analysis *analysis);

/* Tells the observer the rest, and destroys the analysis. */
void kt_analysis_finish(struct kt_analysis *analysis);

#endif /* KT_ANALYSIS_H */
