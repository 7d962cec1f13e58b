#include "activity.h"

#include <stdlib.h>

#include "buffers.h"
#include "call_log.h"
#include "clock.h"
#include "correlation.h"
#include "drops.h"
#include "fit.h"
#include "records.h"
#include "session.h"
#include "streams.h"

enum { MAX_DEVICES = 64, MAX_ABANDONED = 4096, FOLLOWED_STREAMS = 256 };

constexpr int64_t FALSE_LEAD_NS = 100 * KT_MILLISECOND;

/* A record's note. Above these bits is how often its correlation id had wrapped when it was first
 * seen, since a kernel can outlast a wrap. */
enum { SEEN = 1, WRITTEN = 2, NO_CORRELATION = 4, NOTE_BITS = 3 };

struct pass {
    struct kt_writer *writer;
    const struct kt_buffer *buffer;
    bool is_last, declare_open;
    int64_t now_ns;
    size_t unfinished;
};

static uint64_t kernel_count;

/* A GPU goes into the trace once it is both described and used. */
static struct device {
    struct kt_gpu gpu;
    char uuid[KT_UUID_BYTES];
    bool is_used;
} devices[MAX_DEVICES];

/* Operations that CUPTI returned without times. A fault or a reset cut them off, so they stay open,
 * unless later work in their stream finishes and shows that only the times were lost. */
static struct abandoned {
    struct kt_event event;
    char *name;
} abandoned[MAX_ABANDONED];
static size_t abandoned_count;

static struct progress {
    uint32_t stream;
    uint64_t correlation; /* Of its last operation to finish. */
} progress[FOLLOWED_STREAMS];

static void note_resource(struct kt_writer *writer, const CUpti_Activity *activity)
{
    kt_record_note_stream(activity);
    struct device found;
    if (!kt_record_read_gpu(activity, &found.gpu, found.uuid) || found.gpu.device >= MAX_DEVICES)
        return;
    struct device *device = &devices[found.gpu.device];
    found.gpu.uuid = device->uuid;
    found.is_used = device->is_used;
    *device = found;
    if (device->is_used)
        kt_writer_set_gpu(writer, &device->gpu);
}

static bool cannot_be_joined(const struct kt_event *event)
{
    return event->graph != KT_UNKNOWN && !kt_session_joins_graph_nodes();
}

static void write_operation(struct kt_writer *writer, struct kt_event *event, const char *name)
{
    struct device *device = event->device < MAX_DEVICES ? &devices[event->device] : nullptr;
    if (device && !device->is_used) {
        device->is_used = true;
        if (device->gpu.uuid)
            kt_writer_set_gpu(writer, &device->gpu);
    }
    event->stream_kind = kt_stream_kind(event->stream);
    if (event->kind == KT_KERNEL)
        event->blocks_per_sm = kt_fit_of(event, name);
    if (cannot_be_joined(event))
        event->correlation = KT_UNKNOWN64;
    kt_writer_add(writer, event, name);
}

static void note_unfinished(struct pass *pass, struct kt_event *event, const char *name)
{
    pass->unfinished++;
    event->start_ns = pass->now_ns;
    event->end_ns = KT_NO_TIME;
    if (pass->declare_open)
        write_operation(pass->writer, event, name);
}

static void abandon(struct pass *pass, const struct kt_record *record)
{
    pass->unfinished++;
    if (abandoned_count == MAX_ABANDONED)
        kt_count_drops(KT_DROP_OPERATIONS_NO_TIMES, 1);
    else
        abandoned[abandoned_count++] =
            (struct abandoned){record->event, record->name ? strdup(record->name) : nullptr};
}

static struct progress *progress_of(const struct kt_event *event)
{
    return &progress[event->stream % FOLLOWED_STREAMS];
}

static void drop_overtaken(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < abandoned_count; i++) {
        const struct kt_event *event = &abandoned[i].event;
        const struct progress *latest = progress_of(event);
        if (latest->stream == event->stream && latest->correlation > event->correlation)
            free(abandoned[i].name);
        else
            abandoned[kept++] = abandoned[i];
    }
    kt_count_drops(KT_DROP_OPERATIONS_NO_TIMES, abandoned_count - kept);
    abandoned_count = kept;
}

/* What CUPTI does on its own thread or on the worker holds nothing up, and never ceases. */
static bool is_background_chore(const struct kt_event *overhead)
{
    return overhead->overhead == KT_OVERHEAD_PROFILER && overhead->tid != KT_UNKNOWN &&
           !kt_call_log_has_thread(overhead->tid);
}

/* False, with nothing written, unless the record has times that can be true. */
static bool write_finished(struct pass *pass, struct kt_record *record)
{
    struct kt_event *event = &record->event;
    event->start_ns = kt_clock_from_wall(record->start);
    event->end_ns = kt_clock_from_wall(record->end);
    if (event->start_ns == KT_NO_TIME || event->end_ns < event->start_ns)
        return false;
    if (event->kind != KT_OVERHEAD) {
        /* While it settles after a step back, CUPTI gives one time for everything. */
        if (event->end_ns == event->start_ns && kt_clock_last_step().size_ns < 0)
            return false;
        /* The reader knows a false start by the operation's call, which this one will lack. */
        if (cannot_be_joined(event) && event->start_ns < pass->buffer->lent_ns - FALSE_LEAD_NS)
            return false;
        kernel_count += event->kind == KT_KERNEL;
        if (event->correlation != KT_UNKNOWN64)
            *progress_of(event) = (struct progress){event->stream, event->correlation};
        write_operation(pass->writer, event, record->name);
    } else if (!is_background_chore(event)) {
        kt_writer_add(pass->writer, event, record->name);
    }
    return true;
}

