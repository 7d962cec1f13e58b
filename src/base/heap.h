#ifndef KT_HEAP_H
#define KT_HEAP_H

#include <stdint.h>

#include "base/array.h"

/* A priority queue: entries.items[0] is the least by key, then by tie, then by serial. All zeros
 * is an empty one; free entries.items when done. */
struct kt_heap_entry {
    int64_t key;
    int64_t tie;
    uint64_t serial;
    void *item;
};

struct kt_heap {
    KT_ARRAY(struct kt_heap_entry) entries;
};

static inline bool kt_heap_precedes(const struct kt_heap_entry *a, const struct kt_heap_entry *b)
{
    if (__builtin_expect(a->key != b->key, 1))
        return a->key < b->key;
    return a->tie != b->tie ? a->tie < b->tie : a->serial < b->serial;
}

static inline const struct kt_heap_entry *kt_heap_top(const struct kt_heap *heap)
{
    return heap->entries.count ? heap->entries.items : nullptr;
}

/* False if memory ran out. */
static inline bool kt_heap_push(struct kt_heap *heap, struct kt_heap_entry entry)
{
    if (!KT_RESERVE(heap->entries, heap->entries.count + 1))
        return false;
    struct kt_heap_entry *entries = heap->entries.items;
    size_t at = heap->entries.count++;
    for (; at && kt_heap_precedes(&entry, &entries[(at - 1) / 2]); at = (at - 1) / 2)
        entries[at] = entries[(at - 1) / 2];
    entries[at] = entry;
    return true;
}

static inline void kt_heap_replace_top(struct kt_heap *heap, struct kt_heap_entry entry)
{
    struct kt_heap_entry *entries = heap->entries.items;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->entries.count; at = child) {
        if (child + 1 < heap->entries.count) /* Added, since a branch here is a toss-up. */
            child += kt_heap_precedes(&entries[child + 1], &entries[child]);
        if (!kt_heap_precedes(&entries[child], &entry))
            break;
        entries[at] = entries[child];
    }
    entries[at] = entry;
}

static inline void kt_heap_pop(struct kt_heap *heap)
{
    kt_heap_replace_top(heap, heap->entries.items[--heap->entries.count]);
}

#endif /* KT_HEAP_H */
