#include "tally.h"

#include <pthread.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "../clock.h"
#include "base/array.h"
#include "format/pages.h"

/* At about 4 bytes a sum and 2.5 writes a second, a minute takes 5 MB at most. */
enum { SUMS_PER_WRITE = 8192 };
enum { MOST_SUMS = 1 << 19, MOST_TEXTS = 1 << 16, TEXT_BYTES = 16 << 20, MAGNITUDES = 65 };

struct key {
    uint32_t kernel, detail; /* Offsets among the texts. */
    uint32_t device, stall, line, offset;
};

struct sum {
    struct key key;
    uint64_t samples;
};

/* Only what is used of it is ever touched. A slot holds an index plus 1, or an offset, or 0. */
struct tally {
    size_t sum_count, text_count, text_bytes;
    uint32_t sum_slots[2 * MOST_SUMS], text_slots[2 * MOST_TEXTS];
    struct sum sums[MOST_SUMS], chosen[SUMS_PER_WRITE];
    char texts[TEXT_BYTES];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Never held while writing. */
static struct tally *current;

/* Returns 0 if there is no room. */
static uint32_t keep_text(struct tally *tally, const char *text)
{
    size_t bytes = strlen(text) + 1;
    for (size_t at = XXH3_64bits(text, bytes);; at++) {
        uint32_t *slot = &tally->text_slots[at % (2UL * MOST_TEXTS)];
        if (*slot && strcmp(tally->texts + *slot, text) != 0)
            continue;
        if (!*slot && tally->text_count < MOST_TEXTS && bytes < TEXT_BYTES - tally->text_bytes) {
            *slot = (uint32_t)tally->text_bytes + 1;
            memcpy(tally->texts + *slot, text, bytes);
            tally->text_bytes += bytes;
            tally->text_count++;
        }
        return *slot;
    }
}

static struct sum *find_sum(struct tally *tally, const struct key *key)
{
    for (size_t at = XXH3_64bits(key, sizeof *key);; at++) {
        uint32_t *slot = &tally->sum_slots[at % (2UL * MOST_SUMS)];
        if (!*slot) {
            if (tally->sum_count >= MOST_SUMS)
                return nullptr;
            tally->sums[tally->sum_count].key = *key;
            *slot = (uint32_t)++tally->sum_count;
        }
        if (memcmp(&tally->sums[*slot - 1].key, key, sizeof *key) == 0)
            return &tally->sums[*slot - 1];
    }
}

uint64_t kt_tally_add(const struct kt_spot *spot, const struct kt_stall_count *counts, size_t count)
{
    struct key key = {.device = spot->device, .line = spot->line, .offset = spot->offset};
    uint64_t left_out = 0;
    pthread_mutex_lock(&lock);
    if (current || (current = kt_pages_create(sizeof *current))) {
        key.kernel = keep_text(current, spot->kernel);
        key.detail = keep_text(current, spot->detail);
    }
    for (size_t i = 0; i < count; i++) {
        key.stall = counts[i].stall;
        struct sum *sum = key.kernel && key.detail ? find_sum(current, &key) : nullptr;
        *(sum ? &sum->samples : &left_out) += counts[i].samples;
    }
    pthread_mutex_unlock(&lock);
    return left_out;
}

static unsigned magnitude(const struct sum *sum)
{
    return sum->samples ? 64 - (unsigned)__builtin_clzll(sum->samples) : 0;
}

/* Moves the largest sums, to within a factor of two, to `chosen`. Returns their number. */
static size_t choose(struct tally *tally)
{
    size_t quotas[MAGNITUDES] = {}, room = SUMS_PER_WRITE, count = 0;
    for (size_t i = 0; i < tally->sum_count; i++)
        quotas[magnitude(&tally->sums[i])]++;
    quotas[0] = 0;
    for (size_t i = MAGNITUDES; i-- > 0; room -= quotas[i])
        quotas[i] = quotas[i] < room ? quotas[i] : room;
    for (struct sum *sum = tally->sums; sum < tally->sums + tally->sum_count; sum++) {
        if (quotas[magnitude(sum)]) {
            quotas[magnitude(sum)]--;
            tally->chosen[count++] = *sum;
            sum->samples = 0;
        }
    }
    return count;
}

/* Neighbours that are alike compress well. */
static int compare_sums(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    int by_names = memcmp(a, b, offsetof(struct key, line));
    uint64_t one = (uint64_t)a->line << 32 | a->offset, other = (uint64_t)b->line << 32 | b->offset;
    return by_names ? by_names : KT_COMPARE(one, other);
}

static void write_sums(struct kt_writer *writer, const char *texts, struct sum *sums, size_t count)
{
    qsort(sums, count, sizeof *sums, compare_sums);
    kt_writer_add_flags(writer, KT_HAS_SAMPLES);
    struct kt_event event = kt_unknown_event;
    event.kind = KT_SAMPLES;
    event.start_ns = event.end_ns = kt_now();
    for (const struct sum *sum = sums; sum < sums + count; sum++) {
        const struct key *key = &sum->key;
        event.device = key->device;
        event.stall = key->stall;
        event.line = key->line == KT_UNKNOWN ? KT_UNKNOWN64 : key->line;
        event.offset = key->offset == KT_UNKNOWN ? KT_UNKNOWN64 : key->offset;
        event.samples = sum->samples;
        if (sum->samples)
            kt_writer_add_detailed(writer, &event, texts + key->kernel, texts + key->detail);
    }
}

static bool is_half_full(const struct tally *tally)
{
    return tally->sum_count > MOST_SUMS / 2 || tally->text_count > MOST_TEXTS / 2 ||
           tally->text_bytes > TEXT_BYTES / 2;
}

void kt_tally_write(struct kt_writer *writer, bool all)
{
    pthread_mutex_lock(&lock);
    struct tally *tally = current;
    all = all || !tally || is_half_full(tally);
    size_t count = all ? 0 : choose(tally);
    if (all)
        current = nullptr;
    pthread_mutex_unlock(&lock);

    if (!all) {
        write_sums(writer, tally->texts, tally->chosen, count);
    } else if (tally) {
        write_sums(writer, tally->texts, tally->sums, tally->sum_count);
        kt_pages_destroy(tally, sizeof *tally);
    }
}

void kt_tally_clear(void)
{
    pthread_mutex_lock(&lock);
    if (current)
        kt_pages_destroy(current, sizeof *current);
    current = nullptr;
    pthread_mutex_unlock(&lock);
}
