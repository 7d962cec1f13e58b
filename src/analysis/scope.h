#ifndef KT_SCOPE_H
#define KT_SCOPE_H

#include "analysis/result.h"

/* Ranges, and the sets of them in which calls are made. A call's work is counted once, in its
 * scope, and reaches each range when no call needs that scope any more. */

struct kt_blocking {
    int64_t ns[KT_CAUSES];
    /* The longest call that did not wait for the GPU, and the longest that did. */
    struct kt_culprit {
        int64_t ns;
        enum kt_cause cause;
        uint32_t stack;
        struct kt_work call;
    } longest[2];
};

struct kt_tally {
    uint64_t kernels, transfers;
    int64_t gpu_ns; /* The sum of their run times. */
    int64_t longest_ns;
    struct kt_work longest;
    struct kt_blocking *blocking; /* nullptr unless a call blocked. */
};

/* One run of an NVTX range, or one mark. */
struct kt_range {
    int64_t start_ns, end_ns;
    int64_t idle_ns; /* For how much of that its process ran nothing on any GPU. */
    uint32_t name, domain, process, tid;
    bool is_mark;
    bool is_unclosed; /* Then it ends with its process. */
    bool is_chosen;   /* It, or a range in which it began. */
    bool is_crowded;  /* Too many were open, so its tally lacks work. */
    unsigned references;
    struct kt_tally tally;
};

struct kt_range_observer {
    void *context;
    bool (*chooses)(void *context, const struct kt_event *range);
    /* Once all its work is known, which is in no set order. */
    void (*on_range)(void *context, const struct kt_range *range);
};

/* Holds `range` and all of `outer` and `beside`, any of which may be nullptr. */
struct kt_scope {
    struct kt_range *range;
    struct kt_scope *outer, *beside;
    unsigned references;
    bool is_chosen; /* Any of them. */
    struct kt_tally tally;
};

static inline bool kt_call_is_in_chosen_range(const struct kt_call *call)
{
    return call && call->scope && call->scope->is_chosen;
}

/* An observer calls these for what it wants counted in the ranges' tallies. */
void kt_scope_count_operation(const struct kt_operation *operation);
void kt_scope_count_call(const struct kt_call *call);

/* The rest is for the analysis alone. */

struct kt_scopes {
    const struct kt_range_observer *observer;
    size_t count;
};

/* Takes references of its own to all three. */
struct kt_scope *kt_scope_create(struct kt_scopes *scopes, struct kt_range *range,
                                 struct kt_scope *outer, struct kt_scope *beside);

/* These two accept nullptr. */
struct kt_scope *kt_scope_retain(struct kt_scope *scope);
void kt_scope_release(struct kt_scopes *scopes, struct kt_scope *scope);

/* The last release tells the observer. */
void kt_range_release(struct kt_scopes *scopes, struct kt_range *range);

#endif /* KT_SCOPE_H */
