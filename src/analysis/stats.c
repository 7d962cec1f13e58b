#include "analysis/stats.h"

#include "analysis/must.h"

/* The entry at `index` of an array of pointers, made if it is not there. */
#define ENTRY(array, index)                                                                        \
    ((index) < (array).count && (array).items[index]                                               \
         ? (array).items[index]                                                                    \
         : (kt_must(KT_RESERVE(array, (index) + 1)),                                               \
            (array).count = (array).count > (index) ? (array).count : (index) + 1,                 \
            (array).items[index] = KT_NEW(typeof(**(array).items))))

static struct kt_process_stats *process_at(struct kt_stats *stats, size_t index)
{
    return ENTRY(stats->processes, index);
}

static struct kt_stream_stats *stream_at(struct kt_stats *stats, size_t index)
{
    return ENTRY(stats->streams, index);
}

static struct kt_gpu_stats *gpu_at(struct kt_stats *stats, size_t index)
{
    return ENTRY(stats->gpus, index);
}

static void add_delay(struct kt_stats *stats, struct kt_kernel_stats *kernel,
                      const struct kt_operation *operation)
{
    const struct kt_call *call = operation->call;
    int64_t delay_ns = operation->event->start_ns - call->start_ns;
    stats->max_delay_ns = stats->matched++ ? kt_max(stats->max_delay_ns, delay_ns) : delay_ns;
    stats->delay_ns += delay_ns;
    kt_histogram_add(&kernel->delay, delay_ns);
    if (operation->is_first_kernel_of_call)
        stats->launch_api_ns += call->end_ns - call->start_ns;
    if (stats->wants_call_times)
        kt_histogram_add(&kernel->call, call->end_ns - call->start_ns);

    for (unsigned i = 0; i < operation->delay.count; i++) {
        enum kt_cause cause = operation->delay.causes[i];
        int64_t ns = operation->delay.ns[i];
        struct kt_cause_stats *of_cause = &stats->causes[cause];
        stats->delay.ns[cause] += ns;
        kernel->delay_by_cause[cause] += (float)ns;
        of_cause->kernels++;
        if (ns > of_cause->worst_kernel.ns) {
            of_cause->worst_kernel.ns = ns;
            of_cause->worst_kernel.kernel = kt_work_of(operation->event);
            of_cause->worst_kernel.waited_for = operation->waited_for[cause];
            of_cause->worst_kernel.resource = operation->resource;
        }
    }
}

static void add_collective(struct kt_stats *stats, const struct kt_event *event)
{
    struct kt_collective_stats *collective =
        kt_map_get(&stats->collective_index, event->process, event->name);
    if (!collective) {
        collective = KT_NEW(struct kt_collective_stats);
        collective->process = event->process;
        collective->name = event->name;
        kt_must(kt_map_put(&stats->collective_index, event->process, event->name, collective) &&
                KT_PUSH(stats->collectives, collective));
    }
    collective->count++;
    collective->total_ns += event->end_ns - event->start_ns;
}

static void add_kernel(struct kt_stats *stats, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    int64_t run_ns = event->end_ns - event->start_ns;
    size_t index = (uint32_t)(event->name + 1);
    struct kt_kernel_stats *kernel = ENTRY(stats->kernels_by_name, index);
    kernel->name = event->name;
    kt_histogram_add(&kernel->run, run_ns);
    stats->kernels++;
    stats->kernel_ns += run_ns;
    if (operation->call)
        add_delay(stats, kernel, operation);

    struct kt_process_stats *process = process_at(stats, event->process);
    process->kernels++;
    process->kernel_ns += run_ns;
    if (operation->is_communication) {
        process->communication_kernels++;
        process->communication_ns += run_ns;
        add_collective(stats, event);
    }
}

static void add_copy(struct kt_stats *stats, const struct kt_event *event)
{
    bool is_known = event->direction < KT_COUNT(stats->copies_by_direction);
    struct kt_copy_stats *copies = &stats->copies_by_direction[is_known ? event->direction : 0];
    uint64_t bytes = event->bytes == KT_UNKNOWN64 ? 0 : event->bytes;
    stats->copies++;
    copies->count++;
    copies->bytes += bytes;
    copies->total_ns += event->end_ns - event->start_ns;
    if (kt_copy_is_pageable(event))
        copies->pageable_bytes += bytes;
}

