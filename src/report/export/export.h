#ifndef KT_EXPORT_H
#define KT_EXPORT_H

#include "base/map.h"
#include "report/view.h"

/* What the Perfetto and SQLite exports share. */

/* Refuses a terminal, and makes a closed pipe an error. `path` is nullptr for standard output.
 * Returns 0, or -1 with *err filled. */
int kt_export_prepare_output(const char *path, struct kt_error *err);

/* A failure ends the report. */
void kt_export_write(struct kt_report *report, const void *bytes, size_t length);

/* By its time and its process alone. */
bool kt_export_takes_span(const struct kt_report *report, const struct kt_event *event);

/* Filters what the analysis does not report, such as ranges and overheads. Free the items when
 * done. */
struct kt_export_backdrop {
    KT_ARRAY(int64_t)
    chosen_until_ns; /* By process: the latest end of a range that --range names. */
};

/* Must hear of every range, in order of start. */
bool kt_export_takes(const struct kt_report *report, struct kt_export_backdrop *backdrop,
                     const struct kt_event *event);

/* As CUPTI words it. */
const char *kt_export_overhead_title(struct kt_report *report, const struct kt_event *overhead);

static inline uint64_t kt_export_correlation_of(const struct kt_work *work)
{
    return work->kind ? work->correlation : KT_UNKNOWN64;
}

/* The correlation id of what the largest part of the delay waited for, or KT_UNKNOWN64. */
uint64_t kt_export_waited_for(const struct kt_operation *operation);

/* Such as "queue_full_ns". */
struct kt_phrase kt_export_part_name(enum kt_cause cause);

/* Both formats take a pid to name one process, but pids repeat from host to host. All zeros is an
 * empty set; clear `owners` with free when done. */
struct kt_export_ids {
    struct kt_map owners;
    uint32_t spares;
};

/* `id`, unless another process has it or Linux could not have given it; then one above Linux's. */
uint32_t kt_export_claim_id(struct kt_export_ids *ids, uint32_t process, uint32_t id);

#endif /* KT_EXPORT_H */
