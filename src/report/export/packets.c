#include "report/export/packets.h"

#include <string.h>

#include "analysis/must.h"
#include "base/relay.h"
#include "perfetto.pb-c.h"

enum {
    SEQUENCE = 1,
    BATCH_SLICES = 1024,
    BATCH_ARGUMENTS = 8 * BATCH_SLICES,
    BATCH_DEFINITION_BYTES = 1 << 16,
    MOST_SLICE_BYTES = 256 + 32 * KT_MOST_ARGUMENTS,
};

struct argument {
    uint32_t name;
    bool is_text;
    int64_t value;
};

/* Slices go to a second thread, and come back packed. */
struct batch {
    size_t slice_count, argument_count;
    struct entry {
        struct kt_slice slice;
        size_t arguments_end, definitions_end; /* Of those up to it. */
    } entries[BATCH_SLICES];
    struct argument arguments[BATCH_ARGUMENTS];
    KT_ARRAY(uint8_t) definitions; /* Packed at once, since their texts do not last. */
    KT_ARRAY(uint8_t) packed;
};

struct kt_packets {
    struct kt_report *report;
    struct kt_map interned; /* By table and address. */
    uint64_t last_numbers[KT_ARGUMENT_TEXTS + 1];
    bool has_defined;
    struct kt_relay *relay;
    struct batch *batch;
};

/* One slice's messages, which are filled in again for each. */
struct messages {
    Pf__EventPacket edges[2], *edge_list[2];
    Pf__TrackEvent events[2];
    Pf__DebugAnnotation arguments[KT_MOST_ARGUMENTS], *argument_list[KT_MOST_ARGUMENTS];
};

static void init_messages(struct messages *messages)
{
    for (size_t i = 0; i < KT_COUNT(messages->edges); i++) {
        Pf__EventPacket *edge = messages->edge_list[i] = &messages->edges[i];
        pf__event_packet__init(edge);
        pf__track_event__init(&messages->events[i]);
        edge->trusted_packet_sequence_id = SEQUENCE;
        edge->sequence_flags = PF__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE;
        edge->track_event = &messages->events[i];
    }
    for (size_t i = 0; i < KT_MOST_ARGUMENTS; i++) {
        pf__debug_annotation__init(&messages->arguments[i]);
        messages->argument_list[i] = &messages->arguments[i];
    }
    messages->events[0].debug_annotations = messages->argument_list;
    messages->events[0].has_category_iids = messages->events[0].has_name_iid = true;
    messages->events[1].type = PF__TRACK_EVENT__TYPE__SLICE_END;
}

static void fill_arguments(struct messages *messages, const struct argument *arguments,
                           size_t count)
{
    messages->events[0].n_debug_annotations = count;
    for (size_t i = 0; i < count; i++) {
        Pf__DebugAnnotation *annotation = &messages->arguments[i];
        annotation->name_iid = arguments[i].name;
        annotation->has_int_value = !arguments[i].is_text;
        annotation->has_string_value_iid = arguments[i].is_text;
        annotation->int_value = arguments[i].value;
        annotation->string_value_iid = (uint64_t)arguments[i].value;
    }
}

static size_t pack_slice(struct messages *messages, const struct kt_slice *slice, uint8_t *out)
{
    bool is_instant = slice->end_ns == KT_NO_TIME;
    Pf__TrackEvent *event = &messages->events[0];
    event->type = is_instant ? PF__TRACK_EVENT__TYPE__INSTANT : PF__TRACK_EVENT__TYPE__SLICE_BEGIN;
    event->track_uuid = messages->events[1].track_uuid = slice->track;
    event->category_iids = slice->category;
    event->name_iid = slice->name;
    event->flow_ids = slice->flow;
    event->has_flow_ids = slice->flow != 0;
    messages->edges[0].timestamp = (uint64_t)kt_max(slice->start_ns, 0);
    messages->edges[1].timestamp = (uint64_t)kt_max(slice->end_ns, 0);

    Pf__Events trace = PF__EVENTS__INIT;
    trace.packet = messages->edge_list;
    trace.n_packet = is_instant || slice->end_ns == KT_NEVER_ENDS ? 1 : 2;
    return protobuf_c_message_pack(&trace.base, out);
}

static void pack_batch(void *, void *memory)
{
    struct batch *batch = memory;
    struct messages messages;
    init_messages(&messages);
    size_t argument = 0, defined = 0;
    for (size_t i = 0; i <= batch->slice_count; i++) {
        const struct entry *entry = i < batch->slice_count ? &batch->entries[i] : nullptr;
        const size_t length = (entry ? entry->definitions_end : batch->definitions.count) - defined;
        kt_must(KT_RESERVE(batch->packed, batch->packed.count + length + MOST_SLICE_BYTES));
        uint8_t *out = batch->packed.items + batch->packed.count;
        if (length)
            out = mempcpy(out, batch->definitions.items + defined, length);
        defined += length;
        if (entry) {
            fill_arguments(&messages, batch->arguments + argument, entry->arguments_end - argument);
            argument = entry->arguments_end;
            out += pack_slice(&messages, &entry->slice, out);
        }
        batch->packed.count = (size_t)(out - batch->packed.items);
    }
    batch->slice_count = batch->argument_count = batch->definitions.count = 0;
}

