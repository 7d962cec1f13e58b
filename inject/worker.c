#include "worker.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

#include "activity.h"
#include "annotate/annotations.h"
#include "call_log.h"
#include "calls.h"
#include "clock.h"
#include "correlation.h"
#include "drops.h"
#include "message.h"
#include "sampling/sampling.h"
#include "session.h"
#include "text.h"
#include "trace_file.h"

constexpr int64_t TICK_NS = 100 * KT_MILLISECOND;
constexpr int64_t POLL_NS = 5 * KT_MILLISECOND;
constexpr int64_t EXIT_GRACE_NS = 100 * KT_MILLISECOND;
constexpr int64_t HAND_OVER_GRACE_NS = 700 * KT_MILLISECOND;
constexpr int64_t DRAIN_NS = 10 * KT_MILLISECOND;
constexpr int64_t HOLD_NS = 500 * KT_MILLISECOND;

/* A finished kernel is on disk after at most two looks and a write: 600 ms. */
enum { TICKS_PER_LOOK = 2, TICKS_PER_WRITE = 4 };

static const struct kt_recording *recording;
static struct kt_writer *writer;
static unsigned noted_losses;
static int64_t first_clock_step_ns;
static const char *noted_fault;

const struct kt_stop kt_end_of_window = {KT_DETACH, "window", nullptr};

/* What started before the last look is, by the next, either written or declared open. */
static int64_t last_look_ns;

static void write_chunk(void *, const void *chunk, size_t length)
{
    kt_worker_begin_io();
    kt_trace_file_append(chunk, length);
    kt_worker_end_io();
}

static void note_clock_step(void)
{
    struct kt_loss loss = {
        .kind = "clock-step",
        .why = "the system's clock was stepped, so GPU times here can be off by as much",
        .count = KT_UNKNOWN64,
    };
    kt_clock_watch_for_step();
    struct kt_clock_step step = kt_clock_last_step();
    if (step.size_ns == 0)
        return;
    if (first_clock_step_ns == 0) {
        first_clock_step_ns = step.at_ns;
        noted_losses++;
    }
    loss.from_ns = first_clock_step_ns;
    loss.to_ns = MIN(kt_now(), step.at_ns + KT_CLOCK_SETTLING_NS);
    kt_writer_set_loss(writer, &loss);
}

/* Returns the time up to which it has collected. */
static int64_t collect_by(void (*flush)(void))
{
    int64_t start_ns = kt_now();
    note_clock_step();
    flush();
    kt_call_log_drain(writer);
    kt_annotations_drain(writer);
    kt_activity_drain(writer);
    return start_ns;
}

static int64_t collect(void)
{
    return collect_by(kt_session_flush);
}

static size_t look(int64_t collected_ns)
{
    last_look_ns = collected_ns;
    return kt_activity_look_ahead(writer, false);
}

static void note_loss(const char *kind, const char *why, int64_t from_ns, uint64_t operations)
{
    struct kt_loss loss = kt_unknown_loss;
    loss.kind = kind;
    loss.why = why;
    loss.from_ns = from_ns;
    if (operations) {
        loss.what = "operations";
        loss.count = operations;
    }
    kt_writer_set_loss(writer, &loss);
    noted_losses++;
}

static bool note_fault(void)
{
    const char *fault = atomic_exchange(&kt_requests.fault, nullptr);
    if (fault && fault != noted_fault) {
        char why[128];
        KT_FORMAT(why, "the GPU stopped with %s", fault);
        note_loss("gpu-fault", why, kt_now(), 0);
        noted_fault = fault;
    }
    return fault;
}

static void declare_open_work(void)
{
    kt_activity_look_ahead(writer, true);
    kt_call_log_declare_open(writer, last_look_ns);
    kt_annotations_declare_open(writer, last_look_ns);
    kt_call_log_drain(writer); /* A call may have ended since it was last drained. */
}

/* Launchers such as torchrun start the driver only to count the GPUs. */
static bool is_worth_a_trace(void)
{
    return kt_calls_have_used_gpu() || recording->process.flags & KT_STARTED_LATE;
}

static void write_out(int64_t collected_ns)
{
    if (!is_worth_a_trace())
        return;
    declare_open_work();
    kt_report_drops(writer);
    kt_sampling_write(writer, false);
    kt_writer_flush(writer, kt_now(), last_look_ns);
    last_look_ns = collected_ns;
    kt_worker_begin_io();
    if (kt_trace_file_turn_over()) {
        kt_writer_start_segment(writer);
        kt_annotations_restate();
    }
    kt_worker_end_io();
}

static void end_trace(const char *ending, const char *trouble)
{
    if (!is_worth_a_trace() && !trouble)
        return;
    unsigned losses = noted_losses + kt_report_drops(writer) + kt_sampling_write(writer, true);
    kt_writer_end(writer, kt_now(), ending);

    char path[PATH_MAX];
    uint64_t kernels = kt_activity_count_kernels();
    char lost[32] = "no losses";
    if (losses)
        KT_FORMAT(lost, "%u loss%s", losses, losses == 1 ? "" : "es");
    trouble = trouble ? trouble : kt_trouble();
    if (trouble)
        kt_warn("%s: %s", kernels ? "stopped tracing" : "not tracing", trouble);
    else if (!recording->settings.quiet && kt_trace_file_path(path))
        kt_say("wrote %s: %" PRIu64 " kernel%s, %s", path, kernels, kernels == 1 ? "" : "s", lost);
}

