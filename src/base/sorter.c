#include "base/sorter.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/file.h"
#include "base/heap.h"

struct sort_key {
    int64_t key, tie;
    size_t index;
};

/* An entry is a key, a tie and a record. Neighbours have most in common, so the temporary file
 * holds of each only a mask of the words that differ from the one before, and those words. */
enum { KEY_WORDS = 2, MOST_WORDS = KEY_WORDS + KT_SORTER_MOST_RECORD_BYTES / 8 };
enum { MOST_ENTRY_BYTES = (1 + MOST_WORDS) * 8, BUFFER_BYTES = 1 << 16 };

/* A sorted stretch of that file. */
struct run {
    uint64_t next_offset, end_offset;
    char *buffer;
    size_t buffered, taken;
    uint64_t entry[MOST_WORDS]; /* The one at hand. */
};

struct kt_sorter {
    size_t record_bytes, memory_bytes, entry_bytes;
    KT_ARRAY(struct sort_key) keys;
    KT_ARRAY(char) records;
    bool is_sealed;
    size_t taken;

    FILE *file;
    uint64_t file_bytes;
    KT_ARRAY(struct run) runs;
    size_t run_buffer_bytes;
    struct kt_heap merge;
    char file_buffer[BUFFER_BYTES];
};

struct kt_sorter *kt_sorter_create(size_t record_bytes, size_t memory_bytes)
{
    struct kt_sorter *sorter = calloc(1, sizeof *sorter);
    if (sorter) {
        sorter->record_bytes = record_bytes;
        sorter->memory_bytes = memory_bytes;
        sorter->entry_bytes = sizeof(struct sort_key) + record_bytes;
    }
    return sorter;
}

void kt_sorter_destroy(struct kt_sorter *sorter)
{
    if (!sorter)
        return;
    for (size_t i = 0; i < sorter->runs.count; i++)
        free(sorter->runs.items[i].buffer);
    if (sorter->file)
        fclose(sorter->file);
    free(sorter->keys.items);
    free(sorter->records.items);
    free(sorter->runs.items);
    free(sorter->merge.entries.items);
    free(sorter);
}

static int compare_keys(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (a->tie != b->tie)
        return a->tie < b->tie ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static void sort_memory(struct kt_sorter *sorter)
{
    struct sort_key *keys = sorter->keys.items;
    size_t ordered = 1;
    while (ordered < sorter->keys.count && compare_keys(&keys[ordered - 1], &keys[ordered]) < 0)
        ordered++;
    if (ordered < sorter->keys.count)
        qsort(keys, sorter->keys.count, sizeof *keys, compare_keys);
}

static const char *sorted_record(const struct kt_sorter *sorter, size_t rank)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): each key has its record.
    return sorter->records.items + sorter->keys.items[rank].index * sorter->record_bytes;
}

/* Returns how many bytes. */
static size_t write_entry(struct kt_sorter *sorter, size_t rank, uint64_t *last)
{
    const struct sort_key *key = &sorter->keys.items[rank];
    const char *record = sorted_record(sorter, rank);
    uint64_t out[2 + MOST_WORDS], mask = 0;
    size_t count = 1;
    for (size_t i = 0; i < KEY_WORDS + sorter->record_bytes / 8; i++) {
        uint64_t word = (uint64_t)(i ? key->tie : key->key);
        if (i >= KEY_WORDS)
            memcpy(&word, record + (i - KEY_WORDS) * 8, 8);
        const bool differs = word != last[i];
        out[count] = last[i] = word;
        count += differs;
        mask |= (uint64_t)differs << i;
    }
    out[0] = mask;
    fwrite_unlocked(out, 1, count * 8, sorter->file);
    return count * 8;
}

static int spill(struct kt_sorter *sorter, struct kt_error *err)
{
    if (!sorter->file) {
        sorter->file = kt_file_create_temporary(err);
        if (!sorter->file)
            return -1;
        setvbuf(sorter->file, sorter->file_buffer, _IOFBF, sizeof sorter->file_buffer);
    }
    sort_memory(sorter);
    struct run run = {.next_offset = sorter->file_bytes};
    uint64_t last[MOST_WORDS] = {};
    for (size_t i = 0; i < sorter->keys.count; i++)
        sorter->file_bytes += write_entry(sorter, i, last);
    if (fflush(sorter->file) != 0 || ferror(sorter->file))
        return kt_file_fail_temporary(err);

    run.end_offset = sorter->file_bytes;
    sorter->keys.count = 0;
    return KT_PUSH(sorter->runs, run) ? 0 : kt_fail_nomem(err);
}

