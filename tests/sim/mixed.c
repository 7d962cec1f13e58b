/* Random programs. Each seed draws some habits, and its threads then mix them with plain work. */

#include <err.h>
#include <string.h>

#include "world.h"

#define PLAIN_NAMES 12
#define LARGE_NAMES_FROM 100
#define GRAPH_NAMES_FROM 200
#define FRESH_NAMES_FROM 1000

struct habit {
    const char *name;
    int percent;                         /* Of seeds that have it. */
    void (*plan)(struct thread *thread); /* nullptr for one that shapes the processes. */
    bool chosen;
};

char *chosen_habits;

static struct stream *any_stream(const struct thread *thread)
{
    return &thread->streams[uniform(0, thread->stream_count - 1)];
}

static struct step plain_launch(struct stream *stream)
{
    return (struct step){.action = LAUNCH,
                         .stream = stream,
                         .kernel = small_kernel((uint32_t)uniform(0, PLAIN_NAMES - 1)),
                         .ns = log_uniform(2 * US, 2 * MS)};
}

static void add_work(struct thread *thread)
{
    add_step(thread, (struct step){.action = WORK, .ns = log_uniform(5 * US, 8 * MS)});
}

static void add_launches(struct thread *thread)
{
    for (int64_t left = uniform(1, 12); left > 0; left--)
        add_step(thread, plain_launch(any_stream(thread)));
}

static uint32_t any_event(const struct thread *thread)
{
    return (uint32_t)uniform(0, COUNT_OF(thread->process->events) - 1);
}

static uint32_t add_record(struct thread *thread)
{
    struct step record = {
        .action = RECORD_EVENT, .stream = any_stream(thread), .event = any_event(thread)};
    add_step(thread, plain_launch(record.stream));
    add_step(thread, record);
    return record.event;
}

/* The event may be another thread's, long complete, or never recorded. */
static void add_event_wait(struct thread *thread)
{
    uint32_t event = chance(60) ? add_record(thread) : any_event(thread);
    struct step wait = {.action = WAIT_EVENT, .stream = any_stream(thread), .event = event};
    add_step(thread, wait);
    add_step(thread, plain_launch(wait.stream));
}

/* A kernel follows at once: no trace could tell a host function's time from a wait behind it. */
static void add_host_func(struct thread *thread)
{
    struct step call = {.action = LAUNCH_HOST_FUNC,
                        .stream = any_stream(thread),
                        .ns = log_uniform(50 * US, 4 * MS)};
    add_step(thread, call);
    add_step(thread, plain_launch(call.stream));
}

/* Always in one stream, since a thread's graphs share the streams of their branches. */
static void add_graph(struct thread *thread)
{
    add_step(thread, (struct step){.action = LAUNCH_GRAPH,
                                   .stream = &thread->streams[thread->stream_count - 1],
                                   .kernel.name = GRAPH_NAMES_FROM,
                                   .ns = log_uniform(8 * US, MS),
                                   .branches = (uint32_t)uniform(1, MAX_BRANCHES),
                                   .length = (uint32_t)uniform(1, 4)});
}

static void add_transfer(struct thread *thread)
{
    const enum action actions[] = {UPLOAD, DOWNLOAD, SET_MEMORY};
    add_step(thread, (struct step){.action = actions[uniform(0, COUNT_OF(actions) - 1)],
                                   .stream = any_stream(thread),
                                   .ns = log_uniform(2 * US, 3 * MS)});
}

/* Each of these runs out of another resource first. Some leave room, and some take several waves.
 */
static void add_large_kernel(struct thread *thread)
{
    static const struct kernel FULL_WAVES[] = {
        {LARGE_NAMES_FROM, 4, 512, 16, 0},
        {LARGE_NAMES_FROM + 1, 32, 32, 16, 0},
        {LARGE_NAMES_FROM + 2, 2, 256, 128, 0},
        {LARGE_NAMES_FROM + 3, 4, 64, 32, 56 * 1024},
    };
    struct step launch = plain_launch(any_stream(thread));
    launch.kernel = FULL_WAVES[uniform(0, COUNT_OF(FULL_WAVES) - 1)];
    launch.kernel.rows = launch.kernel.rows * (uint32_t)uniform(1, 6) / 2;
    launch.ns = log_uniform(100 * US, 3 * MS);
    add_step(thread, launch);
}

static void add_flood(struct thread *thread)
{
    struct stream *stream = any_stream(thread);
    int64_t capacity = thread->process->queue_capacity;
    for (int64_t left = chance(30) ? uniform(capacity / 2, 2 * capacity) : 1; left > 0; left--) {
        struct step launch = plain_launch(stream);
        launch.ns = uniform(100 * US, 400 * US);
        add_step(thread, launch);
    }
}

static void add_sync(struct thread *thread)
{
    if (chance(30))
        add_step(thread, (struct step){.action = SYNC_EVENT, .event = add_record(thread)});
    else if (chance(50))
        add_step(thread, (struct step){.action = SYNC_STREAM, .stream = any_stream(thread)});
    else
        add_step(thread, (struct step){.action = SYNC_DEVICE});
}

