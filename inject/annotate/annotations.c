#include "annotations.h"

#include <errno.h>
#include <pthread.h>

#include "call_log.h"
#include "calls.h"
#include "clock.h"
#include "drops.h"
#include "labels.h"
#include "open_ranges.h"
#include "requests.h"

enum { MOST_HELD = KT_RANGE_SLOTS / 2 };

static _Atomic enum {
    BEFORE_CUDA,
    FROM_THE_START, /* A recording, which has a trace only once the GPU is used. */
    LATE,
    BETWEEN_RECORDINGS,
} state;

static atomic_bool is_expected;
static atomic_int held;              /* Finished, and waiting in the table for a trace. */
static _Atomic uint64_t early_drops; /* A loss only if a trace comes that should have had them. */
static int64_t since_ns;
static int64_t forked_ns; /* What started before this is the parent's. */

static bool has_trace(void)
{
    return (state == LATE || (state == FROM_THE_START && kt_calls_have_used_gpu())) &&
           kt_requests_are_open();
}

static void forget_in_child(void)
{
    if (state != BEFORE_CUDA)
        state = BETWEEN_RECORDINGS;
    forked_ns = kt_now();
    early_drops = 0;
    kt_labels_forget_in_child();
}

static void watch_forks(void)
{
    static atomic_flag is_watching = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_watching))
        pthread_atfork(nullptr, nullptr, forget_in_child);
}

void kt_annotations_expect(void)
{
    watch_forks();
    is_expected = true;
}

static void hold(const struct kt_remark *finished)
{
    if (held < MOST_HELD && kt_range_slot_take(finished))
        held++;
    else
        early_drops++;
}

void kt_annotations_add(const struct kt_remark *finished)
{
    if (finished->start_ns < forked_ns)
        return;
    if (has_trace()) {
        int saved_errno = errno;
        kt_call_log_add_remark(finished);
        errno = saved_errno;
    } else if (state == BEFORE_CUDA || state == FROM_THE_START) {
        hold(finished);
    }
}

void kt_annotations_count_overflow(void)
{
    int saved_errno = errno;
    if (has_trace())
        kt_count_drops(KT_DROP_RANGES_TOO_MANY, 1);
    else
        early_drops++;
    errno = saved_errno;
}

void kt_annotations_start(int64_t start_ns, bool is_late)
{
    watch_forks();
    since_ns = is_late ? start_ns : 0;
    kt_call_log_take_remarks_since(since_ns);
    kt_labels_start();
    kt_streams_forget_handles();
    state = is_late ? LATE : FROM_THE_START;
}

static void write_remark(struct kt_writer *writer, const struct kt_remark *remark)
{
    if (remark->start_ns >= forked_ns)
        kt_remark_write(writer, remark, since_ns);
}

void kt_annotations_drain(struct kt_writer *writer)
{
    if (!is_expected || !has_trace())
        return;
    struct kt_remark remark;
    for (size_t i = 0; held > 0 && i < KT_RANGE_SLOTS; i++) {
        if (kt_range_slot_collect(i, &remark)) {
            held--;
            write_remark(writer, &remark);
        }
    }
    if (state == FROM_THE_START)
        kt_count_drops(KT_DROP_RANGES_EARLY, atomic_exchange(&early_drops, 0));
    kt_labels_drain(writer, since_ns);
}

void kt_annotations_declare_open(struct kt_writer *writer, int64_t started_before_ns)
{
    if (!is_expected || !has_trace())
        return;
    struct kt_remark range;
    for (size_t i = 0; i < KT_RANGE_SLOTS; i++)
        if (kt_range_slot_peek(i, &range) && range.start_ns < started_before_ns)
            write_remark(writer, &range);
}

void kt_annotations_restate(void)
{
    kt_labels_restate();
}

void kt_annotations_end(struct kt_writer *writer, int64_t stop_ns)
{
    kt_annotations_drain(writer);
    kt_annotations_declare_open(writer, stop_ns);
    state = BETWEEN_RECORDINGS;
    kt_call_log_drain(writer); /* A range may have ended since it was last drained. */
}
