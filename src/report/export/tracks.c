#include "report/export/tracks.h"

#include "analysis/must.h"
#include "base/heap.h"
#include "report/prose.h"

enum { MOST_NESTED = 200 }; /* Perfetto keeps a slice's depth in a byte. */

/* One track. The first of a row holds nested slices, and the others one at a time. */
struct lane {
    uint64_t track; /* 0 until it has been described. */
};

struct span {
    int64_t start_ns, end_ns;
};

struct row {
    struct kt_row_key key;
    uint32_t id; /* The pid or tid that Perfetto knows. */
    bool needs_new_name;
    struct lane first;
    KT_ARRAY(struct span) open; /* In the first lane, outermost first. */
    struct kt_heap others;      /* Lanes, by the end of their last slice. */
    uint64_t last_correlation;
};

/* Of a call that is not in its row's first lane. Those with the same times form a list. */
struct booking {
    struct lane *lane;
    struct booking *next;
};

struct kt_tracks {
    struct kt_report *report;
    struct kt_packets *packets;
    struct kt_map rows, bookings;
    KT_ARRAY(struct row *) in_order;
    struct kt_export_ids ids;
    uint64_t last_track;
};

struct kt_tracks *kt_tracks_create(struct kt_report *report, struct kt_packets *packets)
{
    struct kt_tracks *tracks = KT_NEW(struct kt_tracks);
    tracks->report = report;
    tracks->packets = packets;
    return tracks;
}

static void free_bookings(void *first)
{
    for (struct booking *booking = first, *next; booking; booking = next) {
        next = booking->next;
        free(booking);
    }
}

static void free_row(void *value)
{
    struct row *row = value;
    for (size_t i = 0; i < row->others.entries.count; i++)
        free(row->others.entries.items[i].item);
    free(row->others.entries.items);
    free(row->open.items);
    free(row);
}

void kt_tracks_destroy(struct kt_tracks *tracks)
{
    kt_map_clear(&tracks->rows, free_row);
    kt_map_clear(&tracks->bookings, free_bookings);
    kt_map_clear(&tracks->ids.owners, free);
    free((void *)tracks->in_order.items);
    free(tracks);
}

static struct row *find_row(struct kt_tracks *tracks, struct kt_row_key key)
{
    uint64_t scope = (uint64_t)key.kind << 32 | key.process;
    uint64_t rest = (uint64_t)key.detail << 32 | key.id;
    struct row *row = kt_map_get(&tracks->rows, scope, rest);
    if (!row) {
        row = KT_NEW(struct row);
        row->key = key;
        kt_must(kt_map_put(&tracks->rows, scope, rest, row) && KT_PUSH(tracks->in_order, row));
    }
    return row;
}

static const char *label_of(const struct kt_tracks *tracks, struct kt_row_key key)
{
    const struct kt_names *names = &tracks->report->names;
    if (key.kind == KT_ROW_STREAM)
        return kt_names_of_stream(names, key.process, key.id);
    return key.kind == KT_ROW_CALLS ? kt_names_of_thread(names, key.process, key.id) : nullptr;
}

static void add_id(struct kt_prose *name, const char *lead, uint32_t id)
{
    kt_prose_add(name, id == KT_UNKNOWN ? "%s ?" : "%s %u", lead, id);
}

/* The caller frees the result. */
static char *name_row(const struct kt_tracks *tracks, struct kt_row_key key, bool is_first)
{
    static const char *const plain[] = {
        [KT_ROW_CALLS] = "overlapping calls", [KT_ROW_STUCK_CALLS] = "unfinished calls",
        [KT_ROW_OVERHEADS] = "overheads",     [KT_ROW_UNFINISHED] = "unfinished work",
        [KT_ROW_LOSSES] = "losses",
    };
    const struct kt_trace *trace = tracks->report->trace;
    const char *label = label_of(tracks, key);
    struct kt_prose name;
    kt_prose_begin(&name);
    if (key.kind == KT_ROW_PROCESS) {
        const char *command = trace->processes[key.process].command;
        kt_prose_add(&name, "%s%s%s",
                     kt_names_describe_process(&tracks->report->names, key.process).text,
                     command ? ": " : "", command ? command : "");
    } else if (key.kind == KT_ROW_CALLS && is_first && label) {
        kt_prose_add(&name, "%s", label);
    } else if (key.kind == KT_ROW_CALLS && is_first) {
        add_id(&name, "thread", key.id);
    } else if (key.kind == KT_ROW_STREAM) {
        add_id(&name, "device", key.detail);
        add_id(&name, " stream", key.id);
        kt_prose_add(&name, "%s%s", label ? ": " : "", label ? label : "");
    } else if (key.kind == KT_ROW_RANGES || key.kind == KT_ROW_UNNESTED_RANGES) {
        bool has_domain = key.detail != KT_UNKNOWN;
        kt_prose_add(&name, "NVTX%s%s", has_domain ? " " : "",
                     has_domain ? trace->names[key.detail] : "");
    } else if (key.kind == KT_ROW_IDLE) {
        add_id(&name, "GPU", key.id);
        kt_prose_add(&name, " idle");
    } else {
        kt_prose_add(&name, "%s", plain[key.kind]);
    }
    return kt_prose_end(&name);
}

static void describe(struct kt_tracks *tracks, struct row *row, struct lane *lane,
                     struct kt_track_facts facts)
{
    char *name = name_row(tracks, row->key, lane == &row->first);
    if (!lane->track)
        lane->track = ++tracks->last_track;
    facts.track = lane->track;
    facts.name = name;
    kt_packets_describe(tracks->packets, &facts);
    free(name);
}

