#include "analysis/state.h"

#include <string.h>

#include "analysis/must.h"

enum { MOST_MARKED_NAMES = 1 << 16 };

void kt_state_init(struct kt_state *state, const struct kt_trace *trace,
                   struct kt_baseline *baseline, const struct kt_observer *observer)
{
    *state = (struct kt_state){.trace = trace, .baseline = baseline, .observer = observer};
    for (unsigned i = 0; i < 4; i++)
        state->latencies[i / 2][i % 2] = kt_baseline_borrow_norm(baseline, KT_NORM_OF_LATENCY, i);
}

struct kt_name_state *kt_state_add_name(struct kt_state *state, uint32_t name)
{
    size_t index = (uint32_t)(name + 1);
    kt_must(KT_RESERVE(state->names, index + 1));
    struct kt_name_state *added = &state->names.items[index];
    const char *text = index ? state->trace->names[name] : "";
    added->is_known = true;
    added->role = kt_role_of(text);
    added->loads_new_code = added->role == KT_ROLE_LOAD && strstr(text, "ModuleLoad");
    added->is_communication =
        strstr(text, "ncclDevKernel") || strstr(text, "ncclKernel") || strstr(text, "ncclSym");
    return added;
}

struct kt_process_state *kt_state_add_process(struct kt_state *state, uint32_t process)
{
    kt_must(KT_RESERVE(state->processes, process + (size_t)1));
    const struct kt_process *facts = &state->trace->processes[process];
    struct kt_process_state *added = KT_NEW(struct kt_process_state);
    added->is_launch_blocking = kt_process_blocks_launches(facts);
    added->blind_until_ns = facts->flags & KT_STARTED_LATE ? INT64_MAX : 0;
    added->records_queue_full = facts->flags & KT_RECORDS_QUEUE_FULL;
    return state->processes.items[process] = added;
}

bool kt_process_blocks_launches(const struct kt_process *process)
{
    static const char setting[] = "CUDA_LAUNCH_BLOCKING=";
    const char *at = process->environment ? strstr(process->environment, setting) : nullptr;
    return at && at[sizeof setting - 1] == '1';
}

static inline void *find_or_make(struct kt_map *map, uint64_t scope, uint64_t key, size_t bytes)
{
    void *found = kt_map_get(map, scope, key);
    if (!found) {
        found = kt_allocate(bytes);
        kt_must(kt_map_put(map, scope, key, found));
    }
    return found;
}

struct kt_thread_state *kt_state_thread(struct kt_state *state, uint32_t process, uint32_t tid)
{
    struct kt_thread_state *thread = state->last_thread;
    if (thread && thread->tid == tid && thread->process == process)
        return thread;
    thread = kt_map_get(&state->threads, process, tid);
    if (!thread) {
        thread = KT_NEW(struct kt_thread_state);
        thread->process = process;
        thread->tid = tid;
        kt_must(kt_map_put(&state->threads, process, tid, thread) &&
                KT_PUSH(state->all_threads, thread));
    }
    return state->last_thread = thread;
}

struct kt_stream_state *kt_state_stream(struct kt_state *state, uint32_t process, uint32_t stream)
{
    return find_or_make(&state->streams, process, stream, sizeof(struct kt_stream_state));
}

static struct kt_device_state *find_device(struct kt_state *state, const struct kt_event *operation)
{
    kt_must(KT_RESERVE(state->gpus, operation->gpu + (size_t)1));
    struct kt_gpu_state **gpu = &state->gpus.items[operation->gpu];
    if (!*gpu)
        *gpu = KT_NEW(struct kt_gpu_state);

    struct kt_process_state *process = kt_state_process(state, operation->process);
    for (size_t i = 0; i < process->devices.count; i++)
        if (process->devices.items[i]->number == operation->gpu)
            return process->devices.items[i];
    struct kt_device_state *device = KT_NEW(struct kt_device_state);
    device->number = operation->gpu;
    device->gpu = *gpu;
    kt_room_init(&device->room, &state->trace->gpus[operation->gpu]);
    kt_must(KT_PUSH(process->devices, device));
    return device;
}

struct kt_stream_state *kt_state_stream_of(struct kt_state *state, const struct kt_event *operation)
{
    struct kt_stream_state *stream = kt_state_stream(state, operation->process, operation->stream);
    if (stream->device && stream->device->number != operation->gpu) {
        /* CUDA numbers streams by the process, but other recorders do by the device. */
        uint64_t key = (operation->gpu + (uint64_t)1) << 32 | operation->stream;
        stream = find_or_make(&state->streams, operation->process, key, sizeof *stream);
    }
    if (!stream->device) {
        stream->device = find_device(state, operation);
        stream->index = state->stream_count++;
    }
    return stream;
}