/* Returns whether the GPU has finished all its work. */
static bool wait_for_gpu(int64_t until_ns)
{
    while (look(collect())) {
        if (kt_now() >= until_ns)
            return false;
        kt_pause(POLL_NS);
    }
    return true;
}

/* Someone waits, so both looks are taken now. Where the GPU's work is about to be lost anyway, a
 * forced flush also frees the times that CUPTI holds back behind an unfinished kernel. */
static void serve(uint64_t ticket)
{
    bool is_exec = kt_requests.execs > 0;
    bool is_fault = note_fault();
    if (!wait_for_gpu(kt_now() + (is_exec ? EXIT_GRACE_NS : 0)) && (is_exec || is_fault))
        kt_session_force_flush();
    int64_t collected_ns = collect();
    if (is_exec) {
        declare_open_work();
        end_trace("exec", nullptr);
    } else {
        write_out(collected_ns);
    }
    kt_worker_serve(ticket);
}

/* An attach must leave no cost behind, even after trouble. */
static bool is_detach(const struct kt_stop *stop)
{
    return stop->parting == KT_DETACH ||
           (stop->parting == KT_TROUBLE && recording->settings.output_fd);
}

/* The command holds the program's threads for longer than this, so there is time to spare. */
static bool is_program_held(void)
{
    return kt_requests.held_since_ns && kt_now() - kt_requests.held_since_ns < HOLD_NS;
}

/* A shutdown would wait for the GPU, and a program whose GPU stays busy hardly feels CUPTI's cost.
 */
static void leave_cupti(void)
{
    bool is_idle = wait_for_gpu(kt_now() + DRAIN_NS);
    if (is_program_held())
        kt_session_leave(is_idle);
    kt_requests.held_since_ns = 0;
}

static void let_work_finish(const struct kt_stop *stop)
{
    if (stop->parting == KT_PROCESS_ENDS) {
        wait_for_gpu(kt_now() + EXIT_GRACE_NS);
    } else if (is_detach(stop) && kt_session_can_shut_down()) {
        collect(); /* Records stay on, so more work would come as fast as it finished. */
    } else {
        kt_session_disable();
        wait_for_gpu(kt_now() + HAND_OVER_GRACE_NS);
    }
}

static void finish(const struct kt_stop *stop)
{
    int64_t stop_ns = kt_now();
    bool program_goes_on = stop->parting != KT_PROCESS_ENDS;
    if (kt_requests.held_since_ns)
        leave_cupti();
    let_work_finish(stop);
    kt_session_close();
    kt_call_log_drain(writer);
    size_t unfinished = kt_activity_drain_last(writer, !program_goes_on);
    kt_sampling_stop();
    note_fault();
    kt_annotations_end(writer, stop_ns);
    if (stop->parting == KT_PROCESS_ENDS)
        kt_call_log_declare_open(writer, stop_ns);
    else if (stop->parting == KT_DETACH)
        kt_writer_add_flags(writer, KT_STOPPED_EARLY);
    else
        note_loss(stop->ending, stop->why, stop_ns, unfinished);

    if (stop->parting == KT_STEP_ASIDE)
        kt_session_hand_over();
    else if (program_goes_on)
        kt_session_detach();
    end_trace(stop->ending, stop->why);
}

static void record_until_stopped(void)
{
    int64_t next_tick_ns = kt_now();
    int64_t duration_ns = recording->settings.duration_ns;
    int64_t end_ns = INT64_MAX;
    unsigned tick = 0;
    for (; !kt_requests.stop; kt_worker_sleep(MIN(next_tick_ns, end_ns))) {
        if (duration_ns && end_ns == INT64_MAX && is_worth_a_trace())
            end_ns = kt_now() + duration_ns;
        if (kt_now() >= end_ns)
            kt_request_stop(&kt_end_of_window);
        bool is_tick = kt_now() >= next_tick_ns;
        if (is_tick)
            next_tick_ns = kt_now() + TICK_NS;
        uint64_t ticket = kt_worker_take_ticket();
        if (kt_requests.stop)
            break;
        if (ticket) {
            serve(ticket);
        } else if (kt_requests.execs == 0) { /* Or the exec could cut a write in two. */
            bool is_write_tick = is_tick && tick % TICKS_PER_WRITE == 0;
            int64_t collected_ns = is_write_tick ? collect() : collect_by(kt_session_keep_up);
            if (is_write_tick || kt_trace_file_is_due())
                write_out(collected_ns);
            else if (is_tick && tick % TICKS_PER_LOOK == 0)
                look(collected_ns);
            tick += is_tick;
        }
    }
}

void *kt_worker_run(void *given)
{
    pthread_setname_np(pthread_self(), "ktrace");
    recording = given;
    last_look_ns = recording->process.start_ns;
    noted_losses = 0;
    first_clock_step_ns = 0;
    noted_fault = nullptr;
    kt_activity_start();
    kt_correlation_start(recording->process.flags & KT_STARTED_LATE);
    kt_trace_file_take_given();
    writer = kt_writer_create(&(struct kt_writer_config){
        .job = recording->settings.job,
        .id = kt_random_id(),
        .clock_to_unix_ns = recording->clock_to_unix_ns,
        .process = &recording->process,
        .write_chunk = write_chunk,
    });
    if (writer) {
        record_until_stopped();
        finish(kt_requests.stop);
        kt_writer_destroy(writer);
    } else {
        kt_session_hand_over();
        kt_warn("not tracing: out of memory");
    }
    kt_trace_file_close();
    kt_requests_close();
    return nullptr;
}

bool kt_start_thread(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, nullptr, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return !error && pthread_detach(thread) == 0;
}
