#include "report/advice.h"

#include <inttypes.h>
#include <stdlib.h>

#include "report/draft.h"

#define PROCESS(process) (kt_names_describe_process(&draft->report->names, process).text)

void kt_draft_cite(struct kt_draft *draft, const char *before, const struct kt_work *work,
                   const char *after)
{
    kt_prose_add(&draft->evidence, "%s%s", before, KT_NAME(work));
    if (work->correlation != KT_UNKNOWN64 && draft->report->trace->process_count > 1)
        kt_prose_add(&draft->evidence, " (id %" PRIu64 ", pid %u)", work->correlation,
                     kt_report_pid(draft->report, work->process));
    else if (work->correlation != KT_UNKNOWN64)
        kt_prose_add(&draft->evidence, " (id %" PRIu64 ")", work->correlation);
    kt_prose_add(&draft->evidence, "%s", after);
}

static void suggest_top_kernel(struct kt_draft *draft)
{
    const struct kt_kernel_stats *top = nullptr;
    for (size_t i = 0; i < draft->stats->kernels_by_name.count; i++) {
        const struct kt_kernel_stats *kernel = draft->stats->kernels_by_name.items[i];
        if (kernel && (!top || kernel->run.total > top->run.total))
            top = kernel;
    }
    kt_prose_add(&draft->fix, "none needed. ");
    if (top && draft->stats->kernel_ns * 2 > draft->finding->span_ns)
        kt_prose_add(&draft->fix, "To finish sooner, speed up %s, %s of the kernels' time.",
                     KT_NAME(&((struct kt_work){.name = top->name, .kind = KT_KERNEL})),
                     KT_PERCENT(top->run.total, draft->stats->kernel_ns));
}

static void show_full_queue(struct kt_draft *draft)
{
    const struct kt_stream_stats *stream = kt_stats_fullest_stream(draft->stats);
    if (!stream || !stream->queue_full_calls)
        return;
    kt_prose_add(&draft->evidence, "On stream %u, %s of %s blocked", stream->stream,
                 KT_COUNT_OF(stream->queue_full_calls),
                 KT_COUNTED(stream->kernels + stream->copies + stream->memsets, "launch"));
    if (stream->first_blocked_depth != KT_UNKNOWN64)
        kt_prose_add(&draft->evidence, ", from number %s on, when the queue was %s deep",
                     KT_COUNT_OF(stream->first_blocked_ordinal),
                     KT_COUNT_OF(stream->first_blocked_depth));
    kt_prose_add(&draft->evidence, ". ");
}

static void show_calls(struct kt_draft *draft, const struct kt_cause_stats *cause)
{
    draft->instance = KT_WORST_CALL;
    kt_prose_add(&draft->evidence, "%s blocked for %s", KT_COUNTED(cause->calls, "call"),
                 KT_DURATION(draft->finding->blocked_ns));
    if (cause->calls > 1)
        kt_prose_add(&draft->evidence, "; the longest, for %s, was ",
                     KT_DURATION(cause->worst_call.ns));
    kt_draft_cite(draft, cause->calls > 1 ? "" : ": ", &cause->worst_call.call, "");
    if (cause->worst_call.lock_holder.kind)
        kt_draft_cite(draft, ", while another thread was in ", &cause->worst_call.lock_holder, "");
    kt_prose_add(&draft->evidence, ". ");
}

static void show_kernels(struct kt_draft *draft, const struct kt_cause_stats *cause)
{
    draft->instance = KT_WORST_KERNEL;
    if (cause->kernels > 1)
        kt_prose_add(&draft->evidence, "%s waited; the longest, ",
                     KT_COUNTED(cause->kernels, "kernel"));
    kt_draft_cite(draft, "", &cause->worst_kernel.kernel, cause->kernels > 1 ? "," : "");
    kt_prose_add(&draft->evidence, " started %s late", KT_DURATION(cause->worst_kernel.ns));
    if (cause->worst_kernel.waited_for.kind)
        kt_draft_cite(draft, ", behind ", &cause->worst_kernel.waited_for, "");
    if (draft->finding->cause == KT_CAUSE_SM_FULL)
        kt_prose_add(&draft->evidence, ", because the GPU had run out of %s",
                     kt_wording_resource(cause->worst_kernel.resource));
    kt_prose_add(&draft->evidence, ". ");
}

