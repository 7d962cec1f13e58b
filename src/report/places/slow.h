#ifndef KT_SLOW_H
#define KT_SLOW_H

#include "report/places/groups.h"

/* A range that took far longer than others of its name, on the host or on the GPU. */
struct kt_slow {
    struct kt_group *group;
    const struct kt_instance *instance;
    int64_t excess_ns; /* Over the median. */
    const char *cause;
    struct kt_work work; /* The call or operation that shows the cause, if any does. */
    uint32_t stack;
};

struct kt_slow_list {
    KT_ARRAY(struct kt_slow) list;
};

/* Adds a group's slowest. They point into it. */
void kt_slow_find(struct kt_slow_list *found, struct kt_group *group);

#endif /* KT_SLOW_H */
