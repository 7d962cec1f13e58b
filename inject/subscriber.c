#include "subscriber.h"

#include <errno.h>

#include "apis.h"
#include "call_log.h"
#include "calls.h"
#include "clock.h"
#include "cuda_library.h"
#include "fit.h"
#include "quiet.h"
#include "requests.h"
#include "sampling/sampling.h"
#include "streams.h"

/* Numbers, since the headers of 12.1 lack them. */
enum { STATE_DOMAIN = 6, STATE_FATAL_ERROR = 1 };

constexpr int64_t SHUTDOWN_PATIENCE_NS = KT_SECOND;
constexpr int64_t UNHEARD_CALLS_NS = 20 * KT_MILLISECOND;
constexpr int64_t LEAVING_NS = 50 * KT_MILLISECOND;

static _Atomic enum state {
    SHUT_DOWN, /* Or never started. */
    UNSUBSCRIBED,
    SILENT,
    LISTENING,
    ABOUT_TO_SHUT_DOWN,
    SHUTTING_DOWN,
} state;

static CUpti_SubscriberHandle subscriber;
static atomic_bool hears_calls, has_seen_context;
static void (*_Atomic window_handler)(bool is_open);
static void (*_Atomic instead_of_shutdown)(void);

static bool change_state(enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

/* The one safe place is the end of a driver call. It waits for the GPU, which a capture forbids. */
static void shut_down_after(const struct kt_api *api, const CUpti_CallbackData *data)
{
    if (data->callbackSite != CUPTI_API_EXIT || kt_streams_have_captures() ||
        kt_call_is_captured(api, data) || !change_state(ABOUT_TO_SHUT_DOWN, SHUTTING_DOWN))
        return;
    if (!kt_program_has_one_thread()) { /* It has started another since the detach. */
        instead_of_shutdown();
        state = SILENT;
        return;
    }
    kt_cuda.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    kt_cuda.cuptiFinalize();
    state = SHUT_DOWN;
}

static void pass_quiet(bool is_exit, bool is_sync, bool is_recorded)
{
    int64_t held_since_ns = kt_quiet_pass(is_exit, is_sync);
    if (held_since_ns && is_recorded && state == LISTENING)
        kt_call_log_add_stall("ktrace: hold for a flush", held_since_ns);
}

static void on_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    if (kt_fit_is_asking)
        return;
    const struct kt_api *api = &kt_apis[id];
    bool is_exit = data->callbackSite == CUPTI_API_EXIT;
    if (api->role == KT_API_OPENS_WINDOW || api->role == KT_API_CLOSES_WINDOW) {
        void (*handler)(bool) = window_handler;
        if (handler && is_exit == (api->role == KT_API_OPENS_WINDOW))
            handler(is_exit);
        return;
    }
    if (is_exit && (api->role == KT_API_BEGINS_CAPTURE || api->role == KT_API_ENDS_CAPTURE))
        kt_streams_count_capture(api->role == KT_API_BEGINS_CAPTURE, kt_call_result(data));
    bool is_recorded = state == LISTENING;
    if (kt_sampling_is_on && !is_exit && is_recorded)
        kt_sampling_on_call(api, data);
    if (!is_exit)
        pass_quiet(false, api->role == KT_API_SYNCS, is_recorded);
    enum state now = state;
    is_recorded &= now == LISTENING; /* One that was held may straddle a start or a stop. */
    if (is_recorded)
        kt_call_note(id, data);
    if (is_recorded && is_exit && api->role == KT_API_LAUNCHES_KERNEL)
        kt_fit_note_launch(api->launch_config, data);
    if (is_exit)
        pass_quiet(true, false, is_recorded);
    if (now == ABOUT_TO_SHUT_DOWN)
        shut_down_after(api, data);
}

static void CUPTIAPI on_callback(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < KT_API_IDS && kt_apis[id].name) {
        on_call(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        on_call(KT_API_DEVICE_SYNC, data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        kt_streams_forget_handles();
        kt_sampling_on_resource(id, data);
        if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
            has_seen_context = true;
            kt_calls_expect_faults();
        }
    } else if ((int)domain == STATE_DOMAIN && id == STATE_FATAL_ERROR && state == LISTENING) {
        kt_request_stop_for_trouble("CUPTI shut itself down with %s",
                                    kt_cupti_result_name(*(const CUptiResult *)data));
    }
    errno = saved_errno;
}

static CUptiResult enable(bool on, int domain, CUpti_CallbackId id)
{
    return kt_cuda.cuptiEnableCallback(on, subscriber, (CUpti_CallbackDomain)domain, id);
}

