/* Turns the records of a PyTorch trace into events. Every event is held until the file's end,
 * since its base time and its GPUs may be stated there. */

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "import/kineto_records.h"
#include "import/staging.h"
#include "import/stalls.h"

struct label {
    uint32_t tid, name;
};

struct kineto {
    struct kt_staging staging;
    struct kt_stalls stalls;
    struct kt_process process; /* Its start and end count as the file's times do. */
    uint32_t process_index;
    bool ran_out_of_buffers;
    KT_ARRAY(struct label) labels;
    struct {
        struct kt_gpu gpu;
        uint32_t index; /* In the catalog, once an operation has used it. */
    } devices[KT_MAX_IMPORTED_DEVICES];
};

static int on_fact(void *context, enum kt_kineto_fact fact, struct kt_word value)
{
    struct kineto *kineto = context;
    int64_t number = kt_word_to_number(value, 0);
    switch (fact) {
    case KT_KINETO_BASE_NS:
        kineto->staging.base_ns = number == KT_NO_TIME ? 0 : number;
        break;
    case KT_KINETO_HOST:
        return kt_staging_keep_text(&kineto->staging, value.text, value.length,
                                    &kineto->process.host);
    case KT_KINETO_RANK:
        kineto->process.rank = kt_narrow(number);
        break;
    case KT_KINETO_DRIVER_VERSION:
        kineto->process.driver_version = kt_narrow(number);
        break;
    case KT_KINETO_CUPTI_VERSION:
        kineto->process.cupti_version = kt_narrow(number);
        break;
    case KT_KINETO_WARNING:
        kineto->ran_out_of_buffers |= kt_word_contains(value, "Exceeded max GPU buffer count");
        break;
    }
    return 0;
}

static int read_device(struct kineto *kineto, const struct kt_kineto_record *record)
{
    const int64_t *numbers = record->numbers;
    uint32_t device = kt_narrow(numbers[KT_KINETO_DEVICE_ID]);
    if (device >= KT_MAX_IMPORTED_DEVICES)
        return 0;
    struct kt_gpu *gpu = &kineto->devices[device].gpu;
    gpu->memory_bytes = kt_widen(numbers[KT_KINETO_BYTES]);
    gpu->compute_major = kt_narrow(numbers[KT_KINETO_COMPUTE_MAJOR]);
    gpu->compute_minor = kt_narrow(numbers[KT_KINETO_COMPUTE_MINOR]);
    gpu->sm_count = kt_narrow(numbers[KT_KINETO_SM_COUNT]);
    gpu->threads_per_sm = kt_narrow(numbers[KT_KINETO_THREADS_PER_SM]);
    gpu->registers_per_sm = kt_narrow(numbers[KT_KINETO_REGISTERS_PER_SM]);
    gpu->shared_bytes_per_sm = kt_narrow(numbers[KT_KINETO_SHARED_BYTES_PER_SM]);
    gpu->threads_per_block = kt_narrow(numbers[KT_KINETO_THREADS_PER_BLOCK]);
    gpu->shared_bytes_per_block = kt_narrow(numbers[KT_KINETO_SHARED_BYTES]);
    gpu->warp_size = kt_narrow(numbers[KT_KINETO_WARP_SIZE]);
    return kt_staging_keep_text(&kineto->staging, record->name.text, record->name.length,
                                &gpu->name);
}

/* A thread that Kineto has not met goes by part of its pthread_t, which can be negative. */
static uint32_t tid_of(const struct kt_kineto_record *record)
{
    int64_t tid = record->numbers[KT_KINETO_TID];
    return tid == KT_NO_TIME ? KT_UNKNOWN : (uint32_t)tid;
}

/* A thread's row is called "thread 1262 (pt_autograd_0)". */
static int read_thread_name(struct kineto *kineto, const struct kt_kineto_record *record)
{
    enum { MOST_LABELS = 1 << 16 };
    const struct kt_word row = record->label;
    const char *open = memchr(row.text, '(', row.length), *close = row.text + row.length - 1;
    if (!open || *close != ')' || close == open + 1 || kineto->labels.count == MOST_LABELS)
        return 0;
    struct label label = {.tid = tid_of(record)};
    if (kt_staging_add_name(&kineto->staging, open + 1, (size_t)(close - open - 1), &label.name) <
        0)
        return -1;
    return KT_PUSH(kineto->labels, label) ? 0 : kt_fail_nomem(kineto->staging.err);
}

