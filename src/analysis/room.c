#include "analysis/room.h"

#include "analysis/must.h"

enum {
    KEPT_SAMPLES = 256,
    DRAIN_TIMES_LATENCY = 5,
    HANDOVER_NS = 10000, /* Room for this long is one kernel making way for the next in line. */
};

struct kt_room_sample {
    int64_t time_ns;
    int64_t closed_since_ns; /* From when no block at all has fitted; KT_NO_TIME if one does. */
    int32_t left[KT_RESOURCES];
    enum kt_resource backlog_limit; /* KT_RESOURCES if there is no backlog. */
    struct kt_work largest;
};

void kt_room_init(struct kt_room *room, const struct kt_gpu *gpu)
{
    *room = (struct kt_room){.gpu = *gpu};
    room->is_known = kt_sm_capacity(gpu, &room->capacity);
}

void kt_room_release(struct kt_room *room)
{
    free(room->samples.items);
}

bool kt_room_measure(const struct kt_room *room, const struct kt_event *kernel,
                     struct kt_occupancy *occupancy, struct kt_footprint *footprint)
{
    if (!room->is_known || !kt_occupancy_of(kernel, &room->gpu, &room->capacity, occupancy))
        return false;
    uint32_t sms = room->gpu.sm_count;
    uint64_t at_once = occupancy->blocks_at_once;
    uint32_t resident = (uint32_t)(occupancy->blocks < at_once ? occupancy->blocks : at_once);
    *footprint = (struct kt_footprint){
        .block = occupancy->block,
        .on_every_sm = resident / sms,
        .further = resident % sms,
        .has_backlog = occupancy->blocks > at_once,
        .limit = occupancy->limit,
    };
    return true;
}

static const struct kt_room_sample *sample_at(const struct kt_room *room, uint64_t index)
{
    return &room->samples.items[index % KEPT_SAMPLES];
}

static int64_t closed_since(const struct kt_room *room, int64_t now_ns)
{
    uint64_t count = room->sample_count;
    if (count >= 1 && sample_at(room, count - 1)->closed_since_ns != KT_NO_TIME)
        return sample_at(room, count - 1)->closed_since_ns;
    if (count >= 2 && sample_at(room, count - 2)->closed_since_ns != KT_NO_TIME &&
        now_ns - sample_at(room, count - 1)->time_ns <= HANDOVER_NS)
        return sample_at(room, count - 2)->closed_since_ns;
    return now_ns;
}

static void change_load(struct kt_room *room, const struct kt_footprint *footprint, int64_t sign,
                        int64_t now_ns)
{
    for (int i = 0; i < KT_RESOURCES; i++) {
        room->on_every_sm.amounts[i] += sign * footprint->on_every_sm * footprint->block.amounts[i];
        room->further.amounts[i] += sign * footprint->further * footprint->block.amounts[i];
    }
    room->backlogs += (uint32_t)(sign * footprint->has_backlog);

    size_t slot = room->sample_count % KEPT_SAMPLES;
    kt_must(KT_RESERVE(room->samples, slot + 1));
    struct kt_room_sample *sample = &room->samples.items[slot];
    sample->time_ns = now_ns;
    sample->backlog_limit = room->backlogs ? room->backlog_limit : KT_RESOURCES;
    sample->largest = room->largest;

    /* Further blocks spread evenly, so the emptiest SM has one only when all have. */
    int64_t further = room->further.amounts[KT_RESOURCE_BLOCKS];
    uint32_t rounds = further < room->gpu.sm_count ? 0 : (uint32_t)further / room->gpu.sm_count;
    double share = rounds ? (double)rounds / (double)further : 0;
    bool is_closed = room->backlogs;
    for (int i = 0; i < KT_RESOURCES; i++) {
        int64_t used = room->on_every_sm.amounts[i];
        if (rounds)
            used += (int64_t)(share * (double)room->further.amounts[i] + 0.5);
        sample->left[i] = (int32_t)kt_max(0, room->capacity.amounts[i] - used);
        is_closed |=
            !sample->left[i] && i != KT_RESOURCE_SHARED_MEMORY && i != KT_RESOURCE_BARRIERS;
    }
    sample->closed_since_ns = is_closed ? closed_since(room, now_ns) : KT_NO_TIME;
    room->sample_count++;
}

