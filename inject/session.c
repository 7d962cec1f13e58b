#include "session.h"

#include <sys/param.h>

#include "buffers.h"
#include "clock.h"
#include "correlation.h"
#include "cuda_library.h"
#include "drops.h"
#include "quiet.h"
#include "requests.h"
#include "sampling/sampling.h"
#include "streams.h"
#include "subscriber.h"

/* Without copies and memsets beside kernels, graphs leak records. */
static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,           CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_OVERHEAD,          CUPTI_ACTIVITY_KIND_JIT,
    CUPTI_ACTIVITY_KIND_GRAPH_TRACE, /* Only on request: it takes the place of the nodes' records.
                                      */
};
static size_t kind_count;

static const struct kt_stop taken = {KT_STEP_ASIDE, "stepped-aside",
                                     "another profiler was using CUPTI already"};

/* The process keeps up to 0.7 MB each time that CUPTI starts anew under several threads. */
enum { MOST_RESTARTS = 16 };

enum { FLUSH_PERIOD_MS = 50, MOST_UNCLAIMED_BUFFERS = 64 };

constexpr int64_t CAPTURE_PATIENCE_NS = 2 * KT_SECOND;

static atomic_bool is_open, is_enabled, was_disabled;
static atomic_uint restarts;
static _Atomic(void *) attached_cupti;
static atomic_size_t flush_at_lent;

/* From 13.0 each thread has its own buffer. A flush can take it from one that has lost its CPU
 * within a launch, which loses the kernel or crashes the thread. */
static bool is_flushing_risky(void)
{
    return kt_cuda.cupti_version >= KT_CUPTI_13_0;
}

static void set_switch(CUpti_ActivityAttribute attribute, uint8_t value)
{
    kt_cuda.cuptiActivitySetAttribute(attribute, &(size_t){sizeof value}, &value);
}

/* Each is only an improvement. */
static void set_preferences(bool ours)
{
    set_switch(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, ours);
    if (is_flushing_risky())
        kt_cuda.cuptiActivityFlushPeriod(ours ? FLUSH_PERIOD_MS : 0);
    kt_cuda.cuptiSetThreadIdType(ours ? CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
                                      : CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
}

/* The GPUs and streams that came before the recording. It does without them if it must. */
static void list_existing(CUpti_ActivityKind kind)
{
    kt_cuda.cuptiActivityEnableAndDump(kind);
    kt_cuda.cuptiActivityDisable(kind);
}

static CUptiResult enable_records(bool is_late)
{
    set_preferences(true);
    /* Times kept in device memory are lost when a kernel faults. Confidential computing refuses
     * this. It is never taken back, since the GPU may still be writing to such buffers. */
    set_switch(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, true);
    /* Before 13.1, a clock of the client's is unsafe. */
    if (kt_cuda.cupti_version >= KT_CUPTI_13_1 &&
        kt_cuda.cuptiActivityRegisterTimestampCallback(kt_pinned_wall_ns) == CUPTI_SUCCESS)
        kt_clock_pin();
    CUptiResult result =
        kt_cuda.cuptiActivityRegisterCallbacks(kt_buffers_lend, kt_buffers_take_back);
    is_open = is_enabled = true;
    flush_at_lent = 0; /* The records of GPUs and streams must come before the kernels'. */
    if (result == CUPTI_SUCCESS && is_late) {
        list_existing(CUPTI_ACTIVITY_KIND_DEVICE);
        list_existing(CUPTI_ACTIVITY_KIND_STREAM);
    } else if (result == CUPTI_SUCCESS) {
        result = kt_cuda.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DEVICE);
    }
    for (size_t i = 0; i < kind_count && result == CUPTI_SUCCESS; i++)
        result = kt_cuda.cuptiActivityEnable(kinds[i]);
    kt_cuda.cuptiActivityGetNumDroppedRecords(nullptr, 0, &(size_t){}); /* None are ours yet. */
    return result;
}

static bool awaits_capture(int64_t until_ns)
{
    return kt_streams_have_captures() && kt_now() < until_ns;
}

/* CUPTI waits for the GPU as it starts, which a stream capture forbids. */
static void hold_between_captures(void)
{
    int64_t until_ns = kt_now() + CAPTURE_PATIENCE_NS;
    for (kt_quiet_begin(); awaits_capture(until_ns); kt_quiet_begin()) {
        kt_quiet_end();
        while (awaits_capture(until_ns))
            kt_pause(KT_MILLISECOND);
    }
    kt_quiet_prolong();
}

static CUptiResult start_recording(bool is_late)
{
    if (is_late)
        hold_between_captures();
    /* Records come first, so that every launch that is seen has its kernel. */
    CUptiResult result = enable_records(is_late);
    if (result == CUPTI_SUCCESS)
        kt_subscriber_listen();
    kt_quiet_end();
    return result;
}

static CUptiResult subscribe(bool *is_fresh)
{
    CUptiResult result = kt_subscriber_take(is_fresh);
    if (result != CUPTI_SUCCESS)
        return result;
    if (*is_fresh) { /* It numbers calls and streams anew. */
        restarts += attached_cupti != nullptr;
        is_enabled = was_disabled = false;
        kt_correlation_restart();
        kt_streams_restart();
    }
    attached_cupti = kt_cuda.cupti;
    return result;
}

