#include "report/export/export.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/fail.h"

enum { LINUX_PID_LIMIT = 1 << 22 };

static bool is_terminal(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISCHR(status.st_mode))
        return false;
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool answer = isatty(fd);
    close(fd);
    return answer;
}

int kt_export_prepare_output(const char *path, struct kt_error *err)
{
    if (path ? is_terminal(path) : isatty(STDOUT_FILENO))
        return kt_fail(err, KT_ERR_IO,
                       "this format is binary, so it is not written to a terminal: add -o FILE");
    signal(SIGPIPE, SIG_IGN);
    return 0;
}

void kt_export_write(struct kt_report *report, const void *bytes, size_t length)
{
    if (report->has_failed ||
        (fwrite(bytes, 1, length, report->file) == length && fflush(report->file) == 0))
        return;
    kt_fail_errno(report->err, "the export could not be written");
    report->has_failed = true;
}

bool kt_export_takes_span(const struct kt_report *report, const struct kt_event *event)
{
    const struct kt_filter *filter = &report->request->filter;
    return event->start_ns < filter->to_ns &&
           (event->start_ns >= filter->from_ns || event->end_ns > filter->from_ns ||
            event->end_ns == KT_NO_TIME) &&
           kt_filter_takes_process(filter, &report->trace->processes[event->process]);
}

bool kt_export_takes(const struct kt_report *report, struct kt_export_backdrop *backdrop,
                     const struct kt_event *event)
{
    const struct kt_filter *filter = &report->request->filter;
    if (!filter->ranges.count)
        return kt_export_takes_span(report, event);
    kt_must(KT_RESERVE(backdrop->chosen_until_ns, event->process + (size_t)1));
    int64_t *until_ns = &backdrop->chosen_until_ns.items[event->process];
    bool is_chosen =
        event->kind >= KT_RANGE && kt_filter_chooses_range(filter, report->trace, event);
    if (is_chosen)
        *until_ns = kt_max(*until_ns, event->end_ns == KT_NO_TIME ? INT64_MAX : event->end_ns);
    return (is_chosen || event->start_ns < *until_ns) && kt_export_takes_span(report, event);
}

const char *kt_export_overhead_title(struct kt_report *report, const struct kt_event *overhead)
{
    static const char *const titles[] = {
        "Unknown",
        [KT_OVERHEAD_QUEUE_FULL] = "Command Buffer Full",
        [KT_OVERHEAD_MODULE_LOAD] = "Runtime Triggered Module Loading",
        [KT_OVERHEAD_FUNCTION_LOAD] = "Lazy Function Loading",
        [KT_OVERHEAD_JIT] = "Driver Compiler",
        [KT_OVERHEAD_PROFILER] = "Instrumentation",
    };
    uint32_t kind = overhead->overhead < KT_COUNT(titles) ? overhead->overhead : 0;
    bool is_broad = kind == 0 || kind == KT_OVERHEAD_PROFILER;
    return is_broad && overhead->name != KT_UNKNOWN ? report->trace->names[overhead->name]
                                                    : titles[kind];
}

uint64_t kt_export_waited_for(const struct kt_operation *operation)
{
    enum kt_cause cause = kt_parts_largest(&operation->delay);
    return cause == KT_CAUSES ? KT_UNKNOWN64
                              : kt_export_correlation_of(&operation->waited_for[cause]);
}

struct kt_phrase kt_export_part_name(enum kt_cause cause)
{
    struct kt_phrase name;
    snprintf(name.text, sizeof name.text, "%s_ns", kt_cause_name(cause));
    for (char *dash; (dash = strchr(name.text, '-'));)
        *dash = '_';
    return name;
}

uint32_t kt_export_claim_id(struct kt_export_ids *ids, uint32_t process, uint32_t id)
{
    uint32_t *owner = kt_map_get(&ids->owners, 0, id);
    if (id == 0 || id >= LINUX_PID_LIMIT || (owner && *owner != process))
        return LINUX_PID_LIMIT + ids->spares++;
    if (!owner) {
        owner = KT_NEW(uint32_t);
        *owner = process;
        kt_must(kt_map_put(&ids->owners, 0, id, owner));
    }
    return id;
}
