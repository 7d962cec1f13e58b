#ifndef KT_TRACKS_H
#define KT_TRACKS_H

#include "report/export/packets.h"

/* Perfetto's slices must nest, since an end closes whatever began last on its track. So each row
 * of the timeline has as many tracks, all of one name, as its overlaps need. */
struct kt_tracks;

enum kt_row_kind {
    /* Of a thread; `id` is its tid. */
    KT_ROW_CALLS,
    KT_ROW_STUCK_CALLS,
    KT_ROW_OVERHEADS,
    KT_ROW_RANGES, /* By push and pop, and marks. `detail` is their domain. */
    /* Of a process. */
    KT_ROW_PROCESS,
    KT_ROW_STREAM, /* `id` is the stream, and `detail` its device. */
    KT_ROW_UNNESTED_RANGES,
    KT_ROW_UNFINISHED,
    /* Of the trace. */
    KT_ROW_IDLE, /* `id` is the index of the GPU. */
    KT_ROW_LOSSES,
};

struct kt_row_key {
    enum kt_row_kind kind;
    uint32_t process, id, detail;
};

struct kt_tracks *kt_tracks_create(struct kt_report *report, struct kt_packets *packets);
void kt_tracks_destroy(struct kt_tracks *tracks);

/* The track for a slice that is written now. A row's slices must come in order of start. */
uint64_t kt_tracks_place(struct kt_tracks *tracks, struct kt_row_key key, int64_t start_ns,
                         int64_t end_ns);

/* Calls are written as their causes become known, in any order. So each books its place in order
 * of start, and takes it later. */
void kt_tracks_book(struct kt_tracks *tracks, const struct kt_event *call);
uint64_t kt_tracks_take(struct kt_tracks *tracks, const struct kt_call *call);

/* Renames the tracks whose label came after their first slice. */
void kt_tracks_finish(struct kt_tracks *tracks);

#endif /* KT_TRACKS_H */
