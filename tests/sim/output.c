/* Writes what a tracer would have seen as a trace, and what really happened as lines of JSON. */

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format/chunk.h"
#include "format/writer.h"
#include "world.h"

constexpr int64_t CLOCK_TO_UNIX_NS = 1'700'000'000'000 * MS;
constexpr int64_t FLUSH_INTERVAL_NS = 500 * MS;
constexpr int64_t COPY_BYTES_PER_NS = 25;
#define COPY_CHANNEL 9999
#define CALLS_A_LAYER 25
#define LAYERS_A_STEP 10

static const char *const CAUSE_NAMES[CAUSES] = {
    "call",        "stream",      "event",         "default-stream", "host-func",
    "graph",       "channel",     "sm-full",       "dispatch",       "other-process",
    "queue-full",  "module-load", "jit",           "local-memory",   "launch-blocking",
    "driver-lock", "sync",        "pageable-copy", "free",           "alloc",
    "init",        "profiler",    "unexplained"};
static const char *const RESOURCE_NAMES[RESOURCES] = {"threads", "blocks", "registers",
                                                      "shared-memory"};

bool writes_ranges;
static FILE *truth;

static void write_bytes(void *file, const void *bytes, size_t length)
{
    if (fwrite(bytes, 1, length, file) != length)
        err(EXIT_FAILURE, "writing the trace");
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void flush(void *subject)
{
    struct process *process = subject;
    if (!process->threads_alive)
        return;
    int64_t watermark_ns = now_ns;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        if (process->threads[i].step)
            watermark_ns = earlier(watermark_ns, process->threads[i].call_start_ns);
        if (process->threads[i].step_start_ns)
            watermark_ns = earlier(watermark_ns, process->threads[i].step_start_ns);
    }
    for (uint32_t i = 0; i < process->stream_count; i++) {
        const struct item *running = process->streams[i].first;
        if (running && running->start_ns)
            watermark_ns = earlier(watermark_ns, running->start_ns);
    }
    kt_writer_flush(process->writer, now_ns, watermark_ns + process->gpu_clock_error_ns);
    schedule(FLUSH_INTERVAL_NS, flush, process);
}

static void describe_gpu(const struct process *process)
{
    char uuid[48];
    snprintf(uuid, sizeof uuid, "GPU-00000000-0000-0000-0000-%012" PRIx32, process->gpu->index);
    kt_writer_set_gpu(process->writer, &(struct kt_gpu){.name = "Simulated GPU",
                                                        .uuid = uuid,
                                                        .memory_bytes = UINT64_C(80) << 30,
                                                        .device = process->gpu->index,
                                                        .compute_major = 9,
                                                        .sm_count = SM_COUNT,
                                                        .threads_per_sm = THREADS_PER_SM,
                                                        .blocks_per_sm = BLOCKS_PER_SM,
                                                        .registers_per_sm = REGISTERS_PER_SM,
                                                        .shared_bytes_per_sm = SHARED_BYTES_PER_SM,
                                                        .threads_per_block = 1024,
                                                        .shared_bytes_per_block = 48 << 10,
                                                        .warp_size = 32});
}

void open_output(FILE *trace, FILE *truth_file, uint64_t job)
{
    truth = truth_file;
    unsigned char header[KT_CHUNK_HEADER_BYTES];
    kt_chunk_encode_file_header(job, 1, header);
    write_bytes(trace, header, sizeof header);
    for (uint32_t i = 0; i < process_count; i++) {
        struct process *process = &processes[i];
        struct kt_process described = kt_unknown_process;
        described.recorder = "ktrace";
        described.host = "simulator";
        described.command = program->name;
        described.environment = process->launch_blocking ? "CUDA_LAUNCH_BLOCKING=1\n" : "";
        described.start_ns = now_ns;
        described.pid = process->pid;
        described.rank = process_count > 1 ? i : KT_UNKNOWN;
        described.flags = process->records_queue_full ? KT_RECORDS_QUEUE_FULL : 0;
        process->writer = kt_writer_create(&(struct kt_writer_config){
            job, job * 1000 + i, CLOCK_TO_UNIX_NS, &described, write_bytes, trace});
        if (!process->writer)
            errx(EXIT_FAILURE, "out of memory");
        describe_gpu(process);
        schedule(FLUSH_INTERVAL_NS, flush, process);
    }
}

