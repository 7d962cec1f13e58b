#include "import/stalls.h"

#include <stdlib.h>

#include "base/fail.h"

/* Keeps the search linear when calls overlap without end. */
#define MAX_STALLS_PER_CALL 1024

struct kt_stall {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t call_ns; /* The length of the best call so far. */
    uint64_t correlation;
    uint32_t tid;
    uint32_t name;
    uint32_t kind;
};

int kt_stalls_add(struct kt_stalls *stalls, struct kt_staging *staging,
                  const struct kt_event *overhead)
{
    struct kt_stall stall = {
        .start_ns = overhead->start_ns,
        .end_ns = overhead->end_ns,
        .call_ns = KT_UNKNOWN64,
        .correlation = KT_UNKNOWN64,
        .tid = KT_UNKNOWN,
        .name = overhead->name,
        .kind = overhead->overhead,
    };
    return KT_PUSH(stalls->all, stall) ? 0 : kt_fail_nomem(staging->err);
}

static int compare_starts(const void *left, const void *right)
{
    const struct kt_stall *a = left;
    const struct kt_stall *b = right;
    return KT_COMPARE(a->start_ns, b->start_ns);
}

void kt_stalls_sort(struct kt_stalls *stalls)
{
    if (stalls->all.count)
        qsort(stalls->all.items, stalls->all.count, sizeof *stalls->all.items, compare_starts);
}

static size_t first_from(const struct kt_stalls *stalls, int64_t start_ns)
{
    size_t low = 0;
    size_t high = stalls->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (stalls->all.items[middle].start_ns < start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void kt_stalls_offer_call(struct kt_stalls *stalls, const struct kt_event *call)
{
    uint64_t call_ns = (uint64_t)call->end_ns - (uint64_t)call->start_ns;
    size_t first = first_from(stalls, call->start_ns);
    for (size_t i = first; i < stalls->all.count && i - first < MAX_STALLS_PER_CALL; i++) {
        struct kt_stall *stall = &stalls->all.items[i];
        if (stall->start_ns > call->end_ns)
            break;
        if (stall->end_ns <= call->end_ns && call_ns < stall->call_ns) {
            stall->call_ns = call_ns;
            stall->correlation = call->correlation;
            stall->tid = call->tid;
        }
    }
}

int kt_stalls_emit(const struct kt_stalls *stalls, struct kt_staging *staging, uint32_t process)
{
    struct kt_event event = kt_unknown_event;
    event.kind = KT_OVERHEAD;
    event.process = process;
    for (size_t i = 0; i < stalls->all.count; i++) {
        const struct kt_stall *stall = &stalls->all.items[i];
        event.start_ns = stall->start_ns;
        event.end_ns = stall->end_ns;
        event.correlation = stall->correlation;
        event.tid = stall->tid;
        event.name = stall->name;
        event.overhead = stall->kind;
        if (kt_staging_emit(staging, &event) < 0)
            return -1;
    }
    return 0;
}

void kt_stalls_clear(struct kt_stalls *stalls)
{
    free(stalls->all.items);
    *stalls = (struct kt_stalls){};
}