/* Kineto names the rows of the process, and of each device, after the process. */
static int read_metadata(struct kineto *kineto, const struct kt_kineto_record *record)
{
    if (kt_word_contains(record->name, "thread_name"))
        return read_thread_name(kineto, record);
    if (kineto->process.command || !kt_word_contains(record->name, "process_name"))
        return 0;
    return kt_staging_keep_text(&kineto->staging, record->label.text, record->label.length,
                                &kineto->process.command);
}

static struct kt_event start_event(const struct kineto *kineto,
                                   const struct kt_kineto_record *record)
{
    const int64_t *numbers = record->numbers;
    struct kt_event event = kt_unknown_event;
    event.process = kineto->process_index;
    event.start_ns = numbers[KT_KINETO_START_NS];
    if (numbers[KT_KINETO_DURATION_NS] < 0 ||
        ckd_add(&event.end_ns, event.start_ns, numbers[KT_KINETO_DURATION_NS]))
        event.end_ns = KT_NO_TIME;
    event.correlation = kt_widen(numbers[KT_KINETO_CORRELATION]);
    event.device = kt_narrow(numbers[KT_KINETO_DEVICE_ID]);
    event.context = kt_narrow(numbers[KT_KINETO_CONTEXT]);
    event.stream = kt_narrow(numbers[KT_KINETO_STREAM]);
    return event;
}

static int add_name(struct kineto *kineto, struct kt_word name, struct kt_event *event)
{
    if (name.length == 0)
        return 0;
    return kt_staging_add_name(&kineto->staging, name.text, name.length, &event->name);
}

static int hold(struct kineto *kineto, const struct kt_event *event)
{
    return kt_staging_admit(&kineto->staging, event) ? kt_staging_hold(&kineto->staging, event) : 0;
}

static int read_call(struct kineto *kineto, const struct kt_kineto_record *record,
                     struct kt_event *call)
{
    call->kind = KT_CALL;
    call->tid = tid_of(record);
    call->bytes = kt_widen(record->numbers[KT_KINETO_BYTES]);
    if (kineto->process.pid == KT_UNKNOWN)
        kineto->process.pid = kt_narrow(record->numbers[KT_KINETO_PID]);
    if (add_name(kineto, kt_word_without_api_version(record->name), call) < 0)
        return -1;
    return hold(kineto, call);
}

static uint32_t memory_kind(struct kt_word text)
{
    static const struct kt_meaning kinds[] = {
        {KT_WORD("Pageable"), KT_MEMORY_PAGEABLE}, {KT_WORD("Pinned"), KT_MEMORY_PINNED},
        {KT_WORD("Managed"), KT_MEMORY_MANAGED},   {KT_WORD("Device"), KT_MEMORY_DEVICE},
        {KT_WORD("Array"), KT_MEMORY_DEVICE},      {KT_WORD(""), 0},
    };
    return (uint32_t)kt_word_search(text, kinds);
}

/* All that is known of a copy is in its title: "Memcpy HtoD (Pageable -> Device)". */
static void read_copy_title(struct kt_word title, struct kt_event *copy)
{
    static const struct kt_meaning directions[] = {
        {KT_WORD("HtoH"), KT_HOST_TO_HOST},
        {KT_WORD("PtoP"), KT_PEER_TO_PEER},
        {KT_WORD("Hto"), KT_HOST_TO_DEVICE},
        {KT_WORD("toH"), KT_DEVICE_TO_HOST},
        {KT_WORD("toD"), KT_DEVICE_TO_DEVICE},
        {KT_WORD("toA"), KT_DEVICE_TO_DEVICE},
        {KT_WORD(""), 0},
    };
    copy->direction = (uint32_t)kt_word_search(title, directions);
    const char *arrow = memchr(title.text, '>', title.length);
    if (!arrow)
        return;
    size_t before = (size_t)(arrow - title.text);
    copy->source_memory = memory_kind((struct kt_word){title.text, before});
    copy->target_memory = memory_kind((struct kt_word){arrow, title.length - before});
}

