#include "report/places/slow.h"

#include "analysis/must.h"

enum { LEAST_COUNT = 4, LEAST_EXCESS_NS = 100000, FENCE_SPREADS = 3 };

struct norm {
    int64_t median_ns;
    kt_sum limit_ns; /* Half as much again as that, and far outside the spread. */
};

static struct norm norm_of(struct kt_histogram *times)
{
    const kt_sum low = kt_histogram_percentile(times, 25),
                 high = kt_histogram_percentile(times, 75);
    const int64_t median = kt_histogram_percentile(times, 50);
    const kt_sum least = (kt_sum)median + kt_max(LEAST_EXCESS_NS, median / 2);
    const kt_sum fence = high + FENCE_SPREADS * (high - low);
    return (struct norm){median, least > fence ? least : fence};
}

/* Over the median; 0 unless the time is slow. */
static int64_t excess_of(const struct norm *norm, int64_t ns)
{
    return ns > norm->limit_ns ? ns - norm->median_ns : 0;
}

static int64_t host_ns_of(const struct kt_instance *instance)
{
    return instance->range.end_ns - instance->range.start_ns;
}

static void blame_gpu(struct kt_slow *slow)
{
    slow->cause = "gpu";
    slow->work = slow->instance->range.tally.longest;
}

/* What grew most against `usual`, the blocked time of a range that is not slow. */
static void blame_host(struct kt_slow *slow, const struct kt_ledger *usual, const struct norm *gpu)
{
    const struct kt_instance *instance = slow->instance;
    struct kt_ledger grown = {};
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        if (instance->blocking.ns[cause] > usual->ns[cause])
            grown.ns[cause] = instance->blocking.ns[cause] - usual->ns[cause];
    grown.ns[KT_CAUSE_HOST] = slow->excess_ns + kt_ledger_total(usual);
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        grown.ns[KT_CAUSE_HOST] -= instance->blocking.ns[cause];

    const enum kt_cause cause = kt_ledger_largest(&grown);
    const bool is_wait = kt_cause_waits_for_gpu(cause);
    const kt_sum more_gpu_ns = instance->range.tally.gpu_ns - gpu->median_ns;
    const struct kt_culprit *longest = &instance->blocking.longest[is_wait];
    slow->cause = kt_cause_name(cause);
    if (is_wait && 2 * more_gpu_ns >= grown.ns[cause]) {
        blame_gpu(slow);
    } else if (longest->ns && longest->cause == cause) {
        slow->work = longest->call;
        slow->stack = longest->stack;
    }
}

static bool is_among(const struct kt_longest *longest, const struct kt_instance *instance)
{
    for (size_t i = 0; i < longest->list.count; i++) {
        const struct kt_range *a = &longest->list.items[i].range, *b = &instance->range;
        if (a->start_ns == b->start_ns && a->process == b->process && a->tid == b->tid)
            return true;
    }
    return false;
}

static struct kt_ledger usual_blocking(const struct kt_group *group, const struct norm *host)
{
    struct kt_ledger usual = group->blocked;
    uint64_t count = group->count;
    for (size_t i = 0; i < group->by_host.list.count; i++) {
        const struct kt_instance *instance = &group->by_host.list.items[i];
        if (!excess_of(host, host_ns_of(instance)))
            continue;
        count--;
        for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
            usual.ns[cause] -= instance->blocking.ns[cause];
    }
    for (enum kt_cause cause = 0; count && cause < KT_CAUSES; cause++)
        usual.ns[cause] /= count;
    return usual;
}

void kt_slow_find(struct kt_slow_list *found, struct kt_group *group)
{
    if (group->is_mark || group->is_other_names || group->count < LEAST_COUNT)
        return;
    const struct norm host = norm_of(&group->host), gpu = norm_of(&group->gpu);
    const struct kt_ledger usual = usual_blocking(group, &host);
    const struct kt_longest *lists[] = {&group->by_host, &group->by_gpu};
    for (size_t k = 0; k < KT_COUNT(lists); k++) {
        for (size_t i = 0; i < lists[k]->list.count; i++) {
            const struct kt_instance *instance = &lists[k]->list.items[i];
            const int64_t host_ns = excess_of(&host, host_ns_of(instance));
            const int64_t gpu_ns = excess_of(&gpu, instance->range.tally.gpu_ns);
            if ((!host_ns && !gpu_ns) || (k && is_among(lists[0], instance)))
                continue;
            struct kt_slow slow = {group, instance, kt_max(host_ns, gpu_ns), .stack = KT_UNKNOWN};
            if (gpu_ns > host_ns)
                blame_gpu(&slow);
            else
                blame_host(&slow, &usual, &gpu);
            kt_must(KT_PUSH(found->list, slow));
        }
    }
}
