#include "report/places/costs.h"

#include "analysis/must.h"

static struct kt_cost *find_cost(struct kt_sites *sites, uint32_t api, uint32_t stack,
                                 enum kt_cause cause)
{
    const uint64_t key = (uint64_t)stack << 32 | api;
    struct kt_cost *cost = kt_map_get(&sites->index, cause, key);
    if (!cost) {
        cost = KT_NEW(struct kt_cost);
        *cost = (struct kt_cost){.api = api, .stack = stack, .cause = cause};
        kt_must(kt_map_put(&sites->index, cause, key, cost) && KT_PUSH(sites->costs, cost));
    }
    return cost;
}

void kt_sites_add_call(struct kt_sites *sites, const struct kt_call *call)
{
    if (!call->blockage || call->is_nested)
        return;
    const struct kt_parts *parts = &call->blockage->parts;
    for (unsigned i = 0; i < parts->count; i++) {
        struct kt_cost *cost = find_cost(sites, call->name, call->stack, parts->causes[i]);
        cost->calls++;
        cost->main_calls += cost->cause == kt_parts_largest(parts);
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
        find_cost(sites, charge->api, charge->stack, charge->cause)
            ->idle_ns[ended_by->ends_startup_gap] += charge->ns;
    }
}

void kt_sites_release(struct kt_sites *sites)
{
    kt_map_clear(&sites->index, free);
    free((void *)sites->costs.items);
    kt_stacks_release(&sites->stacks);
}

struct suspect {
    uint32_t api, stack;
    double ns;
};

struct suspects {
    KT_ARRAY(struct suspect) list;
};

static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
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

/* Stacks are a sample, so each stands for its share of its API's calls that have none. An API with
 * no stack at all stays a suspect of its own. Returns the sum of all. */
static double spread_over_stacks(struct suspects *suspects)
{
    struct kt_map sums = {0}; /* By whether there is a stack, and API. */
    struct suspect *first = suspects->list.items, *end = first + suspects->list.count;
    double total_ns = 0;
    for (const struct suspect *each = first; each < end; each++) {
        *sum_at(&sums, each->stack != KT_UNKNOWN, each->api) += each->ns;
        total_ns += each->ns;
    }
    for (struct suspect *each = first; each < end; each++) {
        const double with_ns = *sum_at(&sums, true, each->api);
        if (each->stack != KT_UNKNOWN)
            each->ns += each->ns / with_ns * *sum_at(&sums, false, each->api);
        else if (with_ns > 0)
            each->ns = 0;
    }
    kt_map_clear(&sums, free);
    return total_ns;
}

/* Resolves the costliest stacks first, and stops once the rest could not change the answer. */
static const struct kt_site *find_costliest(struct kt_stacks *stacks, const struct kt_trace *trace,
                                            struct suspects *suspects)
{
    double left_ns = spread_over_stacks(suspects), first_ns = 0, second_ns = 0;
    qsort(suspects->list.items, suspects->list.count, sizeof(struct suspect), compare_suspects);
    struct kt_map sums = {0};
    const struct kt_site *first = NULL;
    for (size_t i = 0; i < suspects->list.count && first_ns - second_ns <= left_ns; i++) {
        const struct suspect *suspect = &suspects->list.items[i];
        const struct kt_site *site = kt_stacks_site(stacks, trace, suspect->stack);
        const double ns = *sum_at(&sums, 0, (uintptr_t)site) += suspect->ns;
        left_ns -= suspect->ns;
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
        return NULL;
    const bool is_about_idle = !finding->is_harmless && finding->idle_ns * 2 >= finding->cost_ns;
    struct suspects suspects = {0};
    for (size_t i = 0; i < sites->costs.count; i++) {
        const struct kt_cost *cost = sites->costs.items[i];
        const kt_sum ns = is_about_idle
                              ? kt_cost_judged_idle_ns(cost, findings->verdict.includes_startup)
                              : cost->blocked_ns;
        if (cost->cause == finding->cause && ns > 0)
            kt_must(KT_PUSH(suspects.list, (struct suspect){cost->api, cost->stack, (double)ns}));
    }
    const struct kt_site *site =
        suspects.list.count ? find_costliest(&sites->stacks, trace, &suspects) : NULL;
    free(suspects.list.items);
    return site;
}