static void read_kernel_shape(const int64_t *numbers, struct kt_event *kernel)
{
    for (int axis = 0; axis < 3; axis++) {
        kernel->grid[axis] = kt_narrow(numbers[KT_KINETO_GRID + axis]);
        kernel->block[axis] = kt_narrow(numbers[KT_KINETO_BLOCK + axis]);
    }
    kernel->registers = kt_narrow(numbers[KT_KINETO_REGISTERS]);
    /* Kineto gives only the sum of the two. */
    kernel->dynamic_shared_bytes = kt_narrow(numbers[KT_KINETO_SHARED_BYTES]);
    if (kernel->dynamic_shared_bytes != KT_UNKNOWN)
        kernel->static_shared_bytes = 0;
}

static int read_operation(struct kineto *kineto, const struct kt_kineto_record *record,
                          struct kt_event *operation)
{
    const int64_t *numbers = record->numbers;
    operation->channel = kt_narrow(numbers[KT_KINETO_CHANNEL]);
    operation->bytes = kt_widen(numbers[KT_KINETO_BYTES]);
    if (numbers[KT_KINETO_GRAPH] > 0) {
        operation->graph = kt_narrow(numbers[KT_KINETO_GRAPH]);
        operation->graph_node = kt_widen(numbers[KT_KINETO_GRAPH_NODE]);
    }
    if (record->category == KT_KINETO_KERNEL) {
        operation->kind = KT_KERNEL;
        read_kernel_shape(numbers, operation);
        if (add_name(kineto, record->name, operation) < 0)
            return -1;
    } else if (record->category == KT_KINETO_COPY) {
        operation->kind = KT_COPY;
        read_copy_title(record->name, operation);
    } else {
        operation->kind = KT_MEMSET;
        operation->target_memory = memory_kind(record->name);
    }
    return hold(kineto, operation);
}

/* An event's handle is the correlation id of the call that recorded it. */
static int read_sync(struct kineto *kineto, const struct kt_kineto_record *record,
                     struct kt_event *note)
{
    struct kt_event recording = kt_unknown_event;
    recording.process = note->process;
    recording.correlation = kt_widen(record->numbers[KT_KINETO_AWAITED_RECORD]);
    recording.stream = kt_narrow(record->numbers[KT_KINETO_AWAITED_STREAM]);
    note->cuda_event = recording.cuda_event = recording.correlation;
    if (kt_staging_note(&kineto->staging, &recording) < 0)
        return -1;
    return kt_staging_note(&kineto->staging, note);
}

static int read_overhead(struct kineto *kineto, const struct kt_kineto_record *record,
                         struct kt_event *overhead)
{
    overhead->kind = KT_OVERHEAD;
    overhead->overhead = kt_word_to_overhead(record->name);
    if (add_name(kineto, record->name, overhead) < 0)
        return -1;
    /* CUPTI flushes on a thread of its own, so a call around a flush is there by chance. */
    if (kt_word_contains(record->name, "Flush"))
        return hold(kineto, overhead);
    if (!kt_staging_admit(&kineto->staging, overhead))
        return 0;
    return kt_stalls_add(&kineto->stalls, &kineto->staging, overhead);
}

static int on_record(void *context, const struct kt_kineto_record *record)
{
    struct kineto *kineto = context;
    struct kt_event event = start_event(kineto, record);
    switch (record->category) {
    case KT_KINETO_CALL:
        return read_call(kineto, record, &event);
    case KT_KINETO_KERNEL:
    case KT_KINETO_COPY:
    case KT_KINETO_MEMSET:
        return read_operation(kineto, record, &event);
    case KT_KINETO_SYNC:
        return read_sync(kineto, record, &event);
    case KT_KINETO_EVENT_RECORD:
        event.cuda_event = event.correlation;
        return kt_staging_note(&kineto->staging, &event);
    case KT_KINETO_OVERHEAD:
        return read_overhead(kineto, record, &event);
    case KT_KINETO_ANNOTATION:
        event.kind = KT_RANGE;
        event.tid = tid_of(record);
        event.correlation = KT_UNKNOWN64;
        return add_name(kineto, record->name, &event) < 0 ? -1 : hold(kineto, &event);
    case KT_KINETO_WINDOW:
        if (kineto->process.start_ns == KT_NO_TIME || event.start_ns < kineto->process.start_ns)
            kineto->process.start_ns = event.start_ns;
        return 0;
    case KT_KINETO_METADATA:
        return read_metadata(kineto, record);
    case KT_KINETO_DEVICE:
        return read_device(kineto, record);
    case KT_KINETO_UNUSED:
        break;
    }
    return 0;
}

