#ifndef KT_DIFF_H
#define KT_DIFF_H

#include "report/compare/digest.h"
#include "report/report.h"

/* What changed between two traces. docs/comparing.md says how noise is told from change. */

enum kt_change_kind { KT_CHANGE_TOTAL, KT_CHANGE_CAUSE, KT_CHANGE_KERNEL, KT_CHANGE_COPY };

enum kt_change_status {
    KT_STATUS_NOISE,
    KT_STATUS_GONE,
    KT_STATUS_LESS,
    KT_STATUS_MORE,
    KT_STATUS_NEW,
};

enum { KT_BEFORE, KT_AFTER, KT_SIDES };

struct kt_change {
    enum kt_change_kind kind;
    enum kt_change_status status;
    enum kt_cause cause;
    struct kt_name name; /* Borrowed. */
    kt_sum ns[KT_SIDES];
    uint64_t counts[KT_SIDES]; /* Runs, or blocked calls; or KT_UNKNOWN64. */
    kt_sum change_ns;          /* For equal work. */
    kt_sum noise_ns;           /* So much can differ between two runs of one program. */
};

struct kt_diff {
    const struct kt_digest *sides; /* Both, which must outlive it. */
    /* How much of the same work AFTER holds, as with another window or number of steps; or 1. */
    double work_ratio;
    KT_ARRAY(struct kt_change) changes; /* Real ones first, and then the largest first. */
    size_t real_count;
    size_t regressions; /* Real ones for the worse, unless the run became shorter. */
    struct kt_change run;
};

void kt_diff_make(struct kt_diff *diff, const struct kt_digest sides[KT_SIDES]);
void kt_diff_release(struct kt_diff *diff);

/* The request has the two paths and the format. */
void kt_diff_write(const struct kt_diff *diff, const struct kt_request *request, FILE *file);

#endif /* KT_DIFF_H */
