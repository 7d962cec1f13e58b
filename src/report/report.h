#ifndef KT_REPORT_H
#define KT_REPORT_H

#include <stdio.h>

#include "ktrace/error.h"
#include "ktrace/reader.h"
#include "report/filter.h"

enum kt_format {
    KT_FORMAT_TEXT,
    KT_FORMAT_JSON,
    KT_FORMAT_CSV,
    KT_FORMAT_HTML,
    KT_FORMAT_PERFETTO,
    KT_FORMAT_SQLITE
};

struct kt_view;
struct kt_digest;

/* nullptr if there is none of that name. */
const struct kt_view *kt_view_find(const char *name);

/* nullptr if the view can honour the filter; or else the option that it cannot. */
const char *kt_view_refuse(const struct kt_view *view, const struct kt_filter *filter);

/* The name of each view in turn; nullptr after the last. */
const char *kt_view_name(size_t index);

struct kt_request {
    const char *const *paths; /* For the summary's first line. */
    size_t path_count;
    const struct kt_view *view;
    enum kt_format format;
    struct kt_filter filter;
    uint64_t explain;         /* A correlation id, in place of the view; or KT_UNKNOWN64. */
    struct kt_digest *digest; /* Is filled too, unless it is nullptr. */
};

/* Asks for the summary, as text. */
struct kt_request kt_request_for(const char *const *paths, size_t count);

/* Writes nothing, for a request that is only after the digest. */
extern const struct kt_view kt_silent_view;

/* The view that serves it, given its format and --explain. */
const struct kt_view *kt_request_view(const struct kt_request *request);

/* Reads to the end and writes the report. Warnings go to standard error. Returns 0, or -1 with
 * *err filled. */
int kt_report_write(struct kt_reader *reader, struct kt_request *request, FILE *file,
                    struct kt_error *err);

#endif /* KT_REPORT_H */