void close_output(void)
{
    for (uint32_t i = 0; i < process_count; i++) {
        kt_writer_end(processes[i].writer, now_ns, "exit");
        kt_writer_destroy(processes[i].writer);
    }
}

static struct kt_event begin_event(enum kt_event_kind kind, uint64_t correlation, int64_t start_ns,
                                   int64_t end_ns)
{
    struct kt_event event = kt_unknown_event;
    event.kind = kind;
    event.correlation = correlation;
    event.start_ns = start_ns;
    event.end_ns = end_ns;
    return event;
}

/* Leaves the JSON object open. */
static void tell_truth(const char *kind, const struct thread *thread, const struct kt_event *event,
                       const int64_t *parts_ns)
{
    fprintf(
        truth,
        "{\"kind\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"gpu\":%" PRIu32
        ",\"correlation\":%" PRIu64 ",\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64 ",\"parts\":{",
        kind, thread->process->pid, thread->tid, thread->process->gpu->index, event->correlation,
        event->start_ns + CLOCK_TO_UNIX_NS, event->end_ns + CLOCK_TO_UNIX_NS);
    for (int cause = 0; cause < CAUSES; cause++) {
        if (cause == CALL || parts_ns[cause])
            fprintf(truth, "%s\"%s\":%" PRId64, cause == CALL ? "" : ",", CAUSE_NAMES[cause],
                    parts_ns[cause]);
    }
    fputc('}', truth);
}

static bool is_copy(enum action action)
{
    return action == UPLOAD || action == DOWNLOAD || action == DOWNLOAD_PAGEABLE;
}

static void write_range(const struct thread *thread, const char *name, int64_t start_ns)
{
    struct kt_event event = begin_event(KT_RANGE, KT_UNKNOWN64, start_ns, now_ns);
    event.tid = thread->tid;
    kt_writer_add(thread->process->writer, &event, name);
}

/* As dense as a framework's: a range around each call, within a layer, within a numbered step. */
static void write_ranges(struct thread *thread)
{
    char name[32];
    const uint64_t layer = thread->calls++ / CALLS_A_LAYER;
    if (!thread->step_start_ns)
        thread->step_start_ns = thread->call_start_ns;
    if (!thread->layer_start_ns)
        thread->layer_start_ns = thread->call_start_ns;
    if (thread->calls % (CALLS_A_LAYER * LAYERS_A_STEP) == 0) {
        snprintf(name, sizeof name, "step %" PRIu64, layer / LAYERS_A_STEP);
        write_range(thread, name, thread->step_start_ns);
        thread->step_start_ns = 0;
    }
    if (thread->calls % CALLS_A_LAYER == 0) {
        snprintf(name, sizeof name, "layer %" PRIu64, layer % LAYERS_A_STEP);
        write_range(thread, name, thread->layer_start_ns);
        thread->layer_start_ns = 0;
    }
    write_range(thread, "op", thread->call_start_ns);
}

void write_call(struct thread *thread, const char *api)
{
    const struct step *step = thread->step;
    if (step->untraced)
        return;
    if (writes_ranges)
        write_ranges(thread);
    struct kt_event event =
        begin_event(KT_CALL, thread->correlation, thread->call_start_ns, now_ns);
    event.tid = thread->tid;
    event.error = 0;
    event.context = 1;
    if (step->stream) {
        event.stream = step->stream->id;
        event.stream_kind = step->stream->kind;
    }
    if (step->action == RECORD_EVENT || step->action == WAIT_EVENT || step->action == SYNC_EVENT)
        event.cuda_event = 0x5000 + 0x40 * (uint64_t)step->event;
    if (is_copy(step->action) || step->action == SET_MEMORY || step->action == PIN_MEMORY)
        event.bytes = (uint64_t)step->ns * COPY_BYTES_PER_NS;
    kt_writer_add(thread->process->writer, &event, api);
    if (truth) {
        tell_truth("call", thread, &event, thread->parts_ns);
        if (thread->drained_ns)
            fprintf(truth, ",\"drained_ns\":%" PRId64, thread->drained_ns + CLOCK_TO_UNIX_NS);
        fputs("}\n", truth);
    }
}

