#include "correlation.h"

#include <stdatomic.h>

#include "ktrace/event.h"

/* Ids mostly lie ahead of the last one seen, since calls that are not traced use them up too. */
#define LOOK_BEHIND (UINT64_C(1) << 28)

static _Atomic uint64_t oldest_expected;
static uint64_t first_recorded; /* The worker's. */

uint64_t kt_correlation_widen(uint32_t id)
{
    uint64_t oldest = atomic_load_explicit(&oldest_expected, memory_order_relaxed);
    return oldest + (uint32_t)(id - (uint32_t)oldest);
}

uint64_t kt_correlation_of_record(uint32_t id)
{
    uint64_t correlation = kt_correlation_widen(id);
    if (id == 0 && (correlation == 0 || correlation - oldest_expected > 2 * LOOK_BEHIND))
        return KT_UNKNOWN64;
    return correlation;
}

void kt_correlation_start(bool is_late)
{
    first_recorded = is_late ? UINT64_MAX : 0;
}

bool kt_correlation_predates_recording(uint64_t correlation)
{
    return correlation < first_recorded;
}

void kt_correlation_advance(uint64_t correlation)
{
    if (correlation < first_recorded)
        first_recorded = correlation;
    if (correlation > oldest_expected + LOOK_BEHIND)
        atomic_store_explicit(&oldest_expected, correlation - LOOK_BEHIND, memory_order_relaxed);
}

void kt_correlation_restart(void)
{
    oldest_expected = 0;
}
