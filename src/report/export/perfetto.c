/* The whole trace as Perfetto's track events. docs/exports.md lists the slices and arguments. */

#include <string.h>

#include "analysis/must.h"
#include "report/export/tracks.h"
#include "report/losses.h"

/* Each list is interned first and in order, so these are the texts' numbers. */
enum category { IDLE = KT_MARK + 1, UNFINISHED, LOSS };
static const char *const categories[] = {
    [KT_CALL] = "call",     [KT_KERNEL] = "kernel",      [KT_COPY] = "copy",
    [KT_MEMSET] = "memset", [KT_OVERHEAD] = "overhead",  [KT_RANGE] = "range",
    [KT_MARK] = "mark",     [UNFINISHED] = "unfinished", [IDLE] = "idle",
    [LOSS] = "loss",
};

enum argument {
    CORRELATION = 1,
    FULL_NAME,
    SHAPE,
    BYTES,
    GRAPH,
    ERROR,
    DELAY,
    BLOCKED,
    CAUSE,
    WAITED_FOR,
    RESOURCE,
    SLOW_CALL,
    ENDED_BY,
    LAST_SEEN,
    DESCRIPTION,
    FIRST_PART, /* Then one for each cause. */
};
static const char *const arguments[FIRST_PART] = {
    [CORRELATION] = "correlation",
    [FULL_NAME] = "full_name",
    [SHAPE] = "shape",
    [BYTES] = "bytes",
    [GRAPH] = "graph",
    [ERROR] = "error",
    [DELAY] = "delay_ns",
    [BLOCKED] = "blocked_ns",
    [CAUSE] = "cause",
    [WAITED_FOR] = "waited_for",
    [RESOURCE] = "resource",
    [SLOW_CALL] = "slow_call",
    [ENDED_BY] = "ended_by",
    [LAST_SEEN] = "last_seen_ns",
    [DESCRIPTION] = "description",
};
static_assert(FIRST_PART + KT_CAUSES <= KT_MOST_ARGUMENTS, "a slice can take every argument");

enum { RECENT_SHAPES = 1 << 14 };

struct shape {
    uint32_t grid[3], block[3], registers, shared_bytes;
};

/* The numbers of the texts for a kernel's or a call's name; 0 for none. */
struct title {
    uint64_t brief, full;
};

struct perfetto {
    struct kt_packets *packets;
    struct kt_tracks *tracks;
    struct kt_export_backdrop backdrop;
    KT_ARRAY(struct title) titles; /* By name. */
    struct {
        struct shape shape;
        uint64_t text;
    } shapes[RECENT_SHAPES];
};

static void begin(struct kt_report *report)
{
    struct perfetto *perfetto = report->state = KT_NEW(struct perfetto);
    struct kt_packets *packets = perfetto->packets = kt_packets_create(report);
    perfetto->tracks = kt_tracks_create(report, packets);
    for (size_t i = 1; i < KT_COUNT(categories); i++)
        kt_packets_define(packets, KT_CATEGORIES, categories[i]);
    for (size_t i = 1; i < KT_COUNT(arguments); i++)
        kt_packets_define(packets, KT_ARGUMENT_NAMES, arguments[i]);
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++) {
        kt_packets_define(packets, KT_ARGUMENT_NAMES, kt_export_part_name(cause).text);
        kt_packets_define(packets, KT_ARGUMENT_TEXTS, kt_cause_name(cause));
        kt_packets_define(packets, KT_SLICE_NAMES, kt_cause_name(cause));
    }
}

static uint64_t text_of_cause(enum kt_cause cause)
{
    return (uint64_t)cause + 1;
}

static uint64_t slice_name(struct perfetto *perfetto, const char *text)
{
    return kt_packets_intern(perfetto->packets, KT_SLICE_NAMES, text);
}