static void add_pageable_copy(struct thread *thread)
{
    add_step(thread, (struct step){.action = DOWNLOAD_PAGEABLE,
                                   .stream = any_stream(thread),
                                   .ns = log_uniform(2 * US, MS)});
}

static void add_free(struct thread *thread)
{
    add_step(thread, (struct step){.action = FREE_MEMORY});
}

static void add_pinning(struct thread *thread)
{
    add_step(thread, (struct step){.action = PIN_MEMORY, .ns = log_uniform(MS / 2, 10 * MS)});
}

static void add_mishap(struct thread *thread, enum cause mishap)
{
    struct step launch = plain_launch(any_stream(thread));
    launch.mishap = mishap;
    launch.mishap_ns = log_uniform(300 * US, 4 * MS);
    if (mishap == MODULE_LOAD || mishap == LOCAL_MEMORY)
        launch.kernel = small_kernel(FRESH_NAMES_FROM + thread->process->next_name++);
    add_step(thread, launch);
}

static void add_module_load(struct thread *thread)
{
    add_mishap(thread, MODULE_LOAD);
}

static void add_larger_frame(struct thread *thread)
{
    add_mishap(thread, LOCAL_MEMORY);
}

static void add_profiler_stall(struct thread *thread)
{
    add_mishap(thread, PROFILER);
}

/* As when the thread loses its CPU. */
static void add_stall(struct thread *thread)
{
    add_mishap(thread, UNEXPLAINED);
}

static void add_compilation(struct thread *thread)
{
    add_step(thread, (struct step){.action = COMPILE, .ns = log_uniform(2 * MS, 20 * MS)});
}

/* The work is in the trace, but not its call. */
static void add_untraced(struct thread *thread)
{
    struct step launch = plain_launch(any_stream(thread));
    launch.untraced = true;
    add_work(thread);
    add_step(thread, launch);
}

static struct habit habits[] = {
    {"events", 40, add_event_wait, false},
    {"host-funcs", 25, add_host_func, false},
    {"graphs", 30, add_graph, false},
    {"transfers", 40, add_transfer, false},
    {"large-kernels", 30, add_large_kernel, false},
    {"floods", 15, add_flood, false},
    {"syncs", 70, add_sync, false},
    {"pageable-copies", 25, add_pageable_copy, false},
    {"frees", 25, add_free, false},
    {"pinning", 25, add_pinning, false},
    {"module-loads", 20, add_module_load, false},
    {"larger-frames", 20, add_larger_frame, false},
    {"profiler-stalls", 15, add_profiler_stall, false},
    {"stalls", 15, add_stall, false},
    {"compilations", 15, add_compilation, false},
    {"untraced", 0, add_untraced, false},
    {"threads", 40, nullptr, false},
    {"many-streams", 25, nullptr, false},
    {"default-stream", 30, nullptr, false},
    {"launch-blocking", 6, nullptr, false},
    {"own-gpus", 15, nullptr, false},
    {"shared-gpu", 12, nullptr, false},
    {"no-queue-records", 0, nullptr, false},
    {"clock-skew", 0, nullptr, false},
};

static struct habit *find_habit(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(habits); i++) {
        if (strcmp(habits[i].name, name) == 0)
            return &habits[i];
    }
    errx(2, "no such habit: %s", name);
}

static bool has(const char *name)
{
    return find_habit(name)->chosen;
}

static void choose_habits(void)
{
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        habits[i].chosen = chance(habits[i].percent) && !chosen_habits;
    for (const char *name; (name = strsep(&chosen_habits, ","));)
        find_habit(name)->chosen = true;
    /* A kernel that lacks both room and its process's turn has no one true cause. */
    if (has("shared-gpu"))
        find_habit("large-kernels")->chosen = false;
}

void set_up_mixed(int64_t kernels)
{
    choose_habits();
    bool several = has("own-gpus") || has("shared-gpu");
    create_processes(several ? (uint32_t)uniform(2, 3) : 1, has("shared-gpu"), kernels);
    for (uint32_t i = 0; i < process_count; i++) {
        struct process *process = &processes[i];
        process->launch_blocking = has("launch-blocking");
        process->uses_default_stream = has("default-stream");
        process->records_queue_full = !has("no-queue-records");
        process->gpu_clock_error_ns = has("clock-skew") ? -uniform(8 * US, 40 * US) : 0;
        process->queue_capacity = (uint32_t)uniform(120, 500);
        uint32_t threads = has("threads") ? (uint32_t)uniform(2, 3) : 1;
        int64_t streams = has("many-streams") ? uniform(10, 24) / threads : uniform(2, 8 / threads);
        create_threads(process, threads, (uint32_t)streams);
    }
}

void plan_mixed(struct thread *thread)
{
    const struct habit *habit = &habits[uniform(0, COUNT_OF(habits) - 1)];
    for (int tries = 0; tries < 5 && !(habit->chosen && habit->plan); tries++)
        habit = &habits[uniform(0, COUNT_OF(habits) - 1)];
    add_launches(thread);
    if (habit->chosen && habit->plan)
        habit->plan(thread);
    if (chance(60))
        add_work(thread);
}
