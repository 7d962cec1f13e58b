#ifndef KT_HISTOGRAM_H
#define KT_HISTOGRAM_H

#include "analysis/cause.h"
#include "base/array.h"

/* The count, sum and extremes are exact, and percentiles are within 1%. All zeros is an empty one.
 */
struct kt_histogram {
    kt_sum total;
    uint64_t count;
    int64_t least, most;
    /* A trace can have 50,000 kernel names, so a value is listed by its bucket until counting takes
     * less room, and the counts' upper bytes are there only once one of them needs it. */
    KT_ARRAY(int16_t) listed;
    uint8_t *counts;
    uint64_t *carries;
    int first_bucket, bucket_count;
};

void kt_histogram_add(struct kt_histogram *histogram, int64_t value);

/* By nearest rank. KT_NO_TIME if the histogram is empty. */
int64_t kt_histogram_percentile(struct kt_histogram *histogram, unsigned percent);

void kt_histogram_release(struct kt_histogram *histogram);

#endif /* KT_HISTOGRAM_H */
