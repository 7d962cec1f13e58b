#ifndef KT_STACKS_H
#define KT_STACKS_H

#include "ktrace/trace.h"
#include "report/places/symbols.h"
#include "report/prose.h"

/* Reads the stacks of a trace, each when it is first asked for. All zeros is an empty one. */
struct kt_stacks {
    struct kt_symbols symbols;
    struct kt_map by_stack, sites;
};

/* The frame of a stack that a user would change. Equal sites have one address. */
struct kt_site {
    struct kt_frame frame;
    const char *text; /* "train.py:88", or "app+0x11a9" */
};

/* nullptr for an unknown stack, or one with no frame. */
const struct kt_site *kt_stacks_site(struct kt_stacks *stacks, const struct kt_trace *trace,
                                     uint32_t stack);

/* Adds "train.py:88 in step" and, if it has no line, what would give it one. */
void kt_site_describe(const struct kt_site *site, struct kt_prose *prose);

/* Adds only the latter, as "build app with -g". */
void kt_site_advise(const struct kt_site *site, struct kt_prose *prose);

/* A line for each frame, innermost first, but for those of CUDA and the tracer. */
void kt_stacks_print(struct kt_stacks *stacks, const struct kt_trace *trace, uint32_t stack,
                     FILE *file, size_t width);

void kt_stacks_release(struct kt_stacks *stacks);

#endif /* KT_STACKS_H */
