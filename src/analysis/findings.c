#include "analysis/findings.h"

#include <string.h>

#include "analysis/must.h"

enum {
    LEAST_PERCENT = 5,
    STRAGGLER_WEIGHT = 5, /* It costs every rank, so 1% is worth telling. */
    LEAST_COST_NS = 50000,
    LEAST_WASTE_PERCENT = 10, /* More than for a cause, since a waste is an upper bound. */
    LEAST_WASTE_NS = 1000000,
    LEAST_HANG_NS = 1000000000,
    LEAST_NOTABLE_DEPTH = 100,
};

const char *kt_finding_name(const struct kt_finding *finding)
{
    static const char *const names[] = {
        [KT_TOPIC_FAULT] = "gpu-fault",     [KT_TOPIC_HANG] = "hang",
        [KT_TOPIC_COPIES] = "copies",       [KT_TOPIC_COMMUNICATION] = "communication",
        [KT_TOPIC_STRAGGLER] = "straggler", [KT_TOPIC_QUEUED] = "stream",
    };
    if (finding->topic == KT_TOPIC_WAVES)
        return finding->vacancy == KT_VACANT_LAST_WAVE ? "last-wave" : "small-grid";
    return finding->topic == KT_TOPIC_CAUSE ? kt_cause_name(finding->cause) : names[finding->topic];
}

static bool matters(kt_sum ns, kt_sum span_ns)
{
    return ns >= LEAST_COST_NS && ns * 100 >= span_ns * LEAST_PERCENT;
}

static void add(struct kt_findings *findings, struct kt_finding finding)
{
    findings->items[findings->count++] = finding;
}

static struct kt_finding weigh(const struct kt_stats *stats, const struct kt_verdict *verdict,
                               enum kt_cause cause)
{
    struct kt_finding worst = {.topic = KT_TOPIC_CAUSE, .cause = cause, .cost_ns = -1};
    for (size_t i = 0; i < stats->gpus.count; i++) {
        const struct kt_gpu_stats *gpu = stats->gpus.items[i];
        if (!gpu)
            continue;
        int64_t idle_ns = 0;
        for (enum kt_cause other = 0; other < KT_CAUSES; other++)
            if (kt_cause_speaks_for(cause, other))
                idle_ns += (int64_t)kt_judged_idle_ns(gpu, other, verdict->includes_startup);
        if (idle_ns + gpu->held[cause].total_ns > worst.cost_ns) {
            worst.cost_ns = idle_ns + gpu->held[cause].total_ns;
            worst.idle_ns = idle_ns;
            worst.span_ns = kt_verdict_of_gpu(gpu, verdict->includes_startup).judged_ns;
        }
    }
    worst.blocked_ns = stats->blocked.ns[cause];
    return worst;
}

/* Within the verdict's group; for a GPU-bound trace, KT_CAUSES. */
static enum kt_cause largest_idle_cause(const struct kt_stats *stats,
                                        const struct kt_verdict *verdict, enum kt_bottleneck group)
{
    struct kt_ledger idle = {};
    for (size_t i = 0; i < stats->gpus.count; i++)
        for (enum kt_cause cause = 0; stats->gpus.items[i] && cause < KT_CAUSES; cause++)
            if (kt_bottleneck_of(cause) == group)
                idle.ns[cause] +=
                    kt_judged_idle_ns(stats->gpus.items[i], cause, verdict->includes_startup);
    return kt_ledger_largest(&idle);
}

/* Blocking that a user would ask about even if the GPU never noticed. */
static bool is_surprising(const struct kt_stats *stats, const struct kt_finding *finding)
{
    switch (finding->cause) {
    case KT_CAUSE_QUEUE_FULL:
    case KT_CAUSE_LAUNCH_BLOCKING:
        return finding->blocked_ns > 0;
    case KT_CAUSE_MODULE_LOAD:
    case KT_CAUSE_LOCAL_MEMORY:
    case KT_CAUSE_DRIVER_LOCK:
    case KT_CAUSE_FREE:
        return matters(stats->causes[finding->cause].blocked_while_busy_ns, finding->span_ns);
    default:
        return false;
    }
}

