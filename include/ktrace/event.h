#ifndef KT_EVENT_H
#define KT_EVENT_H

#include <stdint.h>

/* What a field holds when the trace does not say. Enums and flags use 0. */
#define KT_UNKNOWN UINT32_MAX
#define KT_UNKNOWN64 UINT64_MAX
#define KT_NO_TIME INT64_MIN

/* The numbers of all enums here are stored in trace files, and never change. */
enum kt_event_kind {
    KT_CALL = 1,   /* A CUDA API call on the host. */
    KT_KERNEL = 2, /* Kernels, copies and memsets are the GPU's "operations". */
    KT_COPY = 3,
    KT_MEMSET = 4,
    KT_OVERHEAD = 5, /* Time that the driver or a tracer spent on a host thread. */
    KT_RANGE = 6,    /* An NVTX range. It and the kinds below are the program's own remarks. */
    KT_MARK = 7,     /* An NVTX mark, which ends as it starts. */
    KT_LABEL = 8,    /* Gives its `name` to its `stream` or, if it has none, to its `tid`. */
    KT_SAMPLES = 9,  /* Warp samples at one place in the kernel `name`, taken before start_ns. */
};

enum kt_stream_kind {
    KT_STREAM_LEGACY = 1,   /* The context's default stream. */
    KT_STREAM_BLOCKING = 2, /* Takes turns with that one, as per-thread default streams do. */
    KT_STREAM_NON_BLOCKING = 3,
};

enum kt_memory_kind {
    KT_MEMORY_PAGEABLE = 1,
    KT_MEMORY_PINNED = 2,
    KT_MEMORY_DEVICE = 3, /* CUDA arrays and device variables too. */
    KT_MEMORY_MANAGED = 4,
};

enum kt_copy_direction {
    KT_HOST_TO_DEVICE = 1,
    KT_DEVICE_TO_HOST = 2,
    KT_DEVICE_TO_DEVICE = 3,
    KT_HOST_TO_HOST = 4,
    KT_PEER_TO_PEER = 5,
};

enum kt_overhead_kind {
    KT_OVERHEAD_QUEUE_FULL = 1,    /* The command buffer was full. */
    KT_OVERHEAD_MODULE_LOAD = 2,   /* A module was loaded on first use. */
    KT_OVERHEAD_FUNCTION_LOAD = 3, /* A function was loaded on first use. */
    KT_OVERHEAD_JIT = 4,
    KT_OVERHEAD_PROFILER = 5, /* A tracer's own stall. */
};

/* What a sampled warp was doing, in NVIDIA's words. */
enum kt_stall_reason {
    KT_STALL_OTHER = 0,
    KT_STALL_SELECTED = 1,
    KT_STALL_NOT_SELECTED = 2,
    KT_STALL_WAIT = 3,
    KT_STALL_LONG_SCOREBOARD = 4,
    KT_STALL_SHORT_SCOREBOARD = 5,
    KT_STALL_BARRIER = 6,
    KT_STALL_MEMBAR = 7,
    KT_STALL_BRANCH_RESOLVING = 8,
    KT_STALL_MATH_PIPE_THROTTLE = 9,
    KT_STALL_MIO_THROTTLE = 10,
    KT_STALL_LG_THROTTLE = 11,
    KT_STALL_TEX_THROTTLE = 12,
    KT_STALL_IMC_MISS = 13,
    KT_STALL_NO_INSTRUCTIONS = 14,
    KT_STALL_DISPATCH_STALL = 15,
    KT_STALL_DRAIN = 16,
    KT_STALL_SLEEPING = 17,
    KT_STALL_WARPGROUP_ARRIVE = 18,
    KT_STALL_GMMA = 19,
    KT_STALL_MISC = 20,
};

enum kt_event_flag {
    KT_CAPTURED = 1 << 0, /* The call went into a stream capture, and so ran nothing. */
    KT_UNNESTED = 1 << 1, /* A range by start and end, which spans all threads of its process. */
    KT_PREFERS_CACHE = 1 << 2, /* The kernel asked for its own split of cache and shared memory. */
};

/* Everything in a trace that has a time. Fields that do not apply to the kind are unknown. */
struct kt_event {
    /* Work that was never seen to end has no end_ns. For such a call, start_ns is its start. For
     * such an operation, whose start nobody knows, it is when it was last seen unfinished. */
    int64_t start_ns;
    int64_t end_ns;
    uint64_t correlation; /* Shared, within a process, by a call and all that it caused. */
    uint64_t graph_node;
    union {
        uint64_t cuda_event; /* The event that a call records, waits for or synchronises with. */
        uint64_t line;       /* Of samples, in the file that `detail` names. */
    };
    union {
        uint64_t bytes; /* Copied, set or allocated. */
        uint64_t samples;
    };
    union {
        uint64_t address; /* Allocated or released. */
        uint64_t offset;  /* Of samples that have no line: bytes from the kernel's start. */
    };
    uint32_t stream; /* Unique within a process. */
    union {
        uint32_t channel; /* The hardware queue. */
        uint32_t stall;   /* Of samples: enum kt_stall_reason. */
    };

    /* From here on, fields repeat from launch to launch: the event's "shape". */
    uint64_t local_bytes_total; /* Local memory reserved for the whole device. */
    uint32_t kind;              /* enum kt_event_kind */
    uint32_t name;              /* Of the API function or the kernel; see kt_trace.names. */
    uint32_t detail;            /* A second name: a call's stack, a range's or mark's domain, or
                                 * the device function of samples and, after a tab, their file. */
    uint32_t process;           /* Index into kt_trace.processes. */
    uint32_t tid;
    uint32_t error;  /* A call's CUresult or cudaError_t; 0 is success. */
    uint32_t flags;  /* enum kt_event_flag */
    uint32_t device; /* As its process numbers it. */
    uint32_t gpu;    /* For an operation, the index into kt_trace.gpus. */
    uint32_t context;
    uint32_t stream_kind; /* enum kt_stream_kind */
    uint32_t graph;       /* Unknown outside a graph. */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    uint32_t registers; /* For each thread. */
    uint32_t static_shared_bytes;
    uint32_t dynamic_shared_bytes;
    uint32_t local_bytes_per_thread;
    uint32_t blocks_per_sm; /* As the driver reckons it for this kernel and shape. */
    uint32_t direction;     /* enum kt_copy_direction */
    uint32_t source_memory; /* enum kt_memory_kind */
    uint32_t target_memory; /* enum kt_memory_kind */
    uint32_t overhead;      /* enum kt_overhead_kind; 0 for any other, which `name` describes. */
};

static inline int kt_is_operation(const struct kt_event *event)
{
    return event->kind >= KT_KERNEL && event->kind <= KT_MEMSET;
}

/* An event of which nothing is known, to start from. */
extern const struct kt_event kt_unknown_event;

#endif /* KT_EVENT_H */
