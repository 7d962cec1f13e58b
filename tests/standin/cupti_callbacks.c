/* The stand-in CUPTI's subscriber. */

#include <stdatomic.h>
#include <stdlib.h>

#include "standin.h"

enum { DOMAINS = 8, IDS = 1024, ID_NEWER_THAN_DRIVER = 1000 };

#define NAMED(function) [CUPTI_DRIVER_TRACE_CBID_##function] = #function
static const char *const names[IDS] = {
    NAMED(cuCtxSynchronize),
    NAMED(cuDevicePrimaryCtxReset_v2),
    NAMED(cuEventRecord),
    NAMED(cuGraphLaunch),
    NAMED(cuKernelGetFunction),
    NAMED(cuLaunchKernel),
    NAMED(cuLaunchKernelEx),
    NAMED(cuLaunchKernel_ptsz),
    NAMED(cuMemAlloc_v2),
    NAMED(cuMemFree_v2),
    NAMED(cuMemcpyHtoDAsync_v2),
    NAMED(cuMemsetD32_v2),
    NAMED(cuStreamBeginCapture_v2),
    NAMED(cuStreamCreate),
    NAMED(cuStreamDestroy_v2),
    NAMED(cuStreamEndCapture),
    NAMED(cuStreamQuery),
    NAMED(cuStreamSynchronize),
    NAMED(cuStreamWaitEvent),
    NAMED(cuProfilerStart),
    NAMED(cuProfilerStop),
    NAMED(cuMemAllocPitch_v2),
    NAMED(cuMemCreate),
    NAMED(cuMemMap),
    NAMED(cuMemRelease),
    [ID_NEWER_THAN_DRIVER] = "cuLaunchHostFunc_v9",
};

static _Atomic(CUpti_CallbackFunc) subscriber;
static atomic_bool is_enabled[DOMAINS][IDS];

static void call_subscriber(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc callback = subscriber;
    if (callback && is_enabled[domain][id])
        callback(nullptr, domain, id, data);
}

CUptiResult standin_cupti_attach(void)
{
    static const struct standin_tool tool = {call_subscriber, standin_record_operation,
                                             standin_record_devices};
    return standin_attach(&tool) ? CUPTI_SUCCESS : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

/* Test programs find this with dlsym. */
void standin_fail_fatally(void);
void standin_fail_fatally(void)
{
    const int state_domain = 6, fatal_error = 1;
    call_subscriber(state_domain, fatal_error, &(CUptiResult){CUPTI_ERROR_OUT_OF_MEMORY});
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *)
{
    CUpti_CallbackFunc none = nullptr;
    if (standin_setting("STANDIN_CUPTI_REFUSAL", 0))
        return standin_setting("STANDIN_CUPTI_REFUSAL", 0);
    if (standin_is_making_context())
        abort(); /* The real one can start half-made, and crash later. */
    if (standin_cupti_attach() || !atomic_compare_exchange_strong(&subscriber, &none, callback))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle)
{
    subscriber = nullptr;
    for (size_t i = 0; i < DOMAINS * IDS; i++)
        is_enabled[i / IDS][i % IDS] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    cuptiUnsubscribe(nullptr);
    standin_reset_activity();
    standin_detach();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext, uint32_t *device)
{
    *device = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (!handle || (int)domain >= DOMAINS || id >= ID_NEWER_THAN_DRIVER)
        return CUPTI_ERROR_INVALID_PARAMETER;
    is_enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= IDS || !names[id])
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = names[id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t is_per_thread, uint32_t *id)
{
    *id = standin_stream_id(stream, is_per_thread);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)standin_setting("STANDIN_CUPTI_VERSION", 130001);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text =
        result == CUPTI_ERROR_OUT_OF_MEMORY ? "CUPTI_ERROR_OUT_OF_MEMORY" : "CUPTI_ERROR_UNKNOWN";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType)
{
    return CUPTI_SUCCESS;
}
