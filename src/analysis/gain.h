#ifndef KT_GAIN_H
#define KT_GAIN_H

#include "analysis/findings.h"

/* Estimates what the fix for each finding would gain, by replaying the trace without its cause as
 * the results stream by. docs/comparing.md gives the rules. */
struct kt_gains;

/* `trace` must outlive the result. */
struct kt_gains *kt_gains_create(const struct kt_trace *trace);

/* Accepts nullptr. */
void kt_gains_destroy(struct kt_gains *gains);

/* These take what an observer hears. A call that started work is replayed with that work, and is
 * not to be added on its own. */
void kt_gains_add_operation(struct kt_gains *gains, const struct kt_operation *operation);
void kt_gains_add_call(struct kt_gains *gains, const struct kt_call *call);

struct kt_gain {
    int64_t ns;          /* KT_NO_TIME if there is no estimate. */
    const char *premise; /* Such as "with no such syncs"; nullptr if there is no estimate. */
};

/* `gains` may be nullptr. */
struct kt_gain kt_gains_estimate(const struct kt_gains *gains, const struct kt_findings *findings,
                                 size_t index);

#endif /* KT_GAIN_H */
