#include "report/html/lanes.h"

#include "analysis/must.h"
#include "ktrace/event.h"

enum { MOST_LANES = 4096 };

static struct kt_lane *add_lane(struct kt_lanes *lanes, enum kt_lane_kind kind, uint64_t key)
{
    struct kt_lane *lane = KT_NEW(struct kt_lane);
    *lane = (struct kt_lane){
        .kind = kind,
        .index = (uint32_t)lanes->all.count,
        .process = (uint32_t)(key >> 32),
        .id = (uint32_t)key,
        .gpu = KT_UNKNOWN,
        .is_overflow = lanes->all.count >= MOST_LANES,
    };
    kt_must(kt_map_put(&lanes->index, kind, key, lane) && KT_PUSH(lanes->all, lane));
    return lane;
}

struct kt_lane *kt_lanes_borrow(struct kt_lanes *lanes, enum kt_lane_kind kind, uint32_t process,
                                uint32_t id)
{
    uint64_t key = (uint64_t)process << 32 | id;
    struct kt_lane *lane = kt_map_get(&lanes->index, kind, key);
    if (!lane && lanes->all.count >= MOST_LANES) {
        key = UINT64_MAX;
        lane = kt_map_get(&lanes->index, kind, key);
    }
    return lane ? lane : add_lane(lanes, kind, key);
}

void kt_lanes_release(struct kt_lanes *lanes)
{
    kt_map_clear(&lanes->index, free);
    free((void *)lanes->all.items);
}
