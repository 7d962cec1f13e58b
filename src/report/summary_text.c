#include <stdlib.h>
#include <string.h>

#include "analysis/must.h"
#include "report/advice.h"
#include "report/compare/estimate.h"
#include "report/lines/lines.h"
#include "report/losses.h"
#include "report/prose.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "report/words.h"

enum { MOST_FINDINGS = 3, MOST_KERNELS = 5, MOST_GPUS = 8, MOST_LOSSES = 3, COMMAND_WIDTH = 40 };

static void print(struct kt_report *report, struct kt_prose *prose, const char *lead)
{
    kt_prose_print(prose, report->file, report->width, lead);
}

static void print_text(struct kt_report *report, const char *lead, const char *text)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s", text);
    print(report, &prose, lead);
}

static size_t count_gpus(const struct kt_stats *stats, size_t *first)
{
    size_t count = 0;
    for (size_t i = stats->gpus.count; i-- > 0;) {
        if (stats->gpus.items[i]) {
            count++;
            *first = i;
        }
    }
    return count;
}

/* Each attach or window is a recording of its own. */
static size_t count_processes(const struct kt_trace *trace)
{
    struct kt_map seen = {};
    for (size_t i = 0; i < trace->process_count; i++) {
        const struct kt_process *process = &trace->processes[i];
        bool may_repeat = process->flags & (KT_STARTED_LATE | KT_STOPPED_EARLY);
        kt_must(kt_map_put(&seen, may_repeat ? (uintptr_t)process->host : UINT64_MAX,
                           may_repeat ? process->pid : i, &seen));
    }
    size_t count = seen.count;
    kt_map_clear(&seen, nullptr);
    return count;
}

static void print_edges(struct kt_report *report)
{
    uint32_t flags = 0;
    for (size_t i = 0; i < report->trace->process_count; i++)
        flags |= report->trace->processes[i].flags;
    if (!(flags & KT_STARTED_LATE) && !report->in_flight_at_end)
        return;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    if (flags & KT_STARTED_LATE)
        kt_prose_add(&prose, "The recording began in mid-run, so earlier work, allocations and "
                             "events are not known. ");
    if (report->in_flight_at_start)
        kt_prose_add(&prose,
                     "No call is known for %s, in flight at the start or in graphs that CUPTI "
                     "cannot place. ",
                     KT_COUNTED(report->in_flight_at_start, "kernel"));
    if (report->in_flight_at_end)
        kt_prose_add(&prose, "In flight when it stopped: %s.",
                     KT_COUNTED(report->in_flight_at_end, "launch"));
    print(report, &prose, "  ");
}

static void print_heading(struct kt_report *report)
{
    const struct kt_trace *trace = report->trace;
    struct kt_prose line;
    kt_prose_begin(&line);
    const char *path = report->request->paths[0];
    if (report->request->path_count > 1)
        kt_prose_add(&line, "%s: ", KT_COUNTED(report->request->path_count, "trace"));
    else
        kt_prose_add(&line, "%s: ", strcmp(path, "-") == 0 ? "standard input" : path);
    if (trace->process_count && trace->processes[0].command) {
        kt_terminal_put(line.stream, trace->processes[0].command, COMMAND_WIDTH);
        kt_prose_add(&line, ", ");
    }
    size_t processes = count_processes(trace);
    kt_prose_add(&line, "%s, ", KT_COUNTED(processes, "process"));
    if (processes < trace->process_count)
        kt_prose_add(&line, "%s, ", KT_COUNTED(trace->process_count, "recording"));
    size_t first = 0, gpus = count_gpus(&report->stats, &first);
    const char *model = gpus ? trace->gpus[first].name : nullptr;
    if (model && gpus > 1)
        kt_prose_add(&line, "%zu x ", gpus);
    if (gpus)
        kt_prose_add(&line, "%s, ", model ? model : KT_COUNTED(gpus, "GPU"));
    kt_prose_add(&line, "%s, %s%s, %s", KT_DURATION(report->end_ns),
                 KT_COUNTED(report->stats.kernels, "kernel"),
                 report->is_filtered ? " within the filters" : "",
                 report->losses.count ? "incomplete" : "complete");
    print(report, &line, "");

    for (size_t i = 0; i < report->losses.count && i < MOST_LOSSES; i++) {
        char *loss = kt_losses_describe(report, i);
        print_text(report, "  ! ", loss);
        free(loss);
    }
    if (report->losses.count > MOST_LOSSES)
        fprintf(report->file, "  ! and %zu more, which --format json lists\n",
                report->losses.count - MOST_LOSSES);
}

