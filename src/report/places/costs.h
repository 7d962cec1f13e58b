#ifndef KT_COSTS_H
#define KT_COSTS_H

#include "analysis/findings.h"
#include "report/places/stacks.h"

/* What one caller's blocked calls cost for one cause. */
struct kt_cost {
    struct kt_caller caller;
    enum kt_cause cause;
    uint64_t calls; /* Those for which this was the largest cause. */
    kt_sum blocked_ns;
    kt_sum idle_ns[2]; /* In the steady state, and in start-up. */
    int64_t longest_ns;
    struct kt_work longest;
};

/* A report's sites. Nothing is resolved until it is shown. All zeros is an empty one. */
struct kt_sites {
    struct kt_map index;
    KT_ARRAY(struct kt_cost *) costs;
    struct kt_stacks stacks;
};

void kt_sites_add_call(struct kt_sites *sites, const struct kt_call *call);
void kt_sites_add_gap(struct kt_sites *sites, const struct kt_operation *ended_by);
void kt_sites_release(struct kt_sites *sites);

enum kt_measure { KT_STEADY_IDLE, KT_ALL_IDLE, KT_BLOCKED };

kt_sum kt_cost_measure(const struct kt_cost *cost, enum kt_measure measure);

/* Stacks are a sample. This gives each of sites->costs its measure, with that of the calls that
 * have no stack shared out among like calls that have one, if any do. The caller frees it. */
double *kt_sites_estimate(const struct kt_sites *sites, enum kt_measure measure);

/* The site that costs most for a finding's cause; or nullptr, also if that may have no stack. */
const struct kt_site *kt_sites_blame(struct kt_sites *sites, const struct kt_trace *trace,
                                     const struct kt_findings *findings, size_t index);

#endif /* KT_COSTS_H */
