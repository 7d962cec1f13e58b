#include "report/compare/digest.h"

#include <string.h>

#include "analysis/must.h"
#include "report/losses.h"
#include "report/view.h"
#include "report/wording.h"

int kt_work_tally_compare(const void *left, const void *right)
{
    const struct kt_work_tally *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name.full, b->name.full);
}

/* Not from the report's names, which would keep a second copy of each. */
static void add_tally(struct kt_digest *digest, struct kt_work_tally tally, const char *symbol)
{
    struct kt_name *name = kt_name_create(symbol);
    tally.name = *name;
    free(name);
    kt_must(KT_PUSH(digest->tallies, tally));
}

static void release_tally(struct kt_work_tally *tally)
{
    free(tally->name.full);
    free(tally->name.brief);
}

static void tally_kernels(struct kt_digest *digest, struct kt_report *report)
{
    const struct kt_stats *stats = &report->stats;
    bool *communicates = kt_allocate(stats->kernels_by_name.count + 1);
    for (size_t i = 0; i < stats->collectives.count; i++)
        communicates[(uint32_t)(stats->collectives.items[i]->name + 1)] = true;
    for (size_t i = 0; i < stats->kernels_by_name.count; i++) {
        struct kt_kernel_stats *kernel = stats->kernels_by_name.items[i];
        if (!kernel)
            continue;
        int64_t high_ns = kt_histogram_percentile(&kernel->run, 90);
        struct kt_work_tally tally = {
            .kind = KT_KERNEL,
            .is_erratic = communicates[i],
            .count = kernel->run.count,
            .total_ns = kernel->run.total,
            .spread_ns = high_ns - kt_histogram_percentile(&kernel->run, 10),
            .outlier_ns = kernel->run.most - high_ns,
        };
        add_tally(digest, tally,
                  kernel->name == KT_UNKNOWN ? "unknown" : report->trace->names[kernel->name]);
    }
    free(communicates);
}

static void tally_copies(struct kt_digest *digest, const struct kt_stats *stats)
{
    for (unsigned i = 0; i < KT_COUNT(stats->copies_by_direction); i++) {
        const struct kt_copy_stats *copies = &stats->copies_by_direction[i];
        struct kt_work_tally tally = {.kind = KT_COPY,
                                      .is_erratic = i != KT_DEVICE_TO_DEVICE,
                                      .count = copies->count,
                                      .total_ns = copies->total_ns};
        char name[64];
        snprintf(name, sizeof name, "copies %s", kt_wording_direction(i));
        if (copies->count)
            add_tally(digest, tally, name);
    }
}

/* Two symbols can read the same, such as those of static kernels in two files. */
static void merge_namesakes(struct kt_digest *digest)
{
    struct kt_work_tally *tallies = digest->tallies.items;
    size_t kept = 0;
    if (digest->tallies.count)
        qsort(tallies, digest->tallies.count, sizeof *tallies, kt_work_tally_compare);
    for (size_t i = 0; i < digest->tallies.count; i++) {
        if (!kept || kt_work_tally_compare(&tallies[kept - 1], &tallies[i]) != 0) {
            tallies[kept++] = tallies[i];
            continue;
        }
        struct kt_work_tally *first = &tallies[kept - 1];
        first->count += tallies[i].count;
        first->total_ns += tallies[i].total_ns;
        first->spread_ns = kt_max(first->spread_ns, tallies[i].spread_ns);
        first->outlier_ns = kt_max(first->outlier_ns, tallies[i].outlier_ns);
        release_tally(&tallies[i]);
    }
    digest->tallies.count = kept;
}

static void add_gpu(struct kt_digest *digest, const struct kt_gpu_stats *gpu)
{
    digest->gpus++;
    digest->totals[KT_TOTAL_BUSY] += gpu->busy.total_ns;
    digest->totals[KT_TOTAL_ALL_IDLE] += kt_ledger_total(&gpu->idle);
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++) {
        kt_sum idle_ns = kt_judged_idle_ns(gpu, cause, digest->verdict.includes_startup);
        digest->totals[KT_TOTAL_IDLE] += idle_ns;
        digest->accounts[KT_ACCOUNT_IDLE].ns[cause] += idle_ns;
        digest->accounts[KT_ACCOUNT_COST].ns[cause] += idle_ns + gpu->held[cause].total_ns;
        digest->accounts[KT_ACCOUNT_STARTUP].ns[cause] += gpu->startup_idle.ns[cause];
    }
}

void kt_digest_fill(struct kt_digest *digest, struct kt_report *report)
{
    const struct kt_stats *stats = &report->stats;
    *digest = (struct kt_digest){
        .verdict = kt_verdict_of_trace(stats),
        .totals = {[KT_TOTAL_DURATION] = report->end_ns,
                   [KT_TOTAL_KERNEL_TIME] = stats->kernel_ns,
                   [KT_TOTAL_BLOCKED] = kt_ledger_total(&stats->blocked),
                   [KT_TOTAL_LAUNCH_API] = stats->launch_api_ns,
                   [KT_TOTAL_DELAY] = stats->delay_ns,
                   [KT_TOTAL_MAX_DELAY] = stats->max_delay_ns,
                   [KT_TOTAL_KERNELS] = stats->kernels,
                   [KT_TOTAL_MATCHED] = stats->matched,
                   [KT_TOTAL_COPIES] = stats->copies,
                   [KT_TOTAL_MEMSETS] = stats->memsets,
                   [KT_TOTAL_CALLS] = stats->calls,
                   [KT_TOTAL_MAX_DEPTH] = stats->max_depth,
                   [KT_TOTAL_PROCESSES] = report->trace->process_count,
                   [KT_TOTAL_LOSSES] = report->losses.count},
        .accounts = {[KT_ACCOUNT_BLOCKED] = stats->blocked, [KT_ACCOUNT_DELAY] = stats->delay},
        .first_loss = report->losses.count ? kt_losses_describe(report, 0) : nullptr,
    };
    for (size_t i = 0; i < stats->gpus.count; i++)
        if (stats->gpus.items[i])
            add_gpu(digest, stats->gpus.items[i]);
    digest->totals[KT_TOTAL_RUN] = digest->gpus ? digest->verdict.judged_ns / digest->gpus : 0;
    digest->totals[KT_TOTAL_STARTUP] = report->end_ns - digest->totals[KT_TOTAL_RUN];

    digest->host_paced_ns = digest->verdict.judged_ns;
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++) {
        digest->longest_gaps_ns[cause] = stats->causes[cause].gaps[0].longest_ns;
        digest->blocked_calls[cause] = stats->causes[cause].calls;
        digest->host_paced_ns -= stats->causes[cause].blocked_while_busy_ns;
    }
    if (digest->host_paced_ns < digest->totals[KT_TOTAL_IDLE])
        digest->host_paced_ns = digest->totals[KT_TOTAL_IDLE];
    tally_kernels(digest, report);
    tally_copies(digest, stats);
    merge_namesakes(digest);
}

void kt_digest_release(struct kt_digest *digest)
{
    for (size_t i = 0; i < digest->tallies.count; i++)
        release_tally(&digest->tallies.items[i]);
    free(digest->tallies.items);
    free(digest->first_loss);
}