static void show_gaps(struct kt_draft *draft, const struct kt_cause_stats *cause)
{
    const struct kt_gap_stats *steady = &cause->gaps[0], *startup = &cause->gaps[1];
    bool is_startup_longer = draft->includes_startup && startup->longest_ns > steady->longest_ns;
    const struct kt_gap_stats *longest = is_startup_longer ? startup : steady;
    uint64_t count = steady->count + (draft->includes_startup ? startup->count : 0);
    if (!count)
        return;
    draft->instance = is_startup_longer ? KT_WORST_STARTUP_GAP : KT_WORST_GAP;
    kt_prose_add(&draft->evidence, "It shows in %s; the most in one, %s, came",
                 KT_COUNTED(count, "gap"), KT_DURATION(longest->longest_ns));
    if (longest->longest_call.kind && kt_bottleneck_of(draft->finding->cause) != KT_HOST_BOUND)
        kt_draft_cite(draft, " with ", &longest->longest_call, ",");
    kt_draft_cite(draft, " before ", &longest->longest_ended_by, ". ");
}

static void show_kernel_size(struct kt_draft *draft)
{
    const struct kt_stats *stats = draft->stats;
    if (stats->matched)
        kt_prose_add(&draft->evidence, "On average a kernel ran for %s, and its launch took %s. ",
                     KT_DURATION(stats->kernel_ns / stats->kernels),
                     KT_DURATION(stats->delay.ns[KT_CAUSE_CALL] / stats->matched));
}

static void state_cost(struct kt_draft *draft)
{
    const struct kt_finding *finding = draft->finding;
    if (finding->is_harmless && finding->blocked_ns) {
        kt_prose_add(&draft->title, ": %s blocked", KT_DURATION(finding->blocked_ns));
        return;
    }
    kt_prose_add(&draft->title, ": %s %s", KT_DURATION(finding->cost_ns),
                 finding->idle_ns * 2 >= finding->cost_ns ? "idle" : "of waiting");
    if (finding->cost_ns <= finding->span_ns)
        kt_prose_add(&draft->title, ", %s of the time",
                     KT_PERCENT(finding->cost_ns, finding->span_ns));
}

static void advise_on_cause(struct kt_draft *draft)
{
    const struct kt_finding *finding = draft->finding;
    const enum kt_cause cause = finding->cause;
    const struct kt_cause_stats *seen = &draft->stats->causes[cause];
    kt_prose_add(&draft->title, "%s", kt_wording_of(cause)->title);
    state_cost(draft);

    if (cause == KT_CAUSE_QUEUE_FULL)
        show_full_queue(draft);
    bool is_host_bound = kt_bottleneck_of(cause) == KT_HOST_BOUND;
    if (is_host_bound)
        show_kernel_size(draft);
    /* The slowest call of all may belong to start-up, and so say nothing of the cost. */
    bool is_mostly_idle = !finding->is_harmless && finding->idle_ns * 2 >= finding->cost_ns;
    bool calls_explain_cost = !is_mostly_idle || !seen->calls ||
                              kt_bottleneck_of(cause) == KT_SYNC_BOUND ||
                              finding->blocked_ns <= (kt_sum)2 * finding->cost_ns ||
                              seen->blocked_while_busy_ns * 2 > finding->blocked_ns;
    if (seen->calls && seen->worst_call.ns >= seen->worst_kernel.ns && calls_explain_cost)
        show_calls(draft, seen);
    else if (seen->worst_kernel.ns && !is_host_bound && calls_explain_cost)
        show_kernels(draft, seen);
    else
        show_gaps(draft, seen);
    if (cause == KT_CAUSE_MODULE_LOAD && !is_mostly_idle)
        kt_prose_add(&draft->evidence, "Loading waits for the kernels that are running. ");
    bool looks_like_full_queue = cause == KT_CAUSE_MODULE_LOAD || cause == KT_CAUSE_LOCAL_MEMORY ||
                                 cause == KT_CAUSE_CHANNEL || cause == KT_CAUSE_DRIVER_LOCK;
    if (looks_like_full_queue && !draft->stats->blocked.ns[KT_CAUSE_QUEUE_FULL])
        kt_prose_add(&draft->evidence, "No launch queue was full: the deepest held %s. ",
                     KT_COUNT_OF(draft->stats->max_depth));

    enum kt_transfer transfer = KT_TRANSFER_NONE;
    for (unsigned other = 0; other < KT_TRANSFERS; other++)
        if (seen->blocked_by_transfer_ns[other] > seen->blocked_by_transfer_ns[transfer])
            transfer = other;
    if (finding->is_harmless && cause == KT_CAUSE_QUEUE_FULL) {
        kt_prose_add(&draft->evidence, "The GPU had work all the while.");
        suggest_top_kernel(draft);
    } else {
        kt_prose_add(&draft->fix, "%s",
                     kt_wording_fix(cause, transfer, seen->worst_kernel.resource));
    }
}

