#include "read/imports.h"

#include <stdlib.h>

#include "base/fail.h"
#include "base/relay.h"
#include "base/sorter.h"
#include "format/origin.h"

enum { MEMORY_BYTES = 16 << 20, BATCH_EVENTS = 2048 };

static_assert(sizeof(struct kt_event) <= KT_SORTER_MOST_RECORD_BYTES, "events can be sorted");

struct batch {
    size_t count;
    bool has_failed; /* On the way back. */
    struct kt_event events[BATCH_EVENTS];
};

struct kt_imports {
    struct kt_relay *relay; /* Only while events are being added. */
    uint64_t untimely;

    /* The second thread's, until then. */
    struct kt_sorter *sorter;
    bool has_failed;
    struct kt_error err;
};

static int64_t end_of(const struct kt_event *event)
{
    const bool is_open = event->kind == KT_RANGE && event->end_ns == KT_NO_TIME;
    return is_open ? KT_MAX_TIME_NS - 1 : event->end_ns;
}

static void sort_batch(void *context, void *memory)
{
    struct kt_imports *imports = context;
    struct batch *batch = memory;
    for (size_t i = 0; i < batch->count && !imports->has_failed; i++) {
        const struct kt_event *event = &batch->events[i];
        if (kt_sorter_add(imports->sorter, event->start_ns, -end_of(event), event, &imports->err) <
            0)
            imports->has_failed = true;
    }
    batch->count = 0;
    batch->has_failed = imports->has_failed;
}

struct kt_imports *kt_imports_create(void)
{
    struct kt_imports *imports = calloc(1, sizeof *imports);
    if (imports && (imports->sorter = kt_sorter_create(sizeof(struct kt_event), MEMORY_BYTES)))
        return imports;
    free(imports);
    return nullptr;
}

void kt_imports_destroy(struct kt_imports *imports)
{
    if (!imports)
        return;
    if (imports->relay)
        kt_relay_destroy(imports->relay, nullptr);
    kt_sorter_destroy(imports->sorter);
    free(imports);
}

int kt_imports_add(void *context, const struct kt_event *event, struct kt_error *err)
{
    struct kt_imports *imports = context;
    if (event->start_ns < 0 || end_of(event) < event->start_ns || end_of(event) >= KT_MAX_TIME_NS) {
        imports->untimely++;
        return 0;
    }
    if (!imports->relay &&
        !(imports->relay = kt_relay_create(sizeof(struct batch), sort_batch, imports)))
        return kt_fail_nomem(err);
    struct batch *batch = kt_relay_borrow_batch(imports->relay);
    if (batch->count == BATCH_EVENTS)
        batch = kt_relay_pass(imports->relay);
    if (batch->has_failed) {
        *err = imports->err;
        return -1;
    }
    batch->events[batch->count++] = *event;
    return 0;
}

int kt_imports_take(struct kt_imports *imports, struct kt_event *event, struct kt_error *err)
{
    if (imports->relay) {
        kt_relay_pass(imports->relay);
        kt_relay_destroy(imports->relay, nullptr);
        imports->relay = nullptr;
    }
    if (!imports->has_failed)
        return kt_sorter_take(imports->sorter, event, err);
    *err = imports->err;
    return -1;
}

uint64_t kt_imports_count_untimely(const struct kt_imports *imports)
{
    return imports->untimely;
}
