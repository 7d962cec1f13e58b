#include "report/live.h"

#include <inttypes.h>
#include <time.h>

#include "analysis/analysis.h"
#include "analysis/findings.h"
#include "analysis/memory.h"
#include "analysis/must.h"
#include "report/advice.h"
#include "report/prose.h"
#include "report/terminal.h"
#include "report/view.h"
#include "report/words.h"

constexpr int64_t SECOND_NS = 1'000'000'000;
constexpr int64_t TRACER_LAG_NS =
    700 * 1'000'000; /* A finished kernel is in the file within this time. */

enum { MOST_STREAMS = 6, MOST_KERNELS = 8 };

/* Two windows run at once. The older is shown, so the figures never rest on under a second. */
struct window {
    struct kt_stats stats;
    int64_t start_ns;
};

struct kt_live {
    struct kt_reader *reader;
    struct kt_report report; /* Its stats are the older window's while it is drawn. */
    struct kt_request request;
    struct kt_observer observer;
    struct kt_analysis *analysis;
    struct kt_memory memory;
    struct window older, newer;
    int64_t now_ns, last_end_ns;
    bool has_ended;
};

static void pass_time(struct kt_live *live, int64_t now_ns)
{
    live->now_ns = kt_max(live->now_ns, now_ns);
    for (int turn = 0; turn < 2 && now_ns - live->newer.start_ns >= SECOND_NS; turn++) {
        int64_t start_ns =
            kt_max(live->newer.start_ns + SECOND_NS, now_ns - (2 - turn) * SECOND_NS + 1);
        kt_stats_release(&live->older.stats);
        live->older = live->newer;
        live->newer = (struct window){.start_ns = start_ns};
    }
}

static void on_operation(void *context, const struct kt_operation *operation)
{
    struct kt_live *live = context;
    const struct kt_event *event = operation->event;
    pass_time(live, event->end_ns);
    live->last_end_ns = kt_max(live->last_end_ns, event->end_ns);
    struct window *windows[] = {&live->older, &live->newer};
    for (size_t i = 0; i < KT_COUNT(windows); i++) {
        if (event->end_ns < windows[i]->start_ns)
            continue;
        if (operation->idle_ns)
            kt_stats_add_gap(&windows[i]->stats, operation);
        kt_stats_add_operation(&windows[i]->stats, operation);
    }
}

static void on_call(void *context, const struct kt_call *call, const struct kt_operation *first)
{
    struct kt_live *live = context;
    kt_stats_add_call(&live->older.stats, call, first);
    kt_stats_add_call(&live->newer.stats, call, first);
}

/* The reader's own account of unfinished work is fresher. */
static void ignore_unfinished(void *, const struct kt_unfinished *)
{
}

static void ignore_overflow(void *)
{
}

struct kt_live *kt_live_create(struct kt_reader *reader)
{
    struct kt_live *live = KT_NEW(struct kt_live);
    live->reader = reader;
    live->request = kt_request_for(nullptr, 0);
    live->report.request = &live->request;
    live->report.trace = live->report.names.trace = kt_reader_borrow_trace(reader);
    live->observer =
        (struct kt_observer){live, on_operation, on_call, ignore_unfinished, ignore_overflow};
    live->analysis = kt_analysis_create(live->report.trace, &live->observer);
    return live;
}

void kt_live_destroy(struct kt_live *live)
{
    kt_analysis_finish(live->analysis);
    kt_stats_release(&live->older.stats);
    kt_stats_release(&live->newer.stats);
    kt_memory_release(&live->memory);
    kt_names_release(&live->report.names);
    free(live);
}

int kt_live_update(struct kt_live *live, struct kt_error *err)
{
    const struct kt_trace *trace = live->report.trace;
    int is_recording = kt_reader_poll(live->reader, err), status = is_recording < 0 ? -1 : 1;
    while (status > 0 && (status = kt_reader_advance(live->reader, err)) > 0) {
        const struct kt_event *event = kt_reader_borrow_event(live->reader);
        kt_memory_add(&live->memory, trace, event);
        kt_analysis_feed(live->analysis, event);
    }
    kt_analysis_catch_up(live->analysis);
    live->has_ended = is_recording == 0;

    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    if (is_recording > 0 && trace->process_count)
        pass_time(live,
                  wall.tv_sec * SECOND_NS + wall.tv_nsec - trace->start_unix_ns - TRACER_LAG_NS);
    return status < 0 ? -1 : is_recording;
}

