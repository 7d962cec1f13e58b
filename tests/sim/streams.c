/* The order of work. A stream runs its items one by one, and a barrier in it waits for a place in
 * another. A kernel must also reach the head of its channel, which it blocks until its turn. */

#include <stdlib.h>

#include "world.h"

void enqueue(struct queue *queue, struct item *item)
{
    item->next_queued = nullptr;
    if (queue->first) {
        item->queued_behind = (uint32_t)queue->last->correlation;
        queue->last->next_queued = item;
    } else {
        queue->first = item;
    }
    queue->last = item;
}

struct item *dequeue(struct queue *queue)
{
    struct item *item = queue->first;
    queue->first = item->next_queued;
    return item;
}

/* Books the time since the last booking. Whatever holds a graph's root holds all of its nodes. */
void book(struct item *item, enum cause cause, uint32_t waited_for)
{
    bool whole_graph = item->graph_node == 1 && cause < GRAPH;
    if (item->step.action == LAUNCH && item->stream->process->launch_blocking)
        cause = cause == DISPATCH ? CALL : LAUNCH_BLOCKING; /* Its call has not returned. */
    for (; item; item = whole_graph ? item->next_node : nullptr) {
        if (now_ns <= item->booked_until_ns)
            continue;
        item->parts_ns[cause] += now_ns - item->booked_until_ns;
        item->booked_until_ns = now_ns;
        item->waited_for[cause] = waited_for;
    }
}

struct mark end_of(struct stream *stream)
{
    return (struct mark){stream, stream->first ? stream->last->serial : 0};
}

bool has_passed(struct mark mark)
{
    return !mark.stream || !mark.stream->first || mark.stream->first->serial > mark.serial;
}

static bool is_operation(const struct item *item)
{
    return item->kind != BARRIER && item->kind != HOST_CALLBACK;
}

/* Work that finds the GPU's front end asleep takes longer to start. */
static int64_t start_latency(const struct item *item)
{
    bool fresh = now_ns - item->call_start_ns < 10 * US;
    return fresh ? uniform(2500, 5000) : uniform(900, 2200);
}

static void advance_channel(struct channel *channel)
{
    uint32_t blocker = 0;
    while (channel->waiting.first && channel->waiting.first->has_turn) {
        struct item *item = dequeue(&channel->waiting);
        book(item, CHANNEL, blocker);
        if (!blocker)
            blocker = (uint32_t)item->correlation;
        int64_t arrival_ns = now_ns + start_latency(item);
        if (arrival_ns <= channel->last_arrival_ns)
            arrival_ns = channel->last_arrival_ns + CLOCK_TICK_NS;
        channel->last_arrival_ns = arrival_ns;
        schedule(arrival_ns - now_ns, arrive_at_sms, item);
    }
}

static void start_transfer(void *subject)
{
    struct item *item = subject;
    book(item, DISPATCH, 0);
    item->start_ns = now_ns;
    schedule(item->step.ns, complete, item);
}

static void pass_barrier(void *subject)
{
    struct item *barrier = subject;
    barrier->stream->released_by = barrier->awaited.stream->released_by;
    complete(barrier);
}

/* A graph with short branches goes through one channel, and the GPU itself starts its inner nodes.
 */
static bool follows_root(const struct item *item)
{
    return item->graph_node > 1 && item->step.length == 1;
}

static void give_turn(struct item *item)
{
    item->has_turn = true;
    if (follows_root(item)) {
        schedule(start_latency(item), arrive_at_sms, item);
    } else if (item->kind == KERNEL) {
        advance_channel(item->stream->channel);
    } else if (item->kind == HOST_CALLBACK) {
        schedule(item->step.ns, complete, item);
    } else if (item->kind != BARRIER) {
        schedule(start_latency(item), start_transfer, item);
    } else if (has_passed(item->awaited)) {
        schedule(0, complete, item);
    } else {
        item->next_queued = item->awaited.stream->waiters;
        item->awaited.stream->waiters = item;
    }
}

static void release_waiters(struct stream *stream)
{
    for (struct item **link = &stream->waiters; *link;) {
        struct item *barrier = *link;
        if (has_passed(barrier->awaited)) {
            *link = barrier->next_queued;
            schedule(0, pass_barrier, barrier);
        } else {
            link = &barrier->next_queued;
        }
    }
}

void complete(void *subject)
{
    struct item *item = subject;
    struct stream *stream = item->stream;
    stream->first = item->next;
    stream->process->unfinished--;
    if (is_operation(item)) {
        write_operation(item);
        stream->released_by = (uint32_t)item->correlation;
    }
    if (item->kind == KERNEL)
        stream->channel->unfinished--;

    struct item *held = stream->first;
    while (held && !is_operation(held))
        held = held->next;
    /* What lies ahead of an inner node in a branch's stream is not what holds that node. */
    bool inner_node = held && held->graph_node > 1;
    if (held && (!inner_node || held->correlation == item->correlation)) {
        enum cause cause = is_operation(item) ? STREAM : item->cause;
        book(held, inner_node ? GRAPH : cause, stream->released_by);
    }

    release_waiters(stream);
    if (stream->first)
        give_turn(stream->first);
    wake_threads(stream->process);
    free(item);
}

