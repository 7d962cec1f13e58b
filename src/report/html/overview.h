#ifndef KT_HTML_OVERVIEW_H
#define KT_HTML_OVERVIEW_H

#include "analysis/cause.h"
#include "base/array.h"

/* The whole run in bins of equal width, which widen as the run or the number of series grows. A
 * series tells how many of its intervals were open, on average, in each bin. */

struct kt_series {
    /* Each bin's covered time less that of the bin before, so a long interval costs no more than a
     * short one. */
    double *changes;
};

struct kt_overview {
    int64_t from_ns, to_ns; /* Set these first: intervals are cut to them. */
    unsigned shift;         /* A bin is 2^shift ns wide. */
    size_t bins, used_bins;
    KT_ARRAY(struct kt_series *) series;
};

/* `series` starts as zeros, and must stay where it is. */
void kt_overview_add(struct kt_overview *overview, struct kt_series *series, int64_t start_ns,
                     int64_t end_ns);

void kt_overview_release(struct kt_overview *overview);

#endif /* KT_HTML_OVERVIEW_H */