/* Also adds the full name as an argument, if it says more. */
static uint64_t name_work(struct kt_report *report, uint32_t kind, uint32_t index)
{
    struct perfetto *perfetto = report->state;
    if (index == KT_UNKNOWN || kind > KT_KERNEL)
        return slice_name(perfetto, categories[kind]);
    kt_must(KT_RESERVE(perfetto->titles, index + (size_t)1));
    struct title *title = &perfetto->titles.items[index];
    if (!title->brief) {
        const struct kt_name *name = kt_names_borrow(&report->names, index);
        title->brief = kt_packets_define(perfetto->packets, KT_SLICE_NAMES, name->brief);
        if (strcmp(name->brief, name->full) != 0)
            title->full = kt_packets_define(perfetto->packets, KT_ARGUMENT_TEXTS, name->full);
    }
    if (title->full)
        kt_packets_add_text(perfetto->packets, FULL_NAME, title->full);
    return title->brief;
}

static const char *name_copy(const struct kt_event *copy)
{
    static const char *const names[] = {
        "copy",
        [KT_HOST_TO_DEVICE] = "copy to device",
        [KT_DEVICE_TO_HOST] = "copy to host",
        [KT_DEVICE_TO_DEVICE] = "copy within device",
        [KT_HOST_TO_HOST] = "copy within host",
        [KT_PEER_TO_PEER] = "copy between devices",
    };
    return names[copy->direction < KT_COUNT(names) ? copy->direction : 0];
}

static void add_known(struct perfetto *perfetto, enum argument name, uint64_t value)
{
    if (value != KT_UNKNOWN64)
        kt_packets_add_number(perfetto->packets, name, (int64_t)value);
}

static void add_parts(struct perfetto *perfetto, const struct kt_parts *parts)
{
    for (unsigned i = 0; i < parts->count; i++)
        kt_packets_add_number(perfetto->packets, FIRST_PART + parts->causes[i], parts->ns[i]);
}

static void add_causes(struct perfetto *perfetto, enum argument total, int64_t ns,
                       const struct kt_parts *parts, uint64_t waited_for)
{
    kt_packets_add_number(perfetto->packets, total, ns);
    if (parts->count)
        kt_packets_add_text(perfetto->packets, CAUSE, text_of_cause(kt_parts_largest(parts)));
    add_known(perfetto, WAITED_FOR, waited_for);
    add_parts(perfetto, parts);
}

static uint64_t define_shape(struct perfetto *perfetto, const struct shape *shape)
{
    char text[192];
    int length =
        snprintf(text, sizeof text, "grid %ux%ux%u, block %ux%ux%u", shape->grid[0], shape->grid[1],
                 shape->grid[2], shape->block[0], shape->block[1], shape->block[2]);
    if (shape->registers != KT_UNKNOWN && shape->shared_bytes != KT_UNKNOWN)
        snprintf(text + length, sizeof text - (size_t)length, ", %u registers, %u bytes shared",
                 shape->registers, shape->shared_bytes);
    return kt_packets_define(perfetto->packets, KT_ARGUMENT_TEXTS, text);
}

/* As one text, which costs an eighth of what its numbers would. */
static void add_shape(struct perfetto *perfetto, const struct kt_event *kernel)
{
    struct shape shape = {.registers = kernel->registers,
                          .shared_bytes = kernel->static_shared_bytes};
    if (shape.shared_bytes != KT_UNKNOWN && kernel->dynamic_shared_bytes != KT_UNKNOWN)
        shape.shared_bytes += kernel->dynamic_shared_bytes;
    uint32_t hash = shape.registers * 31 + shape.shared_bytes;
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = kernel->grid[axis];
        shape.block[axis] = kernel->block[axis];
        if (shape.grid[axis] == KT_UNKNOWN || shape.block[axis] == KT_UNKNOWN)
            return;
        hash = ((hash * 0x9e3779b1U + shape.grid[axis]) * 0x9e3779b1U) + shape.block[axis];
    }
    size_t at = (hash * 0x9e3779b1U >> 16) % RECENT_SHAPES;
    if (!perfetto->shapes[at].text ||
        memcmp(&perfetto->shapes[at].shape, &shape, sizeof shape) != 0) {
        perfetto->shapes[at].shape = shape;
        perfetto->shapes[at].text = define_shape(perfetto, &shape);
    }
    kt_packets_add_text(perfetto->packets, SHAPE, perfetto->shapes[at].text);
}

