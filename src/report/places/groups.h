#ifndef KT_GROUPS_H
#define KT_GROUPS_H

#include "analysis/histogram.h"
#include "analysis/scope.h"
#include "report/names.h"

#define KT_KEPT_INSTANCES 8

/* A range that outlives the analysis. */
struct kt_instance {
    struct kt_range range; /* Its tally's `blocking` is not set. */
    struct kt_blocking blocking;
};

/* All ranges or marks of one name in one domain, or of names that differ only in their numbers. */
struct kt_group {
    struct kt_name name; /* Lent; both forms are nullptr if it is unknown. */
    uint32_t domain;
    bool is_mark, is_other_names;
    struct kt_group *family; /* The group of its pattern, if its name has numbers. */
    uint64_t names;          /* For such a family: how many, until they are too many. */
    size_t serial;

    uint64_t count, unclosed, kernels, transfers;
    int64_t first_ns;
    struct kt_histogram host, gpu;
    kt_sum idle_ns;
    struct kt_ledger blocked;
    struct kt_longest {
        KT_ARRAY(struct kt_instance) list;
        size_t least;
    } by_host, by_gpu;
};

/* Start with only `trace` set. */
struct kt_groups {
    const struct kt_trace *trace;
    struct kt_catalog *patterns;
    struct kt_map by_name, by_pattern;
    KT_ARRAY(struct kt_group *) list;
    KT_ARRAY(char) pattern;
};

void kt_groups_add(struct kt_groups *groups, const struct kt_range *range);

/* Each range is in just one group that is shown. */
bool kt_group_is_shown(const struct kt_group *group, size_t process_count);

void kt_groups_release(struct kt_groups *groups);

#endif /* KT_GROUPS_H */
