#ifndef KT_DISPATCH_H
#define KT_DISPATCH_H

#include "report/view.h"

/* Hands what passes a report's filter to its statistics and its view. */

struct kt_observer kt_dispatch_results(struct kt_report *report);
struct kt_range_observer kt_dispatch_ranges(struct kt_report *report);
void kt_dispatch_event(struct kt_report *report, const struct kt_event *event);

#endif /* KT_DISPATCH_H */
