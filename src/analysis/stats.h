#ifndef KT_STATS_H
#define KT_STATS_H

#include "analysis/coverage.h"
#include "analysis/histogram.h"
#include "analysis/result.h"
#include "analysis/waves.h"
#include "base/map.h"

/* Sums up what the analysis finds. Its size depends on how many names, streams and processes there
 * are, not on how many events. */

struct kt_kernel_stats {
    uint32_t name;
    struct kt_histogram run, call, delay;
    float delay_by_cause[KT_CAUSES]; /* Only ever compared. */
};

struct kt_api_stats {
    uint32_t name;
    uint64_t blocked_calls, failed_calls;
    struct kt_histogram time;
    struct kt_ledger blocked;
};

/* The operations from an empty stream until it is next empty. */
struct kt_burst {
    uint64_t operations, depth;
    int64_t start_ns, enqueued_ns, finished_ns;
};

struct kt_stream_stats {
    uint32_t process, device, stream, kind;
    uint64_t kernels, copies, memsets;
    struct kt_union busy;
    struct kt_burst burst, deepest;
    int64_t last_unmatched_ns;
    uint64_t queue_full_calls;
    uint64_t first_blocked_ordinal, first_blocked_depth;
};

struct kt_gpu_stats {
    uint64_t operations;
    int64_t first_ns;
    struct kt_union busy, kernels, copies, communication;
    struct kt_union computing; /* Kernels that are not communication. */
    int64_t added_busy_ns;     /* The selected operations' share of the whole GPU's busy time. */
    struct kt_ledger idle, startup_idle; /* The first includes the second. */
    struct kt_coverage held[KT_CAUSES];
};

struct kt_process_stats {
    uint64_t kernels, communication_kernels;
    kt_sum kernel_ns, communication_ns, blocked_ns, idle_ns;
};

/* One process's runs of one communication kernel. */
struct kt_collective_stats {
    uint32_t process, name;
    uint64_t count;
    kt_sum total_ns;
};

struct kt_copy_stats {
    uint64_t count;
    kt_sum bytes, pageable_bytes, total_ns;
};

struct kt_cause_stats {
    uint64_t calls, kernels;
    kt_sum blocked_while_busy_ns;
    kt_sum blocked_by_transfer_ns[KT_TRANSFERS];
    struct {
        int64_t ns;
        struct kt_work call, lock_holder;
    } worst_call;
    struct {
        int64_t ns;
        struct kt_work kernel, waited_for;
        enum kt_resource resource;
    } worst_kernel;
    struct kt_gap_stats {
        uint64_t count;
        int64_t longest_ns;
        struct kt_work longest_ended_by, longest_call;
    } gaps[2]; /* In the steady state, and in start-up. */
};

struct kt_stats {
    bool wants_call_times;

    uint64_t kernels, matched, copies, memsets, calls, max_depth;
    kt_sum kernel_ns, delay_ns, launch_api_ns;
    int64_t max_delay_ns;
    struct kt_ledger delay, blocked;
    struct kt_cause_stats causes[KT_CAUSES];
    struct kt_copy_stats copies_by_direction[KT_PEER_TO_PEER + 1];

    /* These hold nullptr where nothing was seen. Names are one off, so the unknown one is first. */
    KT_ARRAY(struct kt_kernel_stats *) kernels_by_name;
    KT_ARRAY(struct kt_api_stats *) apis_by_name;
    KT_ARRAY(struct kt_stream_stats *) streams;
    KT_ARRAY(struct kt_gpu_stats *) gpus;
    KT_ARRAY(struct kt_process_stats *) processes;
    KT_ARRAY(struct kt_vacancies *) vacancies; /* By GPU. */

    struct kt_map collective_index;
    KT_ARRAY(struct kt_collective_stats *) collectives;
    KT_ARRAY(struct kt_unfinished) unfinished;
};

void kt_stats_add_operation(struct kt_stats *stats, const struct kt_operation *operation);
/* For every operation, also one that the filter leaves out: it still keeps the others company. */
void kt_stats_add_vacancy(struct kt_stats *stats, const struct kt_trace *trace,
                          const struct kt_operation *operation, bool is_taken);
void kt_stats_add_gap(struct kt_stats *stats, const struct kt_operation *operation);
void kt_stats_add_call(struct kt_stats *stats, const struct kt_call *call,
                       const struct kt_operation *first);
void kt_stats_add_unfinished(struct kt_stats *stats, const struct kt_unfinished *unfinished);
void kt_stats_release(struct kt_stats *stats);

/* The stream that blocked on a full queue most often or, failing that, the deepest; or nullptr. */
const struct kt_stream_stats *kt_stats_fullest_stream(const struct kt_stats *stats);

/* KT_CAUSES if none of its launch calls is in the trace. */
enum kt_cause kt_kernel_main_cause(const struct kt_kernel_stats *kernel);

#endif /* KT_STATS_H */
