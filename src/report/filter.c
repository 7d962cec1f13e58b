#include "report/filter.h"

#include <string.h>

#include "analysis/must.h"

enum { TAKEN = 1, LEFT };

bool kt_filter_narrows_work(const struct kt_filter *filter)
{
    return filter->from_ns || filter->to_ns != INT64_MAX || filter->kernels.count ||
           filter->streams.ids.count || filter->devices.ids.count || filter->ranges.count;
}

static bool holds(const struct kt_id_set *set, uint32_t id)
{
    for (size_t i = 0; i < set->ids.count; i++)
        if (set->ids.items[i] == id)
            return true;
    return set->ids.count == 0;
}

bool kt_filter_takes_process(const struct kt_filter *filter, const struct kt_process *process)
{
    return holds(&filter->pids, process->pid);
}

bool kt_filter_takes_device(const struct kt_filter *filter, uint32_t device)
{
    return holds(&filter->devices, device);
}

static bool takes_name(struct kt_filter *filter, struct kt_names *names, const struct kt_work *work)
{
    if (!filter->kernels.count)
        return true;
    if (work->kind != KT_KERNEL || work->name == KT_UNKNOWN)
        return false;
    kt_must(KT_RESERVE(filter->verdicts, work->name + (size_t)1));
    uint8_t *verdict = &filter->verdicts.items[work->name];
    if (!*verdict) {
        const struct kt_name *name = kt_names_borrow(names, work->name);
        *verdict = LEFT;
        for (size_t i = 0; i < filter->kernels.count; i++) {
            const char *part = filter->kernels.items[i];
            if (strstr(name->full, part) || strstr(name->brief, part) ||
                strcmp(names->trace->names[work->name], part) == 0)
                *verdict = TAKEN;
        }
    }
    return *verdict == TAKEN;
}

static bool takes_span(const struct kt_filter *filter, const struct kt_process *process,
                       int64_t start_ns, int64_t end_ns, bool is_in_chosen_range)
{
    return start_ns < filter->to_ns && (end_ns > filter->from_ns || start_ns >= filter->from_ns) &&
           (is_in_chosen_range || !filter->ranges.count) &&
           kt_filter_takes_process(filter, process);
}

static bool takes(struct kt_filter *filter, struct kt_names *names, struct kt_work work,
                  uint32_t device, uint32_t stream, int64_t start_ns, int64_t end_ns,
                  bool is_in_chosen_range)
{
    return takes_span(filter, &names->trace->processes[work.process], start_ns, end_ns,
                      is_in_chosen_range) &&
           holds(&filter->streams, stream) && holds(&filter->devices, device) &&
           takes_name(filter, names, &work);
}

bool kt_filter_takes_operation(struct kt_filter *filter, struct kt_names *names,
                               const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    return takes(filter, names, kt_work_of(event), event->device, event->stream, event->start_ns,
                 event->end_ns, kt_call_is_in_chosen_range(operation->call));
}

bool kt_filter_takes_gap(struct kt_filter *filter, struct kt_names *names,
                         const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    return operation->idle_ns &&
           takes(filter, names, kt_work_of(event), event->device, event->stream,
                 event->start_ns - operation->idle_ns, event->start_ns,
                 kt_call_is_in_chosen_range(operation->call));
}

bool kt_filter_takes_call(struct kt_filter *filter, struct kt_names *names,
                          const struct kt_call *call, const struct kt_operation *first)
{
    const struct kt_event *event = first ? first->event : nullptr;
    return takes(filter, names, event ? kt_work_of(event) : kt_work_of_call(call),
                 event ? event->device : KT_UNKNOWN, event ? event->stream : call->stream,
                 call->start_ns, call->end_ns, kt_call_is_in_chosen_range(call));
}

bool kt_filter_takes_unfinished(struct kt_filter *filter, struct kt_names *names,
                                const struct kt_unfinished *unfinished)
{
    return takes(filter, names, unfinished->work, unfinished->device, unfinished->stream,
                 unfinished->call_start_ns, INT64_MAX, unfinished->is_in_chosen_range);
}

/* Not fnmatch, since names are full of brackets, which must stand for themselves. */
static bool matches(const char *pattern, const char *text)
{
    size_t length = strcspn(pattern, "*");
    if (strncmp(pattern, text, length) != 0)
        return false;
    if (!pattern[length])
        return !text[length];
    for (;;) {
        text += length;
        pattern += length + 1;
        length = strcspn(pattern, "*");
        const size_t left = strlen(text);
        if (!pattern[length])
            return left >= length && strcmp(text + left - length, pattern) == 0;
        text = memmem(text, left, pattern, length);
        if (!text)
            return false;
    }
}

bool kt_filter_chooses_range(const struct kt_filter *filter, const struct kt_trace *trace,
                             const struct kt_event *range)
{
    for (size_t i = 0; i < filter->ranges.count; i++) {
        const char *pattern = filter->ranges.items[i];
        const char *name = range->name == KT_UNKNOWN ? "" : trace->names[range->name];
        const char *domain = range->detail == KT_UNKNOWN ? "" : trace->names[range->detail];
        const size_t length = strlen(domain);
        if (matches(pattern, name) ||
            (strncmp(pattern, domain, length) == 0 && pattern[length] == ':' &&
             matches(pattern + length + 1, name)))
            return true;
    }
    return false;
}

bool kt_filter_takes_range(const struct kt_filter *filter, const struct kt_trace *trace,
                           const struct kt_range *range)
{
    return takes_span(filter, &trace->processes[range->process], range->start_ns, range->end_ns,
                      range->is_chosen);
}

void kt_filter_release(struct kt_filter *filter)
{
    free((void *)filter->kernels.items);
    free((void *)filter->ranges.items);
    free(filter->streams.ids.items);
    free(filter->devices.ids.items);
    free(filter->pids.ids.items);
    free(filter->verdicts.items);
}
