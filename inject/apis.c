#include "apis.h"

#include <fnmatch.h>
#include <stddef.h>

#include "cuda_library.h"
#include "text.h"

struct kt_api kt_apis[KT_API_IDS];

/* `variant` is any that CUPTI describes: those for per-thread streams have the same arguments. */
#define AT(variant, argument) (offsetof(variant##_params, argument) + 1)
#define STREAM(variant) .stream = AT(variant, hStream)
#define EVENT(variant) .event = AT(variant, hEvent)
#define BYTES(variant, argument, size) .count = AT(variant, argument), .item_bytes = (size)

#define ON_STREAM(f) {#f, STREAM(f##_ptsz)}
#define ON_STREAM_WITH(f, ...) {#f, STREAM(f##_ptsz), __VA_ARGS__}
#define STREAM_OP(f) {#f, .stream = AT(f##_ptsz, stream)}
#define COPY(f) {#f, .uses_default_stream = true, BYTES(f##_ptds, ByteCount, 1)}
#define COPY_ASYNC(f) {#f, STREAM(f##_ptsz), BYTES(f##_ptsz, ByteCount, 1)}
#define SET(f, size) {#f, .uses_default_stream = true, BYTES(f##_ptds, N, size)}
#define SET_ASYNC(f, size) {#f, STREAM(f##_ptsz), BYTES(f##_ptsz, N, size)}
#define ALLOC(f, result) {#f, BYTES(f, bytesize, 1), .new_address = AT(f, result)}
#define ALLOC_ASYNC(f) ON_STREAM_WITH_ALLOCATION(#f, f##_ptsz)
#define ON_STREAM_WITH_ALLOCATION(name, variant)                                                   \
    {name, STREAM(variant), BYTES(variant, bytesize, 1), .new_address = AT(variant, dptr)}