static void advise_on_queue(struct kt_draft *draft)
{
    const struct kt_stream_stats *stream = kt_stats_fullest_stream(draft->stats);
    const struct kt_burst *burst = &stream->deepest;
    kt_prose_add(&draft->title, "Launches returned early because they were only queued");
    kt_prose_add(
        &draft->evidence,
        "On stream %u, %s took %s to enqueue and %s to finish. The queue reached a depth of "
        "%s, and was never full.",
        stream->stream, KT_COUNTED(burst->operations, "operation"),
        KT_DURATION(burst->enqueued_ns - burst->start_ns),
        KT_DURATION(burst->finished_ns - burst->start_ns), KT_COUNT_OF(burst->depth));
    kt_prose_add(&draft->fix,
                 "none needed. To time the work, synchronise first or use CUDA events.");
}

static void advise_on_copies(struct kt_draft *draft)
{
    const struct kt_copy_stats *copies = draft->stats->copies_by_direction;
    kt_sum bytes = 0, pageable_bytes = 0;
    kt_prose_add(&draft->title, "The GPU mostly copied, with no kernel running: %s, %s of the time",
                 KT_DURATION(draft->finding->cost_ns),
                 KT_PERCENT(draft->finding->cost_ns, draft->finding->span_ns));
    for (size_t i = 0; i < KT_COUNT(draft->stats->copies_by_direction); i++) {
        if (copies[i].total_ns * 100 <= draft->finding->cost_ns)
            continue;
        kt_prose_add(&draft->evidence, "%s %s moved %s in %s, at %.1f GB/s. ",
                     KT_COUNTED(copies[i].count, "copy"), kt_wording_direction(i),
                     KT_BYTES(copies[i].bytes), KT_DURATION(copies[i].total_ns),
                     (double)copies[i].bytes / (double)copies[i].total_ns);
        bytes += copies[i].bytes;
        pageable_bytes += copies[i].pageable_bytes;
    }
    kt_prose_add(&draft->fix,
                 "copy less by keeping data on the GPU, and copy on a stream of its own, "
                 "beside the kernels. ");
    if (pageable_bytes * 10 > bytes)
        kt_prose_add(&draft->fix, "Use pinned memory: %s of the bytes were pageable.",
                     KT_PERCENT(pageable_bytes, bytes));
}

static void advise_on_communication(struct kt_draft *draft)
{
    uint64_t count = 0;
    kt_sum total_ns = 0;
    for (size_t i = 0; i < draft->stats->collectives.count; i++) {
        count += draft->stats->collectives.items[i]->count;
        total_ns += draft->stats->collectives.items[i]->total_ns;
    }
    kt_prose_add(&draft->title,
                 "The GPU mostly communicated, with nothing else running: %s, %s of the time",
                 KT_DURATION(draft->finding->cost_ns),
                 KT_PERCENT(draft->finding->cost_ns, draft->finding->span_ns));
    kt_prose_add(&draft->evidence, "%s ran for %s in all, which includes waiting for other ranks.",
                 KT_COUNTED(count, "NCCL kernel"), KT_DURATION(total_ns));
    kt_prose_add(&draft->fix,
                 "overlap communication with computing, and send fewer, larger messages. "
                 "--view processes shows which ranks wait.");
}

static void advise_on_straggler(struct kt_draft *draft)
{
    const struct kt_straggler *straggler = &draft->finding->straggler;
    kt_prose_add(&draft->title, "The other ranks waited for %s in NCCL kernels: %s",
                 PROCESS(straggler->process), KT_DURATION(straggler->others_wait_ns));
    kt_prose_add(&draft->evidence,
                 "A collective ends for all ranks together, so the last to join has the shortest "
                 "kernels. It waited %s; the other %s waited %s on average.",
                 KT_DURATION(straggler->own_wait_ns), KT_COUNTED(straggler->ranks - 1, "rank"),
                 KT_DURATION(straggler->others_wait_ns));
    kt_prose_add(&draft->fix, "find what slows that rank, with --pid %u.",
                 kt_report_pid(draft->report, straggler->process));
}

static void show_unfinished(struct kt_draft *draft)
{
    enum { MOST_THREADS = 4 };
    const struct kt_unfinished *first = draft->finding->unfinished, *next = nullptr;
    const struct kt_stats *stats = draft->stats;
    uint64_t behind = 0, threads = 0;
    for (size_t i = 0; first && first->work.kind != KT_CALL && i < stats->unfinished.count; i++) {
        const struct kt_unfinished *other = &stats->unfinished.items[i];
        if (other > first && other->work.kind != KT_CALL && other->stream == first->stream &&
            other->work.process == first->work.process && behind++ == 0)
            next = other;
    }
    if (first && first->work.kind != KT_CALL) {
        kt_draft_cite(draft, "", &first->work, " is the oldest work that was not seen to end");
        if (first->stream != KT_UNKNOWN)
            kt_prose_add(&draft->evidence, ", on stream %u", first->stream);
        kt_prose_add(&draft->evidence, ". ");
    }
    if (next)
        kt_prose_add(&draft->evidence, "Queued behind it: %s, starting with %s. ",
                     KT_COUNTED(behind, "operation"), KT_NAME(&next->work));
    for (size_t i = 0; i < stats->unfinished.count; i++) {
        const struct kt_unfinished *call = &stats->unfinished.items[i];
        if (call->work.kind == KT_CALL && threads++ < MOST_THREADS)
            kt_prose_add(&draft->evidence, "Thread %u has been in %s since %s. ", call->tid,
                         KT_NAME(&call->work), KT_DURATION(call->call_start_ns));
    }
    if (threads > MOST_THREADS)
        kt_prose_add(&draft->evidence, "--format json lists all %s.",
                     KT_COUNTED(threads, "thread"));
}

