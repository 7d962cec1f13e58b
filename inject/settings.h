#ifndef KT_SETTINGS_H
#define KT_SETTINGS_H

#include <limits.h>
#include <stdint.h>

#include "format/job.h"
#include "ktrace/error.h"

#define KT_OUTPUT_VARIABLE "KTRACE_OUTPUT"

/* What a recording is asked to do; docs/tracing.md has the KTRACE_* variable for each. */
struct kt_settings {
    char output[PATH_MAX]; /* Absolute. */
    char cupti[PATH_MAX];  /* Empty to look for one. */
    uint64_t job;
    uint64_t max_bytes;      /* KT_UNKNOWN64 for no limit. */
    uint64_t min_free_bytes; /* KT_UNKNOWN64 to go by the disk's size. */
    int64_t start_at_ns;     /* On the trace's clock; 0 for at once. */
    int64_t duration_ns;     /* Of each recording; 0 for no limit. */
    /* Above 2, a file that has its header, to append to in place of `output`, which only names it.
     */
    int output_fd;
    bool follows_cuda_profiler, stands_by, quiet, times_whole_graphs, samples;
};

/* Returns -1 with *err filled if a variable makes no sense. start_at_ns is left as a delay, for the
 * caller to add the program's start to. */
int kt_settings_read(struct kt_settings *settings, struct kt_error *err);

/* KTRACE_OUTPUT, or its default, made absolute but not expanded. False if it does not fit. */
bool kt_settings_anchor_output(char pattern[PATH_MAX]);

#endif /* KT_SETTINGS_H */
