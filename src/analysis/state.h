#ifndef KT_STATE_H
#define KT_STATE_H

#include "analysis/baseline.h"
#include "analysis/depth.h"
#include "analysis/nesting.h"
#include "analysis/order.h"
#include "analysis/room.h"
#include "analysis/stock.h"
#include "base/heap.h"

/* What the analysis remembers as it sweeps through time. Private to this folder. */

/* The host's and the GPU's clocks agree to about this. */
constexpr int64_t KT_CLOCK_SLACK_NS = 20'000;

struct kt_name_state {
    bool is_known, is_communication, loads_new_code;
    enum kt_role role;
    struct kt_norm *cost;
};

/* What was seen around a slow call. */
struct kt_evidence {
    struct kt_blockage blockage;
    int64_t recorded_ns[KT_OVERHEAD_PROFILER + 1]; /* By kind of overhead event. */
    int64_t recorded_until_ns;
    enum kt_overhead_kind outermost_record;
    bool has_queue_record, has_load_record;
    bool is_witnessed;
    int64_t last_completion_ns; /* Of any of its process's operations, before its end. */
    struct kt_call_state *copy_before;
};

struct kt_graph_run {
    struct kt_stream_state *stream; /* Into which it was launched. */
    struct kt_turn turn;
    int64_t start_ns;
    struct kt_bound default_stream, last_ended_node;
};

struct kt_call_state {
    struct kt_call call;
    unsigned references;
    uint8_t stream_kind;
    bool awaits_work, is_settled, has_kernel, is_declared_open, is_pageable;
    enum kt_transfer transfer;
    int64_t copied_ns;            /* When its last copy ends. */
    struct kt_evidence *evidence; /* Only for a slow call. */
    struct kt_graph_run *graph;
    struct kt_call_state *next; /* In its bucket. */
};

static_assert(sizeof(struct kt_call_state) <= 128,
              "a deep queue's calls take two cache lines each");

/* What a thread did for a while: a call, or an overhead outside any call. */
struct kt_span {
    int64_t start_ns, end_ns;
    struct kt_call_state *slow_call;
    enum kt_cause cause;
};

/* The spans that no longer fit a thread's history, summed up for one GPU's open gap. */
struct kt_folded_spans {
    const struct kt_gpu_state *gpu;
    int64_t gap_start_ns;
    struct kt_idleness idle;
};

struct kt_thread_state {
    uint32_t process, tid;
    struct kt_call_state *last_call; /* The latest that was not nested. */
    struct kt_event last_lone_overhead;
    KT_ARRAY(struct kt_span) spans;
    int64_t folded_until_ns;
    KT_ARRAY(struct kt_folded_spans) folded;
};

struct kt_channel_state {
    uint64_t key;
    const struct kt_stream_state *stream; /* Of its latest kernel, as is the rest. */
    int64_t call_start_ns, released_ns;
    struct kt_bound end;
};

struct kt_stream_state {
    struct kt_order order;
    struct kt_depth depth;
    uint32_t index;
    uint64_t operations;
    struct kt_device_state *device; /* nullptr until its first operation. */
    struct kt_channel_state *channel;
};

/* A GPU as one process uses it. */
struct kt_device_state {
    uint32_t number;
    struct kt_gpu_state *gpu;
    struct kt_room room;
    struct kt_bound legacy_stream, blocking_streams;
    int64_t busy_until_ns;
    /* The latest sizes of local memory, each with the end of the first call to show it. */
    struct kt_local_size {
        uint64_t bytes;
        int64_t call_end_ns;
    } local_sizes[4];
    struct kt_lost_lead {
        int64_t left_ns;
        enum kt_cause cause;
        struct kt_work call;
        struct kt_caller caller;
        bool has_kernel_since;
    } lost_lead;
};

struct kt_gpu_state {
    bool has_run;
    int64_t first_start_ns, last_start_ns, busy_until_ns;
    struct kt_bound last_kernel;   /* The one that ends last. */
    struct kt_bound last_of_other; /* The same, among other processes than that one's. */
};

struct kt_process_state {
    bool is_launch_blocking, records_queue_full;
    uint64_t newest_correlation; /* Of the calls admitted so far. */
    int64_t blind_until_ns; /* Work from before its recording began may run until then, unseen. */
    struct kt_bound last_completion;
    int64_t new_code_ns; /* When it last loaded a module itself, not through the runtime. */
    KT_ARRAY(uint8_t) kernels_seen; /* A bit for each of the first names. */
    KT_ARRAY(struct kt_device_state *) devices;
    KT_ARRAY(struct kt_stream_state *) streams_with_host_funcs;
    struct kt_lock_candidate {
        int64_t start_ns, end_ns;
        uint32_t tid;
        enum kt_role role;
        struct kt_work work;
    } slow_calls[8];
};

