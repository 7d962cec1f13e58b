#ifndef KT_TRACE_H
#define KT_TRACE_H

#include <stddef.h>
#include <stdint.h>

#include "ktrace/event.h"

/* Unknown numbers are KT_UNKNOWN, KT_UNKNOWN64 or KT_NO_TIME, and unknown texts are NULL. The
 * reader's texts are valid UTF-8, but can hold control characters. */

enum kt_process_flag {
    /* Every wait on a full launch queue has a KT_OVERHEAD_QUEUE_FULL event. */
    KT_RECORDS_QUEUE_FULL = 1 << 0,
    /* The program used CUDA before the recording began, or went on after it ended, as with an
     * attach or a window. So some work was in flight at that edge. */
    KT_STARTED_LATE = 1 << 1,
    KT_STOPPED_EARLY = 1 << 2,
    KT_HAS_SAMPLES = 1 << 3,
};

struct kt_process {
    const char *recorder; /* "ktrace", "nsys" or "pytorch" */
    const char *host;
    const char *command;
    const char *environment; /* The CUDA variables that change launches: a NAME=value a line. */
    const char *ending;      /* Why recording ended, such as "exit"; NULL if it was cut short. */
    int64_t start_ns;        /* When recording began. */
    int64_t end_ns;          /* The last time at which it is known to have gone on. */
    uint64_t max_file_bytes; /* The flight recorder's limit. */
    uint32_t pid;
    uint32_t rank;           /* In a distributed job. */
    uint32_t driver_version; /* 13000 is CUDA 13.0. */
    uint32_t cupti_version;  /* As cuptiGetVersion gives it. */
    uint32_t flags;          /* enum kt_process_flag */
};

/* One physical GPU, which several processes may know by different numbers. */
struct kt_gpu {
    const char *name;
    const char *uuid;
    uint64_t memory_bytes;
    uint32_t device; /* Its number in the first process that used it. */
    uint32_t compute_major;
    uint32_t compute_minor;
    uint32_t sm_count;
    uint32_t threads_per_sm;
    uint32_t blocks_per_sm;
    uint32_t registers_per_sm;
    uint32_t shared_bytes_per_sm;
    uint32_t threads_per_block;
    uint32_t shared_bytes_per_block;
    uint32_t warp_size;
};

/* Something that the trace lacks. */
struct kt_loss {
    const char *kind; /* A fixed word for scripts, such as "cut" or "dropped". */
    const char *what; /* What `count` counts, in the plural: "calls", "bytes". */
    const char *why;  /* A phrase for people. */
    uint64_t count;
    int64_t from_ns;
    int64_t to_ns;
    uint32_t process; /* Index into kt_trace.processes. */
};

/* What is known of a trace apart from its events. */
struct kt_trace {
    const char *const *names; /* As recorded: kernels' names are mangled. */
    size_t name_count;
    const struct kt_process *processes;
    size_t process_count;
    const struct kt_gpu *gpus;
    size_t gpu_count;
    const struct kt_loss *losses;
    size_t loss_count;
    int64_t start_unix_ns; /* The wall-clock time from which all other times count. */
};

/* Records of which nothing is known, to start from. */
extern const struct kt_process kt_unknown_process;
extern const struct kt_gpu kt_unknown_gpu;
extern const struct kt_loss kt_unknown_loss;

#endif /* KT_TRACE_H */