struct kt_channel_state *kt_state_channel(struct kt_state *state, struct kt_stream_state *stream,
                                          const struct kt_event *kernel)
{
    uint64_t key = (uint64_t)kernel->gpu << 32 | kernel->channel;
    if (!stream->channel || stream->channel->key != key) {
        stream->channel =
            find_or_make(&state->channels, kernel->process, key, sizeof *stream->channel);
        stream->channel->key = key;
    }
    return stream->channel;
}

static bool is_first_sight(struct kt_state *state, uint32_t process, uint64_t sort, uint32_t id)
{
    if (kt_map_get(&state->seen, process, sort << 32 | id))
        return false;
    kt_must(kt_map_put(&state->seen, process, sort << 32 | id, state));
    return true;
}

bool kt_state_is_new(struct kt_state *state, const struct kt_event *operation)
{
    if (operation->kind != KT_KERNEL)
        return is_first_sight(state, operation->process, operation->kind, operation->direction);
    if (operation->name >= MOST_MARKED_NAMES)
        return is_first_sight(state, operation->process, KT_KERNEL, operation->name);
    struct kt_process_state *process = kt_state_process(state, operation->process);
    kt_must(KT_RESERVE(process->kernels_seen, operation->name / 8 + (size_t)1));
    uint8_t *marks = &process->kernels_seen.items[operation->name / 8], before = *marks;
    *marks |= 1U << operation->name % 8;
    return *marks != before;
}

bool kt_state_is_new_graph(struct kt_state *state, const struct kt_event *node)
{
    return node->graph != KT_UNKNOWN && is_first_sight(state, node->process, 0, node->graph);
}

void kt_call_release(struct kt_state *state, struct kt_call_state *call)
{
    while (call && --call->references == 0) {
        struct kt_call_state *copy_before = call->evidence ? call->evidence->copy_before : nullptr;
        if (call->evidence)
            kt_stock_give_back(&state->evidence_stock, call->evidence);
        if (call->graph)
            free(call->graph);
        if (call->call.scope)
            kt_scope_release(&state->nesting->scopes, call->call.scope);
        kt_stock_give_back(&state->call_stock, call);
        call = copy_before;
    }
}

static void destroy_stream(void *pointer)
{
    struct kt_stream_state *stream = pointer;
    kt_order_release(&stream->order);
    kt_depth_release(&stream->depth);
    free(stream);
}

static void destroy_thread(struct kt_state *state, struct kt_thread_state *thread)
{
    kt_call_release(state, thread->last_call);
    for (size_t i = 0; i < thread->spans.count; i++)
        kt_call_release(state, thread->spans.items[i].slow_call);
    free(thread->spans.items);
    free(thread->folded.items);
    free(thread);
}

static void destroy_process(struct kt_process_state *process)
{
    for (size_t i = 0; i < process->devices.count; i++) {
        kt_room_release(&process->devices.items[i]->room);
        free(process->devices.items[i]);
    }
    free((void *)process->devices.items);
    free((void *)process->streams_with_host_funcs.items);
    free(process->kernels_seen.items);
    free(process);
}

void kt_state_release(struct kt_state *state)
{
    for (size_t i = 0; i < state->all_threads.count; i++)
        destroy_thread(state, state->all_threads.items[i]);
    for (size_t i = 0; i < state->processes.capacity; i++)
        if (state->processes.items[i])
            destroy_process(state->processes.items[i]);
    for (size_t i = 0; i < state->gpus.capacity; i++)
        free(state->gpus.items[i]);
    kt_stock_release(&state->call_stock);
    kt_stock_release(&state->evidence_stock);
    kt_stock_release(&state->running_stock);

    kt_map_clear(&state->threads, nullptr);
    kt_map_clear(&state->streams, destroy_stream);
    kt_map_clear(&state->channels, free);
    kt_map_clear(&state->seen, nullptr);
    kt_order_release_events(&state->events);
    free(state->names.items);
    free((void *)state->all_threads.items);
    free((void *)state->processes.items);
    free((void *)state->gpus.items);
    free(state->endings.entries.items);
    free(state->false_starts.entries.items);
    free(state->unfinished.items);
}