/* Calls by process and correlation id. Ids come in a row, and so do their buckets, which the
 * cache likes better than a kt_map. */
struct kt_call_index {
    struct kt_call_state **buckets;
    size_t count, size;
};

/* Calls that a later operation may still name; the oldest is forgotten first. */
struct kt_call_ring {
    KT_ARRAY(struct kt_call_state *) calls;
    size_t oldest;
};

struct kt_state {
    const struct kt_trace *trace;
    const struct kt_observer *observer; /* nullptr in a pass that only learns. */
    struct kt_nesting *nesting;         /* nullptr then too, and unless ranges are followed. */
    struct kt_baseline *baseline;
    struct kt_norm *latencies[2][2]; /* By whether it is a kernel, and whether it followed work. */

    KT_ARRAY(struct kt_name_state) names;
    KT_ARRAY(struct kt_process_state *) processes;
    KT_ARRAY(struct kt_gpu_state *) gpus;
    struct kt_map threads, streams, channels, events, seen;
    KT_ARRAY(struct kt_thread_state *) all_threads; /* A map's order differs from run to run. */
    struct kt_thread_state *last_thread;
    uint32_t stream_count;

    struct kt_call_index calls;
    struct kt_stock call_stock, evidence_stock;
    size_t awaiting_count;
    struct kt_call_ring recent_calls, lasting_calls;

    int64_t swept_ns; /* All that ended by then has been seen to. */
    struct kt_heap endings;
    uint64_t endings_scheduled;
    struct kt_bound
        next_to_leave; /* A large kernel that is next to end on the GPU at hand, if any. */
    struct kt_stock running_stock;
    KT_ARRAY(struct kt_unfinished) unfinished;
    struct kt_heap
        false_starts; /* Operations that wait for their end, in case their start is false. */
    struct kt_operation operation; /* The one at hand. */
};

void kt_state_init(struct kt_state *state, const struct kt_trace *trace,
                   struct kt_baseline *baseline, const struct kt_observer *observer);
void kt_state_release(struct kt_state *state);

struct kt_name_state *kt_state_add_name(struct kt_state *state, uint32_t name);
struct kt_process_state *kt_state_add_process(struct kt_state *state, uint32_t process);

/* Each makes what it does not find. */
static inline struct kt_name_state *kt_state_name(struct kt_state *state, uint32_t name)
{
    size_t index = (uint32_t)(name + 1); /* An unknown name is the first. */
    bool is_known = index < state->names.capacity && state->names.items[index].is_known;
    return is_known ? &state->names.items[index] : kt_state_add_name(state, name);
}

static inline struct kt_process_state *kt_state_process(struct kt_state *state, uint32_t process)
{
    bool is_known = process < state->processes.capacity && state->processes.items[process];
    return is_known ? state->processes.items[process] : kt_state_add_process(state, process);
}

struct kt_thread_state *kt_state_thread(struct kt_state *state, uint32_t process, uint32_t tid);
struct kt_stream_state *kt_state_stream(struct kt_state *state, uint32_t process, uint32_t stream);
struct kt_stream_state *kt_state_stream_of(struct kt_state *state,
                                           const struct kt_event *operation);
struct kt_channel_state *kt_state_channel(struct kt_state *state, struct kt_stream_state *stream,
                                          const struct kt_event *kernel);

/* True the first time that a process runs a kernel of this name, or a copy or memset of its sort.
 */
bool kt_state_is_new(struct kt_state *state, const struct kt_event *operation);

/* The same for a graph. */
bool kt_state_is_new_graph(struct kt_state *state, const struct kt_event *node);

static inline struct kt_call_state *kt_call_retain(struct kt_call_state *call)
{
    call->references++;
    return call;
}

/* Accepts nullptr. */
void kt_call_release(struct kt_state *state, struct kt_call_state *call);

static inline bool kt_call_took_effect(const struct kt_event *call)
{
    return !(call->flags & KT_CAPTURED) && (call->error == 0 || call->error == KT_UNKNOWN);
}

#endif /* KT_STATE_H */