void write_overhead(const struct thread *thread, enum kt_overhead_kind kind, int64_t start_ns,
                    int64_t end_ns)
{
    struct kt_event event = begin_event(KT_OVERHEAD, thread->correlation, start_ns, end_ns);
    event.tid = thread->tid;
    event.overhead = kind;
    kt_writer_add(thread->process->writer, &event, nullptr);
}

static void describe_kernel(const struct item *item, struct kt_event *event)
{
    const struct kernel *kernel = &item->step.kernel;
    event->channel = item->stream->channel->id;
    for (int axis = 0; axis < 3; axis++)
        event->grid[axis] = event->block[axis] = 1;
    if (kernel->rows)
        event->grid[0] = kernel->rows * SM_COUNT;
    event->block[0] = kernel->threads;
    event->registers = kernel->registers;
    event->static_shared_bytes = event->local_bytes_per_thread = 0;
    event->dynamic_shared_bytes = kernel->shared_bytes;
    event->local_bytes_total = item->local_bytes_total;
    if (item->graph_node) {
        event->graph = item->step.branches * 10 + item->step.length;
        event->graph_node = (uint64_t)event->graph << 32 | item->graph_node;
    }
}

static void describe_transfer(const struct step *step, struct kt_event *event)
{
    event->channel = COPY_CHANNEL + step->action;
    event->bytes = (uint64_t)step->ns * COPY_BYTES_PER_NS;
    if (!is_copy(step->action))
        return;
    bool up = step->action == UPLOAD;
    uint32_t host = step->action == DOWNLOAD_PAGEABLE ? KT_MEMORY_PAGEABLE : KT_MEMORY_PINNED;
    event->direction = up ? KT_HOST_TO_DEVICE : KT_DEVICE_TO_HOST;
    event->source_memory = up ? host : KT_MEMORY_DEVICE;
    event->target_memory = up ? KT_MEMORY_DEVICE : host;
}

/* Mangled, and about as long as a framework's. */
static const char *kernel_name(uint32_t number)
{
    static char name[] = "_ZN9simulated6native29vectorized_elementwise_kernelILi4ENS0_13Functor"
                         "000000IfEESt5arrayIPcLm3EEEEviT0_T1_";
    char *digits = name +
                   sizeof "_ZN9simulated6native29vectorized_elementwise_kernelILi4ENS0_13"
                          "Functor" -
                   1;
    for (int place = 5; place >= 0; place--, number /= 10)
        digits[place] = (char)('0' + number % 10);
    return name;
}

static void tell_operation(const struct item *item, const struct kt_event *event)
{
    enum cause largest = CALL;
    for (int cause = 0; cause < CAUSES; cause++) {
        if (item->parts_ns[cause] > item->parts_ns[largest])
            largest = cause;
    }
    tell_truth(item->kind == KERNEL ? "kernel" : "transfer", item->thread, event, item->parts_ns);
    fprintf(truth,
            ",\"stream\":%" PRIu32 ",\"waited_for\":%" PRIu32 ",\"queued_behind\":%" PRIu32
            ",\"lacked\":[",
            item->stream->id, item->waited_for[largest], item->queued_behind);
    for (unsigned resource = 0; resource < RESOURCES; resource++) {
        if (item->lacked >> resource & 1)
            fprintf(truth, "\"%s\"%s", RESOURCE_NAMES[resource],
                    item->lacked >> resource > 1 ? "," : "");
    }
    fputs("]}\n", truth);
}

void write_operation(const struct item *item)
{
    const struct process *process = item->stream->process;
    enum kt_event_kind kind = item->kind == KERNEL ? KT_KERNEL
                              : item->kind == COPY ? KT_COPY
                                                   : KT_MEMSET;
    struct kt_event event =
        begin_event(kind, item->correlation, item->start_ns + process->gpu_clock_error_ns,
                    now_ns + process->gpu_clock_error_ns);
    event.device = process->gpu->index;
    event.context = 1;
    event.stream = item->stream->id;
    if (kind == KT_KERNEL)
        describe_kernel(item, &event);
    else
        describe_transfer(&item->step, &event);
    kt_writer_add(process->writer, &event,
                  kind == KT_KERNEL ? kernel_name(item->step.kernel.name) : nullptr);
    if (truth)
        tell_operation(item, &event);
}
