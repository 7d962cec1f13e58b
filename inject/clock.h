#ifndef KT_CLOCK_H
#define KT_CLOCK_H

#include <stdint.h>
#include <time.h>

constexpr int64_t KT_MICROSECOND = 1000;
constexpr int64_t KT_MILLISECOND = 1'000'000;
constexpr int64_t KT_SECOND = 1'000'000'000;

static inline int64_t kt_read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * KT_SECOND + time.tv_nsec;
}

/* The trace's clock, which never steps. */
static inline int64_t kt_now(void)
{
    return kt_read_clock(CLOCK_MONOTONIC);
}

/* For calls and ranges. Finer bits are the clock's own noise, and would be a sixth of the file. */
static inline int64_t kt_stamp(void)
{
    return kt_now() & ~(int64_t)31;
}

static inline struct timespec kt_to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / KT_SECOND, .tv_nsec = ns % KT_SECOND};
}

/* Sleeps. Safe in a signal handler, and no point at which a thread can be cancelled. */
void kt_pause(int64_t ns);

/* CUPTI tells wall-clock time, which can step. The rest is for the worker thread, once started. */

/* Returns what to add to the trace's clock to get wall-clock time. */
int64_t kt_clock_start(void);
void kt_clock_watch_for_step(void);

/* CUPTI compares the GPU's clock with the wall clock every 4 s. After a step it keeps to the old
 * time until the next comparison, and is then wrong until the one after. */
constexpr int64_t KT_CLOCK_SETTLING_NS = 10 * KT_SECOND;

struct kt_clock_step {
    int64_t at_ns, size_ns; /* Both 0 if there was none. */
};
struct kt_clock_step kt_clock_last_step(void);

/* A wall clock that ignores steps, for a CUPTI that can be given one; after kt_clock_pin, it is the
 * one that kt_clock_from_wall expects. Any thread may read it. */
void kt_clock_pin(void);
uint64_t kt_pinned_wall_ns(void);

/* KT_NO_TIME unless the wall clock showed that time at some point of the recording. */
int64_t kt_clock_from_wall(uint64_t wall_ns);

#endif /* KT_CLOCK_H */
