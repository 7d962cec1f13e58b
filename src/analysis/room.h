#ifndef KT_ROOM_H
#define KT_ROOM_H

#include "analysis/result.h"
#include "base/array.h"

/* What one kernel takes of a GPU while it runs. */
struct kt_footprint {
    struct kt_resources block;
    uint32_t on_every_sm; /* Blocks. */
    uint32_t further;     /* Blocks, each on an SM of its own. */
    bool has_backlog;     /* Not all its blocks fit at once. */
    enum kt_resource limit;
};

/* The room that one process's kernels have lately left on its GPU's emptiest SM. */
struct kt_room {
    bool is_known;
    struct kt_gpu gpu;
    struct kt_resources capacity;

    struct kt_resources on_every_sm, further;
    uint32_t backlogs;
    enum kt_resource backlog_limit;
    struct kt_work largest;
    int64_t largest_end_ns, largest_size, busy_until_ns;

    KT_ARRAY(struct kt_room_sample) samples;
    uint64_t sample_count;
};

/* A stretch in which a kernel's block would have fitted nowhere. */
struct kt_crowding {
    int64_t from_ns, to_ns;
    enum kt_resource resource;
    struct kt_work occupant;
};

void kt_room_init(struct kt_room *room, const struct kt_gpu *gpu);
void kt_room_release(struct kt_room *room);

/* False if the trace does not tell. */
bool kt_room_measure(const struct kt_room *room, const struct kt_event *kernel,
                     struct kt_occupancy *occupancy, struct kt_footprint *footprint);

/* Both in order of time. */
void kt_room_enter(struct kt_room *room, const struct kt_footprint *footprint,
                   const struct kt_work *kernel, int64_t start_ns, int64_t end_ns);
void kt_room_leave(struct kt_room *room, const struct kt_footprint *footprint, int64_t end_ns);

/* Finds the stretch, within a kernel's wait, that ended about when it started. */
bool kt_room_find_crowding(const struct kt_room *room, const struct kt_footprint *footprint,
                           int64_t ready_ns, int64_t start_ns, int64_t latency_ns,
                           struct kt_crowding *crowding);

#endif /* KT_ROOM_H */
