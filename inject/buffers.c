#include "buffers.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "clock.h"
#include "drops.h"
#include "records.h"
#include "requests.h"

enum {
    MAX_BUFFERS = 4096, /* Enough for 4 million operations that are all queued at once. */
    FEWEST_SPARES = 8,
    MOST_SPARES = 32,
    RESERVES = 2,
    WAKE_EVERY = 16,
    MAX_BACKLOG = 48,
    HOARD = 512,
    PAGE_BYTES = 4096,
};

constexpr int64_t HOARDING_NS = 5 * KT_SECOND;

enum state {
    EMPTY,
    BUSY, /* One thread is changing it. */
    SPARE,
    RESERVE, /* For when memory has run out: before 12.9, CUPTI can crash if it gets no buffer. */
    HELD,
    HELD_AND_NOTED,
    RETURNED,
    RETIRED,   /* Until the next recording. */
    SET_ASIDE, /* Until CUPTI starts anew. */
    ORPHANED,  /* Lent as CUPTI shut down. It has one more recording in which to come back. */
};

/* Buffers come from malloc, so a profiler that takes one over can free it like its own. */
static struct slot {
    _Atomic(enum state) state;
    _Atomic(uint8_t *) bytes;
    _Atomic int64_t lent_ns;
    size_t length;
    uint32_t *notes;
} slots[MAX_BUFFERS];

static atomic_size_t slots_in_use, spares, backlog;
static _Atomic uint64_t loans;
static int64_t start_ns;
static atomic_bool is_recycling = true;

static bool change_state(struct slot *slot, enum state from, enum state to)
{
    return slot->state == from && atomic_compare_exchange_strong(&slot->state, &from, to);
}

static struct slot *seize(enum state state, size_t limit)
{
    for (size_t i = 0; i < limit; i++)
        if (change_state(&slots[i], state, BUSY))
            return &slots[i];
    return nullptr;
}

static struct slot *allocate(void)
{
    struct slot *slot = seize(EMPTY, MAX_BUFFERS);
    if (!slot)
        return nullptr;
    slot->bytes = calloc(1, KT_BUFFER_BYTES);
    if (!slot->bytes) {
        slot->state = EMPTY;
        return nullptr;
    }
    size_t needed = (size_t)(slot - slots) + 1, known = slots_in_use;
    while (known < needed && !atomic_compare_exchange_weak(&slots_in_use, &known, needed))
        continue;
    return slot;
}

static void make_spare(struct slot *slot)
{
    spares++;
    slot->state = SPARE;
}

/* free alone would leave the pages resident, in the arena of whichever thread asked for them. */
static void give_back(uint8_t *bytes)
{
    const size_t page = (size_t)getpagesize(), lead = page - (uintptr_t)bytes % page;
    madvise(bytes + lead, (KT_BUFFER_BYTES - lead) / page * page, MADV_DONTNEED);
    free(bytes);
}

static void discard(struct slot *slot)
{
    free(slot->notes);
    slot->notes = nullptr;
    give_back(atomic_exchange(&slot->bytes, nullptr));
    slot->state = EMPTY;
}

static size_t discard_all(enum state state)
{
    size_t count = 0;
    for (struct slot *slot; (slot = seize(state, slots_in_use)); count++)
        discard(slot);
    return count;
}

static void recycle(struct slot *slot)
{
    if (is_recycling && spares < MOST_SPARES) {
        memset(slot->bytes, 0, slot->length);
        make_spare(slot);
    } else {
        discard(slot);
    }
}

bool kt_buffers_start(bool cupti_is_fresh)
{
    backlog -= discard_all(RETURNED);
    discard_all(RETIRED);
    discard_all(RESERVE);
    if (cupti_is_fresh) {
        discard_all(SET_ASIDE);
        discard_all(ORPHANED);
        for (struct slot *slot = slots; slot < slots + slots_in_use; slot++)
            if (!change_state(slot, HELD, ORPHANED))
                change_state(slot, HELD_AND_NOTED, ORPHANED);
    }
    start_ns = kt_now();
    is_recycling = true;
    for (int i = 0; i < RESERVES; i++) {
        struct slot *slot = allocate();
        if (!slot)
            return false;
        slot->state = RESERVE;
    }
    return true;
}

void CUPTIAPI kt_buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    int saved_errno = errno;
    struct slot *slot = seize(SPARE, slots_in_use);
    if (slot)
        spares--;
    else
        slot = allocate();
    if (!slot) {
        kt_request_stop_for_trouble("there is no memory for CUPTI's records");
        slot = seize(RESERVE, slots_in_use);
    }

    *bytes = slot ? slot->bytes : nullptr;
    *size = slot ? KT_BUFFER_BYTES : 0;
    *max_records = 0;
    if (slot) {
        slot->lent_ns = kt_now();
        if (++loans % WAKE_EVERY == 0)
            kt_wake_worker();
        slot->state = HELD;
    }
    errno = saved_errno;
}

