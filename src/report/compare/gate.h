#ifndef KT_GATE_H
#define KT_GATE_H

#include "report/compare/diff.h"

/* A condition of --fail-if, such as idle>10%. */
struct kt_condition {
    const char *text;
    enum { KT_OF_AFTER, KT_OF_BEFORE, KT_OF_CHANGE } subject; /* A lone trace counts as AFTER. */
    bool needs_diff;
    enum { KT_FIGURE_TOTAL, KT_FIGURE_CAUSE, KT_FIGURE_CHANGES, KT_FIGURE_REGRESSIONS } figure;
    enum kt_total total;
    enum kt_account account;
    enum kt_cause cause;
    bool holds_if[3]; /* The figure is below the limit, at it, or above it. */
    bool is_percent;
    long double limit;
};

/* Returns 0, or -1 with *err saying what to write. `text` must outlive the condition. */
int kt_condition_parse(struct kt_condition *condition, const char *text, struct kt_error *err);

/* Whether the job passes; if not, says why on standard error. Without a diff, `digests` is one. */
bool kt_gate_passes(const struct kt_condition *conditions, size_t count,
                    const struct kt_digest *digests, const struct kt_diff *diff);

static inline bool kt_condition_is_of_time(const struct kt_condition *condition)
{
    return condition->figure == KT_FIGURE_CAUSE ||
           (condition->figure == KT_FIGURE_TOTAL && condition->total < KT_TOTAL_KERNELS);
}

/* What a percentage of one trace is a share of. */
enum kt_whole { KT_WHOLE_NONE, KT_WHOLE_RUN, KT_WHOLE_TRACE };
enum kt_whole kt_condition_whole(const struct kt_condition *condition);

#endif /* KT_GATE_H */