const char *kt_session_prepare(void (*on_window)(bool is_open))
{
    CUptiResult result = subscribe(&(bool){false});
    if (result == CUPTI_SUCCESS)
        result = kt_subscriber_hear_calls(false);
    if (result == CUPTI_SUCCESS && on_window)
        result = kt_subscriber_watch_windows(on_window);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return taken.why;
    return result == CUPTI_SUCCESS ? nullptr : kt_cupti_result_name(result);
}

void kt_session_open(bool is_late, bool times_whole_graphs)
{
    kind_count = sizeof kinds / sizeof *kinds - !times_whole_graphs;
    kt_sampling_release();
    bool is_fresh;
    CUptiResult result = subscribe(&is_fresh);
    if (result == CUPTI_SUCCESS && !kt_buffers_start(is_fresh))
        result = CUPTI_ERROR_OUT_OF_MEMORY;
    if (result == CUPTI_SUCCESS)
        result = kt_subscriber_hear_calls(is_late);
    if (result == CUPTI_SUCCESS)
        result = start_recording(is_late);
    if (result == CUPTI_SUCCESS) {
        kt_sampling_start();
        return;
    }
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        kt_request_stop(&taken);
    else
        kt_request_stop_for_trouble("CUPTI would not start: %s", kt_cupti_result_name(result));
    kt_session_hand_over();
}

static void count_drops(void)
{
    size_t dropped = 0;
    if (kt_cuda.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped) == CUPTI_SUCCESS)
        kt_count_drops(KT_DROP_RECORDS_BY_CUPTI, dropped);
}

static void flush(uint32_t flags)
{
    bool needs_quiet = is_enabled && (flags || is_flushing_risky());
    if (needs_quiet && flags)
        kt_quiet_begin();
    else if (needs_quiet)
        kt_quiet_begin_briefly();
    kt_cuda.cuptiActivityFlushAll(flags);
    if (needs_quiet)
        kt_quiet_end();
    flush_at_lent = kt_buffers_count_lent() + MOST_UNCLAIMED_BUFFERS;
    count_drops();
}

void kt_session_flush(void)
{
    if (is_open)
        flush(kt_buffers_are_hoarded() ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

/* CUPTI's own thread returns full buffers, but not those of threads that have ended. */
void kt_session_keep_up(void)
{
    size_t lent = kt_buffers_count_lent();
    if (!is_open || !is_flushing_risky() || lent >= flush_at_lent || kt_buffers_are_hoarded()) {
        kt_session_flush();
        return;
    }
    flush_at_lent = MIN(flush_at_lent, lent + MOST_UNCLAIMED_BUFFERS);
    count_drops();
}

void kt_session_force_flush(void)
{
    if (is_open)
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void kt_session_disable(void)
{
    if (!atomic_exchange(&is_enabled, false))
        return;
    was_disabled = true;
    kt_quiet_begin();
    kt_subscriber_silence();
    kt_cuda.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_DEVICE);
    for (size_t i = 0; i < kind_count; i++)
        kt_cuda.cuptiActivityDisable(kinds[i]);
    kt_quiet_end();
}

void kt_session_close(void)
{
    if (!atomic_exchange(&is_open, false))
        return;
    kt_buffers_stop_recycling();
    /* After a forced flush, 12.9 can leak its buffers and make a graph's launch fault. */
    if (!is_enabled)
        flush(0);
    if (is_enabled || kt_buffers_count_lent())
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    kt_subscriber_silence();
}

void kt_session_hand_over(void)
{
    kt_sampling_release();
    kt_sampling_give_up();
    if (!kt_subscriber_halt())
        return;
    is_open =
        is_open || is_enabled; /* While a shutdown was pending, CUPTI went on taking buffers. */
    kt_session_disable();
    kt_session_close();
    kt_subscriber_give_up();
    set_preferences(false);
}

/* A shutdown frees what CUPTI has added to the program's graphs. Before 12.6, or if kernel records
 * were ever disabled, it leaves the graphs pointing there, and their next launch faults. */
static bool graphs_survive_shutdown(void)
{
    return kt_cuda.cupti_version >= KT_CUPTI_12_6 && !was_disabled;
}

/* It also frees what another thread's call may be using, or has just given to the GPU. */
bool kt_session_can_shut_down(void)
{
    return is_open && graphs_survive_shutdown() && !kt_subscriber_watches_windows() &&
           !kt_sampling_is_asked_for() && kt_program_has_one_thread();
}

void kt_session_leave(bool is_gpu_idle)
{
    if (!is_open || kt_sampling_is_asked_for()) /* Which needs the callbacks, to end safely. */
        return;
    bool shuts_down = is_gpu_idle && graphs_survive_shutdown() && !kt_streams_have_captures() &&
                      restarts < MOST_RESTARTS;
    if (shuts_down) {
        is_enabled = false; /* So the flush need not hold threads back. */
        kt_session_close();
    } else {
        kt_session_disable();
    }
    set_preferences(false);
    kt_subscriber_leave(shuts_down);
}

/* Unsubscribing is the riskiest step while threads launch, so it is left until it is needed. */
void kt_session_detach(void)
{
    if (is_enabled)
        kt_subscriber_shut_down_soon(kt_session_disable);
}

bool kt_session_joins_graph_nodes(void)
{
    return !restarts || kt_cuda.cupti_version >= KT_CUPTI_13_1_1;
}

void *kt_session_attached_cupti(void)
{
    return attached_cupti;
}
