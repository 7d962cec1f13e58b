#include "report/report.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "analysis/must.h"
#include "base/fail.h"
#include "read/ahead.h"
#include "report/compare/digest.h"
#include "report/cutoff.h"
#include "report/dispatch.h"
#include "report/losses.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "report/view.h"

enum { EVENTS_PER_PROGRESS = 1 << 12 };

/* Whether the view writes as it reads, to a terminal or to a program that may. */
static bool streams_to_terminal(const struct kt_report *report)
{
    struct stat status;
    const int fd = fileno(report->file);
    return (report->table.has_begun || report->request->explain != KT_UNKNOWN64) &&
           (isatty(fd) || fstat(fd, &status) < 0 || S_ISFIFO(status.st_mode) ||
            S_ISSOCK(status.st_mode));
}

static int64_t end_of_processes(const struct kt_trace *trace)
{
    int64_t end_ns = 0;
    for (size_t i = 0; i < trace->process_count; i++)
        end_ns = kt_max(end_ns, trace->processes[i].end_ns);
    return end_ns;
}

static int feed(struct kt_report *report, struct kt_reader *reader, struct kt_analysis *analysis)
{
    const bool is_analysed = !report->view->skips_analysis || report->request->digest;
    const int64_t last_ns = end_of_processes(report->trace);
    int64_t first_ns = 0; /* Start-up takes a long time and few events, so the bar leaves it out. */
    struct kt_cutoff cutoff = kt_cutoff_for(report, reader);
    struct kt_ahead *ahead = kt_ahead_create(reader);
    kt_must(ahead != nullptr);
    const struct kt_event *event;
    uint64_t events = 0;
    int status = 0;
    while (!report->has_failed && !ferror_unlocked(report->file) &&
           (status = kt_ahead_take(ahead, &event, report->err)) > 0) {
        if (++events == EVENTS_PER_PROGRESS)
            first_ns = event->start_ns;
        else if (events % EVENTS_PER_PROGRESS == 0)
            kt_progress_show((uint64_t)(event->start_ns - first_ns),
                             (uint64_t)(last_ns - first_ns));
        kt_dispatch_event(report, event);
        if (is_analysed)
            kt_analysis_feed(analysis, event);
        if (cutoff.is_possible && kt_cutoff_is_reached(&cutoff, analysis, event))
            kt_ahead_stop(ahead);
    }
    kt_ahead_destroy(ahead);
    report->has_stopped = cutoff.is_reached;
    return status;
}

static int analyse(struct kt_report *report, struct kt_reader *reader)
{
    const struct kt_observer observer = kt_dispatch_results(report);
    const struct kt_range_observer range_observer = kt_dispatch_ranges(report);
    struct kt_analysis *analysis = kt_analysis_create(report->trace, &observer);
    if (report->view->on_range || report->request->filter.ranges.count)
        kt_analysis_follow_ranges(analysis, &range_observer);
    if (!streams_to_terminal(report))
        kt_progress_begin("Analysing");
    int status = feed(report, reader, analysis);
    kt_analysis_finish(analysis);
    kt_progress_end();
    report->end_ns = kt_max(report->end_ns, end_of_processes(report->trace));
    kt_losses_collect(report);
    return status < 0 || report->has_failed ? -1 : 0;
}

static void warn(struct kt_report *report)
{
    if (report->losses.count && report->view != &kt_summary_view &&
        report->view != &kt_silent_view) {
        char *loss = kt_losses_describe(report, 0);
        kt_terminal_complain("the trace is incomplete: %s%s", loss,
                             report->losses.count > 1 ? "; the summary lists more" : "");
        free(loss);
    }
    if (report->is_filtered && !report->taken)
        kt_terminal_complain("nothing in the trace passes the filters");
}

/* A replay needs all the work of a process, at least for a stretch of time. */
static bool keeps_dependencies(const struct kt_filter *filter)
{
    return !filter->kernels.count && !filter->ranges.count && !filter->streams.ids.count &&
           !filter->devices.ids.count;
}

int kt_report_write(struct kt_reader *reader, struct kt_request *request, FILE *file,
                    struct kt_error *err)
{
    struct kt_report *report = KT_NEW(struct kt_report);
    report->request = request;
    report->trace = report->names.trace = kt_reader_borrow_trace(reader);
    report->file = file;
    report->err = err;
    report->width = kt_terminal_width(file);
    report->is_filtered =
        kt_filter_narrows_work(&request->filter) || request->filter.pids.ids.count;
    report->output = report->table.output =
        request->format == KT_FORMAT_JSON  ? kt_output_create_json(file)
        : request->format == KT_FORMAT_CSV ? kt_output_create_csv(file)
                                           : kt_output_create_text(file, report->width);
    bool explains = request->explain != KT_UNKNOWN64;
    report->view = kt_request_view(request);
    report->keeps_stats = report->view->needs || request->digest;
    report->stats.wants_call_times = report->view->needs == KT_NEEDS_CALL_TIMES;
    if (report->view->estimates_gains && keeps_dependencies(&request->filter))
        report->gains = kt_gains_create(report->trace);

    if (report->view->begin)
        report->view->begin(report);
    int status = analyse(report, reader);
    if (status == 0 && report->view->end)
        report->view->end(report);
    if (report->has_failed)
        status = -1;
    if (status == 0 && request->digest)
        kt_digest_fill(request->digest, report);
    report->output->finish(report->output);
    fflush(file);
    if (status == 0 && explains && !report->taken)
        status = kt_fail(err, KT_ERR_FORMAT,
                         "nothing in the trace has correlation id %" PRIu64
                         "; --view launches lists them",
                         request->explain);
    if (status == 0 && !ferror(file))
        warn(report);

    if (report->view->release)
        report->view->release(report);
    kt_gains_destroy(report->gains);
    kt_sites_release(&report->sites);
    kt_stats_release(&report->stats);
    kt_names_release(&report->names);
    free(report->losses.items);
    free(report);
    return status;
}
