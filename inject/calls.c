#include "calls.h"

#include "annotate/labels.h"
#include "call_log.h"
#include "clock.h"
#include "correlation.h"
#include "cuda_library.h"
#include "drops.h"
#include "requests.h"

constexpr int64_t SLOW_STACK_NS = 5 * KT_MILLISECOND;

static _Atomic unsigned recordings;
static atomic_bool fault_is_written, has_used_gpu;

#define ARGUMENT(type, data, place)                                                                \
    (*(type const *)((const char *)(data)->functionParams + (place) - 1))

/* The errors after which, by the driver's manual, a context can run nothing more. */
static const char *fatal_error_name(CUresult result)
{
#define FATAL(error)                                                                               \
    case error:                                                                                    \
        return #error
    switch ((int)result) {
        FATAL(CUDA_ERROR_ECC_UNCORRECTABLE);
        FATAL(CUDA_ERROR_NVLINK_UNCORRECTABLE);
        FATAL(CUDA_ERROR_ILLEGAL_ADDRESS);
        FATAL(CUDA_ERROR_LAUNCH_TIMEOUT);
        FATAL(CUDA_ERROR_ASSERT);
        FATAL(CUDA_ERROR_HARDWARE_STACK_ERROR);
        FATAL(CUDA_ERROR_ILLEGAL_INSTRUCTION);
        FATAL(CUDA_ERROR_MISALIGNED_ADDRESS);
        FATAL(CUDA_ERROR_INVALID_ADDRESS_SPACE);
        FATAL(CUDA_ERROR_INVALID_PC);
        FATAL(CUDA_ERROR_LAUNCH_FAILED);
        FATAL(CUDA_ERROR_MPS_CLIENT_TERMINATED);
        FATAL(CUDA_ERROR_EXTERNAL_DEVICE);
#if CUDA_VERSION >= 12080
        FATAL(CUDA_ERROR_CONTAINED);
        FATAL(CUDA_ERROR_TENSOR_MEMORY_LEAK);
#endif
    default:
        return nullptr;
    }
}

static void wait_for_flush(void)
{
    int64_t start_ns = kt_now();
    kt_await_worker();
    kt_call_log_add_stall("ktrace: wait for a flush", start_ns);
}

/* Programs tend to abort on such an error, so the trace is written before they learn of it. */
static void check_for_fault(CUresult result)
{
    const char *name = fatal_error_name(result);
    if (name && !fault_is_written) {
        kt_requests.fault = name;
        wait_for_flush();
        fault_is_written = true;
    }
}

CUresult kt_call_result(const CUpti_CallbackData *data)
{
    return *(const CUresult *)data->functionReturnValue;
}

/* nullptr if the call names no stream. */
static CUstream stream_of(const struct kt_api *api, const CUpti_CallbackData *data)
{
    if (api->stream)
        return kt_stream_resolve(ARGUMENT(CUstream, data, api->stream), api->is_per_thread);
    if (api->launch_config) {
        const CUlaunchConfig *config = ARGUMENT(CUlaunchConfig *, data, api->launch_config);
        return config ? kt_stream_resolve(config->hStream, api->is_per_thread) : nullptr;
    }
    return api->uses_default_stream ? kt_stream_resolve(nullptr, api->is_per_thread) : nullptr;
}

bool kt_call_is_captured(const struct kt_api *api, const CUpti_CallbackData *data)
{
    CUstream stream = kt_call_result(data) || api->destroys_stream ? nullptr : stream_of(api, data);
    return stream && kt_stream_is_capturing(stream);
}

static uint32_t device_of_context(CUcontext context)
{
    uint32_t device;
    return context && kt_cuda.cuptiGetDeviceId(context, &device) == CUPTI_SUCCESS ? device
                                                                                  : KT_UNKNOWN;
}

static uint32_t device_of(struct kt_thread *thread, const struct kt_api *api,
                          const CUpti_CallbackData *data)
{
    if (api->device)
        return (uint32_t)ARGUMENT(CUdevice, data, api->device);
    if (api->context)
        return device_of_context(ARGUMENT(CUcontext, data, api->context));
    if (api->memory_properties) {
        const CUmemAllocationProp *memory =
            ARGUMENT(CUmemAllocationProp *, data, api->memory_properties);
        bool is_on_gpu = memory && memory->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
        return is_on_gpu ? (uint32_t)memory->location.id : KT_UNKNOWN;
    }
    if (!data->context)
        return KT_UNKNOWN;
    if (thread->context != data->contextUid || thread->device == KT_UNKNOWN) {
        thread->context = data->contextUid;
        thread->device = device_of_context(data->context);
    }
    return thread->device;
}

/* A pointer, or an integer of its size. */
static uint64_t read_handle(const void *place)
{
    uint64_t handle;
    memcpy(&handle, place, sizeof handle);
    return handle;
}

static uint64_t handle_argument(const CUpti_CallbackData *data, uint8_t place)
{
    return place ? read_handle(&ARGUMENT(char, data, place)) : KT_UNKNOWN64;
}

