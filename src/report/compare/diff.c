#include "report/compare/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/must.h"

/* How much two runs of one program differ. Shares are of the larger figure. */
static const double HOST_DRIFT = 0.15;
static const double MOST_CPU_DRIFT = 0.25; /* More, as far as ordinary launches show it. */
static const double STALL_DRIFT = 1.0 / 3;
static const double DRIVER_DRIFT = 2.0 / 3;
static const double KERNEL_DRIFT = 0.05;
static const double STARTUP_DRIFT = 0.75;
static const double LEAST_CAUSE_SHARE = 0.02;   /* Of the run. */
static const double LEAST_ERRATIC_SHARE = 0.05; /* The same, for the driver's work and chance. */
static const double LEAST_KERNEL_SHARE = 0.005; /* Of the busy time. */
static const double LEAST_TOTAL_SHARE = 0.01;
static const double SAME_RATIO = 0.1;
enum {
    LEAST_CAUSE_NS = 1000000,
    LONGEST_OUTLIER_NS = 100000000,
    KERNEL_JITTER_NS = 300,
    LEAST_KERNEL_NS = 20000,
    GONE_TIMES = 10,
};

static kt_sum larger(kt_sum a, kt_sum b)
{
    return a > b ? a : b;
}

static kt_sum part_of(kt_sum ns, double share)
{
    return (kt_sum)((long double)ns * share);
}

/* BEFORE's figure, had it done as much work as AFTER. */
static kt_sum scaled(const struct kt_diff *diff, kt_sum ns)
{
    return part_of(ns, diff->work_ratio);
}

/* The larger side's, for equal work. */
#define LARGER(diff, field)                                                                        \
    larger(scaled(diff, (diff)->sides[KT_BEFORE].field), (diff)->sides[KT_AFTER].field)

static struct kt_change change_of(const struct kt_diff *diff, enum kt_change_kind kind,
                                  const char *name, kt_sum before_ns, kt_sum after_ns)
{
    return (struct kt_change){
        .kind = kind,
        .name = {(char *)name, (char *)name},
        .ns = {before_ns, after_ns},
        .counts = {KT_UNKNOWN64, KT_UNKNOWN64},
        .change_ns = after_ns - scaled(diff, before_ns),
    };
}

static kt_sum larger_side(const struct kt_change *change)
{
    return larger(change->ns[KT_AFTER], change->ns[KT_AFTER] - change->change_ns);
}

/* Returns whether the change is real. */
static bool add(struct kt_diff *diff, struct kt_change change)
{
    const bool is_better = change.change_ns < 0;
    const int smaller = is_better ? KT_AFTER : KT_BEFORE;
    const bool is_absent = change.kind == KT_CHANGE_CAUSE
                               ? change.ns[smaller] * GONE_TIMES < change.ns[!smaller]
                               : change.kind != KT_CHANGE_TOTAL && !change.counts[smaller];
    if (kt_abs(change.change_ns) > change.noise_ns) {
        change.status = is_better ? (is_absent ? KT_STATUS_GONE : KT_STATUS_LESS)
                                  : (is_absent ? KT_STATUS_NEW : KT_STATUS_MORE);
        diff->real_count++;
        diff->regressions += !is_better;
    }
    if (change.kind == KT_CHANGE_TOTAL || change.ns[KT_BEFORE] || change.ns[KT_AFTER])
        kt_must(KT_PUSH(diff->changes, change));
    return change.status != KT_STATUS_NOISE;
}

/* Steps through both sides' tallies by name. One that a side lacks is empty there. */
static bool next_pair(const struct kt_diff *diff, size_t at[KT_SIDES],
                      struct kt_work_tally pair[KT_SIDES])
{
    const struct kt_work_tally *heads[KT_SIDES];
    for (int side = 0; side < KT_SIDES; side++)
        heads[side] = at[side] < diff->sides[side].tallies.count
                          ? &diff->sides[side].tallies.items[at[side]]
                          : nullptr;
    if (!heads[KT_BEFORE] && !heads[KT_AFTER])
        return false;
    int order = !heads[KT_AFTER]    ? -1
                : !heads[KT_BEFORE] ? 1
                                    : kt_work_tally_compare(heads[KT_BEFORE], heads[KT_AFTER]);
    const struct kt_work_tally *first = heads[order > 0];
    pair[KT_BEFORE] = pair[KT_AFTER] = (struct kt_work_tally){first->name, first->kind, .count = 0};
    if (order <= 0)
        pair[KT_BEFORE] = diff->sides[KT_BEFORE].tallies.items[at[KT_BEFORE]++];
    if (order >= 0)
        pair[KT_AFTER] = diff->sides[KT_AFTER].tallies.items[at[KT_AFTER]++];
    return true;
}