static void add_causes(struct kt_findings *findings, const struct kt_stats *stats)
{
    const struct kt_verdict *verdict = &findings->verdict;
    enum kt_cause decisive = largest_idle_cause(stats, verdict, verdict->bottleneck);
    enum kt_cause host_speaker = verdict->bottleneck == KT_GPU_BOUND
                                     ? KT_CAUSES
                                     : largest_idle_cause(stats, verdict, KT_HOST_BOUND);
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++) {
        if (kt_bottleneck_of(cause) == KT_HOST_BOUND && cause != host_speaker)
            continue;
        struct kt_finding finding = weigh(stats, verdict, cause);
        bool is_costly = cause == decisive || matters(finding.cost_ns, finding.span_ns);
        /* A kernel that finds no room waits behind a GPU that is doing all it can. */
        bool is_full = cause == KT_CAUSE_SM_FULL &&
                       stats->causes[cause].worst_kernel.resource != KT_RESOURCE_EMPTY_SM;
        finding.is_harmless = !is_costly || is_full;
        if (is_costly || is_surprising(stats, &finding))
            add(findings, finding);
    }
}

static void add_unproductive_work(struct kt_findings *findings, const struct kt_stats *stats)
{
    struct kt_finding copies = {.topic = KT_TOPIC_COPIES};
    struct kt_finding communication = {.topic = KT_TOPIC_COMMUNICATION};
    kt_sum span_ns = findings->verdict.judged_ns, copying_ns = 0, communicating_ns = 0;
    for (size_t i = 0; i < stats->gpus.count; i++) {
        const struct kt_gpu_stats *gpu = stats->gpus.items[i];
        if (!gpu)
            continue;
        int64_t only_ns[] = {gpu->busy.total_ns - gpu->kernels.total_ns,
                             gpu->kernels.total_ns - gpu->computing.total_ns};
        struct kt_finding *worst[] = {&copies, &communication};
        for (size_t k = 0; k < KT_COUNT(worst); k++) {
            if (only_ns[k] > worst[k]->cost_ns) {
                worst[k]->cost_ns = only_ns[k];
                worst[k]->span_ns =
                    kt_verdict_of_gpu(gpu, findings->verdict.includes_startup).judged_ns;
            }
        }
        copying_ns += only_ns[0];
        communicating_ns += only_ns[1];
    }
    if (copying_ns * 2 > span_ns && stats->copies)
        add(findings, copies);
    else if (communicating_ns * 2 > span_ns)
        add(findings, communication);
}

static void add_straggler(struct kt_findings *findings, const struct kt_stats *stats,
                          const struct kt_trace *trace)
{
    struct kt_finding finding = weigh(stats, &findings->verdict, KT_CAUSE_STREAM);
    finding.topic = KT_TOPIC_STRAGGLER;
    finding.straggler = kt_ranks_find_straggler(stats, trace->process_count);
    finding.cost_ns = finding.straggler.others_wait_ns;
    if (finding.straggler.process != KT_UNKNOWN &&
        matters((kt_sum)STRAGGLER_WEIGHT * finding.cost_ns, finding.span_ns))
        add(findings, finding);
}

static void add_queued(struct kt_findings *findings, const struct kt_stats *stats)
{
    const struct kt_stream_stats *stream = kt_stats_fullest_stream(stats);
    if (!stream || stats->blocked.ns[KT_CAUSE_QUEUE_FULL] ||
        stream->deepest.depth < LEAST_NOTABLE_DEPTH)
        return;
    const struct kt_burst *burst = &stream->deepest;
    int64_t finish_ns = burst->finished_ns - burst->start_ns;
    if (burst->enqueued_ns - burst->start_ns < finish_ns / 2 &&
        burst->depth * 2 > burst->operations)
        add(findings, (struct kt_finding){.topic = KT_TOPIC_QUEUED, .is_harmless = true});
}

static void add_vacancy(struct kt_findings *findings, const struct kt_stats *stats,
                        enum kt_vacancy vacancy)
{
    struct kt_finding finding = {.topic = KT_TOPIC_WAVES, .vacancy = vacancy};
    for (size_t i = 0; i < stats->vacancies.count && i < stats->gpus.count; i++) {
        if (!stats->vacancies.items[i] || !stats->gpus.items[i])
            continue;
        struct kt_waste waste = kt_vacancies_worst(stats->vacancies.items[i], vacancy);
        if (waste.ns > finding.waste.ns) {
            finding.waste = waste;
            finding.span_ns =
                kt_verdict_of_gpu(stats->gpus.items[i], findings->verdict.includes_startup)
                    .judged_ns;
        }
    }
    finding.is_harmless = vacancy == KT_VACANT_BUT_A_WARP;
    finding.cost_ns = finding.is_harmless ? 0 : finding.waste.ns;
    if (finding.waste.ns >= LEAST_WASTE_NS &&
        (kt_sum)finding.waste.ns * 100 >= finding.span_ns * LEAST_WASTE_PERCENT)
        add(findings, finding);
}