static uint64_t flow_of(uint32_t process, uint64_t correlation)
{
    return correlation == KT_UNKNOWN64 ? 0 : ((uint64_t)process + 1) << 44 ^ correlation;
}

static void put(struct perfetto *perfetto, struct kt_row_key row, struct kt_slice slice)
{
    slice.track = kt_tracks_place(perfetto->tracks, row, slice.start_ns, slice.end_ns);
    kt_packets_put(perfetto->packets, &slice);
}

static void put_operation(struct kt_report *report, const struct kt_operation *operation)
{
    struct perfetto *perfetto = report->state;
    const struct kt_event *event = operation->event;
    const struct kt_call *call = operation->call;
    uint64_t name = event->kind == KT_COPY ? slice_name(perfetto, name_copy(event))
                                           : name_work(report, event->kind, event->name);
    add_known(perfetto, CORRELATION, event->correlation);
    add_known(perfetto, BYTES, event->bytes);
    add_shape(perfetto, event);
    if (event->graph != KT_UNKNOWN)
        add_known(perfetto, GRAPH, event->graph);
    if (call)
        add_causes(perfetto, DELAY, event->start_ns - call->start_ns, &operation->delay,
                   kt_export_waited_for(operation));
    const char *resource = kt_resource_name(operation->resource);
    if (resource)
        kt_packets_add_text(perfetto->packets, RESOURCE,
                            kt_packets_intern(perfetto->packets, KT_ARGUMENT_TEXTS, resource));
    put(perfetto, (struct kt_row_key){KT_ROW_STREAM, event->process, event->stream, event->device},
        (struct kt_slice){0, event->kind, name,
                          call ? flow_of(call->process, call->correlation) : 0, event->start_ns,
                          event->end_ns});
}

static void put_gap(struct kt_report *report, const struct kt_operation *ended_by)
{
    struct perfetto *perfetto = report->state;
    const struct kt_event *event = ended_by->event;
    enum kt_cause cause = kt_parts_largest(&ended_by->idle.parts);
    add_known(perfetto, ENDED_BY, event->correlation);
    add_known(perfetto, SLOW_CALL, kt_export_correlation_of(&ended_by->idle.call));
    add_parts(perfetto, &ended_by->idle.parts);
    put(perfetto, (struct kt_row_key){KT_ROW_IDLE, 0, event->gpu, 0},
        (struct kt_slice){0, IDLE, text_of_cause(cause == KT_CAUSES ? KT_CAUSE_UNEXPLAINED : cause),
                          0, event->start_ns - ended_by->idle_ns, event->start_ns});
}

static void put_call(struct kt_report *report, const struct kt_call *call,
                     const struct kt_operation *)
{
    struct perfetto *perfetto = report->state;
    const struct kt_blockage *blockage = call->blockage;
    uint64_t name = name_work(report, KT_CALL, call->name);
    add_known(perfetto, CORRELATION, call->correlation);
    if (call->error && call->error != KT_UNKNOWN)
        add_known(perfetto, ERROR, call->error);
    if (blockage && !call->is_nested)
        add_causes(perfetto, BLOCKED, kt_call_blocked_ns(call), &blockage->parts,
                   kt_export_correlation_of(&blockage->lock_holder));
    kt_packets_put(perfetto->packets,
                   &(struct kt_slice){kt_tracks_take(perfetto->tracks, call), KT_CALL, name,
                                      flow_of(call->process, call->correlation), call->start_ns,
                                      call->end_ns});
}