static bool is_near(double a, double b)
{
    return fabs(a - b) <= SAME_RATIO * b;
}

/* The ratio of the kernel counts, if nearly all kernel time went with it. */
static double find_work_ratio(const struct kt_diff *diff)
{
    const kt_sum *before = diff->sides[KT_BEFORE].totals, *after = diff->sides[KT_AFTER].totals;
    if (!before[KT_TOTAL_KERNELS] || !after[KT_TOTAL_KERNELS])
        return 1;
    const double ratio = (double)after[KT_TOTAL_KERNELS] / (double)before[KT_TOTAL_KERNELS];
    kt_sum alike_ns = 0, unchanged_ns = 0, all_ns = 0;
    struct kt_work_tally pair[KT_SIDES];
    for (size_t at[KT_SIDES] = {}; next_pair(diff, at, pair);) {
        const struct kt_work_tally *a = &pair[KT_BEFORE], *b = &pair[KT_AFTER];
        if (a->kind != KT_KERNEL || a->is_erratic || b->is_erratic)
            continue;
        all_ns += a->total_ns + b->total_ns;
        if (a->count == b->count)
            unchanged_ns += a->total_ns + b->total_ns;
        else if (is_near((double)b->count, (double)a->count * ratio) &&
                 is_near((double)b->total_ns, (double)a->total_ns * ratio))
            alike_ns += a->total_ns + b->total_ns;
    }
    bool is_scaled = alike_ns * 2 > all_ns && unchanged_ns * 5 < all_ns;
    return is_scaled && fabs(ratio - 1) > LEAST_TOTAL_SHARE ? ratio : 1;
}

static kt_sum tally_noise(const struct kt_work_tally *tally)
{
    return part_of(tally->total_ns, tally->is_erratic ? STALL_DRIFT : KERNEL_DRIFT) +
           (kt_sum)tally->count * KERNEL_JITTER_NS +
           part_of(tally->spread_ns, sqrt((double)tally->count)) +
           kt_min(tally->outlier_ns, LONGEST_OUTLIER_NS);
}

/* Over the rows that make up a total. */
struct sums {
    kt_sum noise_ns;
    kt_sum real_ns, real_noise_ns; /* The second is that of the noisiest real change. */
};

static void add_part(struct kt_diff *diff, struct kt_change change, kt_sum least_ns,
                     struct sums *sums)
{
    /* What happens as often in a longer run, such as setting up, does not grow with the work. */
    const uint64_t count = change.counts[KT_BEFORE];
    if (count && count != KT_UNKNOWN64 && count == change.counts[KT_AFTER])
        change.change_ns = change.ns[KT_AFTER] - change.ns[KT_BEFORE];
    sums->noise_ns += change.noise_ns;
    change.noise_ns = larger(change.noise_ns, least_ns);
    if (add(diff, change)) {
        sums->real_ns += change.change_ns;
        sums->real_noise_ns = larger(sums->real_noise_ns, change.noise_ns);
    }
}

static struct sums add_tallies(struct kt_diff *diff)
{
    const kt_sum least_ns =
        larger(LEAST_KERNEL_NS, part_of(LARGER(diff, totals[KT_TOTAL_BUSY]), LEAST_KERNEL_SHARE));
    struct sums sums = {};
    struct kt_work_tally pair[KT_SIDES];
    for (size_t at[KT_SIDES] = {}; next_pair(diff, at, pair);) {
        const struct kt_work_tally *a = &pair[KT_BEFORE], *b = &pair[KT_AFTER];
        struct kt_change change =
            change_of(diff, a->kind == KT_KERNEL ? KT_CHANGE_KERNEL : KT_CHANGE_COPY, nullptr,
                      a->total_ns, b->total_ns);
        change.name = a->name;
        change.counts[KT_BEFORE] = a->count;
        change.counts[KT_AFTER] = b->count;
        if (a->count && b->count)
            change.noise_ns = larger(scaled(diff, tally_noise(a)), tally_noise(b));
        add_part(diff, change, least_ns, &sums);
    }
    return sums;
}

/* The same launch costs the same, so a difference there is the CPU's. */
static kt_sum host_noise(const struct kt_diff *diff)
{
    double cost_ns[KT_SIDES];
    for (int side = 0; side < KT_SIDES; side++) {
        const struct kt_digest *digest = &diff->sides[side];
        cost_ns[side] = 1 + (double)digest->accounts[KT_ACCOUNT_DELAY].ns[KT_CAUSE_CALL] /
                                (double)larger(1, digest->totals[KT_TOTAL_MATCHED]);
    }
    double drift = 1 - fmin(cost_ns[0], cost_ns[1]) / fmax(cost_ns[0], cost_ns[1]);
    return part_of(LARGER(diff, host_paced_ns), HOST_DRIFT + fmin(drift, MOST_CPU_DRIFT));
}