static void advise_on_hang(struct kt_draft *draft)
{
    const struct kt_work *work = &draft->finding->unfinished->work;
    kt_prose_add(&draft->title, "%s had not %s after %s", KT_NAME(work),
                 work->kind == KT_CALL ? "returned" : "ended",
                 KT_DURATION(draft->finding->cost_ns));
    if (draft->report->trace->process_count > 1)
        kt_prose_add(&draft->title, ", in %s", PROCESS(work->process));
    show_unfinished(draft);
    kt_prose_add(
        &draft->fix, "%s",
        work->kind == KT_CALL
            ? "unless it should take this long, look for what it waits for: a host function, "
              "another process, or a lock."
            : "unless it should run this long, look for an endless loop, or a wait for "
              "something that never comes, such as a rank that skipped a collective.");
}

static void advise_on_fault(struct kt_draft *draft)
{
    const struct kt_finding *finding = draft->finding;
    kt_prose_add(&draft->title, "A fatal CUDA error ended the GPU's work");
    if (finding->unfinished && finding->unfinished->work.kind != KT_CALL)
        kt_prose_add(&draft->title, ", and %s did not finish", KT_NAME(&finding->unfinished->work));
    if (finding->fault->why)
        kt_prose_add(&draft->evidence, "The tracer says: %s. ", finding->fault->why);
    show_unfinished(draft);
    kt_prose_add(&draft->fix,
                 "run the program under compute-sanitizer, which names the access at "
                 "fault. With several streams, another unfinished kernel can be to blame.");
}

struct kt_advice kt_advice_create(struct kt_report *report, const struct kt_findings *findings,
                                  size_t index)
{
    static void (*const advisers[])(struct kt_draft *) = {
        [KT_TOPIC_FAULT] = advise_on_fault,
        [KT_TOPIC_HANG] = advise_on_hang,
        [KT_TOPIC_COPIES] = advise_on_copies,
        [KT_TOPIC_COMMUNICATION] = advise_on_communication,
        [KT_TOPIC_STRAGGLER] = advise_on_straggler,
        [KT_TOPIC_CAUSE] = advise_on_cause,
        [KT_TOPIC_QUEUED] = advise_on_queue,
        [KT_TOPIC_WAVES] = kt_advise_on_waves,
    };
    struct kt_draft draft = {
        .report = report,
        .stats = &report->stats,
        .finding = &findings->items[index],
        .includes_startup = findings->verdict.includes_startup,
    };
    kt_prose_begin(&draft.title);
    kt_prose_begin(&draft.evidence);
    kt_prose_begin(&draft.fix);
    const struct kt_site *site = kt_sites_blame(&report->sites, report->trace, findings, index);
    if (site) {
        kt_prose_add(&draft.evidence, "At ");
        kt_site_describe(site, &draft.evidence);
        kt_prose_add(&draft.evidence, ". ");
    }
    advisers[draft.finding->topic](&draft);
    return (struct kt_advice){kt_prose_end(&draft.title), kt_prose_end(&draft.evidence),
                              kt_prose_end(&draft.fix), draft.instance, site};
}

char *kt_advice_on_unfinished(struct kt_report *report)
{
    struct kt_finding finding = {};
    for (size_t i = report->stats.unfinished.count; i-- > 0;) {
        const struct kt_unfinished *unfinished = &report->stats.unfinished.items[i];
        if (unfinished->work.kind != KT_CALL && unfinished->last_seen_ns != KT_NO_TIME)
            finding.unfinished = unfinished;
    }
    struct kt_draft draft = {.report = report, .stats = &report->stats, .finding = &finding};
    kt_prose_begin(&draft.evidence);
    show_unfinished(&draft);
    return kt_prose_end(&draft.evidence);
}

void kt_advice_destroy(struct kt_advice *advice)
{
    free(advice->title);
    free(advice->evidence);
    free(advice->fix);
}
