#ifndef KT_CUTOFF_H
#define KT_CUTOFF_H

#include "analysis/analysis.h"
#include "report/view.h"

/* Finds the point after --to from which no event can change a result. There is no such point before
 * --from, since what counts as an ordinary cost or a first use depends on all that came earlier. */
struct kt_cutoff {
    bool is_possible, is_reached;
    bool follows_ranges;
    int64_t to_ns;
    int64_t until_ns;      /* The latest end of the work that began before to_ns. */
    uint64_t later_events; /* Those that began after that. */
};

struct kt_cutoff kt_cutoff_for(const struct kt_report *report, struct kt_reader *reader);

/* Takes each event once the analysis has it, while `is_possible`. */
bool kt_cutoff_is_reached(struct kt_cutoff *cutoff, const struct kt_analysis *analysis,
                          const struct kt_event *event);

#endif /* KT_CUTOFF_H */
