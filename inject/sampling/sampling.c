#include "sampling.h"

#include <pthread.h>

#include "../call_log.h"
#include "../calls.h"
#include "../clock.h"
#include "../cuda_library.h"
#include "../quiet.h"
#include "../streams.h"
#include "../text.h"
#include "../worker.h"
#include "cubins.h"
#include "reservation.h"
#include "sampler.h"
#include "shortfalls.h"
#include "tally.h"

constexpr int64_t NAP_NS = 10 * KT_MILLISECOND;
constexpr int64_t COLLECTING_NS = 200 * KT_MILLISECOND;
constexpr int64_t CATCH_UP_PATIENCE_NS = 500 * KT_MILLISECOND;
constexpr int64_t STOP_PATIENCE_NS = 300 * KT_MILLISECOND;
constexpr int64_t DESTROY_PATIENCE_NS = 1500 * KT_MILLISECOND;

enum { MOST_CONTEXTS = 256 };

enum order { REFUSED, COLLECT, QUIT };

/* A context that has launched. If it is sampled, a thread collects for it until told otherwise:
 * CUPTI can keep that waiting for as long as a kernel runs, which the worker cannot afford. */
static struct source {
    _Atomic(CUcontext) context; /* nullptr in a free one. */
    _Atomic enum order order;
    atomic_bool has_thread;
    _Atomic int64_t collected_ns; /* When the last whole collection began. */
    struct kt_sampler *sampler;
    struct kt_reservation reservation;
} sources[MOST_CONTEXTS];

/* Holds other threads' first launches back while a sampler starts or ends. */
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;

static atomic_size_t source_count;
static atomic_bool is_asked_for, is_given_up, is_in_a_hurry, keeps_samples;
atomic_bool kt_sampling_is_on;

static struct source *find(CUcontext context)
{
    for (size_t i = 0; i < source_count; i++)
        if (sources[i].context == context)
            return &sources[i];
    return nullptr;
}

static bool dismiss(struct source *source)
{
    return atomic_compare_exchange_strong(&source->order, &(enum order){COLLECT}, QUIT);
}

static void await_thread(const struct source *source, int64_t until_ns)
{
    while (source->has_thread && kt_now() < until_ns)
        kt_pause(KT_MILLISECOND);
}

/* CUPTI deadlocks if a launch in that context meets it. */
static void turn_off(struct source *source)
{
    kt_sampler_destroy(source->sampler);
    kt_reservation_release(&source->reservation);
}

static void *collect(void *given)
{
    struct source *source = given;
    pthread_setname_np(pthread_self(), "ktrace-sampler");
    for (int64_t last_ns = kt_now(); source->order == COLLECT; kt_pause(NAP_NS)) {
        if (is_in_a_hurry || kt_now() - last_ns >= COLLECTING_NS) {
            int64_t start_ns = kt_now();
            kt_sampler_collect(source->sampler);
            source->collected_ns = start_ns;
            last_ns = kt_now();
        }
    }
    source->has_thread = false;
    return nullptr;
}

static void start_source(struct source *source, CUcontext context)
{
    uint32_t device = 0;
    kt_cuda.cuptiGetDeviceId(context, &device);
    source->order = REFUSED;
    if (!kt_reservation_take(&source->reservation, device)) {
        kt_shortfalls_note(KT_GPU_TAKEN, nullptr);
    } else if (!(source->sampler = kt_sampler_create(context, device, &keeps_samples))) {
        kt_reservation_release(&source->reservation);
    } else {
        source->order = COLLECT;
        source->has_thread = true;
        if (!kt_start_thread(collect, source)) {
            kt_shortfalls_note(KT_SAMPLER_FAILED, "cannot start a thread");
            source->order = REFUSED;
            source->has_thread = false;
            turn_off(source);
        }
    }
    source->context = context;
    if (is_given_up)
        dismiss(source);
}

static struct source *find_free(void)
{
    for (size_t i = 0; i < source_count; i++)
        if (!sources[i].context && !sources[i].has_thread)
            return &sources[i];
    return source_count < MOST_CONTEXTS ? &sources[source_count++] : nullptr;
}

static bool runs_kernels(const struct kt_api *api, CUpti_CallbackData data)
{
    data.functionReturnValue = &(CUresult){CUDA_SUCCESS}; /* It has none yet. */
    return (api->role == KT_API_LAUNCHES_KERNEL || kt_starts_with(api->name, "cuGraphLaunch")) &&
           !kt_call_is_captured(api, &data);
}