/* What the screen and the line both show. */
struct glance {
    kt_sum busy_ns, span_ns, memory_bytes;
    uint64_t launches_a_second, unfinished;
    const struct kt_event *oldest;
    struct kt_findings findings;
};

static struct glance take_glance(struct kt_live *live)
{
    const struct kt_stats *stats = &live->older.stats;
    struct glance glance = {};
    size_t count;
    const struct kt_event *open = kt_reader_borrow_unfinished(live->reader, &count);
    for (const struct kt_event *event = open; event < open + count; event++) {
        if (event->kind == KT_CALL)
            continue;
        glance.unfinished++;
        if (!glance.oldest || (event->process == glance.oldest->process &&
                               event->correlation < glance.oldest->correlation))
            glance.oldest = event;
    }

    int64_t start_ns = live->older.start_ns, window_ns = kt_max(1, live->now_ns - start_ns);
    size_t gpus = 0;
    for (size_t i = 0; i < stats->gpus.count; i++) {
        const struct kt_gpu_stats *gpu = stats->gpus.items[i];
        if (gpu && gpu->operations)
            glance.busy_ns += gpu->busy.total_ns - kt_max(0, start_ns - gpu->first_ns);
        gpus += gpu != nullptr;
    }
    /* With work unfinished, the time since the last end went to that work. */
    if (glance.oldest)
        glance.busy_ns += live->now_ns - kt_max(start_ns, live->last_end_ns);
    glance.span_ns = (kt_sum)window_ns * (gpus ? gpus : 1);
    glance.busy_ns = glance.busy_ns < glance.span_ns ? glance.busy_ns : glance.span_ns;
    glance.launches_a_second = (uint64_t)((kt_sum)stats->kernels * SECOND_NS / window_ns);
    for (size_t i = 0; i < live->memory.uses.count; i++)
        glance.memory_bytes += live->memory.uses.items[i]->bytes;
    kt_findings_make(&glance.findings, stats, live->report.trace);
    return glance;
}

static const char *verdict_of(const struct glance *glance)
{
    const char *name = kt_bottleneck_name(glance->findings.verdict.bottleneck);
    return name ? name : glance->oldest ? "waiting" : "idle";
}

static uint64_t depth_of(const struct kt_live *live, uint32_t process, uint32_t stream)
{
    size_t count;
    uint64_t depth = 0;
    const struct kt_event *open = kt_reader_borrow_unfinished(live->reader, &count);
    for (size_t i = 0; i < count; i++)
        depth += open[i].kind != KT_CALL && open[i].process == process && open[i].stream == stream;
    return depth;
}

void kt_live_print_line(struct kt_live *live, FILE *file)
{
    const struct glance glance = take_glance(live);
    fprintf(file,
            "time=%.1f busy=%s launches/s=%" PRIu64 " depth=%" PRIu64 " unfinished=%" PRIu64
            " memory=%" PRIu64 " verdict=%s",
            (double)live->now_ns / SECOND_NS, KT_PERCENT(glance.busy_ns, glance.span_ns),
            glance.launches_a_second, live->older.stats.max_depth, glance.unfinished,
            (uint64_t)glance.memory_bytes, verdict_of(&glance));
    if (glance.oldest) {
        const struct kt_work work = kt_work_of(glance.oldest);
        fputs(" oldest=", file);
        kt_terminal_put(file, kt_names_describe(&live->report.names, &work).text, SIZE_MAX);
    }
    fputc('\n', file);
}

static void print_line(struct kt_report *report, struct kt_prose *prose)
{
    char *text = kt_prose_end(prose);
    kt_terminal_put(report->file, text, report->width);
    fputc('\n', report->file);
    free(text);
}
#define PRINT_LINE(...)                                                                            \
    do {                                                                                           \
        struct kt_prose line;                                                                      \
        kt_prose_begin(&line);                                                                     \
        kt_prose_add(&line, __VA_ARGS__);                                                          \
        print_line(report, &line);                                                                 \
    } while (0)

