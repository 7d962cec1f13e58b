#include "analysis/order.h"

#include <string.h>

#include "analysis/must.h"

enum {
    MOST_MARKERS = 16384, /* More than a launch queue holds, so the oldest has been passed. */
    LONGEST_CHAIN = 256,  /* Of streams that wait for each other with no work in between. */
};

/* One record of an event. */
struct fence {
    unsigned references;
    struct kt_order *order; /* nullptr once it is known what the record came after. */
    int64_t recorded_ns;
    struct kt_bound bound;
    struct kt_work host_func;
};

struct kt_marker {
    enum { RECORD, WAIT, HOST_FUNC, SYNC } kind;
    int64_t time_ns;
    struct fence *fence;
    struct kt_work call;
};

static void release_fence(void *pointer)
{
    struct fence *fence = pointer;
    if (fence && --fence->references == 0)
        free(fence);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by LONGEST_CHAIN.
static void pass_markers(struct kt_order *order, int64_t until_ns, unsigned chain)
{
    struct kt_turn *turn = &order->turn;
    while (order->first_marker < order->markers.count &&
           order->markers.items[order->first_marker].time_ns <= until_ns) {
        const struct kt_marker marker = order->markers.items[order->first_marker++];
        struct fence *fence = marker.fence;
        if (marker.kind == RECORD) {
            fence->order = nullptr;
            fence->bound = turn->event;
            kt_bound_raise(&fence->bound, &turn->stream);
            fence->host_func = turn->host_func;
        } else if (marker.kind == WAIT) {
            if (fence->order && chain < LONGEST_CHAIN)
                pass_markers(fence->order, fence->recorded_ns, chain + 1);
            kt_bound_raise(&turn->event, &fence->bound);
            if (fence->host_func.kind)
                turn->host_func = fence->host_func;
        } else {
            turn->host_func = marker.call;
        }
        release_fence(fence);
    }
}

static void add_marker(struct kt_order *order, struct kt_marker marker)
{
    if (order->markers.count - order->first_marker >= MOST_MARKERS)
        pass_markers(order, order->markers.items[order->first_marker].time_ns, 0);
    if (order->first_marker > order->markers.count / 2) {
        order->markers.count -= order->first_marker;
        memmove(order->markers.items, order->markers.items + order->first_marker,
                order->markers.count * sizeof marker);
        order->first_marker = 0;
    }
    kt_must(KT_PUSH(order->markers, marker));
}

void kt_order_record_event(struct kt_order *order, struct kt_map *events,
                           const struct kt_call *call, uint64_t handle)
{
    struct fence *fence = KT_NEW(struct fence);
    *fence = (struct fence){.references = 2, .order = order, .recorded_ns = call->start_ns};
    release_fence(kt_map_get(events, call->process, handle));
    kt_must(kt_map_put(events, call->process, handle, fence));
    add_marker(order, (struct kt_marker){.kind = RECORD, call->start_ns, fence});
}

void kt_order_wait_for_event(struct kt_order *order, struct kt_map *events,
                             const struct kt_call *call, uint64_t handle)
{
    struct fence *fence = kt_map_get(events, call->process, handle);
    if (!fence)
        return;
    fence->references++;
    add_marker(order, (struct kt_marker){.kind = WAIT, call->start_ns, fence});
}

void kt_order_add_host_func(struct kt_order *order, const struct kt_call *call)
{
    struct kt_work work = kt_work_of_call(call);
    order->host_funcs_since_sync++;
    add_marker(order, (struct kt_marker){HOST_FUNC, call->start_ns, nullptr, work});
}

void kt_order_synchronise(struct kt_order *order, const struct kt_call *call)
{
    if (order->host_funcs_since_sync)
        add_marker(order, (struct kt_marker){.kind = SYNC, call->start_ns});
    order->host_funcs_since_sync = 0;
}

struct kt_turn kt_order_take_turn(struct kt_order *order, int64_t call_start_ns)
{
    if (kt_order_has_markers(order))
        pass_markers(order, call_start_ns, 0);
    struct kt_turn turn = order->turn;
    order->turn.host_func.kind = 0;
    return turn;
}

void kt_order_release(struct kt_order *order)
{
    for (size_t i = order->first_marker; i < order->markers.count; i++)
        release_fence(order->markers.items[i].fence);
    free(order->markers.items);
}

void kt_order_release_events(struct kt_map *events)
{
    kt_map_clear(events, release_fence);
}
