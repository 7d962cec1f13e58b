#ifndef KT_RESULT_H
#define KT_RESULT_H

#include "analysis/cause.h"
#include "analysis/occupancy.h"
#include "analysis/role.h"
#include "ktrace/trace.h"

/* What the analysis finds. All of it is lent, for the length of one call to an observer. */

/* An operation or a call that something waited for. Its kind is 0 if there is none. */
struct kt_work {
    uint64_t correlation;
    uint32_t name;
    uint32_t process;
    uint32_t kind; /* enum kt_event_kind */
};

static inline struct kt_work kt_work_of(const struct kt_event *event)
{
    return (struct kt_work){event->correlation, event->name, event->process, event->kind};
}

static inline bool kt_copy_is_pageable(const struct kt_event *copy)
{
    return copy->source_memory == KT_MEMORY_PAGEABLE || copy->target_memory == KT_MEMORY_PAGEABLE;
}

/* The copy that a blocked call made or followed, on which the fix depends. A byte, as a role is. */
enum kt_transfer : uint8_t {
    KT_TRANSFER_NONE,
    KT_TRANSFER_UPLOAD,
    KT_TRANSFER_DOWNLOAD,
    KT_TRANSFER_READBACK, /* A download of a few values, as by .item(). */
    KT_TRANSFERS
};

struct kt_blockage {
    struct kt_parts parts; /* They add up to the call's time beyond ordinary_ns. */
    int64_t gpu_busy_ns;   /* For how much of the call its process still had work on a GPU. */
    enum kt_transfer transfer;
    struct kt_work lock_holder;
};

struct kt_call {
    int64_t start_ns, end_ns;
    int64_t ordinary_ns; /* All of its time, unless it blocked. */
    uint64_t correlation;
    uint32_t name, process, tid, stream, error;
    uint32_t stack; /* Among the trace's names, if one was captured. */
    enum kt_role role;
    bool is_nested;                     /* Inside another call, whose time covers it. */
    const struct kt_blockage *blockage; /* nullptr unless it blocked. */
    struct kt_scope *scope;             /* The ranges that it began in, if they are followed. */
};

static inline struct kt_work kt_work_of_call(const struct kt_call *call)
{
    return (struct kt_work){call->correlation, call->name, call->process, KT_CALL};
}

static inline int64_t kt_call_blocked_ns(const struct kt_call *call)
{
    return call->end_ns - call->start_ns - call->ordinary_ns;
}

/* A time in which an operation could have run, while others did. */
struct kt_hold {
    int64_t from_ns, to_ns;
    enum kt_cause cause;
};

/* Whether a call that blocked for this cause can have waited for the GPU's work. */
static inline bool kt_cause_waits_for_gpu(enum kt_cause cause)
{
    return cause == KT_CAUSE_SYNC || cause == KT_CAUSE_PAGEABLE_COPY || cause == KT_CAUSE_FREE ||
           cause == KT_CAUSE_LAUNCH_BLOCKING || cause == KT_CAUSE_QUEUE_FULL;
}

/* What blocked calls are told apart by. Long ones are more likely to have a stack. */
struct kt_caller {
    uint32_t api, stack;
    bool is_long;
};

static inline struct kt_caller kt_caller_of(const struct kt_call *call)
{
    enum { LONG_NS = 1000000 };
    return (struct kt_caller){call->name, call->stack, call->end_ns - call->start_ns >= LONG_NS};
}

/* Idle time for which they are to blame. */
struct kt_charge {
    struct kt_caller caller;
    enum kt_cause cause;
    int64_t ns;
};

/* What a thread did while a GPU idled. */
struct kt_idleness {
    struct kt_parts parts;
    struct kt_work call; /* The slow call that accounts for the most of it, if any does. */
    int64_t call_ns;
    unsigned charge_count;
    struct kt_charge charges[32]; /* Of more than these, the small ones are left out. */
};

void kt_idleness_charge(struct kt_idleness *idle, struct kt_charge charge);

static inline void kt_idleness_blame(struct kt_idleness *idle, struct kt_work call, int64_t ns)
{
    if (ns > idle->call_ns) {
        idle->call = call;
        idle->call_ns = ns;
    }
}

struct kt_operation {
    const struct kt_event *event;
    const struct kt_call *call; /* nullptr if it is not in the trace; then there is no delay. */
    bool is_first_kernel_of_call;
    bool is_communication;
    bool has_occupancy; /* It is a kernel, and the trace has its shape and its GPU's limits. */
    struct kt_occupancy occupancy;

    uint32_t stream_index; /* Counts the trace's streams from 0. */
    uint64_t ordinal;      /* In its stream, from 1. */
    uint64_t depth;        /* The most operations pending on its stream while it waited. */
    bool found_stream_empty;
    bool has_false_start;        /* So the event has been given no run time. */
    bool may_follow_unseen_work; /* From before an attach. */

    struct kt_parts delay;
    struct kt_work waited_for[KT_CAUSES]; /* Set for the causes in `delay`. */
    enum kt_resource resource;            /* What ran out, for sm-full. */
    unsigned hold_count;
    struct kt_hold holds[KT_CAUSES];

    int64_t busy_ns; /* What it added to its GPU's busy time. */
    int64_t idle_ns; /* The gap that it ended, if any. */
    struct kt_idleness idle;
    bool ends_startup_gap;
};

/* A launch whose kernel was never seen to end, or a call that never returned. */
struct kt_unfinished {
    struct kt_work work;
    uint32_t api, tid, device, stream;
    bool is_graph_node, is_in_chosen_range;
    int64_t call_start_ns;
    int64_t free_since_ns; /* From when the finished work no longer explains its wait. */
    int64_t last_seen_ns;  /* When the tracer last saw it unfinished, if it did. */
};

/* Whether it ran under CUDA_LAUNCH_BLOCKING=1. */
bool kt_process_blocks_launches(const struct kt_process *process);

struct kt_observer {
    void *context;
    /* In order of GPU start. */
    void (*on_operation)(void *context, const struct kt_operation *operation);
    /* Once its cause is known. `first` is the first operation that it started, or nullptr. */
    void (*on_call)(void *context, const struct kt_call *call, const struct kt_operation *first);
    /* At the end, oldest first. */
    void (*on_unfinished)(void *context, const struct kt_unfinished *unfinished);
    /* A launch that was forgotten, because too many were pending. */
    void (*on_overflow)(void *context);
};

#endif /* KT_RESULT_H */