static void put_remark(struct kt_report *report, const struct kt_event *event)
{
    struct kt_row_key row = {KT_ROW_RANGES, event->process, event->tid, event->detail};
    const char *name =
        event->name == KT_UNKNOWN ? categories[event->kind] : report->trace->names[event->name];
    if (event->kind == KT_OVERHEAD) {
        row = (struct kt_row_key){KT_ROW_OVERHEADS, event->process, event->tid, 0};
        name = kt_export_overhead_title(report, event);
        add_known(report->state, CORRELATION, event->correlation);
    } else if (event->flags & KT_UNNESTED) {
        row = (struct kt_row_key){KT_ROW_UNNESTED_RANGES, event->process, 0, event->detail};
    }
    int64_t end_ns = event->end_ns == KT_NO_TIME ? KT_NEVER_ENDS : event->end_ns;
    put(report->state, row,
        (struct kt_slice){0, event->kind, slice_name(report->state, name), 0, event->start_ns,
                          event->kind == KT_MARK ? KT_NO_TIME : end_ns});
}

static void take_event(struct kt_report *report, const struct kt_event *event)
{
    struct perfetto *perfetto = report->state;
    if (event->kind == KT_CALL && event->end_ns != KT_NO_TIME &&
        kt_export_takes_span(report, event))
        kt_tracks_book(perfetto->tracks, event);
    else if (event->kind >= KT_OVERHEAD && event->kind <= KT_MARK &&
             kt_export_takes(report, &perfetto->backdrop, event))
        put_remark(report, event);
}

/* A call is known to have begun. An operation is not, so it is an instant at its launch. */
static void put_unfinished(struct kt_report *report, const struct kt_unfinished *unfinished)
{
    struct perfetto *perfetto = report->state;
    const struct kt_work *work = &unfinished->work;
    bool is_call = work->kind == KT_CALL, has_call = unfinished->call_start_ns != KT_NO_TIME;
    uint64_t name = name_work(report, work->kind, work->name);
    add_known(perfetto, CORRELATION, work->correlation);
    if (unfinished->last_seen_ns != KT_NO_TIME)
        kt_packets_add_number(perfetto->packets, LAST_SEEN, unfinished->last_seen_ns);
    struct kt_row_key row = {is_call ? KT_ROW_STUCK_CALLS : KT_ROW_UNFINISHED, work->process,
                             is_call ? unfinished->tid : 0, 0};
    put(perfetto, row,
        (struct kt_slice){0, UNFINISHED, name, 0,
                          has_call ? unfinished->call_start_ns
                                   : kt_max(unfinished->last_seen_ns, 0),
                          is_call ? KT_NEVER_ENDS : KT_NO_TIME});
}

static void put_loss(struct kt_report *report, size_t index)
{
    struct perfetto *perfetto = report->state;
    const struct kt_loss *loss = &report->losses.items[index];
    char *description = kt_losses_describe(report, index);
    kt_packets_add_text(perfetto->packets, DESCRIPTION,
                        kt_packets_define(perfetto->packets, KT_ARGUMENT_TEXTS, description));
    free(description);
    /* One whose time is unknown could be anywhere. */
    int64_t from_ns = kt_max(loss->from_ns, 0);
    int64_t to_ns = loss->from_ns == KT_NO_TIME ? report->end_ns : loss->to_ns;
    put(perfetto, (struct kt_row_key){KT_ROW_LOSSES, 0, 0, 0},
        (struct kt_slice){0, LOSS, slice_name(perfetto, loss->kind ? loss->kind : categories[LOSS]),
                          0, from_ns, to_ns > from_ns ? to_ns : KT_NO_TIME});
}

static void end(struct kt_report *report)
{
    struct perfetto *perfetto = report->state;
    for (size_t i = 0; i < report->losses.count; i++)
        put_loss(report, i);
    kt_tracks_finish(perfetto->tracks);
    kt_packets_flush(perfetto->packets);
}

static void release(struct kt_report *report)
{
    struct perfetto *perfetto = report->state;
    kt_tracks_destroy(perfetto->tracks);
    kt_packets_destroy(perfetto->packets);
    free(perfetto->backdrop.chosen_until_ns.items);
    free(perfetto->titles.items);
    free(perfetto);
}

const struct kt_view kt_perfetto_view = {
    .name = "perfetto",
    .begin = begin,
    .on_event = take_event,
    .on_operation = put_operation,
    .on_gap = put_gap,
    .on_call = put_call,
    .on_unfinished = put_unfinished,
    .end = end,
    .release = release,
};