/* These come and go by chance. The others show only if the program does something. */
static bool can_be_chance(enum kt_cause cause)
{
    return kt_bottleneck_of(cause) == KT_HOST_BOUND || cause == KT_CAUSE_UNEXPLAINED ||
           cause == KT_CAUSE_PROFILER || cause == KT_CAUSE_NOT_TRACED;
}

/* The driver's own work, whose time swings widely. */
static bool is_driver_work(enum kt_cause cause)
{
    return cause == KT_CAUSE_MODULE_LOAD || cause == KT_CAUSE_JIT || cause == KT_CAUSE_INIT ||
           cause == KT_CAUSE_LOCAL_MEMORY || cause == KT_CAUSE_ALLOC ||
           cause == KT_CAUSE_DRIVER_LOCK;
}

/* The largest of the host's three causes, which speaks for all as in the findings. */
static enum kt_cause host_speaker(const struct kt_diff *diff)
{
    struct kt_ledger both = {};
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        for (int side = 0; side < KT_SIDES && kt_bottleneck_of(cause) == KT_HOST_BOUND; side++)
            both.ns[cause] += diff->sides[side].accounts[KT_ACCOUNT_COST].ns[cause];
    return kt_ledger_total(&both) ? kt_ledger_largest(&both) : KT_CAUSE_HOST;
}

static struct kt_change weigh_cause(const struct kt_diff *diff, enum kt_cause cause)
{
    const bool judges_startup = diff->sides[KT_BEFORE].verdict.includes_startup ||
                                diff->sides[KT_AFTER].verdict.includes_startup;
    kt_sum ns[KT_SIDES] = {}, startup_ns[KT_SIDES] = {};
    int64_t longest_ns[KT_SIDES] = {};
    for (int side = 0; side < KT_SIDES; side++) {
        const struct kt_digest *digest = &diff->sides[side];
        for (enum kt_cause other = 0; other < KT_CAUSES; other++) {
            if (!kt_cause_speaks_for(cause, other))
                continue;
            kt_sum apart_ns = judges_startup ? digest->accounts[KT_ACCOUNT_STARTUP].ns[other] : 0;
            ns[side] += digest->accounts[KT_ACCOUNT_COST].ns[other] +
                        (digest->verdict.includes_startup ? 0 : apart_ns);
            startup_ns[side] += apart_ns;
            longest_ns[side] = kt_max(longest_ns[side], digest->longest_gaps_ns[other]);
        }
    }
    struct kt_change change =
        change_of(diff, KT_CHANGE_CAUSE, kt_cause_name(cause), ns[KT_BEFORE], ns[KT_AFTER]);
    const int worse = change.change_ns < 0 ? KT_BEFORE : KT_AFTER;
    const kt_sum steady_ns = larger(0, larger_side(&change) - startup_ns[worse]);
    change.cause = cause;
    for (int side = 0; side < KT_SIDES && kt_cause_blocks_calls(cause); side++)
        change.counts[side] = diff->sides[side].blocked_calls[cause];
    if (kt_bottleneck_of(cause) != KT_HOST_BOUND)
        change.noise_ns = part_of(steady_ns, is_driver_work(cause) ? DRIVER_DRIFT : STALL_DRIFT);
    if (can_be_chance(cause) && (ns[KT_BEFORE] || ns[KT_AFTER]))
        change.noise_ns = larger(change.noise_ns, host_noise(diff));
    change.noise_ns += part_of(startup_ns[worse], can_be_chance(cause) ? 1 : STARTUP_DRIFT);
    /* One long gap is an outlier, unless the other run does not know its cause at all. */
    if (can_be_chance(cause) || ns[!worse])
        change.noise_ns += kt_min(longest_ns[worse], LONGEST_OUTLIER_NS);
    return change;
}

/* A wait counts as blocking only from some length on, and then takes over the host's idle time. So
 * if the same calls were made, what merely moved between the two is no change. */
static void discount_relabelling(const struct kt_diff *diff, struct kt_change *host,
                                 struct kt_change *wait)
{
    const kt_sum calls = diff->sides[KT_AFTER].totals[KT_TOTAL_CALLS];
    const kt_sum more_calls = calls - scaled(diff, diff->sides[KT_BEFORE].totals[KT_TOTAL_CALLS]);
    if (kt_abs(more_calls) > part_of(calls, LEAST_TOTAL_SHARE) ||
        (host->change_ns < 0) == (wait->change_ns < 0) ||
        kt_abs(host->change_ns) * 2 < kt_abs(wait->change_ns) ||
        kt_abs(host->change_ns + wait->change_ns) > host->noise_ns)
        return;
    host->noise_ns += kt_abs(wait->change_ns);
    wait->noise_ns += kt_abs(wait->change_ns);
}

