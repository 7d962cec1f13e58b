#ifndef KT_DROPS_H
#define KT_DROPS_H

#include <stdint.h>

#include "format/writer.h"

/* Counts what the tracer had to leave out, by cause. */

enum kt_drop {
    KT_DROP_CALLS_BEHIND,
    KT_DROP_CALLS_NO_MEMORY,
    KT_DROP_RECORDS_BEHIND,
    KT_DROP_RECORDS_BY_CUPTI,
    KT_DROP_OPERATIONS_NO_TIMES,
    KT_DROP_OPERATIONS_BAD_TIMES,
    KT_DROP_STACKS_BEHIND,
    KT_DROP_RANGES_BEHIND,
    KT_DROP_RANGES_NO_MEMORY,
    KT_DROP_RANGES_TOO_MANY,
    KT_DROP_RANGES_EARLY,
    KT_DROP_LABELS_TOO_MANY,
    KT_DROP_CAUSES,
};

/* Call it before each recording. */
void kt_drops_start(void);

/* From any thread. The first drop is warned of. */
void kt_count_drops(enum kt_drop cause, uint64_t count);

/* For the worker thread: hands the totals to the writer, and returns how many causes have one. */
unsigned kt_report_drops(struct kt_writer *writer);

#endif /* KT_DROPS_H */
