#include "report/places/costs.h"

#include "analysis/must.h"

/* Calls that are alike but for their stacks. */
static uint64_t sort_of(struct kt_caller caller, enum kt_cause cause)
{
    return (uint64_t)caller.api << 32 | (uint64_t)cause << 1 | caller.is_long;
}

static struct kt_cost *find_cost(struct kt_sites *sites, struct kt_caller caller,
                                 enum kt_cause cause)
{
    struct kt_cost *cost = kt_map_get(&sites->index, caller.stack, sort_of(caller, cause));
    if (!cost) {
        cost = KT_NEW(struct kt_cost);
        cost->caller = caller;
        cost->cause = cause;
        kt_must(kt_map_put(&sites->index, caller.stack, sort_of(caller, cause), cost) &&
                KT_PUSH(sites->costs, cost));
    }
    return cost;
}

void kt_sites_add_call(struct kt_sites *sites, const struct kt_call *call)
{
    if (!call->blockage || call->is_nested)
        return;
    const struct kt_parts *parts = &call->blockage->parts;
    for (unsigned i = 0; i < parts->count; i++) {
        struct kt_cost *cost = find_cost(sites, kt_caller_of(call), parts->causes[i]);
        cost->calls += cost->cause == kt_parts_largest(parts);
        cost->blocked_ns += parts->ns[i];
        if (parts->ns[i] > cost->longest_ns) {
            cost->longest_ns = parts->ns[i];
            cost->longest = kt_work_of_call(call);
        }
    }
}

void kt_sites_add_gap(struct kt_sites *sites, const struct kt_operation *ended_by)
{
    for (unsigned i = 0; i < ended_by->idle.charge_count; i++) {
        const struct kt_charge *charge = &ended_by->idle.charges[i];
        find_cost(sites, charge->caller, charge->cause)->idle_ns[ended_by->ends_startup_gap] +=
            charge->ns;
    }
}

void kt_sites_release(struct kt_sites *sites)
{
    kt_map_clear(&sites->index, free);
    free((void *)sites->costs.items);
    kt_stacks_release(&sites->stacks);
}

kt_sum kt_cost_measure(const struct kt_cost *cost, enum kt_measure measure)
{
    if (measure == KT_BLOCKED)
        return cost->blocked_ns;
    return cost->idle_ns[0] + (measure == KT_ALL_IDLE ? cost->idle_ns[1] : 0);
}

static double *sum_at(struct kt_map *sums, uint64_t scope, uint64_t key)
{
    double *sum = kt_map_get(sums, scope, key);
    if (!sum) {
        sum = KT_NEW(double);
        kt_must(kt_map_put(sums, scope, key, sum));
    }
    return sum;
}

double *kt_sites_estimate(const struct kt_sites *sites, enum kt_measure measure)
{
    double *estimates = kt_allocate((sites->costs.count + 1) * sizeof *estimates);
    struct kt_map sums = {}; /* By whether there is a stack, and sort. */
    for (size_t i = 0; i < sites->costs.count; i++) {
        const struct kt_cost *cost = sites->costs.items[i];
        estimates[i] = (double)kt_cost_measure(cost, measure);
        *sum_at(&sums, cost->caller.stack != KT_UNKNOWN, sort_of(cost->caller, cost->cause)) +=
            estimates[i];
    }
    for (size_t i = 0; i < sites->costs.count; i++) {
        const struct kt_cost *cost = sites->costs.items[i];
        const uint64_t sort = sort_of(cost->caller, cost->cause);
        const double sampled_ns = *sum_at(&sums, true, sort);
        if (sampled_ns > 0 && cost->caller.stack == KT_UNKNOWN)
            estimates[i] = 0;
        else if (sampled_ns > 0)
            estimates[i] += estimates[i] / sampled_ns * *sum_at(&sums, false, sort);
    }
    kt_map_clear(&sums, free);
    return estimates;
}

struct suspect {
    uint32_t stack;
    double ns;
};

static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return KT_COMPARE(a->stack, b->stack);
}

/* Resolves the costliest stacks first, and stops once the rest could not change the answer. */
static const struct kt_site *find_costliest(struct kt_stacks *stacks, const struct kt_trace *trace,
                                            struct suspect *suspects, size_t count, double left_ns)
{
    qsort(suspects, count, sizeof *suspects, compare_suspects);
    struct kt_map sums = {};
    const struct kt_site *first = nullptr;
    double first_ns = 0, second_ns = 0;
    for (size_t i = 0; i < count && first_ns - second_ns <= left_ns; i++) {
        const struct kt_site *site = kt_stacks_site(stacks, trace, suspects[i].stack);
        const double ns = *sum_at(&sums, 0, (uintptr_t)site) += suspects[i].ns;
        left_ns -= suspects[i].ns;
        if (ns > first_ns) {
            second_ns = site == first ? second_ns : first_ns;
            first = site;
            first_ns = ns;
        } else if (site != first && ns > second_ns) {
            second_ns = ns;
        }
    }
    kt_map_clear(&sums, free);
    return first;
}

const struct kt_site *kt_sites_blame(struct kt_sites *sites, const struct kt_trace *trace,
                                     const struct kt_findings *findings, size_t index)
{
    const struct kt_finding *finding = &findings->items[index];
    if (finding->topic != KT_TOPIC_CAUSE || finding->cause == KT_CAUSE_PROFILER)
        return nullptr;
    const bool is_about_idle = !finding->is_harmless && finding->idle_ns * 2 >= finding->cost_ns;
    double *estimates =
        kt_sites_estimate(sites, !is_about_idle                       ? KT_BLOCKED
                                 : findings->verdict.includes_startup ? KT_ALL_IDLE
                                                                      : KT_STEADY_IDLE);
    struct suspect *suspects = kt_allocate((sites->costs.count + 1) * sizeof *suspects);
    size_t count = 0;
    double total_ns = 0;
    for (size_t i = 0; i < sites->costs.count; i++) {
        if (sites->costs.items[i]->cause == finding->cause && estimates[i] > 0) {
            suspects[count++] = (struct suspect){sites->costs.items[i]->caller.stack, estimates[i]};
            total_ns += estimates[i];
        }
    }
    const struct kt_site *site = find_costliest(&sites->stacks, trace, suspects, count, total_ns);
    free(suspects);
    free(estimates);
    return site;
}
