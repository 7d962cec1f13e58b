#include "open_ranges.h"

#include <string.h>
#include <sys/param.h>

/* A slot's version only grows, and its remainder is one of these. */
enum { FREE, BUSY, OPEN, ENDED, STATES };

enum { WORD = sizeof(uint64_t), HEAD_WORDS = offsetof(struct kt_remark, name) / WORD };
enum { SLOTS_APART = 24 };

static alignas(64) struct kt_range_slot slots[KT_RANGE_SLOTS];
static_assert(sizeof *slots == 512, "slots share no cache line");

static atomic_bool is_full;
static atomic_uint threads_seen;

/* Each thread keeps to its own stretch of the table, which stays in its cache. */
[[gnu::tls_model("initial-exec")]] static thread_local struct kt_range_slot *likely_free;

static void store(struct kt_range_slot *slot, const struct kt_remark *range)
{
    for (size_t i = 0, count = howmany(kt_remark_size(range), WORD); i < count; i++) {
        uint64_t word;
        memcpy(&word, (const char *)range + i * WORD, WORD);
        atomic_store_explicit(&slot->words[i], word, memory_order_release);
    }
}

static void load(const struct kt_range_slot *slot, struct kt_remark *range)
{
    for (size_t i = 0; i < HEAD_WORDS || i < howmany(kt_remark_size(range), WORD); i++) {
        uint64_t word = atomic_load_explicit(&slot->words[i], memory_order_acquire);
        memcpy((char *)range + i * WORD, &word, WORD);
    }
}

struct kt_range_slot *kt_range_slot_take(const struct kt_remark *range)
{
    if (is_full)
        return nullptr;
    struct kt_range_slot *slot = likely_free;
    if (!slot)
        slot = &slots[threads_seen++ * SLOTS_APART % KT_RANGE_SLOTS];
    for (size_t tries = 1;; tries++) {
        uint64_t version = slot->version;
        if (version % STATES == FREE &&
            atomic_compare_exchange_strong(&slot->version, &version, version + BUSY)) {
            store(slot, range);
            version += range->end_ns == KT_NO_TIME ? OPEN : ENDED;
            atomic_store_explicit(&slot->version, version, memory_order_release);
            return likely_free = slot;
        }
        if (tries == KT_RANGE_SLOTS) {
            is_full = true;
            return nullptr;
        }
        slot = slot + 1 == slots + KT_RANGE_SLOTS ? slots : slot + 1;
    }
}

static void note_room(struct kt_range_slot *slot)
{
    likely_free = slot;
    if (is_full)
        is_full = false;
}

void kt_range_slot_release(struct kt_range_slot *slot, struct kt_remark *range)
{
    load(slot, range);
    atomic_store_explicit(&slot->version, roundup(slot->version, STATES), memory_order_release);
    note_room(slot);
}

uint64_t kt_range_slot_id(const struct kt_range_slot *slot)
{
    return slot->version * KT_RANGE_SLOTS + (uint64_t)(slot - slots);
}

bool kt_range_slot_release_by_id(uint64_t id, struct kt_remark *range)
{
    struct kt_range_slot *slot = &slots[id % KT_RANGE_SLOTS];
    uint64_t version = id / KT_RANGE_SLOTS;
    if (version % STATES != OPEN || slot->version != version)
        return false;
    load(slot, range);
    if (!(range->flags & KT_UNNESTED) ||
        !atomic_compare_exchange_strong(&slot->version, &version, roundup(version, STATES)))
        return false;
    note_room(slot);
    return true;
}

bool kt_range_slot_peek(size_t index, struct kt_remark *range)
{
    uint64_t version = slots[index].version;
    if (version % STATES != OPEN)
        return false;
    load(&slots[index], range);
    return slots[index].version == version;
}

bool kt_range_slot_collect(size_t index, struct kt_remark *range)
{
    if (slots[index].version % STATES != ENDED)
        return false;
    kt_range_slot_release(&slots[index], range);
    return true;
}
