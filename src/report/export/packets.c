#include "report/export/packets.h"

#include "analysis/must.h"
#include "perfetto.pb-c.h"

enum {
    SEQUENCE = 1,
    BUFFER_BYTES = 1 << 18,
    MOST_SLICE_BYTES = 256 + 32 * KT_MOST_ARGUMENTS,
};

struct kt_packets {
    struct kt_report *report;
    struct kt_map interned; /* By table and address. */
    uint64_t last_numbers[KT_ARGUMENT_TEXTS + 1];
    bool has_defined;

    /* One slice's messages, which are filled in again for each. */
    Pf__EventPacket edges[2], *edge_list[2];
    Pf__TrackEvent events[2];
    Pf__DebugAnnotation arguments[KT_MOST_ARGUMENTS], *argument_list[KT_MOST_ARGUMENTS];

    KT_ARRAY(uint8_t) buffer;
};

struct kt_packets *kt_packets_create(struct kt_report *report)
{
    struct kt_packets *packets = KT_NEW(struct kt_packets);
    packets->report = report;
    for (size_t i = 0; i < KT_COUNT(packets->edges); i++) {
        Pf__EventPacket *edge = packets->edge_list[i] = &packets->edges[i];
        pf__event_packet__init(edge);
        pf__track_event__init(&packets->events[i]);
        edge->trusted_packet_sequence_id = SEQUENCE;
        edge->sequence_flags = PF__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE;
        edge->track_event = &packets->events[i];
    }
    for (size_t i = 0; i < KT_MOST_ARGUMENTS; i++) {
        pf__debug_annotation__init(&packets->arguments[i]);
        packets->argument_list[i] = &packets->arguments[i];
    }
    packets->events[0].debug_annotations = packets->argument_list;
    packets->events[0].has_category_iids = packets->events[0].has_name_iid = true;
    packets->events[1].type = PF__TRACK_EVENT__TYPE__SLICE_END;
    return packets;
}

void kt_packets_flush(struct kt_packets *packets)
{
    kt_export_write(packets->report, packets->buffer.items, packets->buffer.count);
    packets->buffer.count = 0;
}

void kt_packets_destroy(struct kt_packets *packets)
{
    kt_map_clear(&packets->interned, free);
    free(packets->buffer.items);
    free(packets);
}

static void pack(struct kt_packets *packets, const ProtobufCMessage *message, size_t most_bytes)
{
    kt_must(KT_RESERVE(packets->buffer, packets->buffer.count + most_bytes));
    packets->buffer.count +=
        protobuf_c_message_pack(message, packets->buffer.items + packets->buffer.count);
    if (packets->buffer.count >= BUFFER_BYTES)
        kt_packets_flush(packets);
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
    pack(packets, &trace.base, pf__definitions__get_packed_size(&trace));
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
    put_definition(packets, &data, NULL);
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
    put_definition(packets, NULL, &track);
}

static Pf__DebugAnnotation *add_argument(struct kt_packets *packets, uint64_t name, bool is_text)
{
    Pf__DebugAnnotation *argument = &packets->arguments[packets->events[0].n_debug_annotations++];
    argument->name_iid = (uint32_t)name;
    argument->has_int_value = !is_text;
    argument->has_string_value_iid = is_text;
    return argument;
}

void kt_packets_add_number(struct kt_packets *packets, uint64_t name, int64_t value)
{
    add_argument(packets, name, false)->int_value = value;
}

void kt_packets_add_text(struct kt_packets *packets, uint64_t name, uint64_t text)
{
    add_argument(packets, name, true)->string_value_iid = text;
}

void kt_packets_put(struct kt_packets *packets, const struct kt_slice *slice)
{
    bool is_instant = slice->end_ns == KT_NO_TIME;
    Pf__TrackEvent *event = &packets->events[0];
    event->type = is_instant ? PF__TRACK_EVENT__TYPE__INSTANT : PF__TRACK_EVENT__TYPE__SLICE_BEGIN;
    event->track_uuid = packets->events[1].track_uuid = slice->track;
    event->category_iids = slice->category;
    event->name_iid = slice->name;
    event->flow_ids = slice->flow;
    event->has_flow_ids = slice->flow != 0;
    packets->edges[0].timestamp = (uint64_t)kt_max(slice->start_ns, 0);
    packets->edges[1].timestamp = (uint64_t)kt_max(slice->end_ns, 0);

    Pf__Events trace = PF__EVENTS__INIT;
    trace.packet = packets->edge_list;
    trace.n_packet = is_instant || slice->end_ns == KT_NEVER_ENDS ? 1 : 2;
    pack(packets, &trace.base, MOST_SLICE_BYTES);
    event->n_debug_annotations = 0;
}