static CUptiResult enable_calls(bool on)
{
    for (CUpti_CallbackId id = 0; id < KT_API_IDS; id++) {
        const struct kt_api *api = &kt_apis[id];
        if (!api->name || api->role == KT_API_OPENS_WINDOW || api->role == KT_API_CLOSES_WINDOW)
            continue;
        CUptiResult result = id == KT_API_DEVICE_SYNC
                                 ? enable(on, CUPTI_CB_DOMAIN_RUNTIME_API,
                                          CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020)
                                 : enable(on, CUPTI_CB_DOMAIN_DRIVER_API, id);
        /* A CUPTI that is newer than the driver names functions which the driver lacks. */
        if (result != CUPTI_SUCCESS && (result != CUPTI_ERROR_INVALID_PARAMETER ||
                                        id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel))
            return result;
    }
    return CUPTI_SUCCESS;
}

static void call_off_shutdown(void)
{
    change_state(ABOUT_TO_SHUT_DOWN, SILENT);
    for (int64_t since_ns = kt_now();
         state == SHUTTING_DOWN && kt_now() - since_ns < SHUTDOWN_PATIENCE_NS;)
        kt_pause(KT_MILLISECOND);
}

CUptiResult kt_subscriber_take(bool *is_fresh)
{
    call_off_shutdown();
    enum state before = state;
    *is_fresh = before == SHUT_DOWN;
    if (before == SHUTTING_DOWN)
        return CUPTI_ERROR_NOT_READY;
    if (before == SILENT)
        return CUPTI_SUCCESS;
    CUptiResult result = kt_cuda.cuptiSubscribe(&subscriber, on_callback, nullptr);
    if (result != CUPTI_SUCCESS)
        return result;
    kt_apis_learn();
    hears_calls = false;
    state = SILENT;
    enable(true, STATE_DOMAIN, STATE_FATAL_ERROR); /* Fails before 12.2. */
    kt_sampling_subscribe(subscriber);
    result = enable(true, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    return result ? result
                  : enable(true, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED);
}

CUptiResult kt_subscriber_watch_windows(void (*on_window)(bool is_open))
{
    window_handler = on_window;
    CUptiResult result =
        enable(true, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
    return result
               ? result
               : enable(true, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
}

CUptiResult kt_subscriber_hear_calls(bool is_late)
{
    if (atomic_exchange(&hears_calls, true))
        return CUPTI_SUCCESS;
    kt_quiet_restart();
    kt_streams_start_counting_captures(is_late);
    CUptiResult result = enable_calls(true);
    if (is_late)
        kt_pause(UNHEARD_CALLS_NS);
    return result;
}

void kt_subscriber_listen(void)
{
    kt_streams_forget_handles();
    kt_calls_start();
    kt_fit_start();
    change_state(SILENT, LISTENING);
}

void kt_subscriber_silence(void)
{
    change_state(LISTENING, SILENT);
    change_state(ABOUT_TO_SHUT_DOWN, SILENT);
}

bool kt_subscriber_has_seen_context(void)
{
    return has_seen_context;
}

bool kt_subscriber_watches_windows(void)
{
    return window_handler;
}

void kt_subscriber_shut_down_soon(void (*otherwise)(void))
{
    instead_of_shutdown = otherwise;
    change_state(SILENT, ABOUT_TO_SHUT_DOWN);
}

bool kt_subscriber_halt(void)
{
    window_handler = nullptr;
    call_off_shutdown();
    kt_subscriber_silence();
    return state == SILENT;
}

void kt_subscriber_leave(bool shuts_down)
{
    if (!change_state(SILENT, shuts_down ? SHUT_DOWN : UNSUBSCRIBED))
        return;
    if (shuts_down)
        kt_cuda.cuptiFinalize();
    else
        kt_cuda.cuptiUnsubscribe(subscriber);
}

void kt_subscriber_give_up(void)
{
    if (!change_state(SILENT, UNSUBSCRIBED))
        return;
    /* Unsubscribing crashes a thread that is on its way into a callback and, in 13.2, one that is
     * held inside. But in 13.0, turning a callback off under a call ends that thread's callbacks.
     */
    if (kt_cuda.cupti_version >= KT_CUPTI_13_1) {
        enable_calls(false);
        kt_pause(LEAVING_NS);
        kt_cuda.cuptiUnsubscribe(subscriber);
    } else {
        kt_quiet_begin();
        kt_cuda.cuptiUnsubscribe(subscriber);
        kt_quiet_end();
    }
}
