#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "annotate/annotations.h"
#include "base/fail.h"
#include "call_log.h"
#include "clock.h"
#include "cuda_library.h"
#include "drops.h"
#include "identity.h"
#include "message.h"
#include "quiet.h"
#include "requests.h"
#include "sampling/sampling.h"
#include "session.h"
#include "subscriber.h"
#include "text.h"
#include "trace_file.h"
#include "worker.h"

/* 0 before the start. A child of fork or vfork sees its parent's, and so leaves everything be. */
static _Atomic pid_t recorded_pid;

/* The stop that also rules out any later recording. */
static _Atomic(const struct kt_stop *) last_stop;

static struct kt_settings window_settings;
static atomic_bool awaits_window, has_recorded;

static bool is_recorded(void)
{
    return recorded_pid == getpid();
}

static void stop_for_good(const struct kt_stop *stop)
{
    const struct kt_stop *none = nullptr;
    atomic_compare_exchange_strong(&last_stop, &none, stop);
    kt_request_stop(stop);
}

static void end_at_exit(void)
{
    kt_recorder_end(true);
    if (is_recorded())
        kt_quiet_await_calm(); /* The runtime ends next, and a launch at that moment can crash. */
}

static void forget_in_child(void)
{
    kt_subscriber_silence();
    kt_trace_file_close();
}

/* Comes after CUPTI has registered its own exit handlers, so that ours runs before them. It may do
 * so on any start, but a handler cannot be taken back, so only the first few starts count. */
static bool prepare_for_endings(void)
{
    enum { MOST_HANDLERS = 3 };
    static atomic_int handlers;
    int count = handlers < MOST_HANDLERS ? handlers++ : MOST_HANDLERS;
    if (count == 0 &&
        (at_quick_exit(end_at_exit) != 0 || pthread_atfork(nullptr, nullptr, forget_in_child) != 0))
        return false;
    return count == MOST_HANDLERS || atexit(end_at_exit) == 0;
}

static void open_session(struct kt_recording *recording, bool is_late)
{
    struct kt_error err;
    if (!kt_call_log_start(recording->process.start_ns)) {
        kt_request_stop_for_trouble("out of memory");
    } else if (kt_cuda_load(recording->settings.cupti, &err) < 0) {
        kt_request_stop_for_trouble("%s", err.message);
    } else {
        kt_session_open(is_late, recording->settings.times_whole_graphs);
        recording->process.driver_version = kt_cuda.driver_version;
        recording->process.cupti_version = kt_cuda.cupti_version;
        if (kt_cuda.cupti_version >= KT_CUPTI_12_4)
            recording->process.flags |= KT_RECORDS_QUEUE_FULL;
        kt_annotations_start(recording->process.start_ns, is_late);
    }
}

static void describe(struct kt_recording *recording, const struct kt_settings *settings,
                     bool is_late)
{
    recording->settings = *settings;
    recording->clock_to_unix_ns = kt_clock_start();
    recording->process = kt_unknown_process;
    recording->process.start_ns = kt_now();
    recording->process.max_file_bytes = settings->max_bytes;
    recording->process.flags = is_late ? KT_STARTED_LATE : 0;
    kt_describe_process(&recording->process);
}

enum origin { DRIVERS_START, PROGRAMS_CALL, TIMER, ATTACH };

/* Returns nullptr, or else why there is no recording. Short of an attach, a recording that cannot
 * trace still starts, to write a trace that says why. */
static const char *begin(const struct kt_settings *settings, enum origin origin)
{
    static struct kt_recording recording;
    if (!kt_requests_open())
        return "it is being recorded already";
    const struct kt_stop *stop = last_stop;
    if (stop && (stop->parting == KT_PROCESS_ENDS || origin == ATTACH)) {
        kt_requests_close();
        return stop->why ? stop->why : "it is exiting";
    }
    kt_message_mute(origin == ATTACH);
    kt_drops_start();
    describe(&recording, settings, origin != DRIVERS_START);
    kt_trace_file_start(&recording.settings);
    if (stop)
        kt_request_stop(stop);
    else
        open_session(&recording, origin != DRIVERS_START);
    if (!kt_requests.stop && (origin == DRIVERS_START || origin == PROGRAMS_CALL))
        kt_call_log_add_stall("ktrace: start-up", recording.process.start_ns);

    stop = kt_requests.stop;
    const char *refusal = origin == ATTACH && stop ? stop->why : nullptr;
    if (!refusal && !(prepare_for_endings() && kt_start_thread(kt_worker_run, &recording)))
        refusal = "cannot start a thread";
    if (refusal) {
        kt_session_hand_over();
        kt_warn("not tracing: %s", refusal);
        kt_requests_close();
    }
    has_recorded = true;
    return refusal;
}

static void end_recording(const struct kt_stop *stop)
{
    kt_request_stop(stop);
    kt_await_worker();
}

static void on_window(bool is_open)
{
    if (!is_recorded())
        return;
    if (is_open && !kt_trouble())
        begin(&window_settings, PROGRAMS_CALL);
    else if (!is_open)
        end_recording(&kt_end_of_window);
}