static uint32_t first_note(uint32_t id)
{
    uint64_t correlation = kt_correlation_of_record(id);
    return SEEN | (correlation == KT_UNKNOWN64 ? NO_CORRELATION
                                               : (uint32_t)(correlation >> 32) << NOTE_BITS);
}

static uint64_t correlation_by_note(uint32_t id, uint32_t note)
{
    if (note & NO_CORRELATION) /* CUPTI may not have filled it in at first. */
        return id ? kt_correlation_of_record(id) : KT_UNKNOWN64;
    return (uint64_t)(note >> NOTE_BITS) << 32 | id;
}

static void take_returned_record(struct pass *pass, const CUpti_Activity *activity, uint32_t note)
{
    struct kt_record record;
    if (!kt_record_read(activity, &record)) {
        note_resource(pass->writer, activity);
        return;
    }
    record.event.correlation =
        correlation_by_note(record.correlation, note ? note : first_note(record.correlation));
    if (write_finished(pass, &record) || record.event.kind == KT_OVERHEAD ||
        (pass->buffer->predates_recording && record.end))
        return;
    /* A launch that was under way as CUPTI started can be half recorded. */
    if (!pass->is_last && kt_correlation_predates_recording(record.event.correlation))
        return;
    if (record.start && record.end && record.end != UINT64_MAX)
        kt_count_drops(KT_DROP_OPERATIONS_BAD_TIMES, 1);
    else if (pass->is_last)
        note_unfinished(pass, &record.event, record.name);
    else
        abandon(pass, &record);
}

static bool read_returned(const struct kt_buffer *buffer, void *context)
{
    struct pass *pass = context;
    size_t unfinished_before = pass->unfinished;
    pass->buffer = buffer;
    CUpti_Activity *activity = nullptr;
    for (size_t i = 0; kt_record_next_returned(buffer->bytes, buffer->length, &activity); i++) {
        uint32_t note = buffer->notes && i < KT_MAX_BUFFER_RECORDS ? buffer->notes[i] : 0;
        if (!(note & WRITTEN))
            take_returned_record(pass, activity, note);
        kt_record_release(activity);
    }
    return pass->unfinished == unfinished_before;
}

static void take_held_record(struct pass *pass, const CUpti_Activity *activity, uint32_t *note)
{
    struct kt_record record;
    bool is_event = kt_record_read(activity, &record);
    bool is_operation = is_event && record.event.kind != KT_OVERHEAD;
    if (!*note) {
        *note = first_note(record.correlation);
        pass->unfinished += is_operation;
        return;
    }
    record.event.correlation = correlation_by_note(record.correlation, *note);
    if (!is_event && !record.is_incomplete)
        note_resource(pass->writer, activity);
    if (!record.is_incomplete && (!is_event || write_finished(pass, &record)))
        *note |= WRITTEN;
    else if (is_operation)
        note_unfinished(pass, &record.event, record.name);
}

static bool read_held(const struct kt_buffer *buffer, void *context)
{
    struct pass *pass = context;
    pass->buffer = buffer;
    CUpti_Activity *activity = nullptr;
    for (size_t i = 0;
         i < KT_MAX_BUFFER_RECORDS && kt_record_next_held(buffer->bytes, buffer->length, &activity);
         i++)
        if (!(buffer->notes[i] & WRITTEN))
            take_held_record(pass, activity, &buffer->notes[i]);
    return true;
}

static struct pass begin_pass(struct kt_writer *writer, bool declare_open)
{
    return (struct pass){.writer = writer, .declare_open = declare_open, .now_ns = kt_now()};
}

static void declare_abandoned(const struct pass *pass)
{
    drop_overtaken();
    struct pass uncounted = *pass; /* No one need wait for these. */
    for (size_t i = 0; i < abandoned_count; i++)
        note_unfinished(&uncounted, &abandoned[i].event, abandoned[i].name);
}

void kt_activity_start(void)
{
    while (abandoned_count)
        free(abandoned[--abandoned_count].name);
    memset(devices, 0, sizeof devices);
    memset(progress, 0, sizeof progress);
    kernel_count = 0;
}

void kt_activity_drain(struct kt_writer *writer)
{
    struct pass pass = begin_pass(writer, false);
    kt_buffers_drain_returned(read_returned, &pass);
}

size_t kt_activity_look_ahead(struct kt_writer *writer, bool declare_open)
{
    struct pass pass = begin_pass(writer, declare_open);
    declare_abandoned(&pass);
    kt_buffers_visit_held(read_held, &pass);
    return pass.unfinished;
}

size_t kt_activity_drain_last(struct kt_writer *writer, bool declare_open)
{
    struct pass pass = begin_pass(writer, declare_open);
    pass.is_last = true;
    declare_abandoned(&pass);
    kt_buffers_drain_returned(read_returned, &pass);
    return pass.unfinished;
}

uint64_t kt_activity_count_kernels(void)
{
    return kernel_count;
}
