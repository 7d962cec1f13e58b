#include "report/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "analysis/must.h"
#include "base/fail.h"
#include "report/compare/digest.h"
#include "report/compare/progress.h"
#include "report/losses.h"
#include "report/terminal.h"
#include "report/view.h"

enum { EVENTS_PER_PROGRESS = 1 << 12 };

const struct kt_view kt_silent_view = {"silent", .needs = KT_NEEDS_STATS};

static const struct kt_view *const views[] = {
    &kt_summary_view, &kt_kernels_view, &kt_launches_view,  &kt_calls_view,  &kt_blocked_view,
    &kt_streams_view, &kt_idle_view,    &kt_processes_view, &kt_memory_view, &kt_ranges_view,
    &kt_sites_view,   &kt_waves_view,   &kt_lines_view,
};

const char *kt_view_name(size_t index)
{
    return index < KT_COUNT(views) ? views[index]->name : NULL;
}

const struct kt_view *kt_view_find(const char *name)
{
    for (size_t i = 0; i < KT_COUNT(views); i++)
        if (strcasecmp(views[i]->name, name) == 0)
            return views[i];
    return NULL;
}

struct kt_request kt_request_for(const char *const *paths, size_t count)
{
    return (struct kt_request){.paths = paths,
                               .path_count = count,
                               .view = &kt_summary_view,
                               .filter = KT_FILTER_ALL,
                               .explain = KT_UNKNOWN64};
}

const struct kt_view *kt_request_view(const struct kt_request *request)
{
    static const struct kt_view *const whole[] = {&kt_html_view, &kt_perfetto_view,
                                                  &kt_sqlite_view};
    if (request->format >= KT_FORMAT_HTML)
        return whole[request->format - KT_FORMAT_HTML];
    if (request->explain == KT_UNKNOWN64)
        return request->view;
    return request->format == KT_FORMAT_TEXT ? &kt_story_view : &kt_launches_view;
}

const char *kt_view_refuse(const struct kt_view *view, const struct kt_filter *filter)
{
    if (view->refuses & KT_BY_TIME && (filter->from_ns || filter->to_ns != INT64_MAX))
        return filter->from_ns ? "--from" : "--to";
    if (view->refuses & KT_BY_KERNEL && filter->kernels.count)
        return "--kernel";
    if (view->refuses & KT_BY_STREAM && filter->streams.ids.count)
        return "--stream";
    return view->refuses & KT_BY_RANGE && filter->ranges.count ? "--range" : NULL;
}

static bool is_asked_for(const struct kt_report *report, uint64_t correlation)
{
    return report->request->explain == KT_UNKNOWN64 || report->request->explain == correlation;
}

static void on_operation(void *context, const struct kt_operation *operation)
{
    struct kt_report *report = context;
    const struct kt_view *view = report->view;
    struct kt_filter *filter = &report->request->filter;
    report->false_starts += operation->has_false_start;
    if (!operation->call && operation->event->kind == KT_KERNEL) {
        bool is_late = report->trace->processes[operation->event->process].flags & KT_STARTED_LATE;
        ++*(is_late ? &report->in_flight_at_start : &report->kernels_without_call);
    }
    if (!is_asked_for(report, operation->event->correlation))
        return;

    if (operation->idle_ns &&
        (!report->is_filtered || kt_filter_takes_gap(filter, &report->names, operation))) {
        report->taken++;
        if (report->keeps_stats) {
            kt_stats_add_gap(&report->stats, operation);
            kt_sites_add_gap(&report->sites, operation);
        }
        if (view->on_gap)
            view->on_gap(report, operation);
    }
    bool is_taken =
        !report->is_filtered || kt_filter_takes_operation(filter, &report->names, operation);
    if (report->keeps_stats)
        kt_stats_add_vacancy(&report->stats, report->trace, operation, is_taken);
    if (is_taken) {
        report->taken++;
        if (report->keeps_stats)
            kt_stats_add_operation(&report->stats, operation);
        if (report->gains)
            kt_gains_add_operation(report->gains, operation);
        if (view->on_operation)
            view->on_operation(report, operation);
    }
}