void kt_room_enter(struct kt_room *room, const struct kt_footprint *footprint,
                   const struct kt_work *kernel, int64_t start_ns, int64_t end_ns)
{
    /* The share of the GPU that it takes, in terms of what limits it. */
    int64_t size = ((int64_t)footprint->on_every_sm * room->gpu.sm_count + footprint->further) *
                   footprint->block.amounts[footprint->limit] * 1024 /
                   room->capacity.amounts[footprint->limit];
    if (size >= room->largest_size || room->largest_end_ns <= start_ns + HANDOVER_NS) {
        room->largest = *kernel;
        room->largest_size = size;
        room->largest_end_ns = end_ns;
    }
    room->busy_until_ns = kt_max(room->busy_until_ns, end_ns);
    if (footprint->has_backlog)
        room->backlog_limit = footprint->limit;
    change_load(room, footprint, 1, start_ns);
}

void kt_room_leave(struct kt_room *room, const struct kt_footprint *footprint, int64_t end_ns)
{
    change_load(room, footprint, -1, end_ns);
}

/* KT_RESOURCES if the block fits. The GPU hands out one kernel's blocks before the next one's, so
 * behind a backlog even a block that would fit has to wait. */
static enum kt_resource lacking(const struct kt_room *room, const struct kt_room_sample *sample,
                                const struct kt_footprint *footprint)
{
    if (sample->backlog_limit != KT_RESOURCES)
        return sample->backlog_limit;
    if (!footprint)
        return sample->left[KT_RESOURCE_BLOCKS] < room->capacity.amounts[KT_RESOURCE_BLOCKS]
                   ? KT_RESOURCE_EMPTY_SM
                   : KT_RESOURCES;
    enum kt_resource resource = 0;
    while (resource < KT_RESOURCES && sample->left[resource] >= footprint->block.amounts[resource])
        resource++;
    return resource;
}

/* With no footprint, it looks for a stretch in which no SM was empty. */
static bool find_stretch(const struct kt_room *room, const struct kt_footprint *footprint,
                         int64_t ready_ns, int64_t start_ns, int64_t latency_ns,
                         struct kt_crowding *crowding)
{
    uint64_t oldest = room->sample_count > KEPT_SAMPLES ? room->sample_count - KEPT_SAMPLES : 0;
    int64_t from_ns = start_ns, until_ns = start_ns;
    bool is_found = false, knows_occupant = false;
    for (uint64_t i = room->sample_count;
         i-- > oldest && (knows_occupant ? from_ns : until_ns) > ready_ns;) {
        const struct kt_room_sample *sample = sample_at(room, i);
        enum kt_resource resource = lacking(room, sample, footprint);
        if (resource == KT_RESOURCES) {
            if (from_ns - sample->time_ns > (is_found ? 1 : DRAIN_TIMES_LATENCY) * latency_ns)
                break;
        } else {
            if (!is_found)
                *crowding = (struct kt_crowding){0, until_ns, resource, sample->largest};
            is_found = true;
            /* The very last to hold the room may only have started along with this kernel. */
            if (!knows_occupant && until_ns - sample->time_ns > latency_ns / 2) {
                crowding->resource = resource;
                crowding->occupant = sample->largest;
                knows_occupant = true;
            }
            bool is_closed = sample->closed_since_ns != KT_NO_TIME;
            from_ns = kt_min(from_ns, is_closed ? sample->closed_since_ns : sample->time_ns);
        }
        until_ns = sample->time_ns;
    }
    if (is_found)
        crowding->from_ns = kt_max(from_ns, ready_ns);
    return is_found && crowding->to_ns - crowding->from_ns > latency_ns / 2;
}

bool kt_room_find_crowding(const struct kt_room *room, const struct kt_footprint *footprint,
                           int64_t ready_ns, int64_t start_ns, int64_t latency_ns,
                           struct kt_crowding *crowding)
{
    bool is_found = find_stretch(room, footprint, ready_ns, start_ns, latency_ns, crowding);
    /* A block can need an SM to itself, as when the split between its cache and its shared memory
     * has to change. The only sign is a start just as the last of the others drain. */
    return is_found || (llabs(room->busy_until_ns - start_ns) <= DRAIN_TIMES_LATENCY * latency_ns &&
                        find_stretch(room, nullptr, ready_ns, start_ns, latency_ns, crowding));
}
