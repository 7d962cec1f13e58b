#ifndef KT_REMARK_H
#define KT_REMARK_H

#include <stddef.h>

#include "format/writer.h"

/* A range or a mark, on its way to the trace. */

enum { KT_REMARK_NAME_BYTES = 448 };

struct kt_remark {
    int64_t start_ns, end_ns;
    const char *domain; /* Lasts for ever. nullptr is the default one. */
    uint32_t tid;
    uint8_t kind, flags;
    uint16_t name_length;
    char name[KT_REMARK_NAME_BYTES];
};

/* The bytes that are in use, and so all that need be copied. */
static inline size_t kt_remark_size(const struct kt_remark *remark)
{
    return offsetof(struct kt_remark, name) + remark->name_length + 1;
}

/* For the worker thread. A recording that starts at `since_ns` gets only what lies after that. */
static inline void kt_remark_write(struct kt_writer *writer, const struct kt_remark *remark,
                                   int64_t since_ns)
{
    if (remark->end_ns != KT_NO_TIME && remark->end_ns < since_ns)
        return;
    struct kt_event event = kt_unknown_event;
    event.kind = remark->kind;
    event.flags = remark->flags;
    event.start_ns = remark->start_ns > since_ns ? remark->start_ns : since_ns;
    event.end_ns = remark->end_ns;
    event.tid = remark->tid;
    kt_writer_add_detailed(writer, &event, remark->name, remark->domain);
}

#endif /* KT_REMARK_H */
