/* What calls do. Each goes through the same stages, most of which usually take no time: the
 * driver's lock, a mishap, room in the queue, its ordinary cost, and a wait for the GPU. */

#include <string.h>

#include "world.h"

constexpr int64_t LAZY_LOAD_NS = 50 * US;

static const struct api {
    const char *name;
    int64_t cost_ns;
    enum cause labour; /* Takes the step's time, inside the call. */
} APIS[] = {
    [LAUNCH] = {"cuLaunchKernel", 3000, CALL},
    [LAUNCH_GRAPH] = {"cuGraphLaunch", 7000, CALL},
    [LAUNCH_HOST_FUNC] = {"cuLaunchHostFunc", 4000, CALL},
    [UPLOAD] = {"cuMemcpyHtoDAsync_v2", 3500, CALL},
    [DOWNLOAD] = {"cuMemcpyDtoHAsync_v2", 3500, CALL},
    [DOWNLOAD_PAGEABLE] = {"cuMemcpyDtoHAsync_v2", 3500, CALL},
    [SET_MEMORY] = {"cuMemsetD8Async", 3000, CALL},
    [RECORD_EVENT] = {"cuEventRecord", 1200, CALL},
    [WAIT_EVENT] = {"cuStreamWaitEvent", 900, CALL},
    [SYNC_STREAM] = {"cuStreamSynchronize", 1500, CALL},
    [SYNC_EVENT] = {"cuEventSynchronize", 1200, CALL},
    [SYNC_DEVICE] = {"cuCtxSynchronize", 2500, CALL},
    [FREE_MEMORY] = {"cuMemFree_v2", 6000, CALL},
    [PIN_MEMORY] = {"cuMemHostAlloc", 6000, ALLOC},
    [COMPILE] = {"cuLibraryLoadData", 8000, JIT},
    [CREATE_CONTEXT] = {"cuDevicePrimaryCtxRetain", 8000, INIT},
};

static void spend(struct thread *thread, enum cause cause, int64_t ns, void (*then)(void *))
{
    thread->parts_ns[cause] += ns;
    schedule(ns, then, thread);
}

static bool is_satisfied(struct thread *thread)
{
    struct process *process = thread->process;
    switch (thread->waiting) {
    case FOR_MARK:
        return has_passed(thread->awaited);
    case FOR_DEVICE:
        for (; thread->streams_drained < process->stream_count; thread->streams_drained++) {
            struct stream *stream = &process->streams[thread->streams_drained];
            if (!has_passed((struct mark){stream, thread->awaited.serial}))
                return false;
        }
        return true;
    case FOR_ROOM:
        return thread->step->stream->channel->unfinished < process->queue_capacity;
    case FOR_LOCK:
        return !process->lock_holder;
    default:
        return false;
    }
}

/* Waits for what `thread->waiting` says, if there is any need. */
static void block(struct thread *thread, enum cause cause, void (*then)(void *))
{
    if (is_satisfied(thread)) {
        thread->waiting = NOTHING;
        schedule(0, then, thread);
        return;
    }
    thread->waiting_cause = cause;
    thread->waiting_since_ns = now_ns;
    thread->resume = then;
}

void wake_threads(struct process *process)
{
    for (uint32_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (!is_satisfied(thread))
            continue;
        int64_t waking_ns =
            thread->waiting == FOR_LOCK ? uniform(20 * US, 110 * US) : uniform(1500, 6000);
        if (thread->waiting == FOR_ROOM && process->records_queue_full)
            write_overhead(thread, KT_OVERHEAD_QUEUE_FULL, thread->waiting_since_ns,
                           now_ns + waking_ns);
        if (thread->waiting <= FOR_DEVICE && process->unfinished == 0)
            thread->drained_ns = now_ns;
        thread->waiting = NOTHING;
        thread->parts_ns[thread->waiting_cause] += now_ns - thread->waiting_since_ns;
        spend(thread, thread->waiting_cause, waking_ns, thread->resume);
    }
}

static void await_mark(struct thread *thread, struct mark mark, enum cause cause,
                       void (*then)(void *))
{
    thread->waiting = FOR_MARK;
    thread->awaited = mark;
    block(thread, cause, then);
}

/* Only for work that is there already: other threads may go on adding more. */
static void await_device(struct thread *thread, enum cause cause, void (*then)(void *))
{
    thread->waiting = FOR_DEVICE;
    thread->awaited.serial = thread->process->serial;
    thread->streams_drained = 0;
    block(thread, cause, then);
}

static void end_call(void *subject)
{
    struct thread *thread = subject;
    write_call(thread, APIS[thread->step->action].name);
    thread->step = nullptr;
    schedule(uniform(300, 900), take_next_step, thread);
}

