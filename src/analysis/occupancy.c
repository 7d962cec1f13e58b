#include "analysis/occupancy.h"

/* The allocation units of compute capability 7.0 and later, as in cuda_occupancy.h. */
enum { WARP = 32, REGISTER_UNIT = 256, SCHEDULERS = 4, MOST_OF_ANY = 1 << 24 };

const char *kt_resource_name(enum kt_resource resource)
{
    static const char *const names[] = {"threads",  "registers", "shared-memory", "blocks",
                                        "barriers", nullptr,     "empty-sm"};
    return names[resource];
}

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

static uint64_t or_zero(uint32_t value)
{
    return value == KT_UNKNOWN ? 0 : value;
}

/* 0 if unknown, and capped so that products of it cannot overflow. */
static uint64_t volume(const uint32_t size[3])
{
    uint64_t area = or_zero(size[0]) * or_zero(size[1]);
    return (area > UINT32_MAX ? UINT32_MAX : area) * or_zero(size[2]);
}

static bool is_plausible(uint64_t amount)
{
    return amount > 0 && amount < MOST_OF_ANY;
}

bool kt_sm_capacity(const struct kt_gpu *gpu, struct kt_resources *capacity)
{
    /* No GPU allows more, so a guess can only see room where there was none. */
    int64_t blocks = gpu->blocks_per_sm == KT_UNKNOWN ? 32 : gpu->blocks_per_sm;
    *capacity = (struct kt_resources){
        {gpu->threads_per_sm, gpu->registers_per_sm, gpu->shared_bytes_per_sm, blocks, 2 * blocks}};
    bool is_known = gpu->sm_count > 0 && gpu->sm_count < 4096;
    for (int resource = 0; resource < KT_RESOURCES; resource++)
        is_known &= is_plausible((uint64_t)capacity->amounts[resource]);
    return is_known;
}

/* The driver also knows the kernel's barriers, and how much of an SM's memory it left to the cache.
 */
static void defer_to_driver(const struct kt_event *kernel, const struct kt_resources *capacity,
                            struct kt_occupancy *occupancy)
{
    if (kernel->blocks_per_sm == 0 || kernel->blocks_per_sm >= occupancy->blocks_per_sm)
        return;
    occupancy->blocks_per_sm = kernel->blocks_per_sm;
    occupancy->limit =
        kernel->flags & KT_PREFERS_CACHE ? KT_RESOURCE_SHARED_MEMORY : KT_RESOURCE_BARRIERS;
    occupancy->block.amounts[occupancy->limit] =
        capacity->amounts[occupancy->limit] / kernel->blocks_per_sm;
}

bool kt_occupancy_of(const struct kt_event *kernel, const struct kt_gpu *gpu,
                     const struct kt_resources *capacity, struct kt_occupancy *occupancy)
{
    uint64_t threads = volume(kernel->block);
    occupancy->blocks = volume(kernel->grid);
    if (!is_plausible(threads) || !occupancy->blocks)
        return false;

    bool reserves_shared = gpu->compute_major != KT_UNKNOWN && gpu->compute_major >= 8;
    uint64_t warps = round_up(threads, WARP) / WARP;
    uint64_t warp_registers = round_up(or_zero(kernel->registers) * WARP, REGISTER_UNIT);
    uint64_t shared = or_zero(kernel->static_shared_bytes) + or_zero(kernel->dynamic_shared_bytes);
    occupancy->block = (struct kt_resources){{
        (int64_t)(warps * WARP),
        (int64_t)(warps * warp_registers),
        (int64_t)(reserves_shared ? round_up(shared + 1024, 128) : round_up(shared, 256)),
        1,
    }};

    occupancy->blocks_per_sm = UINT32_MAX;
    for (enum kt_resource resource = 0; resource < KT_RESOURCES; resource++) {
        int64_t need = occupancy->block.amounts[resource], have = capacity->amounts[resource];
        if (need > have)
            return false;
        if (need == 0)
            continue;
        /* Each scheduler has its own quarter of the registers. */
        uint32_t fit = resource == KT_RESOURCE_REGISTERS
                           ? (uint32_t)have / SCHEDULERS / (uint32_t)warp_registers * SCHEDULERS /
                                 (uint32_t)warps
                           : (uint32_t)have / (uint32_t)need;
        if (fit < occupancy->blocks_per_sm) {
            occupancy->blocks_per_sm = fit;
            occupancy->limit = resource;
        }
    }
    defer_to_driver(kernel, capacity, occupancy);
    occupancy->threads = (uint32_t)threads;
    occupancy->blocks_at_once = (uint64_t)occupancy->blocks_per_sm * gpu->sm_count;
    return occupancy->blocks_per_sm > 0;
}