static void drop(struct slot *slot)
{
    uint64_t count = 0;
    for (CUpti_Activity *record = nullptr; kt_record_next(slot->bytes, slot->length, &record);
         count++)
        kt_record_release(record);
    if (is_recycling)
        kt_count_drops(KT_DROP_RECORDS_BEHIND, count);
    recycle(slot);
}

void CUPTIAPI kt_buffers_take_back(CUcontext, uint32_t, uint8_t *bytes, size_t, size_t length)
{
    int saved_errno = errno;
    for (struct slot *slot = slots; bytes && slot < slots + slots_in_use; slot++) {
        if (slot->bytes != bytes)
            continue;
        slot->length = length;
        if (backlog >= MAX_BACKLOG && kt_worker_is_stalled() && change_state(slot, HELD, BUSY)) {
            drop(slot);
        } else {
            backlog++;
            slot->state = RETURNED;
        }
        break;
    }
    errno = saved_errno;
}

void kt_buffers_stop_recycling(void)
{
    is_recycling = false;
    spares -= discard_all(SPARE);
}

static struct queued {
    struct slot *slot;
    int64_t lent_ns;
} queue[MAX_BUFFERS];

static int oldest_first(const void *left, const void *right)
{
    int64_t a = ((const struct queued *)left)->lent_ns, b = ((const struct queued *)right)->lent_ns;
    return KT_COMPARE(a, b);
}

static size_t fill_queue(enum state first, enum state last)
{
    size_t count = 0;
    for (struct slot *slot = slots; slot < slots + slots_in_use; slot++) {
        enum state state = slot->state;
        if (state >= first && state <= last)
            queue[count++] = (struct queued){slot, slot->lent_ns};
    }
    qsort(queue, count, sizeof *queue, oldest_first);
    return count;
}

/* Touches their pages too, which the program's threads would otherwise fault in. They can take
 * spares faster than that, so it makes only as many as are missing now. */
static void stock_spares(void)
{
    struct slot *slot;
    for (size_t count = spares; count < FEWEST_SPARES && (slot = allocate()); count++) {
        volatile uint8_t *bytes = slot->bytes;
        for (size_t at = 0; at < KT_BUFFER_BYTES; at += PAGE_BYTES)
            bytes[at] = 0;
        make_spare(slot);
    }
}

static bool show(const struct slot *slot, size_t length, kt_buffer_visitor *visit, void *context)
{
    int64_t lent_ns = slot->lent_ns;
    return visit(&(struct kt_buffer){slot->bytes, length, slot->notes, lent_ns, lent_ns < start_ns},
                 context);
}

void kt_buffers_drain_returned(kt_buffer_visitor *visit, void *context)
{
    for (size_t i = 0, count = fill_queue(RETURNED, RETURNED); i < count; i++) {
        struct slot *slot = queue[i].slot;
        bool is_done = show(slot, slot->length, visit, context);
        free(slot->notes);
        slot->notes = nullptr;
        backlog--;
        if (is_recycling && is_done)
            recycle(slot);
        else
            slot->state = is_done ? RETIRED : SET_ASIDE;
    }
    if (is_recycling)
        stock_spares();
}

/* Includes those that came back a moment ago, so that the visitor misses no record. */
void kt_buffers_visit_held(kt_buffer_visitor *visit, void *context)
{
    for (size_t i = 0, count = fill_queue(HELD, RETURNED); i < count; i++) {
        struct slot *slot = queue[i].slot;
        change_state(slot, HELD, HELD_AND_NOTED); /* Which keeps it from being dropped under us. */
        enum state state = slot->state;
        if (state != HELD_AND_NOTED && state != RETURNED)
            continue;
        if (!slot->notes)
            slot->notes = calloc(KT_MAX_BUFFER_RECORDS, sizeof *slot->notes);
        if (slot->notes)
            show(slot, KT_BUFFER_BYTES, visit, context);
    }
}

size_t kt_buffers_count_lent(void)
{
    size_t count = 0;
    for (const struct slot *slot = slots; slot < slots + slots_in_use; slot++) {
        enum state state = slot->state;
        count += state == HELD || state == HELD_AND_NOTED;
    }
    return count;
}

bool kt_buffers_are_hoarded(void)
{
    return slots_in_use >= HOARD && fill_queue(HELD, HELD_AND_NOTED) >= HOARD &&
           kt_now() - queue[0].lent_ns > HOARDING_NS;
}