int kt_sorter_add(struct kt_sorter *sorter, int64_t key, int64_t tie, const void *record,
                  struct kt_error *err)
{
    if (sorter->keys.count * sorter->entry_bytes >= sorter->memory_bytes && spill(sorter, err) < 0)
        return -1;
    size_t index = sorter->keys.count;
    if (!KT_RESERVE(sorter->records, (index + 1) * sorter->record_bytes) ||
        !KT_PUSH(sorter->keys, (struct sort_key){key, tie, index}))
        return kt_fail_nomem(err);
    memcpy(sorter->records.items + index * sorter->record_bytes, record, sorter->record_bytes);
    return 0;
}

/* Keeps a whole entry in the buffer. */
static int fill_buffer(struct kt_sorter *sorter, struct run *run, struct kt_error *err)
{
    const size_t kept = run->buffered - run->taken, room = sorter->run_buffer_bytes - kept;
    const uint64_t left = run->end_offset - run->next_offset;
    if (kept >= MOST_ENTRY_BYTES || left == 0)
        return 0;
    const size_t wanted = left < room ? left : room;
    memmove(run->buffer, run->buffer + run->taken, kept);
    if (kt_file_read_at(fileno(sorter->file), run->buffer + kept, wanted, run->next_offset) !=
        (ssize_t)wanted)
        return kt_file_fail_temporary(err);
    run->next_offset += wanted;
    run->taken = 0;
    run->buffered = kept + wanted;
    return 0;
}

static uint64_t take_word(struct run *run)
{
    uint64_t word;
    memcpy(&word, run->buffer + run->taken, sizeof word);
    run->taken += sizeof word;
    return word;
}

/* Moves on to the run's next record, and fills *entry. Returns 1, 0 at its end, or -1. */
static int advance_run(struct kt_sorter *sorter, struct run *run, struct kt_heap_entry *entry,
                       struct kt_error *err)
{
    if (fill_buffer(sorter, run, err) < 0)
        return -1;
    if (run->taken == run->buffered)
        return 0;
    for (uint64_t mask = take_word(run); mask; mask &= mask - 1)
        run->entry[__builtin_ctzll(mask)] = take_word(run);
    *entry = (struct kt_heap_entry){(int64_t)run->entry[0], (int64_t)run->entry[1],
                                    (uint64_t)(run - sorter->runs.items), run};
    return 1;
}

static int start_merge(struct kt_sorter *sorter, struct kt_error *err)
{
    if (spill(sorter, err) < 0)
        return -1;
    free(sorter->records.items);
    sorter->records.items = nullptr;
    size_t share = sorter->memory_bytes / sorter->runs.count;
    sorter->run_buffer_bytes = MOST_ENTRY_BYTES + (share < BUFFER_BYTES ? share : BUFFER_BYTES);
    for (size_t i = 0; i < sorter->runs.count; i++) {
        struct run *run = &sorter->runs.items[i];
        struct kt_heap_entry entry = {};
        run->buffer = malloc(sorter->run_buffer_bytes);
        int found = run->buffer ? advance_run(sorter, run, &entry, err) : kt_fail_nomem(err);
        if (found < 0)
            return -1;
        if (found && !kt_heap_push(&sorter->merge, entry))
            return kt_fail_nomem(err);
    }
    return 0;
}

static int take_merged(struct kt_sorter *sorter, void *record, struct kt_error *err)
{
    const struct kt_heap_entry *top = kt_heap_top(&sorter->merge);
    if (!top)
        return 0;
    struct run *run = top->item;
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a run in the heap has an entry.
    memcpy(record, run->entry + KEY_WORDS, sorter->record_bytes);
    struct kt_heap_entry entry = {};
    int found = advance_run(sorter, run, &entry, err);
    if (found > 0)
        kt_heap_replace_top(&sorter->merge, entry);
    else
        kt_heap_pop(&sorter->merge);
    return found < 0 ? -1 : 1;
}

int kt_sorter_take(struct kt_sorter *sorter, void *record, struct kt_error *err)
{
    if (!sorter->is_sealed) {
        sorter->is_sealed = true;
        if (!sorter->file)
            sort_memory(sorter);
        else if (start_merge(sorter, err) < 0)
            return -1;
    }
    if (sorter->file)
        return take_merged(sorter, record, err);
    if (sorter->taken == sorter->keys.count)
        return 0;
    memcpy(record, sorted_record(sorter, sorter->taken++), sorter->record_bytes);
    return 1;
}