static void print_unfinished(struct kt_report *report, const struct kt_findings *findings)
{
    if (findings->count && findings->items[0].topic <= KT_TOPIC_HANG)
        return; /* That finding says it. */
    char *text = kt_advice_on_unfinished(report);
    if (*text)
        print_text(report, "  ", text);
    free(text);
}

static void add_idle_shares(struct kt_prose *prose, const struct kt_verdict *verdict)
{
    kt_prose_add(prose, "host %s, syncs %s, stalls %s",
                 KT_PERCENT(verdict->shares_ns[KT_HOST_BOUND], verdict->judged_ns),
                 KT_PERCENT(verdict->shares_ns[KT_SYNC_BOUND], verdict->judged_ns),
                 KT_PERCENT(verdict->shares_ns[KT_STALLED], verdict->judged_ns));
}

static void print_verdict(struct kt_report *report, const struct kt_findings *findings)
{
    static const char *const reasons[] = {
        [KT_HOST_BOUND] = "Host-bound: the host does not launch work fast enough.",
        [KT_SYNC_BOUND] = "Sync-bound: the host waits for the GPU, and then the GPU for the host.",
        [KT_STALLED] = "Stalled: something other than the program's own code holds up the work.",
    };
    const struct kt_verdict *verdict = &findings->verdict;
    const kt_sum busy_ns = verdict->shares_ns[KT_GPU_BOUND];
    const enum kt_topic lead = findings->count ? findings->items[0].topic : KT_TOPIC_CAUSE;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    if (lead == KT_TOPIC_FAULT || lead == KT_TOPIC_HANG)
        kt_prose_add(&prose, "%s. Until then: ",
                     lead == KT_TOPIC_FAULT ? "The GPU faulted" : "The job seems to hang");
    if (verdict->bottleneck == KT_BOTTLENECKS) {
        kt_prose_add(&prose, "No kernel, copy or memset ran to its end.");
    } else if (verdict->bottleneck == KT_GPU_BOUND) {
        kt_prose_add(&prose, "GPU-bound: the GPU was busy %s of the time%s ",
                     KT_PERCENT(busy_ns, verdict->judged_ns),
                     lead == KT_TOPIC_COPIES          ? ", but mostly with copies."
                     : lead == KT_TOPIC_COMMUNICATION ? ", but mostly with communication."
                                                      : ".");
        if (!findings->count || findings->items[0].is_harmless)
            kt_prose_add(&prose, "Faster launches would save little.");
    } else {
        kt_prose_add(&prose, "%s The GPU was idle %s of the time.", reasons[verdict->bottleneck],
                     KT_PERCENT(verdict->judged_ns - busy_ns, verdict->judged_ns));
    }
    fputc('\n', report->file);
    print(report, &prose, "");
}