static void enter(struct kt_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    const struct kt_api *api = &kt_apis[id];
    if (thread->depth == KT_MAX_NESTED_CALLS)
        return;
    struct kt_call *call = &thread->calls[thread->depth++];
    CUstream stream = stream_of(api, data);
    *call = (struct kt_call){
        .start_ns = kt_stamp(),
        .correlation = kt_correlation_widen(data->correlationId),
        .event = handle_argument(data, api->event),
        .address = handle_argument(data, api->address),
        .bytes = api->count ? ARGUMENT(size_t, data, api->count) * api->item_bytes : KT_UNKNOWN64,
        .stream = stream ? kt_stream_id(&thread->streams, data, stream) : KT_UNKNOWN,
        .context = data->context ? data->contextUid : KT_UNKNOWN,
        .device = device_of(thread, api, data),
        .api = (uint16_t)id,
    };
    if (thread->depth == 1)
        kt_call_log_show(thread, call);
    if (!has_used_gpu && (data->context || api->role == KT_API_CREATES_CONTEXT))
        has_used_gpu = true;
    if (api->role == KT_API_ENDS_CONTEXT)
        wait_for_flush();
}

static void note_new_stream(struct kt_thread *thread, struct kt_call *call,
                            const CUpti_CallbackData *data)
{
    const struct kt_api *api = &kt_apis[call->api];
    CUstream stream = *ARGUMENT(CUstream *, data, api->new_stream);
    kt_labels_forget_stream(stream);
    kt_streams_forget_handles();
    call->stream = kt_stream_id(&thread->streams, data, stream);
    bool is_non_blocking = ARGUMENT(unsigned, data, api->stream_flags) & CU_STREAM_NON_BLOCKING;
    kt_stream_set_kind(call->stream, is_non_blocking ? KT_STREAM_NON_BLOCKING : KT_STREAM_BLOCKING);
}

static void note_results(struct kt_thread *thread, struct kt_call *call,
                         const CUpti_CallbackData *data)
{
    const struct kt_api *api = &kt_apis[call->api];
    if (api->role == KT_API_CREATES_STREAM)
        note_new_stream(thread, call, data);
    if (api->new_address)
        call->address = read_handle(ARGUMENT(void *, data, api->new_address));
    if (api->new_pitch)
        call->bytes *= *ARGUMENT(size_t *, data, api->new_pitch);
    call->is_captured = kt_call_is_captured(api, data);

    /* The call itself may have made the thread's default stream. */
    if (call->stream == KT_UNKNOWN && stream_of(api, data) == CU_STREAM_PER_THREAD)
        call->stream = kt_stream_id(&thread->streams, data, CU_STREAM_PER_THREAD);
}

static void add_with_stack(struct kt_thread *thread, struct kt_call *call)
{
    call->stack = kt_stack_take(&thread->stacks, call->start_ns, call->end_ns);
    /* A library's unwind tables may have to come from the disk. */
    if (call->stack && kt_now() - call->end_ns >= SLOW_STACK_NS)
        kt_call_log_add_stall("ktrace: take a stack", call->end_ns);
    kt_call_log_add(thread, call);
}

static void leave(struct kt_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    struct kt_call *call = thread->depth ? &thread->calls[thread->depth - 1] : nullptr;
    if (!call || call->api != id) /* It began before the recording did. */
        return;
    call->end_ns = kt_stamp();
    call->error = kt_call_result(data);
    if (thread->depth == 1)
        kt_call_log_show(thread, nullptr);
    if (!call->error)
        note_results(thread, call, data);
    if (id != KT_API_DEVICE_SYNC || !call->has_inner_call) {
        if (call->end_ns - call->start_ns < KT_BLOCKED_NS)
            kt_call_log_add(thread, call);
        else
            add_with_stack(thread, call);
    }
    if (--thread->depth)
        thread->calls[thread->depth - 1].has_inner_call = true;
    if (kt_apis[id].role == KT_API_ENDS_CONTEXT) /* It has waited for the work under way. */
        wait_for_flush();
}

void kt_call_note(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    bool is_exit = data->callbackSite == CUPTI_API_EXIT;
    struct kt_thread *thread = kt_apis[id].role == KT_API_POLLS ? nullptr : kt_this_thread();
    if (thread && thread->recording != recordings) { /* It may have left a call unseen. */
        thread->recording = recordings;
        thread->depth = 0;
        thread->device = KT_UNKNOWN;
    }
    if (thread && is_exit)
        leave(thread, id, data);
    else if (thread)
        enter(thread, id, data);
    else if (kt_apis[id].role != KT_API_POLLS)
        kt_count_drops(KT_DROP_CALLS_NO_MEMORY, is_exit);
    if (is_exit && kt_call_result(data) != CUDA_SUCCESS)
        check_for_fault(kt_call_result(data));
}

void kt_calls_start(void)
{
    recordings++;
    kt_stacks_start();
    kt_calls_expect_faults();
}

void kt_calls_expect_faults(void)
{
    fault_is_written = false;
}

bool kt_calls_have_used_gpu(void)
{
    return has_used_gpu;
}
