#ifndef KT_OPEN_RANGES_H
#define KT_OPEN_RANGES_H

#include <stdatomic.h>

#include "remark.h"

/* A fixed table of the ranges that are open, where the worker can see them. It also holds those
 * that ended before there was a trace to take them. Nothing here takes a lock. */

enum { KT_RANGE_SLOTS = 8192 };

struct kt_range_slot {
    _Atomic uint64_t version;
    /* For the thread that pushed it. */
    struct kt_range_slot *below;
    const char *domain;
    int level;
    alignas(8) _Atomic uint64_t words[sizeof(struct kt_remark) / sizeof(uint64_t)];
};

/* Shows the worker a range, which is open unless it has an end. nullptr if the table is full. */
struct kt_range_slot *kt_range_slot_take(const struct kt_remark *range);

/* Copies an open range out, and frees its slot. For the thread that took it. */
void kt_range_slot_release(struct kt_range_slot *slot, struct kt_remark *range);

/* The same for any thread, by an id that is never 0. False if no such range is open. */
uint64_t kt_range_slot_id(const struct kt_range_slot *slot);
bool kt_range_slot_release_by_id(uint64_t id, struct kt_remark *range);

/* For the worker. The first copies a slot's range if it is open. The second does so if it has
 * ended, and frees the slot. */
bool kt_range_slot_peek(size_t index, struct kt_remark *range);
bool kt_range_slot_collect(size_t index, struct kt_remark *range);

#endif /* KT_OPEN_RANGES_H */