static struct row *describe_process(struct kt_tracks *tracks, uint32_t process)
{
    struct row *row = find_row(tracks, (struct kt_row_key){KT_ROW_PROCESS, process, 0, 0});
    if (!row->first.track) {
        row->id = kt_export_claim_id(&tracks->ids, process, kt_report_pid(tracks->report, process));
        describe(tracks, row, &row->first, (struct kt_track_facts){.pid = row->id});
    }
    return row;
}

static struct row *describe_thread(struct kt_tracks *tracks, uint32_t process, uint32_t tid)
{
    struct row *owner = describe_process(tracks, process);
    struct row *row = find_row(tracks, (struct kt_row_key){KT_ROW_CALLS, process, tid, 0});
    if (!row->id)
        row->id = kt_export_claim_id(&tracks->ids, process, tid);
    if (!row->first.track || row->needs_new_name)
        describe(tracks, row, &row->first,
                 (struct kt_track_facts){.pid = owner->id, .tid = row->id});
    row->needs_new_name = false;
    return row;
}

static void describe_lane(struct kt_tracks *tracks, struct row *row, struct lane *lane)
{
    struct kt_row_key key = row->key;
    const struct row *parent = key.kind < KT_ROW_PROCESS
                                   ? describe_thread(tracks, key.process, key.id)
                               : key.kind < KT_ROW_IDLE ? describe_process(tracks, key.process)
                                                        : nullptr;
    if (!parent || lane != &parent->first)
        describe(tracks, row, lane,
                 (struct kt_track_facts){.parent = parent ? parent->first.track : 0});
}

static uint64_t track_of(struct kt_tracks *tracks, struct row *row, struct lane *lane)
{
    if (!lane->track)
        describe_lane(tracks, row, lane);
    return lane->track;
}

/* Perfetto takes edges of one time in the order of the file. A `margin` of 1 keeps them apart,
 * for slices that are written in any order. */
static struct lane *choose_lane(struct row *row, struct span span, int64_t margin, size_t depth)
{
    int64_t free_by = span.start_ns - margin;
    while (row->open.count && row->open.items[row->open.count - 1].end_ns <= free_by)
        row->open.count--;
    const struct span *outer = row->open.count ? &row->open.items[row->open.count - 1] : nullptr;
    if (!outer || (row->open.count < depth && outer->start_ns <= free_by &&
                   span.end_ns <= outer->end_ns - margin)) {
        kt_must(KT_PUSH(row->open, span));
        return &row->first;
    }
    struct kt_heap_entry entry = {.key = span.end_ns};
    if (row->others.entries.count && kt_heap_top(&row->others)->key <= free_by) {
        entry.item = kt_heap_top(&row->others)->item;
        kt_heap_replace_top(&row->others, entry);
    } else {
        entry.item = KT_NEW(struct lane);
        kt_must(kt_heap_push(&row->others, entry));
    }
    return entry.item;
}

uint64_t kt_tracks_place(struct kt_tracks *tracks, struct kt_row_key key, int64_t start_ns,
                         int64_t end_ns)
{
    struct row *row = find_row(tracks, key);
    bool nests = key.kind < KT_ROW_PROCESS;
    struct span span = {start_ns, kt_max(start_ns, end_ns)};
    return track_of(tracks, row, choose_lane(row, span, 0, nests ? MOST_NESTED : 1));
}

static uint64_t booking_scope(const struct row *row, int64_t end_ns)
{
    return (uintptr_t)row * 0x9e3779b97f4a7c15U + (uint64_t)end_ns;
}

void kt_tracks_book(struct kt_tracks *tracks, const struct kt_event *call)
{
    struct row *row =
        find_row(tracks, (struct kt_row_key){KT_ROW_CALLS, call->process, call->tid, 0});
    /* The analysis passes over the driver's side of a runtime call. */
    if (call->correlation == row->last_correlation && call->correlation != KT_UNKNOWN64 &&
        row->open.count && call->start_ns < row->open.items[row->open.count - 1].end_ns)
        return;
    struct lane *lane =
        choose_lane(row, (struct span){call->start_ns, call->end_ns}, 1, MOST_NESTED);
    if (lane == &row->first) {
        row->last_correlation = call->correlation;
        return;
    }
    uint64_t scope = booking_scope(row, call->end_ns), start = (uint64_t)call->start_ns;
    struct booking *booking = KT_NEW(struct booking);
    *booking = (struct booking){lane, kt_map_get(&tracks->bookings, scope, start)};
    kt_must(kt_map_put(&tracks->bookings, scope, start, booking));
}

uint64_t kt_tracks_take(struct kt_tracks *tracks, const struct kt_call *call)
{
    struct row *row =
        find_row(tracks, (struct kt_row_key){KT_ROW_CALLS, call->process, call->tid, 0});
    uint64_t scope = booking_scope(row, call->end_ns), start = (uint64_t)call->start_ns;
    struct booking *booking = kt_map_get(&tracks->bookings, scope, start);
    if (!booking)
        return track_of(tracks, row, &row->first);
    struct lane *lane = booking->lane;
    if (booking->next)
        kt_must(kt_map_put(&tracks->bookings, scope, start, booking->next));
    else
        kt_map_remove(&tracks->bookings, scope, start);
    free(booking);
    return track_of(tracks, row, lane);
}

void kt_tracks_finish(struct kt_tracks *tracks)
{
    for (size_t i = 0; i < tracks->in_order.count; i++) {
        struct row *row = tracks->in_order.items[i];
        if (!row->first.track || !label_of(tracks, row->key))
            continue;
        row->needs_new_name = true;
        describe_lane(tracks, row, &row->first);
        for (size_t j = 0; row->key.kind == KT_ROW_STREAM && j < row->others.entries.count; j++)
            describe_lane(tracks, row, row->others.entries.items[j].item);
    }
}
