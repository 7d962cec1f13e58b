#ifndef KT_OCCUPANCY_H
#define KT_OCCUPANCY_H

#include "ktrace/trace.h"

/* What a block needs of an SM. */
enum kt_resource {
    KT_RESOURCE_THREADS,
    KT_RESOURCE_REGISTERS,
    KT_RESOURCE_SHARED_MEMORY,
    KT_RESOURCE_BLOCKS,
    KT_RESOURCE_BARRIERS, /* Known only where the driver's count of blocks shows their lack. */
    KT_RESOURCES,
    KT_RESOURCE_EMPTY_SM, /* For a block that can share an SM with none of those running. */
};

/* nullptr for KT_RESOURCES. */
const char *kt_resource_name(enum kt_resource resource);

struct kt_resources {
    int64_t amounts[KT_RESOURCES];
};

struct kt_occupancy {
    struct kt_resources block;       /* What one block takes, rounded up as the hardware does. */
    uint64_t blocks, blocks_at_once; /* In the grid, and that fit on the whole GPU. */
    uint32_t threads;                /* In a block. */
    uint32_t blocks_per_sm;
    enum kt_resource limit;
};

/* What one SM has. False if the trace does not say. */
bool kt_sm_capacity(const struct kt_gpu *gpu, struct kt_resources *capacity);

/* False if the trace lacks the kernel's shape, or no block of it fits. */
bool kt_occupancy_of(const struct kt_event *kernel, const struct kt_gpu *gpu,
                     const struct kt_resources *capacity, struct kt_occupancy *occupancy);

#endif /* KT_OCCUPANCY_H */
