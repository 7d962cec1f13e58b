#ifndef KT_DIGEST_H
#define KT_DIGEST_H

#include "analysis/verdict.h"
#include "report/names.h"

struct kt_report;

/* The figures of one trace that a diff or a gate looks at. It outlives the trace. */

enum kt_total {
    KT_TOTAL_RUN,      /* From the first operation to the last, as judged; the GPUs' mean. */
    KT_TOTAL_DURATION, /* Of the whole trace. */
    KT_TOTAL_STARTUP,  /* The difference of those two. */
    KT_TOTAL_BUSY,
    KT_TOTAL_IDLE, /* As judged. */
    KT_TOTAL_ALL_IDLE,
    KT_TOTAL_KERNEL_TIME,
    KT_TOTAL_BLOCKED,
    KT_TOTAL_LAUNCH_API,
    KT_TOTAL_DELAY,
    KT_TOTAL_MAX_DELAY,

    KT_TOTAL_KERNELS, /* From here on they are counts. */
    KT_TOTAL_MATCHED,
    KT_TOTAL_COPIES,
    KT_TOTAL_MEMSETS,
    KT_TOTAL_CALLS,
    KT_TOTAL_MAX_DEPTH,
    KT_TOTAL_PROCESSES,
    KT_TOTAL_LOSSES,
    KT_TOTALS
};

enum kt_account {
    KT_ACCOUNT_COST, /* Idle time as judged, and time for which kernels were held back. */
    KT_ACCOUNT_IDLE,
    KT_ACCOUNT_BLOCKED,
    KT_ACCOUNT_DELAY,
    KT_ACCOUNT_STARTUP,
    KT_ACCOUNTS
};

/* One kernel's runs, or the copies in one direction. */
struct kt_work_tally {
    struct kt_name name;
    enum kt_event_kind kind;
    bool is_erratic; /* Its time depends on other ranks, or on the host. */
    uint64_t count;
    kt_sum total_ns;
    int64_t spread_ns;  /* From the 10th percentile to the 90th. */
    int64_t outlier_ns; /* From the 90th to the longest. */
};

/* All zeros is an empty one. */
struct kt_digest {
    struct kt_verdict verdict;
    size_t gpus; /* That did anything. */
    kt_sum totals[KT_TOTALS];
    struct kt_ledger accounts[KT_ACCOUNTS];
    int64_t longest_gaps_ns[KT_CAUSES];
    uint64_t blocked_calls[KT_CAUSES];
    kt_sum host_paced_ns; /* The judged time in which the host was not waiting for a busy GPU. */
    char *first_loss;     /* In words; nullptr if the trace is complete. */
    KT_ARRAY(struct kt_work_tally) tallies; /* Sorted, with no two alike. */
};

/* For a report that has read its trace, and kept statistics. */
void kt_digest_fill(struct kt_digest *digest, struct kt_report *report);
void kt_digest_release(struct kt_digest *digest);

int kt_work_tally_compare(const void *left, const void *right);

#endif /* KT_DIGEST_H */