#define FREE(f, argument) {#f, .address = AT(f, argument)}
#define NEW_STREAM(f, flags)                                                                       \
    {#f, KT_API_CREATES_STREAM, .new_stream = AT(f, phStream), .stream_flags = AT(f, flags)}

/* Names are glob patterns, without _ptsz or _ptds. The first match counts. */
static const struct kt_api described[] = {
    ON_STREAM_WITH(cuLaunchKernel, .role = KT_API_LAUNCHES_KERNEL),
    ON_STREAM_WITH(cuLaunchCooperativeKernel, .role = KT_API_LAUNCHES_KERNEL),
    {"cuLaunchKernelEx", KT_API_LAUNCHES_KERNEL,
     .launch_config = AT(cuLaunchKernelEx_ptsz, config)},
    ON_STREAM(cuGraphLaunch),
    ON_STREAM(cuGraphUpload),
    {"cuLaunchHostFunc*", STREAM(cuLaunchHostFunc_ptsz)},
    ON_STREAM(cuStreamAddCallback),

    COPY(cuMemcpy),
    COPY(cuMemcpyPeer),
    COPY(cuMemcpyHtoD_v2),
    COPY(cuMemcpyDtoH_v2),
    COPY(cuMemcpyDtoD_v2),
    COPY(cuMemcpyHtoA_v2),
    COPY(cuMemcpyAtoH_v2),
    COPY(cuMemcpyDtoA_v2),
    COPY(cuMemcpyAtoD_v2),
    COPY(cuMemcpyAtoA_v2),
    COPY_ASYNC(cuMemcpyAsync),
    COPY_ASYNC(cuMemcpyPeerAsync),
    COPY_ASYNC(cuMemcpyHtoDAsync_v2),
    COPY_ASYNC(cuMemcpyDtoHAsync_v2),
    COPY_ASYNC(cuMemcpyDtoDAsync_v2),
    COPY_ASYNC(cuMemcpyHtoAAsync_v2),
    COPY_ASYNC(cuMemcpyAtoHAsync_v2),
    {"cuMemcpy[23]D_v2", .uses_default_stream = true},
    {"cuMemcpy2DUnaligned_v2", .uses_default_stream = true},
    {"cuMemcpy3DPeer", .uses_default_stream = true},
    ON_STREAM(cuMemcpy2DAsync_v2),
    ON_STREAM(cuMemcpy3DAsync_v2),
    ON_STREAM(cuMemcpy3DPeerAsync),
    ON_STREAM_WITH(cuMemPrefetchAsync, BYTES(cuMemPrefetchAsync_ptsz, count, 1)),

    SET(cuMemsetD8_v2, 1),
    SET(cuMemsetD16_v2, 2),
    SET(cuMemsetD32_v2, 4),
    SET_ASYNC(cuMemsetD8Async, 1),
    SET_ASYNC(cuMemsetD16Async, 2),
    SET_ASYNC(cuMemsetD32Async, 4),
    {"cuMemsetD2D*_v2", .uses_default_stream = true},
    ON_STREAM(cuMemsetD2D8Async),
    ON_STREAM(cuMemsetD2D16Async),
    ON_STREAM(cuMemsetD2D32Async),

    {"cuCtxSynchronize*", .role = KT_API_SYNCS},
    ON_STREAM_WITH(cuStreamSynchronize, .role = KT_API_SYNCS),
    {"cuEventSynchronize", EVENT(cuEventSynchronize), .role = KT_API_SYNCS},
    ON_STREAM_WITH(cuEventRecord, EVENT(cuEventRecord_ptsz)),
    ON_STREAM_WITH(cuEventRecordWithFlags, EVENT(cuEventRecordWithFlags_ptsz)),
    ON_STREAM_WITH(cuStreamWaitEvent, EVENT(cuStreamWaitEvent_ptsz)),
    STREAM_OP(cuStreamWaitValue32_v2),
    STREAM_OP(cuStreamWaitValue64_v2),
    STREAM_OP(cuStreamWriteValue32_v2),
    STREAM_OP(cuStreamWriteValue64_v2),
    STREAM_OP(cuStreamBatchMemOp_v2),
    STREAM_OP(cuWaitExternalSemaphoresAsync),
    STREAM_OP(cuSignalExternalSemaphoresAsync),
    {"cuStreamQuery", .role = KT_API_POLLS},
    {"cuEventQuery", .role = KT_API_POLLS},

    ALLOC(cuMemAlloc_v2, dptr),
    ALLOC(cuMemAllocManaged, dptr),
    ALLOC(cuMemAllocHost_v2, pp),
    ALLOC(cuMemHostAlloc, pp),
    ALLOC_ASYNC(cuMemAllocAsync),
    ALLOC_ASYNC(cuMemAllocFromPoolAsync),
    {"cuMemAllocPitch_v2", .new_address = AT(cuMemAllocPitch_v2, dptr),
     BYTES(cuMemAllocPitch_v2, Height, 1), .new_pitch = AT(cuMemAllocPitch_v2, pPitch)},
    {"cuMemCreate", BYTES(cuMemCreate, size, 1), .new_address = AT(cuMemCreate, handle),
     .memory_properties = AT(cuMemCreate, prop)},
    FREE(cuMemRelease, handle),
    {"cuMemMap", BYTES(cuMemMap, size, 1), .address = AT(cuMemMap, ptr),
     .event = AT(cuMemMap, handle)},
    {"cuMemUnmap", BYTES(cuMemUnmap, size, 1), .address = AT(cuMemUnmap, ptr)},
    {"cuMemHostRegister_v2", BYTES(cuMemHostRegister_v2, bytesize, 1),
     .address = AT(cuMemHostRegister_v2, p)},
    FREE(cuMemFree_v2, dptr),
    FREE(cuMemFreeHost, p),
    FREE(cuMemHostUnregister, p),
    ON_STREAM_WITH(cuMemFreeAsync, .address = AT(cuMemFreeAsync_ptsz, dptr)),

    NEW_STREAM(cuStreamCreate, Flags),
    NEW_STREAM(cuStreamCreateWithPriority, flags),
    {"cuStreamDestroy_v2", STREAM(cuStreamDestroy_v2), .destroys_stream = true},
    {"cuStreamBeginCapture*", KT_API_BEGINS_CAPTURE, STREAM(cuStreamBeginCapture_v2_ptsz)},
    {"cuStreamEndCapture*", KT_API_ENDS_CAPTURE, STREAM(cuStreamEndCapture_ptsz)},
    {"cuCtxCreate*", .role = KT_API_CREATES_CONTEXT},
    {"cuDevicePrimaryCtxRetain", KT_API_CREATES_CONTEXT,
     .device = AT(cuDevicePrimaryCtxRetain, dev)},
    {"cuCtxDestroy*", KT_API_ENDS_CONTEXT, .context = AT(cuCtxDestroy_v2, ctx)},
    {"cuDevicePrimaryCtxReset*", KT_API_ENDS_CONTEXT,
     .device = AT(cuDevicePrimaryCtxReset_v2, dev)},
    {"cuDevicePrimaryCtxRelease*", KT_API_ENDS_CONTEXT,
     .device = AT(cuDevicePrimaryCtxRelease_v2, dev)},
    {"cuProfilerStart", .role = KT_API_OPENS_WINDOW},
    {"cuProfilerStop", .role = KT_API_CLOSES_WINDOW},

#if CUDA_VERSION >= 12020
    ON_STREAM_WITH(cuMemPrefetchAsync_v2, BYTES(cuMemPrefetchAsync_v2_ptsz, count, 1)),
#endif
#if CUDA_VERSION >= 12050
    NEW_STREAM(cuGreenCtxStreamCreate, flags),
#endif
#if CUDA_VERSION >= 12080
    ON_STREAM(cuMemcpyBatchAsync),
    ON_STREAM(cuMemcpy3DBatchAsync),
#endif
#if CUDA_VERSION >= 13000
    ON_STREAM(cuMemcpyBatchAsync_v2),
    ON_STREAM(cuMemcpy3DBatchAsync_v2),
#endif
#if CUDA_VERSION >= 13020
    ON_STREAM(cuMemcpyWithAttributesAsync),
    ON_STREAM(cuMemcpy3DWithAttributesAsync),
#endif
};

/* Functions of which only the time matters, and variants of the above that are older or newer. */
static const char *const only_timed[] = {
    "cuLaunch*",
    "cuGraphLaunch*",
    "cuGraphInstantiate*",
    "cuGraphExecUpdate*",
    "cuGraphExecDestroy",
    "cuMemcpy*",
    "cuMemset*",
    "cuMemPrefetch*",
    "cuStreamWaitValue*",

    "cuMemAlloc*",
    "cuMemFree*",
    "cuMemHostAlloc*",
    "cuMemHostRegister*",
    "cuMemSetAccess",
    "cuMemPoolTrimTo",
    "cuMemGetInfo*",
    "cuArray*Create*",
    "cuArrayDestroy",
    "cuMipmappedArrayCreate",
    "cuMipmappedArrayDestroy",
    "cuIpcOpenMemHandle*",
    "cuIpcCloseMemHandle",
    "cuMulticastBind*",

    /* With lazy loading, asking for a function or its attributes loads its module. */
    "cuModuleLoad*",
    "cuModuleUnload",
    "cuModuleGetFunction",
    "cuModuleGetGlobal*",
    "cuLibraryLoad*",
    "cuLibraryUnload",
    "cuLibraryGetModule",
    "cuLibraryGetKernel",
    "cuLibraryGetGlobal",
    "cuKernelGetFunction",
    "cuFuncLoad",
    "cuLinkAdd*",
    "cuLinkComplete",

    "cuGreenCtxCreate",
    "cuGreenCtxDestroy",
    "cuCtxSetLimit",
    "cuCtxEnablePeerAccess",
    "cuCtxDisablePeerAccess",
};

static bool cut_suffix(char *name, const char *suffix)
{
    char *at = strstr(name, suffix);
    if (at)
        *at = '\0';
    return at;
}

static struct kt_api describe(const char *name)
{
    char base[128];
    KT_FORMAT(base, "%s", name);
    bool is_per_thread = cut_suffix(base, "_ptsz") || cut_suffix(base, "_ptds");

    for (size_t i = 0; i < sizeof described / sizeof *described; i++) {
        if (fnmatch(described[i].name, base, 0) == 0) {
            struct kt_api api = described[i];
            api.name = name;
            api.is_per_thread = is_per_thread;
            return api;
        }
    }
    for (size_t i = 0; i < sizeof only_timed / sizeof *only_timed; i++)
        if (fnmatch(only_timed[i], base, 0) == 0)
            return (struct kt_api){.name = name};
    return (struct kt_api){};
}

void kt_apis_learn(void)
{
    if (kt_apis[CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel].name)
        return;
    for (uint32_t id = 1; id < KT_API_DEVICE_SYNC; id++) {
        const char *name = nullptr;
        if (kt_cuda.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
            name)
            kt_apis[id] = describe(name);
    }
    if (kt_cuda.cupti_version < KT_CUPTI_13_0 && kt_cuda.driver_version >= 13000)
        kt_apis[KT_API_DEVICE_SYNC] =
            (struct kt_api){"cudaDeviceSynchronize", .role = KT_API_SYNCS};
}