static void add_to_stream(struct kt_stats *stats, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    struct kt_stream_stats *stream = stream_at(stats, operation->stream_index);
    stream->process = event->process;
    stream->device = event->device;
    stream->stream = event->stream;
    stream->kind = event->stream_kind;
    stream->kernels += event->kind == KT_KERNEL;
    stream->copies += event->kind == KT_COPY;
    stream->memsets += event->kind == KT_MEMSET;
    kt_union_add(&stream->busy, event->start_ns, event->end_ns);
    if (!operation->call || operation->may_follow_unseen_work)
        stream->last_unmatched_ns = event->start_ns;
    if (!operation->call)
        return;

    const struct kt_burst before = operation->found_stream_empty || !stream->burst.operations
                                       ? (struct kt_burst){.start_ns = operation->call->start_ns}
                                       : stream->burst;
    const struct kt_burst burst = {
        .operations = before.operations + 1,
        .depth = operation->depth > before.depth ? operation->depth : before.depth,
        .start_ns = before.start_ns,
        .enqueued_ns = kt_max(before.enqueued_ns, operation->call->end_ns),
        .finished_ns = kt_max(before.finished_ns, event->end_ns),
    };
    stream->burst = burst;
    if (burst.depth > stream->deepest.depth || burst.start_ns == stream->deepest.start_ns)
        stream->deepest = burst;
    if (operation->depth > stats->max_depth)
        stats->max_depth = operation->depth;
}

void kt_stats_add_gap(struct kt_stats *stats, const struct kt_operation *operation)
{
    struct kt_gpu_stats *gpu = gpu_at(stats, operation->event->gpu);
    kt_ledger_add(&gpu->idle, &operation->idle.parts);
    process_at(stats, operation->event->process)->idle_ns += operation->idle_ns;
    if (operation->ends_startup_gap)
        kt_ledger_add(&gpu->startup_idle, &operation->idle.parts);
    for (unsigned i = 0; i < operation->idle.parts.count; i++) {
        struct kt_cause_stats *of_cause = &stats->causes[operation->idle.parts.causes[i]];
        struct kt_gap_stats *gaps = &of_cause->gaps[operation->ends_startup_gap];
        gaps->count++;
        if (operation->idle.parts.ns[i] > gaps->longest_ns) {
            gaps->longest_ns = operation->idle.parts.ns[i];
            gaps->longest_ended_by = kt_work_of(operation->event);
            gaps->longest_call = operation->idle.call;
            if (operation->idle.parts.causes[i] != kt_parts_largest(&operation->idle.parts) ||
                operation->idle.call_ns * 2 < gaps->longest_ns)
                gaps->longest_call.kind = 0;
        }
    }
}

static void add_to_gpu(struct kt_stats *stats, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    struct kt_gpu_stats *gpu = gpu_at(stats, event->gpu);
    if (gpu->operations++ == 0)
        gpu->first_ns = event->start_ns;
    gpu->added_busy_ns += operation->busy_ns;
    kt_union_add(&gpu->busy, event->start_ns, event->end_ns);
    if (event->kind == KT_KERNEL) {
        kt_union_add(&gpu->kernels, event->start_ns, event->end_ns);
        kt_union_add(operation->is_communication ? &gpu->communication : &gpu->computing,
                     event->start_ns, event->end_ns);
    } else {
        kt_union_add(&gpu->copies, event->start_ns, event->end_ns);
    }
    for (unsigned i = 0; event->kind == KT_KERNEL && i < operation->hold_count; i++) {
        const struct kt_hold *hold = &operation->holds[i];
        kt_coverage_add(&gpu->held[hold->cause], hold->from_ns, hold->to_ns);
    }
}

void kt_stats_add_operation(struct kt_stats *stats, const struct kt_operation *operation)
{
    if (operation->event->kind == KT_KERNEL)
        add_kernel(stats, operation);
    else if (operation->event->kind == KT_COPY)
        add_copy(stats, operation->event);
    else
        stats->memsets++;
    add_to_stream(stats, operation);
    add_to_gpu(stats, operation);
}

void kt_stats_add_vacancy(struct kt_stats *stats, const struct kt_trace *trace,
                          const struct kt_operation *operation, bool is_taken)
{
    const struct kt_event *event = operation->event;
    size_t gpu = event->gpu;
    if (event->kind == KT_KERNEL)
        kt_vacancies_add(ENTRY(stats->vacancies, gpu), &trace->gpus[gpu], operation,
                         is_taken && !operation->is_communication);
}

static void add_blocked_part(struct kt_stats *stats, const struct kt_call *call,
                             const struct kt_operation *first, enum kt_cause cause, int64_t ns)
{
    struct kt_cause_stats *of_cause = &stats->causes[cause];
    of_cause->calls++;
    of_cause->blocked_while_busy_ns += kt_min(ns, call->blockage->gpu_busy_ns);
    of_cause->blocked_by_transfer_ns[call->blockage->transfer] += ns;
    if (ns > of_cause->worst_call.ns) {
        of_cause->worst_call.ns = ns;
        of_cause->worst_call.call = kt_work_of_call(call);
        of_cause->worst_call.lock_holder = call->blockage->lock_holder;
    }
    if (cause == KT_CAUSE_QUEUE_FULL && first) {
        struct kt_stream_stats *stream = stream_at(stats, first->stream_index);
        if (stream->queue_full_calls++ == 0) {
            stream->first_blocked_ordinal = first->ordinal;
            /* Work with no call was in that queue too, uncounted. */
            stream->first_blocked_depth =
                stream->last_unmatched_ns > call->start_ns || first->may_follow_unseen_work
                    ? KT_UNKNOWN64
                    : first->depth;
        }
    }
}