void kt_sampling_on_call(const struct kt_api *api, const CUpti_CallbackData *data)
{
    if (!data->context || find(data->context) || kt_streams_have_captures() ||
        !runs_kernels(api, *data))
        return;
    int64_t start_ns = kt_now();
    pthread_mutex_lock(&changing);
    if (!find(data->context)) {
        struct source *source = find_free();
        if (source)
            start_source(source, data->context);
        else
            kt_shortfalls_note(KT_SAMPLER_FAILED, "there are too many contexts");
    }
    pthread_mutex_unlock(&changing);
    kt_call_log_add_stall("ktrace: start of sampling", start_ns);
}

/* So that their next launch tries again. */
static void forget_refusals(void)
{
    for (size_t i = 0; i < source_count; i++)
        if (sources[i].context && sources[i].order == REFUSED)
            sources[i].context = nullptr;
}

static void end_context(CUcontext context)
{
    struct source *source = context ? find(context) : nullptr;
    if (!source)
        return;
    bool is_ours = dismiss(source);
    await_thread(source, kt_now() + DESTROY_PATIENCE_NS);
    if (is_ours && source->has_thread)
        kt_shortfalls_note(KT_SAMPLER_FAILED, "CUPTI did not answer in time");
    else if (is_ours)
        turn_off(source);
    atomic_compare_exchange_strong(&source->context, &context, nullptr);
    if (is_ours)
        forget_refusals();
}

void kt_sampling_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data)
{
    if (!is_asked_for)
        return;
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
        kt_cubins_load(data->resourceDescriptor);
    else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
        kt_cubins_unload(data->resourceDescriptor);
    else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        end_context(data->context);
}

static void forget_in_child(void)
{
    is_asked_for = kt_sampling_is_on = false;
    for (size_t i = 0; i < source_count; i++)
        kt_reservation_release(&sources[i].reservation);
}

void kt_sampling_ask(void)
{
    is_asked_for = pthread_atfork(nullptr, nullptr, forget_in_child) == 0;
}

bool kt_sampling_is_asked_for(void)
{
    return is_asked_for;
}

void kt_sampling_subscribe(CUpti_SubscriberHandle subscriber)
{
    static const CUpti_CallbackId ids[] = {CUPTI_CBID_RESOURCE_MODULE_LOADED,
                                           CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                                           CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING};
    for (size_t i = 0; is_asked_for && kt_cuda.can_sample && i < sizeof ids / sizeof *ids; i++)
        kt_cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE, ids[i]);
}

static bool is_any_behind(int64_t due_ns)
{
    for (size_t i = 0; i < source_count; i++)
        if (sources[i].order == COLLECT && sources[i].collected_ns < due_ns)
            return true;
    return false;
}

static bool is_any_sampled(void)
{
    return is_any_behind(INT64_MAX);
}

/* Waits until the samples that are on their way have been collected. */
static void catch_up(void)
{
    int64_t due_ns = kt_now() + KT_SAMPLER_LAG_NS;
    is_in_a_hurry = true;
    while (is_any_behind(due_ns) && kt_now() < due_ns + CATCH_UP_PATIENCE_NS)
        kt_pause(KT_MILLISECOND);
    is_in_a_hurry = false;
    if (is_any_behind(due_ns))
        kt_shortfalls_note(KT_SAMPLES_HELD_BACK, nullptr);
}

void kt_sampling_start(void)
{
    if (!is_asked_for)
        return;
    kt_shortfalls_clear();
    kt_tally_clear();
    forget_refusals();
    kt_sampling_is_on = keeps_samples = kt_cuda.can_sample;
    if (!kt_cuda.can_sample)
        kt_shortfalls_note(KT_CUPTI_TOO_OLD, nullptr);
}

void kt_sampling_stop(void)
{
    if (atomic_exchange(&kt_sampling_is_on, false))
        catch_up();
    keeps_samples = false;
}

void kt_sampling_release(void)
{
    pthread_mutex_lock(&changing);
    if (is_any_sampled()) {
        bool is_quiet = kt_quiet_begin_wholly();
        for (size_t i = 0; is_quiet && i < source_count; i++)
            end_context(sources[i].context);
        kt_quiet_end();
    }
    pthread_mutex_unlock(&changing);
}

void kt_sampling_give_up(void)
{
    is_given_up = true;
    for (size_t i = 0; i < source_count; i++)
        dismiss(&sources[i]);
    int64_t until_ns = kt_now() + STOP_PATIENCE_NS;
    for (size_t i = 0; i < source_count; i++)
        await_thread(&sources[i], until_ns);
}

unsigned kt_sampling_write(struct kt_writer *writer, bool all)
{
    if (!is_asked_for)
        return 0;
    if (all && keeps_samples)
        catch_up();
    kt_tally_write(writer, all);
    return kt_shortfalls_report(writer);
}