static void *begin_on_time(void *unused)
{
    pthread_setname_np(pthread_self(), "ktrace-timer");
    for (int64_t left_ns; (left_ns = window_settings.start_at_ns - kt_now()) > 0;)
        kt_pause(left_ns);
    while (!kt_subscriber_has_seen_context() && !last_stop) /* The driver may still be starting. */
        kt_pause(10 * KT_MILLISECOND);
    begin(&window_settings, TIMER);
    awaits_window = false;
    return unused;
}

/* CUPTI starts now: beside another thread that makes a context, it can start half-made and crash.
 * Returns nullptr, or else what went wrong. */
static const char *wait_for_window(const struct kt_settings *settings, struct kt_error *err)
{
    window_settings = *settings;
    const char *why =
        kt_cuda_load(settings->cupti, err) < 0
            ? err->message
            : kt_session_prepare(settings->follows_cuda_profiler ? on_window : nullptr);
    awaits_window = !why && prepare_for_endings();
    if (awaits_window && !settings->follows_cuda_profiler &&
        !kt_start_thread(begin_on_time, nullptr))
        awaits_window = false;
    return why || awaits_window ? why : "out of memory";
}

static void adopt_process(void)
{
    pid_t none = 0;
    atomic_compare_exchange_strong(&recorded_pid, &none, getpid());
}

void kt_recorder_start(const struct kt_settings *settings)
{
    static atomic_flag has_started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_started))
        return;
    int saved_errno = errno;
    adopt_process();
    if (settings->samples)
        kt_sampling_ask();
    struct kt_error err;
    const char *why = nullptr;
    if (!last_stop && (settings->follows_cuda_profiler || settings->start_at_ns > kt_now()))
        why = wait_for_window(settings, &err);
    else
        begin(settings, DRIVERS_START);
    if (why)
        kt_warn("not tracing: %s", why);
    errno = saved_errno;
}

int kt_recorder_attach(const struct kt_settings *settings, struct kt_error *err)
{
    int saved_errno = errno;
    adopt_process();
    const char *why = "it was forked from a process that had started CUDA";
    if (is_recorded()) {
        kt_cuda_await_contexts(); /* If one is finished as CUPTI starts, CUPTI crashes later. */
        why = begin(settings, ATTACH);
    }
    errno = saved_errno;
    return why ? kt_fail(err, KT_ERR_IO, "%s", why) : 0;
}

static const struct kt_stop detach = {.parting = KT_DETACH, .ending = "detach"};

void kt_recorder_detach(void)
{
    int saved_errno = errno;
    if (is_recorded())
        end_recording(&detach);
    errno = saved_errno;
}

void kt_recorder_leave(void)
{
    int saved_errno = errno;
    kt_requests.held_since_ns = kt_now();
    kt_request_stop(&detach);
    while (kt_requests.held_since_ns && kt_requests_are_open())
        kt_pause(100 * KT_MICROSECOND);
    kt_requests.held_since_ns = 0;
    errno = saved_errno;
}

bool kt_recorder_is_recording(char path[PATH_MAX])
{
    if (!is_recorded() || !(kt_requests_are_open() || (awaits_window && !last_stop)))
        return false;
    if (!kt_trace_file_path(path))
        kt_format(path, PATH_MAX, "%s", window_settings.output);
    return true;
}

static bool await_end_of_trace(void)
{
    if (kt_await_worker())
        return true;
    kt_warn("the trace is cut short: the disk or the driver did not answer in time");
    return false;
}

void kt_recorder_end(bool runs_exit_handlers)
{
    static const struct kt_stop by_exit = {.parting = KT_PROCESS_ENDS, .ending = "exit"};
    static const struct kt_stop at_once = {.parting = KT_PROCESS_ENDS, .ending = "_exit"};
    if (!is_recorded())
        return;
    int saved_errno = errno;
    stop_for_good(runs_exit_handlers ? &by_exit : &at_once);
    if (!await_end_of_trace())
        kt_abandon_worker();
    kt_sampling_give_up();
    kt_subscriber_silence();
    if (awaits_window && !has_recorded && kt_subscriber_has_seen_context())
        kt_warn("nothing was traced: %s", window_settings.follows_cuda_profiler
                                              ? "the program did not call cudaProfilerStart"
                                              : "the program ended before KTRACE_DELAY was over");
    errno = saved_errno;
}

bool kt_recorder_before_exec(void)
{
    if (!is_recorded())
        return false;
    int saved_errno = errno;
    kt_requests.execs++;
    await_end_of_trace();
    errno = saved_errno;
    return true;
}

void kt_recorder_after_exec(void)
{
    kt_requests.execs--;
}

void kt_recorder_step_aside(const char *why)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    static char text[512];
    static const struct kt_stop stop = {KT_STEP_ASIDE, "stepped-aside", text};
    int saved_errno = errno;
    if (!atomic_flag_test_and_set(&is_taken)) {
        KT_FORMAT(text, "%s", why);
        stop_for_good(&stop);
    }
    if (is_recorded()) {
        kt_await_worker();
        kt_session_hand_over(); /* In case the worker is stuck on the disk, or there is none. */
        if (atomic_exchange(&awaits_window, false))
            kt_warn("not tracing any further window: %s", why);
    }
    errno = saved_errno;
}
