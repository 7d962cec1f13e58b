/* Kernels line up for room on the SMs, and none starts before all blocks of those ahead have. The
 * processes of one GPU take turns, and a turn's end suspends running blocks. */

#include <stdlib.h>

#include "world.h"

constexpr int64_t TIME_SLICE_NS = 2 * MS;
#define RESERVED_SHARED_BYTES 1024 /* For each block. */

/* Blocks that started together. */
struct batch {
    struct item *item;
    uint32_t rows;
    int64_t due_ns; /* On a clock that stands still while its process is switched out. */
    struct batch *next_suspended;
};

static const int64_t CAPACITY[RESOURCES] = {THREADS_PER_SM, BLOCKS_PER_SM, REGISTERS_PER_SM,
                                            SHARED_BYTES_PER_SM};

static void arbitrate(struct gpu *gpu);
static void end_batch(void *subject);

static int64_t block_needs(const struct kernel *kernel, enum resource resource)
{
    const int64_t needs[RESOURCES] = {kernel->threads, 1,
                                      (int64_t)kernel->threads * kernel->registers,
                                      kernel->shared_bytes + RESERVED_SHARED_BYTES};
    return needs[resource];
}

static void take_room(struct process *process, const struct kernel *kernel, int64_t rows)
{
    for (int resource = 0; resource < RESOURCES; resource++)
        process->used[resource] += rows * block_needs(kernel, resource);
}

/* Has a bit for each resource of which too little is left for a block. */
static unsigned find_lacks(const struct process *process, const struct kernel *kernel)
{
    unsigned lacks = 0;
    for (int resource = 0; resource < RESOURCES; resource++) {
        if (process->used[resource] + block_needs(kernel, resource) > CAPACITY[resource])
            lacks |= 1U << resource;
    }
    return lacks;
}

static void start_batch(struct process *process, struct item *item)
{
    struct batch *batch = allocate(1, sizeof *batch);
    batch->item = item;
    while (item->rows_to_place && !find_lacks(process, &item->step.kernel)) {
        take_room(process, &item->step.kernel, 1);
        item->rows_to_place--;
        batch->rows++;
    }
    batch->due_ns = now_ns - process->switched_out_ns + item->step.ns;
    item->batches_running++;
    process->batches_running++;
    schedule(item->step.ns, end_batch, batch);
}

static void place_blocks(struct process *process, uint32_t made_room)
{
    while (process->line.first && process->gpu->owner == process) {
        struct item *item = process->line.first;
        unsigned lacks = find_lacks(process, &item->step.kernel);
        if (lacks) {
            if (!item->start_ns)
                item->lacked |= lacks;
            return;
        }
        if (!item->start_ns) {
            book(item, SM_FULL, made_room);
            item->start_ns = process->next_start_ns > now_ns ? process->next_start_ns : now_ns;
            item->parts_ns[DISPATCH] += item->start_ns - now_ns;
            process->next_start_ns = item->start_ns + CLOCK_TICK_NS;
        }
        start_batch(process, item);
        if (!item->rows_to_place)
            dequeue(&process->line);
    }
}

/* The next blocks start just before the kernel is seen to end. */
static void end_batch(void *subject)
{
    struct batch *batch = subject;
    struct item *item = batch->item;
    struct process *process = item->stream->process;
    int64_t left_ns = batch->due_ns - (now_ns - process->switched_out_ns);
    if (process->gpu->owner != process) {
        batch->next_suspended = process->suspended;
        process->suspended = batch;
    } else if (left_ns > 0) {
        schedule(left_ns, end_batch, batch);
    } else {
        take_room(process, &item->step.kernel, -(int64_t)batch->rows);
        process->batches_running--;
        if (--item->batches_running == 0 && !item->rows_to_place)
            schedule(uniform(400, 1100), complete, item);
        free(batch);
        place_blocks(process, (uint32_t)item->correlation);
        arbitrate(process->gpu);
    }
}

void arrive_at_sms(void *subject)
{
    struct item *item = subject;
    struct process *process = item->stream->process;
    book(item, DISPATCH, 0);
    item->rows_to_place = item->step.kernel.rows;
    enqueue(&process->line, item);
    place_blocks(process, 0);
    arbitrate(process->gpu);
}

static bool has_work(const struct process *process)
{
    return process->line.first || process->batches_running;
}

static void switch_in(void *subject)
{
    struct gpu *gpu = subject;
    struct process *process = gpu->owner = gpu->next_owner;
    gpu->owned_since_ns = now_ns;
    process->switched_out_ns += now_ns - process->switched_out_at_ns;
    for (; process->suspended; process->suspended = process->suspended->next_suspended)
        schedule(0, end_batch, process->suspended);
    for (struct item *item = process->line.first; item; item = item->next_queued)
        book(item, OTHER_PROCESS, 0);
    place_blocks(process, 0);
    arbitrate(gpu);
}

static void end_slice(void *subject)
{
    struct gpu *gpu = subject;
    gpu->slice_timer_set = false;
    arbitrate(gpu);
}

static struct process *find_claimant(const struct gpu *gpu)
{
    size_t owner = (size_t)(gpu->owner - gpu->processes);
    for (size_t i = 1; i < gpu->process_count; i++) {
        struct process *process = &gpu->processes[(owner + i) % gpu->process_count];
        if (has_work(process))
            return process;
    }
    return nullptr;
}

static void arbitrate(struct gpu *gpu)
{
    struct process *claimant = gpu->owner ? find_claimant(gpu) : nullptr;
    if (!claimant)
        return;
    int64_t slice_left_ns = gpu->owned_since_ns + TIME_SLICE_NS - now_ns;
    if (!has_work(gpu->owner) || slice_left_ns <= 0) {
        gpu->owner->switched_out_at_ns = now_ns;
        gpu->owner = nullptr;
        gpu->next_owner = claimant;
        schedule(uniform(100 * US, 160 * US), switch_in, gpu);
    } else if (!gpu->slice_timer_set) {
        gpu->slice_timer_set = true;
        schedule(slice_left_ns, end_slice, gpu);
    }
}
