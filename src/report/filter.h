#ifndef KT_FILTER_H
#define KT_FILTER_H

#include "analysis/scope.h"
#include "report/names.h"

struct kt_id_set {
    KT_ARRAY(uint32_t) ids; /* Empty takes all. */
};

/* Chooses among results, after their causes are found. */
struct kt_filter {
    int64_t from_ns, to_ns;
    KT_ARRAY(const char *) kernels; /* Parts of names, or whole mangled ones. */
    KT_ARRAY(const char *) ranges;  /* Whole names, with or without "DOMAIN:". A * is any text. */
    struct kt_id_set streams, devices, pids;
    KT_ARRAY(uint8_t) verdicts; /* By name: 0 until it has been looked at. */
};

enum kt_criterion { KT_BY_TIME = 1, KT_BY_KERNEL = 2, KT_BY_STREAM = 4, KT_BY_RANGE = 8 };

#define KT_FILTER_ALL ((struct kt_filter){.to_ns = INT64_MAX})

/* Whether anything but the pid is narrowed. */
bool kt_filter_narrows_work(const struct kt_filter *filter);

bool kt_filter_takes_process(const struct kt_filter *filter, const struct kt_process *process);

bool kt_filter_takes_device(const struct kt_filter *filter, uint32_t device);

/* What overlaps the time range is taken whole. A gap goes with the operation that ended it. */
bool kt_filter_takes_operation(struct kt_filter *filter, struct kt_names *names,
                               const struct kt_operation *operation);
bool kt_filter_takes_gap(struct kt_filter *filter, struct kt_names *names,
                         const struct kt_operation *operation);

/* A call's kernel and device are those of its first operation. */
bool kt_filter_takes_call(struct kt_filter *filter, struct kt_names *names,
                          const struct kt_call *call, const struct kt_operation *first);
bool kt_filter_takes_unfinished(struct kt_filter *filter, struct kt_names *names,
                                const struct kt_unfinished *unfinished);

/* Whether --range names this range or mark. */
bool kt_filter_chooses_range(const struct kt_filter *filter, const struct kt_trace *trace,
                             const struct kt_event *range);

/* By its time, its process and the ranges around it. */
bool kt_filter_takes_range(const struct kt_filter *filter, const struct kt_trace *trace,
                           const struct kt_range *range);

void kt_filter_release(struct kt_filter *filter);

#endif /* KT_FILTER_H */
