#include "analysis/histogram.h"

#include <string.h>

#include "analysis/must.h"

/* Each power of two has 64 buckets, so a bucket's middle is within 0.8% of all in it. */
enum { STEP_BITS = 6, STEPS = 1 << STEP_BITS, MOST_LISTED = 1024 };
/* Values that are this close after so many, as a kernel's run times often are, are counted early.
 */
enum { EARLY_VALUES = 32, EARLY_BUCKETS = 16, EARLY_MARGIN = 2 };

static int bucket_of(int64_t value)
{
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    int shift = 63 - STEP_BITS - __builtin_clzll(size | STEPS);
    int bucket = shift * STEPS + (int)(size >> shift);
    return value < 0 ? -bucket : bucket;
}

static int64_t middle_of(int bucket)
{
    int size = abs(bucket), shift = size < STEPS ? 0 : size / STEPS - 1;
    int64_t middle = ((int64_t)(size - shift * STEPS) << shift) + ((int64_t)1 << shift) / 2;
    return bucket < 0 ? -middle : middle;
}

static void cover_extremes(struct kt_histogram *histogram, int margin)
{
    int first = bucket_of(histogram->least) - margin;
    int count = bucket_of(histogram->most) + margin + 1 - first;
    uint64_t *counts = kt_allocate((size_t)count * sizeof *counts);
    if (histogram->counts)
        memcpy(counts + (histogram->first_bucket - first), histogram->counts,
               (size_t)histogram->bucket_count * sizeof *counts);
    for (size_t i = 0; i < histogram->listed.count; i++)
        counts[histogram->listed.items[i] - first]++;
    kt_histogram_release(histogram);
    histogram->counts = counts;
    histogram->first_bucket = first;
    histogram->bucket_count = count;
}

void kt_histogram_add(struct kt_histogram *histogram, int64_t value)
{
    histogram->least = histogram->count ? kt_min(histogram->least, value) : value;
    histogram->most = histogram->count ? kt_max(histogram->most, value) : value;
    histogram->total += value;
    int bucket = bucket_of(value);
    histogram->count++;
    if ((unsigned)(bucket - histogram->first_bucket) < (unsigned)histogram->bucket_count) {
        histogram->counts[bucket - histogram->first_bucket]++;
        return;
    }
    kt_must(KT_PUSH(histogram->listed, (int16_t)bucket));
    if (histogram->count > MOST_LISTED)
        cover_extremes(histogram, STEPS / 2);
    else if (histogram->count == EARLY_VALUES &&
             bucket_of(histogram->most) - bucket_of(histogram->least) < EARLY_BUCKETS)
        cover_extremes(histogram, EARLY_MARGIN);
}

static int compare_buckets(const void *left, const void *right)
{
    return *(const int16_t *)left - *(const int16_t *)right;
}

/* Listed values lie below or above those that are counted. */
static int bucket_at(struct kt_histogram *histogram, uint64_t rank)
{
    const int16_t *listed = histogram->listed.items;
    if (histogram->listed.count)
        qsort(histogram->listed.items, histogram->listed.count, sizeof *listed, compare_buckets);
    size_t below = 0;
    while (below < histogram->listed.count && listed[below] < histogram->first_bucket)
        below++;
    uint64_t counted = 0;
    for (int i = 0; below < rank && i < histogram->bucket_count; i++) {
        counted += histogram->counts[i];
        if (below + counted >= rank)
            return histogram->first_bucket + i;
    }
    return listed[rank - counted - 1];
}

int64_t kt_histogram_percentile(struct kt_histogram *histogram, unsigned percent)
{
    uint64_t rank = (uint64_t)(((kt_sum)histogram->count * percent + 99) / 100);
    if (rank >= histogram->count)
        return histogram->most;
    if (rank <= 1)
        return histogram->least;

    const int bucket = bucket_at(histogram, rank);
    return kt_max(histogram->least, kt_min(histogram->most, middle_of(bucket)));
}

void kt_histogram_release(struct kt_histogram *histogram)
{
    free(histogram->listed.items);
    free(histogram->counts);
    histogram->listed.items = NULL;
    histogram->listed.count = histogram->listed.capacity = 0;
    histogram->counts = NULL;
}