static void on_call(void *context, const struct kt_call *call, const struct kt_operation *first)
{
    struct kt_report *report = context;
    if (!is_asked_for(report, call->correlation) ||
        (report->is_filtered &&
         !kt_filter_takes_call(&report->request->filter, &report->names, call, first)))
        return;
    report->taken++;
    if (report->keeps_stats)
        kt_stats_add_call(&report->stats, call, first);
    if (report->view->needs && call->blockage)
        kt_sites_add_call(&report->sites, call);
    if (report->gains && !first)
        kt_gains_add_call(report->gains, call);
    report->first_of_call = first;
    if (report->view->on_call)
        report->view->on_call(report, call);
}

static void on_unfinished(void *context, const struct kt_unfinished *unfinished)
{
    struct kt_report *report = context;
    if (unfinished->work.kind == KT_KERNEL) {
        bool goes_on = report->trace->processes[unfinished->work.process].flags & KT_STOPPED_EARLY;
        ++*(goes_on ? &report->in_flight_at_end : &report->unfinished_launches);
    }
    if (!is_asked_for(report, unfinished->work.correlation) ||
        !kt_filter_takes_unfinished(&report->request->filter, &report->names, unfinished))
        return;
    report->taken++;
    kt_stats_add_unfinished(&report->stats, unfinished);
    if (report->view->on_unfinished)
        report->view->on_unfinished(report, unfinished);
}

static void on_overflow(void *context)
{
    ((struct kt_report *)context)->forgotten_launches++;
}

static bool chooses_range(void *context, const struct kt_event *range)
{
    const struct kt_report *report = context;
    return kt_filter_chooses_range(&report->request->filter, report->trace, range);
}

static void on_range(void *context, const struct kt_range *range)
{
    struct kt_report *report = context;
    report->crowded_ranges += range->is_crowded;
    if (report->view->on_range &&
        kt_filter_takes_range(&report->request->filter, report->trace, range)) {
        report->taken++;
        report->view->on_range(report, range);
    }
}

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

static int analyse(struct kt_report *report, struct kt_reader *reader, struct kt_error *err)
{
    const struct kt_observer observer = {report, on_operation, on_call, on_unfinished, on_overflow};
    struct kt_analysis *analysis = kt_analysis_create(report->trace, &observer);
    const struct kt_range_observer range_observer = {report, chooses_range, on_range};
    if (report->view->on_range || report->request->filter.ranges.count)
        kt_analysis_follow_ranges(analysis, &range_observer);
    const int64_t last_ns = end_of_processes(report->trace);
    int64_t first_ns = 0; /* Start-up takes a long time and few events, so the bar leaves it out. */
    uint64_t events = 0;
    int status;
    if (!streams_to_terminal(report))
        kt_progress_begin("Analysing");
    while ((status = kt_reader_advance(reader, err)) > 0 && !ferror_unlocked(report->file) &&
           !report->has_failed) {
        const struct kt_event *event = kt_reader_borrow_event(reader);
        report->end_ns = kt_max(report->end_ns, kt_max(event->start_ns, event->end_ns));
        if (++events == EVENTS_PER_PROGRESS)
            first_ns = event->start_ns;
        else if (events % EVENTS_PER_PROGRESS == 0)
            kt_progress_show((uint64_t)(event->start_ns - first_ns),
                             (uint64_t)(last_ns - first_ns));
        if (event->kind == KT_LABEL)
            kt_names_add_label(&report->names, event);
        if (report->view->on_event && (event->kind != KT_SAMPLES || report->view == &kt_lines_view))
            report->view->on_event(report, event);
        if (!report->view->skips_analysis || report->request->digest)
            kt_analysis_feed(analysis, event);
    }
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
    int status = analyse(report, reader, err);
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
