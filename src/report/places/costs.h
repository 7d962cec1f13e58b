#ifndef KT_COSTS_H
#define KT_COSTS_H

#include "analysis/findings.h"
#include "report/places/stacks.h"

/* What the blocked calls of one API cost for one cause, with one stack or with none. */
struct kt_cost {
    uint32_t api, stack;
    enum kt_cause cause;
    uint64_t calls;
    uint64_t main_calls; /* Those for which this was the largest cause. */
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

static inline kt_sum kt_cost_judged_idle_ns(const struct kt_cost *cost, bool includes_startup)
{
    return cost->idle_ns[0] + (includes_startup ? cost->idle_ns[1] : 0);
}

/* The site that costs most for a finding's cause; or NULL, also if that may have no stack. */
const struct kt_site *kt_sites_blame(struct kt_sites *sites, const struct kt_trace *trace,
                                     const struct kt_findings *findings, size_t index);

#endif /* KT_COSTS_H */
