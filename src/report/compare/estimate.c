#include "report/compare/estimate.h"

#include "report/words.h"

struct kt_estimate kt_estimate_of(const struct kt_report *report,
                                  const struct kt_findings *findings, size_t index)
{
    const struct kt_finding *finding = &findings->items[index];
    const struct kt_gain gain = kt_gains_estimate(report->gains, findings, index);
    struct kt_estimate estimate = {gain.ns, KT_NO_TIME, ""};
    if (gain.ns == KT_NO_TIME)
        return estimate;
    estimate.duration_ns = report->end_ns - gain.ns;
    if ((kt_sum)gain.ns * 100 > finding->span_ns)
        snprintf(estimate.text, sizeof estimate.text, "%s, the run would take %s (%s less).",
                 gain.premise, KT_DURATION(estimate.duration_ns), KT_DURATION(gain.ns));
    else if (!finding->is_harmless)
        snprintf(estimate.text, sizeof estimate.text,
                 "%s, the run would take about as long, since other work sets its pace.",
                 gain.premise);
    return estimate;
}
