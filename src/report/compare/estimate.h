#ifndef KT_ESTIMATE_H
#define KT_ESTIMATE_H

#include "report/view.h"

/* What a finding's fix would gain, for a view that sets estimates_gains. */
struct kt_estimate {
    int64_t gain_ns, duration_ns; /* KT_NO_TIME if there is no estimate. */
    char text[256];               /* Empty then, and if a harmless finding has nothing to gain. */
};

struct kt_estimate kt_estimate_of(const struct kt_report *report,
                                  const struct kt_findings *findings, size_t index);

#endif /* KT_ESTIMATE_H */