static void hand_over(void *subject)
{
    struct thread *thread = subject;
    const struct step *step = thread->step;
    submit(thread);
    if (thread->process->lock_holder == thread) {
        thread->process->lock_holder = nullptr;
        wake_threads(thread->process);
    }
    if (step->action == SYNC_DEVICE || step->action == FREE_MEMORY)
        await_device(thread, step->action == SYNC_DEVICE ? SYNC : FREE, end_call);
    else if (step->action == SYNC_EVENT)
        await_mark(thread, thread->process->events[step->event], SYNC, end_call);
    else if (step->action == SYNC_STREAM)
        await_mark(thread, end_of(step->stream), SYNC, end_call);
    else if (step->action == DOWNLOAD_PAGEABLE)
        await_mark(thread, end_of(step->stream), PAGEABLE_COPY, end_call);
    else if (step->action == LAUNCH && thread->process->launch_blocking)
        await_mark(thread, end_of(step->stream), LAUNCH_BLOCKING, end_call);
    else
        end_call(thread);
}

static void pay_ordinary_cost(void *subject)
{
    struct thread *thread = subject;
    int64_t cost_ns = APIS[thread->step->action].cost_ns;
    spend(thread, CALL, uniform(cost_ns * 8 / 10, cost_ns * (chance(2) ? 30 : 13) / 10), hand_over);
}

static void await_room(void *subject)
{
    struct thread *thread = subject;
    if (thread->step->action != LAUNCH) {
        pay_ordinary_cost(thread);
        return;
    }
    thread->waiting = FOR_ROOM;
    block(thread, QUEUE_FULL, pay_ordinary_cost);
}

static void load_module(void *thread)
{
    write_overhead(thread, KT_OVERHEAD_MODULE_LOAD, now_ns, now_ns + LAZY_LOAD_NS);
    spend(thread, MODULE_LOAD, LAZY_LOAD_NS, await_room);
}

static void grow_local_memory(void *subject)
{
    struct thread *thread = subject;
    thread->process->local_bytes_total += (uint64_t)SM_COUNT * THREADS_PER_SM * 256;
    spend(thread, LOCAL_MEMORY, thread->step->mishap_ns, await_room);
}

static void do_labour(void *subject)
{
    struct thread *thread = subject;
    const struct step *step = thread->step;
    enum cause labour = APIS[step->action].labour;
    if (labour == ALLOC || step->mishap == MODULE_LOAD || step->mishap == LOCAL_MEMORY)
        thread->process->lock_holder = thread;
    if (labour == JIT)
        write_overhead(thread, KT_OVERHEAD_JIT, now_ns + US, now_ns + step->ns);
    if (step->mishap == PROFILER)
        write_overhead(thread, KT_OVERHEAD_PROFILER, now_ns, now_ns + step->mishap_ns);

    if (labour != CALL)
        spend(thread, labour, step->ns, await_room);
    else if (step->mishap == MODULE_LOAD)
        await_device(thread, MODULE_LOAD, load_module);
    else if (step->mishap == LOCAL_MEMORY)
        await_device(thread, LOCAL_MEMORY, grow_local_memory);
    else if (step->mishap != CALL)
        spend(thread, step->mishap, step->mishap_ns, await_room);
    else
        await_room(thread);
}

static void plan(struct thread *thread)
{
    thread->step_count = thread->next_step = 0;
    if (thread->process->kernels_left > 0) {
        program->plan(thread);
    } else if (!thread->finishing) {
        thread->finishing = true;
        add_step(thread, (struct step){.action = SYNC_DEVICE});
    }
}

void take_next_step(void *subject)
{
    struct thread *thread = subject;
    struct process *process = thread->process;
    if (thread->next_step == thread->step_count)
        plan(thread);
    if (thread->step_count == 0) {
        process->threads_alive--;
        return;
    }

    const struct step *step = &thread->steps[thread->next_step];
    bool plain_launch = step->action == LAUNCH && step->mishap == CALL && !process->launch_blocking;
    /* Only plain launches meet the lock, so that a blocked call has one cause. */
    if (process->lock_holder && !plain_launch) {
        schedule(100 * US, take_next_step, thread);
        return;
    }
    thread->next_step++;
    if (step->action == WORK) {
        schedule(step->ns, take_next_step, thread);
        return;
    }

    thread->step = step;
    thread->call_start_ns = now_ns;
    thread->correlation = ++process->correlation;
    thread->drained_ns = 0;
    memset(thread->parts_ns, 0, sizeof thread->parts_ns);
    if (process->lock_holder) {
        thread->waiting = FOR_LOCK;
        block(thread, DRIVER_LOCK, do_labour);
    } else {
        do_labour(thread);
    }
}