static int finish_event(void *context, struct kt_event *event)
{
    struct kineto *kineto = context;
    if (event->kind == KT_CALL) {
        kt_stalls_offer_call(&kineto->stalls, event);
    } else if (kt_is_operation(event)) {
        uint32_t *index = &kineto->devices[event->device].index;
        if (*index == KT_UNKNOWN)
            *index = kt_catalog_add_gpu(kineto->staging.import->catalog,
                                        &kineto->devices[event->device].gpu);
        if (*index == KT_UNKNOWN)
            return kt_fail_nomem(kineto->staging.err);
        event->gpu = *index;
    }
    return kt_staging_emit(&kineto->staging, event);
}

static int report_losses(struct kineto *kineto, const struct kt_json_outcome *outcome)
{
    struct kt_staging *staging = &kineto->staging;
    uint32_t process = kineto->process_index;
    if (kt_staging_add_loss(staging, "cut", outcome->cut ? KT_UNKNOWN64 : 0, "records",
                            "the file stops before its end", process) < 0 ||
        kt_staging_add_loss(staging, "damaged", outcome->damaged_spots, "records",
                            "they are not valid JSON", process) < 0 ||
        kt_staging_add_loss(staging, "dropped", kineto->ran_out_of_buffers ? KT_UNKNOWN64 : 0,
                            "records", "the PyTorch profiler ran out of buffers and stopped early",
                            process) < 0)
        return -1;
    return kt_staging_report_skipped(staging, process);
}

static int fail_empty(const struct kineto *kineto, const struct kt_json_outcome *outcome)
{
    const char *reason = "it has no CUDA calls or GPU work: profile with ProfilerActivity.CUDA";
    if (outcome->cut)
        reason = "it stops before its first CUDA call or GPU work";
    else if (kineto->staging.skipped || outcome->damaged_spots)
        reason = "none of its CUDA records can be read";
    return kt_fail(kineto->staging.err, KT_ERR_FORMAT, "%s: not a usable PyTorch trace: %s",
                   kineto->staging.import->path, reason);
}

static int import_file(struct kineto *kineto)
{
    static const struct kt_kineto_handler handler = {on_record, on_fact};
    struct kt_staging *staging = &kineto->staging;
    struct kt_catalog *catalog = staging->import->catalog;
    struct kt_process *process = &kineto->process;
    struct kt_json_outcome outcome;

    kineto->process_index = kt_catalog_add_process(catalog, process);
    if (kineto->process_index == KT_UNKNOWN)
        return kt_fail_nomem(staging->err);
    if (kt_kineto_read_records(staging->import, &handler, kineto, &outcome, staging->err) < 0)
        return -1;
    kt_stalls_sort(&kineto->stalls);
    if (kt_staging_release(staging, finish_event, kineto) < 0 ||
        kt_stalls_emit(&kineto->stalls, staging, kineto->process_index) < 0)
        return -1;
    if (staging->emitted == 0)
        return fail_empty(kineto, &outcome);
    for (size_t i = 0; i < kineto->labels.count; i++)
        if (kt_staging_emit_label(staging, kineto->process_index, kineto->labels.items[i].tid,
                                  kineto->labels.items[i].name) < 0)
            return -1;

    process->start_ns = kt_staging_unix_time(staging, process->start_ns);
    process->end_ns = staging->last_ns;
    process->ending = outcome.cut ? nullptr : KT_IMPORTED_ENDING;
    if (!kt_catalog_update_process(catalog, kineto->process_index, process))
        return kt_fail_nomem(staging->err);
    return report_losses(kineto, &outcome);
}

int kt_import_kineto(const struct kt_import *import, struct kt_error *err)
{
    struct kineto *kineto = calloc(1, sizeof *kineto);
    if (!kineto)
        return kt_fail_nomem(err);
    kineto->process = kt_unknown_process;
    kineto->process.recorder = "pytorch";
    for (uint32_t device = 0; device < KT_MAX_IMPORTED_DEVICES; device++) {
        kineto->devices[device].gpu = kt_unknown_gpu;
        kineto->devices[device].gpu.device = device;
        kineto->devices[device].index = KT_UNKNOWN;
    }
    int status = kt_staging_init(&kineto->staging, import, err);
    if (status == 0)
        status = import_file(kineto);
    kt_stalls_clear(&kineto->stalls);
    kt_staging_clear(&kineto->staging);
    free(kineto->labels.items);
    free(kineto);
    return status;
}
