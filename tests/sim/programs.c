/* Builds processes, and holds the regular programs that make large inputs. */

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "world.h"

#define KERNELS_A_TOKEN 248
#define KERNELS_A_LAYER 20
#define DEEP_STREAMS 64
#define DEEP_QUEUE 1000
#define MANY_NAMES 50000
#define MANY_STREAMS 512
#define MANY_RANKS 256
#define LEGACY_STREAM_ID 7

const struct program *program;
struct process *processes;
uint32_t process_count;
static struct gpu *gpus;

void create_processes(uint32_t count, bool share_gpu, int64_t kernels)
{
    process_count = count;
    processes = allocate(count, sizeof *processes);
    gpus = allocate(count, sizeof *gpus);
    for (uint32_t i = 0; i < count; i++) {
        struct process *process = &processes[i];
        gpus[i] = (struct gpu){.index = i,
                               .processes = process,
                               .process_count = share_gpu ? count : 1,
                               .owner = process};
        process->gpu = &gpus[share_gpu ? 0 : i];
        process->pid = 1000 + 10 * i;
        process->kernels_left = kernels / count + (i < kernels % count);
        process->queue_capacity = 1021;
        process->records_queue_full = true;
        process->local_bytes_total = (uint64_t)SM_COUNT * THREADS_PER_SM * 1024;
        for (uint32_t channel = 0; channel < CHANNELS; channel++)
            process->channels[channel].id = 1 + i * CHANNELS + channel;
    }
}

/* The legacy stream belongs to the first thread. */
void create_threads(struct process *process, uint32_t count, uint32_t streams_each)
{
    uint32_t branches_each = MAX_BRANCHES - 1;
    process->stream_count = count * (streams_each + branches_each);
    process->streams = allocate(process->stream_count, sizeof *process->streams);
    for (uint32_t i = 0; i < process->stream_count; i++) {
        bool blocks = process->uses_default_stream && i < count * streams_each && chance(70);
        enum kt_stream_kind kind = blocks ? KT_STREAM_BLOCKING : KT_STREAM_NON_BLOCKING;
        process->streams[i] = (struct stream){.process = process,
                                              .channel = &process->channels[i % CHANNELS],
                                              .id = i ? 12 + i : LEGACY_STREAM_ID,
                                              .kind = i ? kind : KT_STREAM_LEGACY};
    }

    process->thread_count = process->threads_alive = count;
    process->threads = allocate(count, sizeof *process->threads);
    int64_t start_up_ns = uniform(100 * MS, 101 * MS);
    struct stream *next_branch = process->streams + (size_t)count * streams_each;
    for (uint32_t i = 0; i < count; i++) {
        struct thread *thread = &process->threads[i];
        thread->process = process;
        thread->tid = process->pid + i;
        thread->streams = process->streams + (size_t)i * streams_each;
        thread->stream_count = streams_each;
        thread->branch_streams = next_branch + (size_t)i * branches_each;
        add_step(thread, (struct step){.action = i ? WORK : CREATE_CONTEXT,
                                       .ns = start_up_ns + (i ? MS : 0)});
        schedule(0, take_next_step, thread);
    }
}

void destroy_processes(void)
{
    for (uint32_t i = 0; i < process_count; i++) {
        if (processes[i].threads_alive)
            errx(EXIT_FAILURE, "the model has deadlocked");
        free(processes[i].threads);
        free(processes[i].streams);
    }
    free(processes);
    free(gpus);
}

/* Leaves out launches beyond the process's share, so that the count of kernels is exact. */
void add_step(struct thread *thread, struct step step)
{
    int64_t kernels =
        step.action == LAUNCH_GRAPH ? 2 + step.branches * step.length : step.action == LAUNCH;
    if (kernels > thread->process->kernels_left)
        step = (struct step){.action = WORK};
    else
        thread->process->kernels_left -= kernels;
    if (thread->step_count == MAX_STEPS)
        errx(EXIT_FAILURE, "a plan is too long");
    thread->steps[thread->step_count++] = step;
}

struct kernel small_kernel(uint32_t name)
{
    return (struct kernel){
        .name = name, .threads = 32U << name % 4, .registers = 16 + name % 3 * 8};
}

static void add_launch(struct thread *thread, uint32_t stream, uint32_t name, int64_t typical_ns)
{
    add_step(thread, (struct step){.action = LAUNCH,
                                   .stream = &thread->streams[stream],
                                   .kernel = small_kernel(name),
                                   .ns = uniform(typical_ns * 95 / 100, typical_ns * 105 / 100)});
}

static void set_up_with(uint32_t count, uint32_t streams, int64_t kernels)
{
    create_processes(count, false, kernels);
    for (uint32_t i = 0; i < count; i++)
        create_threads(&processes[i], 1, streams);
}

static void set_up_single(int64_t kernels)
{
    set_up_with(1, 1, kernels);
}

static void set_up_deep(int64_t kernels)
{
    set_up_with(1, DEEP_STREAMS, kernels);
    processes->queue_capacity = DEEP_QUEUE * DEEP_STREAMS / CHANNELS;
}

static void set_up_streams(int64_t kernels)
{
    set_up_with(1, MANY_STREAMS, kernels);
}

static void set_up_ranks(int64_t kernels)
{
    set_up_with(MANY_RANKS, 1, kernels);
}

/* One token of eager decoding: short kernels, more host work than that, and a result to fetch. */
static void plan_token(struct thread *thread)
{
    for (uint32_t i = 0; i < KERNELS_A_TOKEN; i++) {
        uint32_t name = i % KERNELS_A_LAYER;
        add_step(thread, (struct step){.action = WORK, .ns = uniform(12 * US, 20 * US)});
        add_launch(thread, 0, name, 1500 + name * 400);
    }
    add_step(thread, (struct step){.action = DOWNLOAD, .stream = thread->streams, .ns = 2 * US});
    add_step(thread, (struct step){.action = SYNC_STREAM, .stream = thread->streams});
}

/* The GPU is slower than the host, so the queues fill and stay full. */
static void plan_round_of_streams(struct thread *thread)
{
    for (uint32_t i = 0; i < thread->stream_count; i++)
        add_launch(thread, i, i % KERNELS_A_LAYER, 10 * US * thread->stream_count);
}

static void plan_new_name(struct thread *thread)
{
    add_launch(thread, 0, thread->process->next_name++ % MANY_NAMES, 2 * US);
}

const struct program *find_program(const char *name)
{
    static const struct program PROGRAMS[] = {
        {"mixed", set_up_mixed, plan_mixed},
        {"decode", set_up_single, plan_token},
        {"deep", set_up_deep, plan_round_of_streams},
        {"names", set_up_single, plan_new_name},
        {"streams", set_up_streams, plan_round_of_streams},
        {"ranks", set_up_ranks, plan_token},
    };
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        if (strcmp(PROGRAMS[i].name, name) == 0)
            return &PROGRAMS[i];
    }
    return nullptr;
}