void kt_stats_add_call(struct kt_stats *stats, const struct kt_call *call,
                       const struct kt_operation *first)
{
    const struct kt_blockage *blockage = call->is_nested ? nullptr : call->blockage;
    stats->calls++;
    if (blockage) {
        kt_ledger_add(&stats->blocked, &blockage->parts);
        process_at(stats, call->process)->blocked_ns += kt_call_blocked_ns(call);
        for (unsigned i = 0; i < blockage->parts.count; i++)
            add_blocked_part(stats, call, first, blockage->parts.causes[i], blockage->parts.ns[i]);
    }
    if (!stats->wants_call_times)
        return;
    size_t index = (uint32_t)(call->name + 1);
    struct kt_api_stats *api = ENTRY(stats->apis_by_name, index);
    api->name = call->name;
    api->failed_calls += call->error != 0 && call->error != KT_UNKNOWN;
    kt_histogram_add(&api->time, call->end_ns - call->start_ns);
    if (blockage) {
        api->blocked_calls++;
        kt_ledger_add(&api->blocked, &blockage->parts);
    }
}

void kt_stats_add_unfinished(struct kt_stats *stats, const struct kt_unfinished *unfinished)
{
    kt_must(KT_PUSH(stats->unfinished, *unfinished));
}

const struct kt_stream_stats *kt_stats_fullest_stream(const struct kt_stats *stats)
{
    const struct kt_stream_stats *fullest = nullptr;
    for (size_t i = 0; i < stats->streams.count; i++) {
        const struct kt_stream_stats *stream = stats->streams.items[i];
        if (stream &&
            (!fullest || stream->queue_full_calls > fullest->queue_full_calls ||
             (!fullest->queue_full_calls && stream->deepest.depth > fullest->deepest.depth)))
            fullest = stream;
    }
    return fullest;
}

enum kt_cause kt_kernel_main_cause(const struct kt_kernel_stats *kernel)
{
    enum kt_cause largest = 0;
    for (enum kt_cause cause = 1; cause < KT_CAUSES; cause++)
        if (kernel->delay_by_cause[cause] > kernel->delay_by_cause[largest])
            largest = cause;
    if (kernel->delay_by_cause[largest] > 0)
        return largest;
    return kernel->delay_by_cause[KT_CAUSE_CLOCK_SKEW] < 0 ? KT_CAUSE_CLOCK_SKEW : KT_CAUSES;
}

#define FREE_ENTRIES(array)                                                                        \
    do {                                                                                           \
        for (size_t entry = 0; entry < (array).count; entry++)                                     \
            free((array).items[entry]);                                                            \
        free((void *)(array).items);                                                               \
    } while (0)

void kt_stats_release(struct kt_stats *stats)
{
    for (size_t i = 0; i < stats->kernels_by_name.count; i++) {
        struct kt_kernel_stats *kernel = stats->kernels_by_name.items[i];
        if (kernel) {
            kt_histogram_release(&kernel->run);
            kt_histogram_release(&kernel->call);
            kt_histogram_release(&kernel->delay);
        }
    }
    for (size_t i = 0; i < stats->apis_by_name.count; i++)
        if (stats->apis_by_name.items[i])
            kt_histogram_release(&stats->apis_by_name.items[i]->time);
    for (size_t i = 0; i < stats->gpus.count; i++)
        for (int cause = 0; stats->gpus.items[i] && cause < KT_CAUSES; cause++)
            free(stats->gpus.items[i]->held[cause].intervals.items);
    for (size_t i = 0; i < stats->vacancies.count; i++)
        if (stats->vacancies.items[i])
            kt_vacancies_release(stats->vacancies.items[i]);
    FREE_ENTRIES(stats->vacancies);
    FREE_ENTRIES(stats->kernels_by_name);
    FREE_ENTRIES(stats->apis_by_name);
    FREE_ENTRIES(stats->streams);
    FREE_ENTRIES(stats->gpus);
    FREE_ENTRIES(stats->processes);
    FREE_ENTRIES(stats->collectives);
    kt_map_clear(&stats->collective_index, nullptr);
    free(stats->unfinished.items);
}
