#ifndef KT_VIEW_H
#define KT_VIEW_H

#include "analysis/gain.h"
#include "analysis/scope.h"
#include "analysis/stats.h"
#include "report/places/costs.h"
#include "report/report.h"
#include "report/table.h"

/* A report in the making. */
struct kt_report {
    struct kt_request *request;
    const struct kt_view *view;
    const struct kt_trace *trace;
    FILE *file;
    size_t width;
    struct kt_output *output;
    struct kt_table_writer table; /* For a view that is one table. */
    struct kt_names names;
    struct kt_stats stats;
    struct kt_sites sites;
    struct kt_gains *gains; /* nullptr unless the view wants them and the filter allows. */
    void *state;            /* The view's own. */
    bool keeps_stats, is_filtered;
    uint64_t taken;       /* Results that passed the filter. */
    struct kt_error *err; /* For a view that fails, and sets has_failed. */
    bool has_failed;
    bool has_stopped; /* Reading ended early, well after --to. */

    /* Whatever the filter: */
    int64_t end_ns;
    uint64_t in_flight_at_start, in_flight_at_end; /* Of an attach or a window. */
    uint64_t kernels_without_call, unfinished_launches, forgotten_launches, false_starts;
    uint64_t crowded_ranges;
    KT_ARRAY(struct kt_loss) losses; /* The trace's own and the above, once all is read. */
};

/* A view hears of the results that pass the filter. Any function may be nullptr. */
struct kt_view {
    const char *name;
    enum { KT_NEEDS_NO_STATS, KT_NEEDS_STATS, KT_NEEDS_CALL_TIMES } needs;
    bool skips_analysis; /* Then it hears of nothing but events. */
    unsigned refuses;    /* enum kt_criterion */
    bool estimates_gains;
    void (*begin)(struct kt_report *report);
    /* These two share all events, whatever the filter, and before the analysis has its say. */
    void (*on_event)(struct kt_report *report, const struct kt_event *event);
    void (*on_samples)(struct kt_report *report, const struct kt_event *samples);
    void (*on_operation)(struct kt_report *report, const struct kt_operation *operation);
    void (*on_gap)(struct kt_report *report, const struct kt_operation *ended_by);
    /* `first` is the first operation that it started, or nullptr. */
    void (*on_call)(struct kt_report *report, const struct kt_call *call,
                    const struct kt_operation *first);
    void (*on_unfinished)(struct kt_report *report, const struct kt_unfinished *unfinished);
    void (*on_range)(struct kt_report *report, const struct kt_range *range);
    void (*end)(struct kt_report *report);     /* Unless reading failed. */
    void (*release)(struct kt_report *report); /* In any case. */
};

extern const struct kt_view kt_summary_view, kt_story_view, kt_memory_view;
extern const struct kt_view kt_kernels_view, kt_calls_view, kt_streams_view, kt_processes_view;
extern const struct kt_view kt_launches_view, kt_blocked_view, kt_idle_view;
extern const struct kt_view kt_ranges_view, kt_sites_view, kt_waves_view, kt_lines_view;

/* The formats that take the whole trace. */
extern const struct kt_view kt_html_view, kt_perfetto_view, kt_sqlite_view;

/* Writes the table of the `most` kernels with the most GPU time. */
void kt_view_put_top_kernels(struct kt_report *report, size_t most);

static inline uint32_t kt_report_pid(const struct kt_report *report, uint32_t process)
{
    return process == KT_UNKNOWN ? KT_UNKNOWN : report->trace->processes[process].pid;
}

/* In text, a column that would hold one value all the way down is left out. */
static inline const char *kt_report_pid_title(const struct kt_report *report)
{
    return report->trace->process_count > 1 ? "PID" : nullptr;
}

static inline const char *kt_report_device_title(const struct kt_report *report)
{
    return report->trace->gpu_count > 1 ? "DEVICE" : nullptr;
}

#endif /* KT_VIEW_H */