static struct item *create_item(struct thread *thread, struct stream *stream, enum item_kind kind)
{
    struct item *item = allocate(1, sizeof *item);
    item->kind = kind;
    item->step = *thread->step;
    item->thread = thread;
    item->stream = stream;
    item->serial = ++thread->process->serial;
    item->correlation = thread->correlation;
    item->call_start_ns = thread->call_start_ns;
    item->local_bytes_total = thread->process->local_bytes_total;
    item->booked_until_ns = now_ns;
    for (int cause = 0; cause < CAUSES; cause++)
        item->parts_ns[cause] = thread->parts_ns[cause];
    return item;
}

/* A stream keeps its channel only while it has work, and then takes the least busy one. */
static void choose_channel(struct stream *stream)
{
    struct process *process = stream->process;
    uint32_t first = process->channel_turn++;
    stream->channel = &process->channels[first % CHANNELS];
    for (uint32_t i = 1; i < CHANNELS; i++) {
        struct channel *other = &process->channels[(first + i) % CHANNELS];
        if (other->unfinished < stream->channel->unfinished)
            stream->channel = other;
    }
}

static void append(struct item *item)
{
    struct stream *stream = item->stream;
    if (!stream->first && stream != item->step.stream && item->step.length == 1)
        stream->channel = item->step.stream->channel;
    else if (!stream->first && stream->kind != KT_STREAM_LEGACY)
        choose_channel(stream);
    if (item->kind == KERNEL && !follows_root(item))
        enqueue(&stream->channel->waiting, item);
    stream->channel->unfinished += item->kind == KERNEL;
    *(stream->first ? &stream->last->next : &stream->first) = item;
    stream->last = item;
    stream->process->unfinished++;
    if (stream->first == item)
        give_turn(item);
}

static void add_barrier(struct thread *thread, struct stream *stream, struct mark awaited,
                        enum cause cause)
{
    if (has_passed(awaited))
        return;
    struct item *barrier = create_item(thread, stream, BARRIER);
    barrier->awaited = awaited;
    barrier->cause = cause;
    append(barrier);
}

/* The legacy stream and the blocking streams wait for each other. */
static void follow_default_stream(struct thread *thread, struct stream *stream)
{
    struct process *process = thread->process;
    if (stream->kind == KT_STREAM_BLOCKING)
        add_barrier(thread, stream, end_of(process->streams), DEFAULT_STREAM);
    for (uint32_t i = 1; stream->kind == KT_STREAM_LEGACY && i < process->stream_count; i++) {
        if (process->streams[i].kind == KT_STREAM_BLOCKING)
            add_barrier(thread, stream, end_of(&process->streams[i]), DEFAULT_STREAM);
    }
}

static struct item *add_node(struct thread *thread, struct stream *stream, struct item *previous)
{
    struct item *node = create_item(thread, stream, KERNEL);
    node->graph_node = previous ? previous->graph_node + 1 : 1;
    node->step.kernel = small_kernel(node->step.kernel.name + node->graph_node);
    node->step.ns = uniform(node->step.ns / 4, node->step.ns);
    if (previous)
        previous->next_node = node;
    append(node);
    return node;
}

/* The first branch stays in the launch's stream, and the others get streams of the driver's. */
static void submit_graph(struct thread *thread)
{
    const struct step *step = thread->step;
    struct item *node = add_node(thread, step->stream, nullptr);
    struct mark root = end_of(step->stream);
    for (uint32_t branch = 0; branch < step->branches; branch++) {
        struct stream *stream = branch ? &thread->branch_streams[branch - 1] : step->stream;
        if (branch)
            add_barrier(thread, stream, root, GRAPH);
        for (uint32_t i = 0; i < step->length; i++)
            node = add_node(thread, stream, node);
    }
    for (uint32_t branch = 1; branch < step->branches; branch++)
        add_barrier(thread, step->stream, end_of(&thread->branch_streams[branch - 1]), GRAPH);
    add_node(thread, step->stream, node);
}

/* Hands the work of the thread's call, if it has any, to the GPU. */
void submit(struct thread *thread)
{
    const struct step *step = thread->step;
    struct mark *event = &thread->process->events[step->event];
    if (step->action == RECORD_EVENT) {
        *event = end_of(step->stream);
    } else if (step->action == WAIT_EVENT) {
        add_barrier(thread, step->stream, *event, EVENT);
    } else if (step->action == LAUNCH_GRAPH) {
        follow_default_stream(thread, step->stream);
        submit_graph(thread);
    } else if (step->action <= SET_MEMORY) {
        enum item_kind kind = step->action == LAUNCH             ? KERNEL
                              : step->action == LAUNCH_HOST_FUNC ? HOST_CALLBACK
                              : step->action == SET_MEMORY       ? MEMSET
                                                                 : COPY;
        follow_default_stream(thread, step->stream);
        struct item *item = create_item(thread, step->stream, kind);
        item->cause = HOST_FUNC;
        append(item);
    }
}
