/* The views with a row for each kernel name, API function, stream or process. */

#include <string.h>

#include "analysis/must.h"
#include "analysis/ranks.h"
#include "report/view.h"

/* Copies the pointers that are not nullptr, and sorts them. The caller frees the result. */
static void *sorted(const void *items, size_t *count, int (*compare)(const void *, const void *))
{
    void **copy = kt_allocate((*count + 1) * sizeof *copy);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        memcpy((void *)&copy[kept], (const char *)items + i * sizeof *copy, sizeof *copy);
        kept += copy[kept] != nullptr;
    }
    qsort((void *)copy, kept, sizeof *copy, compare);
    *count = kept;
    return (void *)copy;
}

static kt_sum total_of(const struct kt_histogram *times)
{
    return times->count ? times->total : KT_NO_TIME;
}

static void put_kernel(struct kt_report *report, struct kt_kernel_stats *kernel)
{
    const struct kt_cell cells[] = {
        kt_name_cell("name", "KERNEL", kt_names_borrow(&report->names, kernel->name)),
        kt_count_cell("count", "COUNT", kernel->run.count),
        kt_duration_cell("run_total_ns", "GPU TIME", total_of(&kernel->run)),
        kt_share_cell("share", "SHARE", kernel->run.total, report->stats.kernel_ns),
        kt_duration_cell("run_p50_ns", "RUN p50", kt_histogram_percentile(&kernel->run, 50)),
        kt_duration_cell("run_p99_ns", nullptr, kt_histogram_percentile(&kernel->run, 99)),
        kt_duration_cell("run_max_ns", nullptr, kt_histogram_percentile(&kernel->run, 100)),
        kt_duration_cell("call_total_ns", nullptr, total_of(&kernel->call)),
        kt_duration_cell("call_p50_ns", nullptr, kt_histogram_percentile(&kernel->call, 50)),
        kt_duration_cell("call_p99_ns", nullptr, kt_histogram_percentile(&kernel->call, 99)),
        kt_duration_cell("call_max_ns", nullptr, kt_histogram_percentile(&kernel->call, 100)),
        kt_duration_cell("delay_total_ns", nullptr, total_of(&kernel->delay)),
        kt_duration_cell("delay_p50_ns", "DELAY p50", kt_histogram_percentile(&kernel->delay, 50)),
        kt_duration_cell("delay_p99_ns", nullptr, kt_histogram_percentile(&kernel->delay, 99)),
        kt_duration_cell("delay_max_ns", nullptr, kt_histogram_percentile(&kernel->delay, 100)),
        kt_text_cell("cause", "WAITED FOR", kt_cause_name(kt_kernel_main_cause(kernel))),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

/* All twelve figures would not fit across a terminal, so they take three lines. */
static void put_kernel_lines(struct kt_report *report, struct kt_kernel_stats *kernel)
{
    const char *const measures[] = {"run", "call", "delay"};
    struct kt_histogram *times[] = {&kernel->run, &kernel->call, &kernel->delay};
    const struct kt_cell blank = kt_text_cell(nullptr, nullptr, "");
    for (size_t i = 0, lines = report->table.has_begun ? KT_COUNT(times) : 1; i < lines; i++) {
        const struct kt_cell cells[] = {
            i ? blank
              : kt_name_cell(nullptr, "KERNEL", kt_names_borrow(&report->names, kernel->name)),
            i ? blank : kt_count_cell(nullptr, "COUNT", kernel->run.count),
            kt_text_cell(nullptr, "TIME", measures[i]),
            kt_duration_cell(nullptr, "TOTAL", total_of(times[i])),
            kt_duration_cell(nullptr, "p50", kt_histogram_percentile(times[i], 50)),
            kt_duration_cell(nullptr, "p99", kt_histogram_percentile(times[i], 99)),
            kt_duration_cell(nullptr, "MAX", kt_histogram_percentile(times[i], 100)),
        };
        kt_table_put(&report->table, cells, KT_COUNT(cells));
    }
}

static int compare_kernels(const void *left, const void *right)
{
    const struct kt_kernel_stats *a = *(void *const *)left, *b = *(void *const *)right;
    return a->run.total != b->run.total ? KT_COMPARE(b->run.total, a->run.total)
                                        : KT_COMPARE(a->name, b->name);
}

static void put_kernels(struct kt_report *report, size_t most,
                        void (*put)(struct kt_report *, struct kt_kernel_stats *))
{
    size_t count = report->stats.kernels_by_name.count;
    struct kt_kernel_stats **kernels =
        sorted((const void *)report->stats.kernels_by_name.items, &count, compare_kernels);
    put(report, &(struct kt_kernel_stats){.name = KT_UNKNOWN});
    for (size_t i = 0; i < count && i < most; i++)
        put(report, kernels[i]);
    kt_table_end(&report->table);
    free((void *)kernels);
}

void kt_view_put_top_kernels(struct kt_report *report, size_t most)
{
    put_kernels(report, most, put_kernel);
}

static void write_kernels(struct kt_report *report)
{
    put_kernels(report, SIZE_MAX,
                report->request->format == KT_FORMAT_TEXT ? put_kernel_lines : put_kernel);
}

const struct kt_view kt_kernels_view = {"kernels", KT_NEEDS_CALL_TIMES, .end = write_kernels};

static void put_api(struct kt_report *report, struct kt_api_stats *api)
{
    const struct kt_cell cells[] = {
        kt_name_cell("api", "CALL", kt_names_borrow(&report->names, api->name)),
        kt_count_cell("count", "COUNT", api->time.count),
        kt_duration_cell("total_ns", "TIME", total_of(&api->time)),
        kt_duration_cell("p50_ns", "p50", kt_histogram_percentile(&api->time, 50)),
        kt_duration_cell("p99_ns", "p99", kt_histogram_percentile(&api->time, 99)),
        kt_duration_cell("max_ns", "MAX", kt_histogram_percentile(&api->time, 100)),
        kt_count_cell("errors", "ERRORS", api->failed_calls),
        kt_count_cell("blocked", "SLOW", api->blocked_calls),
        kt_duration_cell("blocked_ns", "BLOCKED", kt_ledger_total(&api->blocked)),
        kt_text_cell("cause", "MOSTLY BY", kt_cause_name(kt_ledger_largest(&api->blocked))),
        kt_ledger_cell("parts", &api->blocked),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static int compare_apis(const void *left, const void *right)
{
    const struct kt_api_stats *a = *(void *const *)left, *b = *(void *const *)right;
    return a->time.total != b->time.total ? KT_COMPARE(b->time.total, a->time.total)
                                          : KT_COMPARE(a->name, b->name);
}

static void write_calls(struct kt_report *report)
{
    size_t count = report->stats.apis_by_name.count;
    struct kt_api_stats **apis =
        sorted((const void *)report->stats.apis_by_name.items, &count, compare_apis);
    put_api(report, &(struct kt_api_stats){.name = KT_UNKNOWN});
    for (size_t i = 0; i < count; i++)
        put_api(report, apis[i]);
    kt_table_end(&report->table);
    free((void *)apis);
}

const struct kt_view kt_calls_view = {"calls", KT_NEEDS_CALL_TIMES, .end = write_calls};

static void put_stream(struct kt_report *report, const struct kt_stream_stats *stream)
{
    static const char *const kinds[] = {nullptr, "default", "blocking", "non-blocking"};
    const struct kt_burst *burst = &stream->deepest;
    const struct kt_cell cells[] = {
        kt_id_cell("pid", kt_report_pid_title(report), kt_report_pid(report, stream->process)),
        kt_id_cell("device", kt_report_device_title(report), stream->device),
        kt_id_cell("stream", "STREAM", stream->stream),
        kt_text_cell("name", report->names.stream_labels.count ? "NAME" : nullptr,
                     kt_names_of_stream(&report->names, stream->process, stream->stream)),
        kt_text_cell("kind", "KIND",
                     stream->kind < KT_COUNT(kinds) ? kinds[stream->kind] : nullptr),
        kt_count_cell("kernels", "KERNELS", stream->kernels),
        kt_count_cell("copies", "COPIES", stream->copies),
        kt_count_cell("memsets", nullptr, stream->memsets),
        kt_duration_cell("busy_ns", "BUSY", stream->busy.total_ns),
        kt_count_cell("max_depth", "MAX DEPTH", burst->depth),
        kt_count_cell("burst_operations", "BURST", burst->depth ? burst->operations : KT_UNKNOWN64),
        kt_duration_cell("burst_enqueue_ns", "ENQUEUED IN",
                         burst->depth ? burst->enqueued_ns - burst->start_ns : KT_NO_TIME),
        kt_duration_cell("burst_finish_ns", "DONE IN",
                         burst->depth ? burst->finished_ns - burst->start_ns : KT_NO_TIME),
        kt_count_cell("queue_full_calls", nullptr, stream->queue_full_calls),
        kt_count_cell("blocked_at_depth", "BLOCKED AT",
                      stream->queue_full_calls ? stream->first_blocked_depth : KT_UNKNOWN64),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static int compare_streams(const void *left, const void *right)
{
    const struct kt_stream_stats *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->process != b->process)
        return KT_COMPARE(a->process, b->process);
    return a->device != b->device ? KT_COMPARE(a->device, b->device)
                                  : KT_COMPARE(a->stream, b->stream);
}

static void write_streams(struct kt_report *report)
{
    size_t count = report->stats.streams.count;
    struct kt_stream_stats **streams =
        sorted((const void *)report->stats.streams.items, &count, compare_streams);
    put_stream(report, &(struct kt_stream_stats){.process = KT_UNKNOWN});
    for (size_t i = 0; i < count; i++)
        if (streams[i]->kernels || streams[i]->copies || streams[i]->memsets)
            put_stream(report, streams[i]);
    kt_table_end(&report->table);
    free((void *)streams);
}

const struct kt_view kt_streams_view = {"streams", KT_NEEDS_STATS, .end = write_streams};

static void put_process(struct kt_report *report, const struct kt_process *process,
                        const struct kt_process_stats *stats, int64_t wait_ns, bool is_complete)
{
    static const struct kt_process_stats none;
    stats = stats ? stats : &none;
    bool communicates = report->stats.collectives.count;
    const struct kt_cell cells[] = {
        kt_id_cell("rank", "RANK", process->rank),
        kt_text_cell("host", "HOST", process->host),
        kt_id_cell("pid", "PID", process->pid),
        kt_count_cell("kernels", "KERNELS", stats->kernels),
        kt_duration_cell("kernel_ns", "GPU TIME", stats->kernel_ns),
        kt_duration_cell("idle_ns", "GPU IDLE", stats->idle_ns),
        kt_duration_cell("blocked_ns", "BLOCKED", stats->blocked_ns),
        kt_duration_cell("communication_ns", communicates ? "NCCL" : nullptr,
                         stats->communication_ns),
        kt_duration_cell("waited_for_ranks_ns", communicates ? "WAITED FOR RANKS" : nullptr,
                         wait_ns < 0 ? KT_NO_TIME : wait_ns),
        kt_instant_cell("start_ns", nullptr, process->start_ns),
        kt_instant_cell("end_ns", nullptr, process->end_ns),
        kt_text_cell("ending", "ENDING", process->ending),
        kt_flag_cell("complete", nullptr, is_complete),
        kt_text_cell("command", "COMMAND", process->command),
        kt_text_cell("environment", nullptr, process->environment),
        kt_text_cell("recorder", nullptr, process->recorder),
        kt_id_cell("driver_version", nullptr, process->driver_version),
        kt_id_cell("cupti_version", nullptr, process->cupti_version),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static int compare_processes(const void *left, const void *right)
{
    const struct kt_process *a = *(void *const *)left, *b = *(void *const *)right;
    return a->rank != b->rank ? KT_COMPARE(a->rank, b->rank) : KT_COMPARE(a, b);
}

static void write_processes(struct kt_report *report)
{
    const struct kt_trace *trace = report->trace;
    const size_t count = trace->process_count;
    const struct kt_process **processes = kt_allocate((count + 1) * sizeof(void *));
    int64_t *waits_ns = kt_allocate((count + 1) * sizeof *waits_ns);
    bool *has_losses = kt_allocate(count + 1);
    for (size_t i = 0; i < count; i++)
        processes[i] = &trace->processes[i];
    for (size_t i = 0; i < trace->loss_count; i++)
        if (trace->losses[i].process != KT_UNKNOWN)
            has_losses[trace->losses[i].process] = true;
    qsort((void *)processes, count, sizeof(void *), compare_processes);
    kt_ranks_measure_waits(&report->stats, waits_ns, count);

    put_process(report, &kt_unknown_process, nullptr, -1, false);
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)(processes[i] - trace->processes);
        const struct kt_stats *stats = &report->stats;
        if (kt_filter_takes_process(&report->request->filter, processes[i]))
            put_process(report, processes[i],
                        index < stats->processes.count ? stats->processes.items[index] : nullptr,
                        waits_ns[index], !has_losses[index]);
    }
    kt_table_end(&report->table);
    free((void *)processes);
    free(waits_ns);
    free(has_losses);
}

const struct kt_view kt_processes_view = {"processes", KT_NEEDS_STATS, .end = write_processes};