static void print_findings(struct kt_report *report, const struct kt_findings *findings)
{
    for (size_t i = 0; i < findings->count && i < MOST_FINDINGS; i++) {
        const struct kt_finding *finding = &findings->items[i];
        struct kt_advice advice = kt_advice_create(report, findings, i);
        struct kt_prose prose;
        char number[8];
        snprintf(number, sizeof number, "%zu. ", i + 1);
        fputc('\n', report->file);
        kt_prose_begin(&prose);
        kt_prose_add(&prose, "%s (%s%s)", advice.title, kt_finding_name(finding),
                     finding->is_harmless ? ", harmless" : "");
        print(report, &prose, number);
        if (*advice.evidence)
            print_text(report, "   ", advice.evidence);
        print_text(report, "   Fix: ", advice.fix);
        const struct kt_estimate estimate = kt_estimate_of(report, findings, i);
        if (*estimate.text)
            print_text(report, "   Estimate: ", estimate.text);
        kt_advice_destroy(&advice);
    }
    if (findings->count > MOST_FINDINGS)
        fprintf(report->file, "\n--format json has all %zu findings.\n", findings->count);
}

static void print_gpu(struct kt_report *report, const struct kt_findings *findings, size_t index,
                      bool is_only)
{
    const struct kt_gpu_stats *gpu = report->stats.gpus.items[index];
    const struct kt_verdict verdict = kt_verdict_of_gpu(gpu, findings->verdict.includes_startup);
    const kt_sum whole = verdict.judged_ns;
    char lead[32] = "GPU: ";
    if (!is_only)
        snprintf(lead, sizeof lead, "GPU %zu: ", index);
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "of %s, busy: kernels %s, copies %s", KT_DURATION(whole),
                 KT_PERCENT(gpu->computing.total_ns, whole),
                 KT_PERCENT(gpu->copies.total_ns, whole));
    if (gpu->communication.total_ns)
        kt_prose_add(&prose, ", NCCL %s", KT_PERCENT(gpu->communication.total_ns, whole));
    kt_prose_add(&prose, "; idle: ");
    add_idle_shares(&prose, &verdict);
    print(report, &prose, lead);
}

static void print_time_apart(struct kt_report *report, const struct kt_verdict *verdict)
{
    int64_t first_ns = INT64_MAX, last_ns = 0;
    struct kt_ledger startup = {};
    for (size_t i = 0; i < report->stats.gpus.count; i++) {
        const struct kt_gpu_stats *gpu = report->stats.gpus.items[i];
        for (int cause = 0; gpu && cause < KT_CAUSES; cause++)
            startup.ns[cause] += gpu->startup_idle.ns[cause];
        if (gpu && gpu->operations) {
            first_ns = kt_min(first_ns, gpu->first_ns);
            last_ns = kt_max(last_ns, gpu->busy.until_ns);
        }
    }
    if (first_ns == INT64_MAX)
        return;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s before the first operation, %s after the last", KT_DURATION(first_ns),
                 KT_DURATION(report->end_ns - last_ns));
    if (verdict->includes_startup)
        kt_prose_add(&prose, ". Start-up is counted, since the trace holds little else");
    else if (verdict->startup_ns)
        kt_prose_add(&prose, ", %s idle in start-up (mostly %s)", KT_DURATION(verdict->startup_ns),
                     kt_cause_name(kt_ledger_largest(&startup)));
    print(report, &prose, "Not counted: ");
}

static void print_gpus(struct kt_report *report, const struct kt_findings *findings)
{
    size_t first = 0, count = count_gpus(&report->stats, &first), shown = 0;
    if (!count)
        return;
    fputc('\n', report->file);
    for (size_t i = 0; i < report->stats.gpus.count && shown < MOST_GPUS; i++) {
        if (report->stats.gpus.items[i]) {
            print_gpu(report, findings, i, report->trace->gpu_count == 1);
            shown++;
        }
    }
    if (shown < count)
        fprintf(report->file, "--format json has all %zu GPUs.\n", count);
    print_time_apart(report, &findings->verdict);
}

void kt_summary_print(struct kt_report *report, const struct kt_findings *findings)
{
    print_heading(report);
    print_edges(report);
    print_unfinished(report, findings);
    print_verdict(report, findings);
    print_findings(report, findings);
    print_gpus(report, findings);
    if (report->stats.kernels) {
        fputc('\n', report->file);
        kt_view_put_top_kernels(report, MOST_KERNELS);
    }
    kt_lines_point_out(report);
}