static int64_t stuck_for_ns(const struct kt_unfinished *unfinished)
{
    bool is_known = unfinished->last_seen_ns >= 0 && unfinished->free_since_ns >= 0;
    return is_known ? kt_max(0, unfinished->last_seen_ns - unfinished->free_since_ns) : 0;
}

/* An operation, or else a call, that has been stuck for so long. Only a process's oldest operation
 * counts, since any other may be waiting for work that is getting on. */
static const struct kt_unfinished *find_stuck(const struct kt_stats *stats, size_t process_count,
                                              uint32_t process, int64_t least_ns)
{
    const struct kt_unfinished *found = nullptr;
    bool *has_older = kt_allocate(process_count + 1);
    for (size_t i = 0; i < stats->unfinished.count && (!found || found->work.kind == KT_CALL);
         i++) {
        const struct kt_unfinished *unfinished = &stats->unfinished.items[i];
        const struct kt_work *work = &unfinished->work;
        bool is_candidate = work->kind == KT_CALL ? !found : !has_older[work->process];
        has_older[work->process] |= work->kind != KT_CALL && unfinished->last_seen_ns != KT_NO_TIME;
        if (is_candidate && (process == KT_UNKNOWN || work->process == process) &&
            stuck_for_ns(unfinished) >= least_ns)
            found = unfinished;
    }
    free(has_older);
    return found;
}

static void add_fault_or_hang(struct kt_findings *findings, const struct kt_stats *stats,
                              const struct kt_trace *trace)
{
    struct kt_finding finding = {.topic = KT_TOPIC_FAULT};
    for (size_t i = 0; i < trace->loss_count; i++) {
        const struct kt_loss *loss = &trace->losses[i];
        if (loss->kind && strcmp(loss->kind, "gpu-fault") == 0 &&
            (!finding.fault || loss->from_ns < finding.fault->from_ns))
            finding.fault = loss;
    }
    if (finding.fault) {
        finding.unfinished = find_stuck(stats, trace->process_count, finding.fault->process, 0);
        add(findings, finding);
        return;
    }
    finding.topic = KT_TOPIC_HANG;
    finding.unfinished = find_stuck(stats, trace->process_count, KT_UNKNOWN, LEAST_HANG_NS);
    if (finding.unfinished) {
        finding.cost_ns = stuck_for_ns(finding.unfinished);
        add(findings, finding);
    }
}

static int compare_findings(const void *left, const void *right)
{
    const struct kt_finding *a = left, *b = right;
    if (a->topic != b->topic && (a->topic < KT_TOPIC_STRAGGLER || b->topic < KT_TOPIC_STRAGGLER))
        return a->topic < b->topic ? -1 : 1;
    if (a->cost_ns != b->cost_ns)
        return a->cost_ns > b->cost_ns ? -1 : 1;
    if (a->blocked_ns != b->blocked_ns)
        return a->blocked_ns > b->blocked_ns ? -1 : 1;
    return a->topic != b->topic ? (int)a->topic - (int)b->topic : (int)a->cause - (int)b->cause;
}

void kt_findings_make(struct kt_findings *findings, const struct kt_stats *stats,
                      const struct kt_trace *trace)
{
    findings->count = 0;
    findings->verdict = kt_verdict_of_trace(stats);
    add_fault_or_hang(findings, stats, trace);
    if (findings->verdict.bottleneck != KT_BOTTLENECKS) {
        add_unproductive_work(findings, stats);
        add_straggler(findings, stats, trace);
        add_causes(findings, stats);
        add_queued(findings, stats);
        for (enum kt_vacancy vacancy = 0; vacancy < KT_VACANCIES; vacancy++)
            add_vacancy(findings, stats, vacancy);
    }
    qsort(findings->items, findings->count, sizeof findings->items[0], compare_findings);
}