static void add_cause(struct kt_diff *diff, struct kt_change change, struct sums *sums)
{
    const bool is_erratic = can_be_chance(change.cause) || is_driver_work(change.cause);
    const kt_sum least_ns = part_of(LARGER(diff, verdict.judged_ns),
                                    is_erratic ? LEAST_ERRATIC_SHARE : LEAST_CAUSE_SHARE);
    add_part(diff, change, larger(least_ns, LEAST_CAUSE_NS), sums);
}

static struct sums add_causes(struct kt_diff *diff)
{
    struct kt_change host = weigh_cause(diff, host_speaker(diff));
    struct sums sums = {.noise_ns = LEAST_CAUSE_NS};
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++) {
        if (kt_bottleneck_of(cause) == KT_HOST_BOUND)
            continue;
        struct kt_change change = weigh_cause(diff, cause);
        if (kt_bottleneck_of(cause) == KT_SYNC_BOUND || cause == KT_CAUSE_FREE)
            discount_relabelling(diff, &host, &change);
        add_cause(diff, change, &sums);
    }
    add_cause(diff, host, &sums);
    return sums;
}

/* A total has really changed if real changes make up most of that, or if many slight ones add up to
 * more than all their noise. */
static void add_total(struct kt_diff *diff, const char *name, enum kt_total total,
                      struct sums parts)
{
    struct kt_change change = change_of(diff, KT_CHANGE_TOTAL, name, diff->sides[0].totals[total],
                                        diff->sides[1].totals[total]);
    const bool is_explained = (parts.real_ns < 0) == (change.change_ns < 0) &&
                              kt_abs(parts.real_ns) * 2 > kt_abs(change.change_ns) &&
                              kt_abs(parts.real_ns) > parts.real_noise_ns;
    const enum kt_total whole = total == KT_TOTAL_IDLE ? KT_TOTAL_BUSY : total;
    change.noise_ns = larger(is_explained ? 0 : larger(parts.noise_ns, LEAST_KERNEL_NS),
                             part_of(LARGER(diff, totals[whole]), LEAST_TOTAL_SHARE));
    add(diff, change);
}

/* What scaling hides from the other rows. */
static void add_work(struct kt_diff *diff)
{
    const kt_sum run_ns = diff->sides[KT_BEFORE].totals[KT_TOTAL_RUN];
    struct kt_change change =
        change_of(diff, KT_CHANGE_TOTAL, "work", run_ns, scaled(diff, run_ns));
    change.change_ns = change.ns[KT_AFTER] - run_ns;
    change.noise_ns = part_of(run_ns, LEAST_CAUSE_SHARE);
    for (int side = 0; side < KT_SIDES; side++)
        change.counts[side] = (uint64_t)diff->sides[side].totals[KT_TOTAL_KERNELS];
    add(diff, change);
}

static int compare_changes(const void *left, const void *right)
{
    const struct kt_change *a = left, *b = right;
    if ((a->status == KT_STATUS_NOISE) != (b->status == KT_STATUS_NOISE))
        return a->status == KT_STATUS_NOISE ? 1 : -1;
    if (kt_abs(a->change_ns) != kt_abs(b->change_ns))
        return kt_abs(a->change_ns) > kt_abs(b->change_ns) ? -1 : 1;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name.full, b->name.full);
}

void kt_diff_make(struct kt_diff *diff, const struct kt_digest sides[KT_SIDES])
{
    *diff = (struct kt_diff){.sides = sides};
    diff->work_ratio = find_work_ratio(diff);
    const struct sums work = add_tallies(diff), causes = add_causes(diff);
    const kt_sum gpus = larger(1, larger(sides[KT_BEFORE].gpus, sides[KT_AFTER].gpus));
    add_total(diff, "busy", KT_TOTAL_BUSY, work);
    add_total(diff, "idle", KT_TOTAL_IDLE, causes);
    add_total(diff, "run", KT_TOTAL_RUN,
              (struct sums){(work.noise_ns + causes.noise_ns) / gpus,
                            (work.real_ns + causes.real_ns) / gpus,
                            larger(work.real_noise_ns, causes.real_noise_ns) / gpus});
    diff->run = diff->changes.items[diff->changes.count - 1];
    if (diff->run.status == KT_STATUS_LESS)
        diff->regressions = 0; /* With one limit gone, the next one shows. */
    if (diff->work_ratio != 1)
        add_work(diff);
    qsort(diff->changes.items, diff->changes.count, sizeof(struct kt_change), compare_changes);
}

void kt_diff_release(struct kt_diff *diff)
{
    free(diff->changes.items);
}
