#ifndef KT_WORDING_H
#define KT_WORDING_H

#include "analysis/result.h"

/* What the reports say of each cause. docs/causes.md says it at length. */

struct kt_wording {
    const char *waited_for; /* Completes "It waited for ...". */
    const char *title;      /* Of a finding, before its cost. */
    const char *fix;
};

const struct kt_wording *kt_wording_of(enum kt_cause cause);

/* The fix depends on the copy, if any, that a sync or a pageable copy was about, and on what
 * ran out for sm-full. */
const char *kt_wording_fix(enum kt_cause cause, enum kt_transfer transfer,
                           enum kt_resource resource);

/* "threads", "shared memory" and so on. */
const char *kt_wording_resource(enum kt_resource resource);

/* "to the GPU" and so on, for an enum kt_copy_direction or 0. */
const char *kt_wording_direction(size_t direction);

#endif /* KT_WORDING_H */