struct kt_packets *kt_packets_create(struct kt_report *report)
{
    struct kt_packets *packets = KT_NEW(struct kt_packets);
    packets->report = report;
    packets->relay = kt_relay_create(sizeof(struct batch), pack_batch, nullptr);
    kt_must(packets->relay != nullptr);
    packets->batch = kt_relay_borrow_batch(packets->relay);
    return packets;
}

static void pass_batch(struct kt_packets *packets)
{
    struct batch *batch = packets->batch = kt_relay_pass(packets->relay);
    if (batch->packed.count)
        kt_export_write(packets->report, batch->packed.items, batch->packed.count);
    batch->packed.count = 0;
}

void kt_packets_flush(struct kt_packets *packets)
{
    for (size_t i = 0; i < KT_RELAY_BATCHES; i++)
        pass_batch(packets);
}

static void release_batch(void *memory)
{
    struct batch *batch = memory;
    free(batch->definitions.items);
    free(batch->packed.items);
}

void kt_packets_destroy(struct kt_packets *packets)
{
    kt_relay_destroy(packets->relay, release_batch);
    kt_map_clear(&packets->interned, free);
    free(packets);
}

static void put_definition(struct kt_packets *packets, Pf__InternedData *interned,
                           Pf__TrackDescriptor *track)
{
    Pf__DefinitionPacket packet = PF__DEFINITION_PACKET__INIT;
    packet.trusted_packet_sequence_id = SEQUENCE;
    packet.sequence_flags = packets->has_defined
                                ? PF__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE
                                : PF__SEQUENCE_FLAGS__SEQ_INCREMENTAL_STATE_CLEARED;
    packet.interned_data = interned;
    packet.track_descriptor = track;
    packets->has_defined = true;
    Pf__Definitions trace = PF__DEFINITIONS__INIT;
    trace.packet = &packet;
    struct batch *batch = packets->batch;
    const size_t at = batch->definitions.count;
    kt_must(KT_RESERVE(batch->definitions, at + pf__definitions__get_packed_size(&trace)));
    batch->definitions.count += pf__definitions__pack(&trace, batch->definitions.items + at);
}

uint64_t kt_packets_define(struct kt_packets *packets, enum kt_interned table, const char *text)
{
    Pf__Interned entry = PF__INTERNED__INIT;
    entry.iid = ++packets->last_numbers[table];
    entry.text = (char *)text;
    Pf__InternedData data = PF__INTERNED_DATA__INIT;
    Pf__Interned **const fields[] = {&data.event_categories, &data.event_names,
                                     &data.debug_annotation_names,
                                     &data.debug_annotation_string_values};
    *fields[table] = &entry;
    put_definition(packets, &data, nullptr);
    return entry.iid;
}

uint64_t kt_packets_intern(struct kt_packets *packets, enum kt_interned table, const char *text)
{
    uint64_t *number = kt_map_get(&packets->interned, table, (uintptr_t)text);
    if (!number) {
        number = KT_NEW(uint64_t);
        *number = kt_packets_define(packets, table, text);
        kt_must(kt_map_put(&packets->interned, table, (uintptr_t)text, number));
    }
    return *number;
}

void kt_packets_describe(struct kt_packets *packets, const struct kt_track_facts *facts)
{
    Pf__ProcessDescriptor process = PF__PROCESS_DESCRIPTOR__INIT;
    Pf__ThreadDescriptor thread = PF__THREAD_DESCRIPTOR__INIT;
    Pf__TrackDescriptor track = PF__TRACK_DESCRIPTOR__INIT;
    track.uuid = facts->track;
    process.pid = thread.pid = (int32_t)facts->pid;
    thread.tid = (int32_t)facts->tid;
    if (facts->tid) {
        thread.thread_name = (char *)facts->name;
        track.thread = &thread;
    } else if (facts->pid) {
        process.process_name = (char *)facts->name;
        track.process = &process;
    } else {
        track.name = (char *)facts->name;
        track.parent_uuid = facts->parent;
        track.has_parent_uuid = facts->parent != 0;
    }
    put_definition(packets, nullptr, &track);
}

static void add_argument(struct kt_packets *packets, struct argument argument)
{
    packets->batch->arguments[packets->batch->argument_count++] = argument;
}

void kt_packets_add_number(struct kt_packets *packets, uint64_t name, int64_t value)
{
    add_argument(packets, (struct argument){(uint32_t)name, false, value});
}

void kt_packets_add_text(struct kt_packets *packets, uint64_t name, uint64_t text)
{
    add_argument(packets, (struct argument){(uint32_t)name, true, (int64_t)text});
}

void kt_packets_put(struct kt_packets *packets, const struct kt_slice *slice)
{
    struct batch *batch = packets->batch;
    batch->entries[batch->slice_count++] =
        (struct entry){*slice, batch->argument_count, batch->definitions.count};
    if (batch->slice_count == BATCH_SLICES ||
        batch->argument_count > BATCH_ARGUMENTS - KT_MOST_ARGUMENTS ||
        batch->definitions.count >= BATCH_DEFINITION_BYTES)
        pass_batch(packets);
}
