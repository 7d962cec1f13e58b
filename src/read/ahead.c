#include "read/ahead.h"

#include <stdlib.h>

#include "base/relay.h"
#include "read/internal.h"

enum { BATCH_EVENTS = 2048, FETCHED_EVENTS = 4, CACHE_LINE_BYTES = 64 };

struct batch {
    size_t count;
    bool is_last;
    struct kt_event events[BATCH_EVENTS + FETCHED_EVENTS];
};

struct kt_ahead {
    struct kt_relay *relay;
    const struct kt_event *next, *end;
    bool is_last;

    /* The second thread's. */
    alignas(CACHE_LINE_BYTES) struct kt_reader *reader;
    int status;
    struct kt_error err;
};

static void fill(void *context, void *memory)
{
    struct kt_ahead *ahead = context;
    struct batch *batch = memory;
    if (ahead->status <= 0)
        return;
    size_t count = 0;
    int status = 1;
    while (count < BATCH_EVENTS && (status = kt_reader_advance(ahead->reader, &ahead->err)) > 0)
        batch->events[count++] = *kt_reader_borrow_event(ahead->reader);
    batch->count = count;
    batch->is_last = status <= 0;
    ahead->status = status;
}

static void await_caller(void *relay)
{
    kt_relay_await_caller(relay);
}

struct kt_ahead *kt_ahead_create(struct kt_reader *reader)
{
    struct kt_ahead *ahead = aligned_alloc(CACHE_LINE_BYTES, sizeof *ahead);
    struct kt_relay *relay = ahead ? kt_relay_create(sizeof(struct batch), fill, ahead) : nullptr;
    if (!relay) {
        free(ahead);
        return nullptr;
    }
    *ahead = (struct kt_ahead){.relay = relay, .reader = reader, .status = 1};
    kt_catalog_guard(kt_reader_borrow_catalog(reader), await_caller, relay);
    return ahead;
}

void kt_ahead_destroy(struct kt_ahead *ahead)
{
    kt_relay_destroy(ahead->relay, nullptr);
    kt_catalog_guard(kt_reader_borrow_catalog(ahead->reader), nullptr, nullptr);
    free(ahead);
}

int kt_ahead_take(struct kt_ahead *ahead, const struct kt_event **event, struct kt_error *err)
{
    while (ahead->next == ahead->end) {
        if (ahead->is_last) {
            if (ahead->status < 0)
                *err = ahead->err;
            return ahead->status;
        }
        const struct batch *batch = kt_relay_pass(ahead->relay);
        ahead->next = batch->events;
        ahead->end = batch->events + batch->count;
        ahead->is_last = batch->is_last;
    }
    /* They lie in the other core's cache, and should take no room in this one's. */
    for (size_t at = 0; at < sizeof **event; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)(ahead->next + FETCHED_EVENTS) + at, 0, 0);
    *event = ahead->next++;
    return 1;
}

void kt_ahead_stop(struct kt_ahead *ahead)
{
    kt_relay_finish(ahead->relay);
    kt_reader_stop(ahead->reader);
}
