#ifndef KT_ORDER_H
#define KT_ORDER_H

#include "analysis/result.h"
#include "base/array.h"
#include "base/map.h"

/* The order that a program asks for through streams, events and host functions. */

/* A time before which something could not start, and the work that set it. */
struct kt_bound {
    int64_t ns;
    struct kt_work work;
};

static inline void kt_bound_raise(struct kt_bound *bound, const struct kt_bound *other)
{
    if (other->ns < bound->ns)
        return;
    /* Field by field: a wide copy of what was just stored stalls the CPU. */
    bound->ns = other->ns;
    bound->work.correlation = other->work.correlation;
    bound->work.name = other->work.name;
    bound->work.process = other->work.process;
    bound->work.kind = other->work.kind;
}

/* What a stream's next operation has to wait for. */
struct kt_turn {
    struct kt_bound stream, event;
    struct kt_work host_func; /* Nothing tells when it ends. */
};

/* One stream's order. Calls that leave no GPU record wait here as markers, until the operations
 * before them have been seen. All zeros is an empty one. */
struct kt_order {
    struct kt_turn turn;
    KT_ARRAY(struct kt_marker) markers;
    size_t first_marker;
    uint32_t host_funcs_since_sync;
};

/* `events` maps a process and an event's handle to its latest record. */
void kt_order_record_event(struct kt_order *order, struct kt_map *events,
                           const struct kt_call *call, uint64_t handle);
void kt_order_wait_for_event(struct kt_order *order, struct kt_map *events,
                             const struct kt_call *call, uint64_t handle);
void kt_order_add_host_func(struct kt_order *order, const struct kt_call *call);
void kt_order_synchronise(struct kt_order *order, const struct kt_call *call);

static inline bool kt_order_has_markers(const struct kt_order *order)
{
    return order->first_marker < order->markers.count;
}

/* For an operation that has now started, and whose call started at `call_start_ns`. */
struct kt_turn kt_order_take_turn(struct kt_order *order, int64_t call_start_ns);

void kt_order_release(struct kt_order *order);
void kt_order_release_events(struct kt_map *events);

#endif /* KT_ORDER_H */
