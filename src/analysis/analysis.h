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

/* Whether further events can change nothing about the calls, operations and gaps that began before
 * `to_ns`. Of these, the calls and operations must all end by `until_ns`. */
bool kt_analysis_has_settled(const struct kt_analysis *analysis, int64_t to_ns, int64_t until_ns);

#endif /* KT_ANALYSIS_H */
