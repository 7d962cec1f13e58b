#include "drops.h"

#include <stdatomic.h>

#include "clock.h"
#include "message.h"

#define BEHIND "the trace could not be written fast enough"
#define NO_MEMORY "the tracer ran out of memory"

static const struct {
    const char *what, *why;
} causes[KT_DROP_CAUSES] = {
    [KT_DROP_CALLS_BEHIND] = {"calls", BEHIND},
    [KT_DROP_CALLS_NO_MEMORY] = {"calls", NO_MEMORY},
    [KT_DROP_RECORDS_BEHIND] = {"records", BEHIND},
    [KT_DROP_RECORDS_BY_CUPTI] = {"records", "CUPTI had no room for them"},
    [KT_DROP_OPERATIONS_NO_TIMES] = {"operations", "CUPTI gave no times for them"},
    [KT_DROP_OPERATIONS_BAD_TIMES] = {"operations", "CUPTI gave impossible times for them"},
    [KT_DROP_STACKS_BEHIND] = {"stacks", BEHIND},
    [KT_DROP_RANGES_BEHIND] = {"ranges", BEHIND},
    [KT_DROP_RANGES_NO_MEMORY] = {"ranges", NO_MEMORY},
    [KT_DROP_RANGES_TOO_MANY] = {"ranges", "too many were open at once"},
    [KT_DROP_RANGES_EARLY] = {"ranges", "too many came before the first use of the GPU"},
    [KT_DROP_LABELS_TOO_MANY] = {"names", "too many threads or streams were named at once"},
};

static struct {
    _Atomic uint64_t count;
    _Atomic int64_t from_ns, to_ns;
} totals[KT_DROP_CAUSES];

void kt_drops_start(void)
{
    for (size_t cause = 0; cause < KT_DROP_CAUSES; cause++) {
        totals[cause].count = 0;
        totals[cause].from_ns = 0;
    }
}

void kt_count_drops(enum kt_drop cause, uint64_t count)
{
    if (count == 0)
        return;
    int64_t now = kt_now(), never = 0;
    atomic_compare_exchange_strong(&totals[cause].from_ns, &never, now);
    totals[cause].to_ns = now;
    if (atomic_fetch_add(&totals[cause].count, count) == 0)
        kt_warn("dropping %s: %s", causes[cause].what, causes[cause].why);
}

unsigned kt_report_drops(struct kt_writer *writer)
{
    unsigned reported = 0;
    for (size_t cause = 0; cause < KT_DROP_CAUSES; cause++) {
        struct kt_loss loss = {.kind = "dropped", .count = totals[cause].count};
        if (loss.count == 0)
            continue;
        loss.what = causes[cause].what;
        loss.why = causes[cause].why;
        loss.from_ns = totals[cause].from_ns;
        loss.to_ns = totals[cause].to_ns;
        kt_writer_set_loss(writer, &loss);
        reported++;
    }
    return reported;
}
