#include "clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ktrace/event.h"

enum { MAX_ERAS = 16, READINGS = 5 };

/* GPU times are interpolated, so they can lie a little outside the recording. */
constexpr int64_t SLACK_NS = KT_SECOND;
constexpr int64_t SMALLEST_STEP_NS = 100 * KT_MICROSECOND;

/* A span without a step. Neighbours overlap by the time that CUPTI takes to settle. */
static struct era {
    int64_t from_ns, until_ns, offset_ns, uncertainty_ns;
} eras[MAX_ERAS]; /* Newest first. */
static size_t era_count;
static struct kt_clock_step last_step;
static int64_t first_offset_ns;
static bool is_pinned;

void kt_pause(int64_t ns)
{
    struct timespec time = kt_to_timespec(ns);
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, nullptr);
}

static struct era read_both_clocks(void)
{
    struct era best = {.uncertainty_ns = INT64_MAX};
    for (int i = 0; i < READINGS; i++) {
        int64_t before = kt_now();
        int64_t wall = kt_read_clock(CLOCK_REALTIME);
        int64_t width = kt_now() - before;
        if (width < best.uncertainty_ns)
            best = (struct era){before, before, wall - before - width / 2, width};
    }
    return best;
}

int64_t kt_clock_start(void)
{
    eras[0] = read_both_clocks();
    era_count = 1;
    last_step = (struct kt_clock_step){};
    int64_t offset_ns = eras[0].offset_ns;
    if (is_pinned) /* CUPTI may still have it from an earlier recording. */
        eras[0].offset_ns = first_offset_ns;
    else
        first_offset_ns = offset_ns;
    return offset_ns;
}

void kt_clock_pin(void)
{
    is_pinned = true;
}

uint64_t kt_pinned_wall_ns(void)
{
    return (uint64_t)(kt_now() + first_offset_ns);
}

static void begin_era(struct era reading)
{
    reading.from_ns = eras[0].until_ns;
    last_step = (struct kt_clock_step){reading.from_ns, reading.offset_ns - eras[0].offset_ns};
    eras[0].until_ns = reading.until_ns + KT_CLOCK_SETTLING_NS;
    if (era_count == MAX_ERAS)
        eras[MAX_ERAS - 2].from_ns = eras[MAX_ERAS - 1].from_ns;
    else
        era_count++;
    memmove(&eras[1], &eras[0], (era_count - 1) * sizeof eras[0]);
    eras[0] = reading;
}

void kt_clock_watch_for_step(void)
{
    struct era reading = read_both_clocks();
    int64_t change_ns = is_pinned ? 0 : llabs(reading.offset_ns - eras[0].offset_ns);
    if (change_ns > reading.uncertainty_ns + SMALLEST_STEP_NS)
        begin_era(reading);
    else if (change_ns > reading.uncertainty_ns) /* The two drift apart in some sandboxes. */
        eras[0].offset_ns = reading.offset_ns;
    eras[0].until_ns = reading.until_ns;
}

struct kt_clock_step kt_clock_last_step(void)
{
    return last_step;
}

static int64_t find_time(int64_t wall_ns, int64_t slack_ns)
{
    for (const struct era *era = eras; era < eras + era_count; era++) {
        int64_t ns = wall_ns - era->offset_ns;
        if (ns >= 0 && ns >= era->from_ns - slack_ns &&
            ns <= MIN(era->until_ns, eras[0].until_ns) + slack_ns)
            return ns;
    }
    return KT_NO_TIME;
}

int64_t kt_clock_from_wall(uint64_t wall_ns)
{
    if (wall_ns == 0 || wall_ns > INT64_MAX / 2)
        return KT_NO_TIME;
    int64_t ns = find_time((int64_t)wall_ns, 0);
    if (ns != KT_NO_TIME)
        return ns;
    kt_clock_watch_for_step();
    ns = find_time((int64_t)wall_ns, 0);
    return ns != KT_NO_TIME ? ns : find_time((int64_t)wall_ns, SLACK_NS);
}