static void print_overview(struct kt_live *live, const struct glance *glance)
{
    struct kt_report *report = &live->report;
    const struct kt_trace *trace = report->trace;
    const struct kt_process *first = trace->process_count ? trace->processes : &kt_unknown_process;
    PRINT_LINE("%s at %s, %s: %s", live->has_ended ? "Ended" : "Live", KT_DURATION(live->now_ns),
               KT_COUNTED(trace->process_count, "process"), first->command ? first->command : "");
    PRINT_LINE("GPU busy %s   Launches %s/s   Memory %s%s",
               KT_PERCENT(glance->busy_ns, glance->span_ns), KT_COUNT_OF(glance->launches_a_second),
               KT_BYTES(glance->memory_bytes),
               first->flags & KT_STARTED_LATE ? " since the attach" : "");
    struct kt_advice advice = {};
    if (glance->findings.count && !glance->findings.items[0].is_harmless)
        advice = kt_advice_create(report, &glance->findings, 0);
    PRINT_LINE("Verdict: %s%s%s", verdict_of(glance), advice.title ? ". " : "",
               advice.title ? advice.title : "");
    kt_advice_destroy(&advice);
    if (!glance->oldest) {
        PRINT_LINE("Oldest unfinished: none");
        return;
    }
    const struct kt_work work = kt_work_of(glance->oldest);
    PRINT_LINE("Oldest unfinished: %s (id %" PRIu64 ", stream %u); nothing has ended for %s",
               kt_names_describe(&report->names, &work).text, work.correlation,
               glance->oldest->stream, KT_DURATION(live->now_ns - live->last_end_ns));
}

static void put_stream(struct kt_live *live, const struct kt_stream_stats *stream)
{
    struct kt_report *report = &live->report;
    const struct kt_cell cells[] = {
        kt_id_cell(nullptr, kt_report_pid_title(report), kt_report_pid(report, stream->process)),
        kt_id_cell(nullptr, "STREAM", stream->stream),
        kt_count_cell(nullptr, "KERNELS", stream->kernels),
        kt_count_cell(nullptr, "QUEUE DEPTH", stream->deepest.depth),
        kt_count_cell(nullptr, "UNFINISHED", depth_of(live, stream->process, stream->stream)),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static int compare_depths(const void *left, const void *right)
{
    const struct kt_stream_stats *a = left, *b = right;
    return (a->deepest.depth < b->deepest.depth) - (a->deepest.depth > b->deepest.depth);
}

static void print_streams(struct kt_live *live, const struct kt_event *oldest)
{
    const struct kt_stats *stats = &live->report.stats;
    KT_ARRAY(struct kt_stream_stats) streams = {};
    for (size_t i = 0; i < stats->streams.count; i++) {
        const struct kt_stream_stats *stream = stats->streams.items[i];
        if (!stream || !(stream->kernels || stream->copies || stream->memsets))
            continue;
        kt_must(KT_PUSH(streams, *stream));
        if (oldest && oldest->process == stream->process && oldest->stream == stream->stream)
            oldest = nullptr;
    }
    if (streams.count)
        qsort(streams.items, streams.count, sizeof *streams.items, compare_depths);

    put_stream(live, &(struct kt_stream_stats){.process = KT_UNKNOWN});
    if (oldest) /* A stream that is stuck has no figures of its own. */
        put_stream(live, &(struct kt_stream_stats){
                             .process = oldest->process,
                             .stream = oldest->stream,
                             .deepest.depth = depth_of(live, oldest->process, oldest->stream) - 1});
    for (size_t i = 0; i < streams.count && i < MOST_STREAMS; i++)
        put_stream(live, &streams.items[i]);
    kt_table_end(&live->report.table);
    if (streams.count > MOST_STREAMS)
        fprintf(live->report.file, "and %zu with shallower queues\n", streams.count - MOST_STREAMS);
    free(streams.items);
}

void kt_live_print_screen(struct kt_live *live, FILE *file, size_t width)
{
    struct kt_report *report = &live->report;
    const struct glance glance = take_glance(live);
    report->file = file;
    report->width = width;
    report->stats = live->older.stats;
    report->output = kt_output_create_text(file, width);
    print_overview(live, &glance);

    fputc('\n', file);
    report->table = (struct kt_table_writer){.output = report->output};
    print_streams(live, glance.oldest);
    fputc('\n', file);
    report->table.has_begun = false;
    kt_view_put_top_kernels(report, MOST_KERNELS);
    report->output->finish(report->output);
}
