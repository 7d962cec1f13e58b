#include "analysis/histogram.h"

#include <string.h>

#include "analysis/must.h"
#include "ktrace/event.h"

/* Each power of two has 64 buckets, so a bucket's middle is within 0.8% of all in it. */
enum { STEP_BITS = 6, STEPS = 1 << STEP_BITS };
enum { CARRY = UINT8_MAX + 1, MARGIN = 4 };
enum { GROWN_BYTES = 3 }; /* What a full list would take for each value, once it had grown. */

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

static inline void count_bucket(struct kt_histogram *histogram, int bucket)
{
    const int index = bucket - histogram->first_bucket;
    if (++histogram->counts[index])
        return;
    if (!histogram->carries)
        histogram->carries = kt_allocate((size_t)histogram->bucket_count * sizeof(uint64_t));
    histogram->carries[index] += CARRY;
}

/* Returns `count` items of which the old ones, which it frees, are a part. nullptr stays nullptr.
 */
static void *widen(const struct kt_histogram *histogram, void *old, size_t bytes, int first,
                   int count)
{
    if (!old)
        return nullptr;
    char *wide = kt_allocate((size_t)count * bytes);
    memcpy(wide + (size_t)(histogram->first_bucket - first) * bytes, old,
           (size_t)histogram->bucket_count * bytes);
    free(old);
    return wide;
}

static void count_listed_if_smaller(struct kt_histogram *histogram)
{
    const int first = bucket_of(histogram->least) - MARGIN;
    const int count = bucket_of(histogram->most) + MARGIN + 1 - first;
    if ((size_t)(count - histogram->bucket_count) > GROWN_BYTES * histogram->listed.count)
        return;
    histogram->counts = histogram->counts ? widen(histogram, histogram->counts, 1, first, count)
                                          : kt_allocate((size_t)count);
    histogram->carries = widen(histogram, histogram->carries, sizeof(uint64_t), first, count);
    histogram->first_bucket = first;
    histogram->bucket_count = count;
    for (size_t i = 0; i < histogram->listed.count; i++)
        count_bucket(histogram, histogram->listed.items[i]);
    free(histogram->listed.items);
    memset(&histogram->listed, 0, sizeof histogram->listed);
}

void kt_histogram_add(struct kt_histogram *histogram, int64_t value)
{
    histogram->least = histogram->count ? kt_min(histogram->least, value) : value;
    histogram->most = histogram->count ? kt_max(histogram->most, value) : value;
    histogram->total += value;
    int bucket = bucket_of(value);
    histogram->count++;
    if ((unsigned)(bucket - histogram->first_bucket) < (unsigned)histogram->bucket_count) {
        count_bucket(histogram, bucket);
        return;
    }
    kt_must(KT_PUSH(histogram->listed, (int16_t)bucket));
    if (histogram->listed.count == histogram->listed.capacity)
        count_listed_if_smaller(histogram);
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
        counted += histogram->counts[i] + (histogram->carries ? histogram->carries[i] : 0);
        if (below + counted >= rank)
            return histogram->first_bucket + i;
    }
    return listed[rank - counted - 1];
}

int64_t kt_histogram_percentile(struct kt_histogram *histogram, unsigned percent)
{
    if (!histogram->count)
        return KT_NO_TIME;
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
    free(histogram->carries);
}
