/* The stand-in libcuda.so.1. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

enum { MAX_STREAMS = 1024, MAX_NODES = 1024, LATENCY_NS = 2000, NAP_US = 200 };

struct CUgraph_st {
    uint32_t count;
    struct standin_operation nodes[MAX_NODES];
};

struct CUstream_st {
    uint32_t id;        /* 0 while the slot, and so the handle, is free for another stream. */
    int64_t idle_at_ns; /* When its last operation ends. */
    struct CUgraph_st *capture;
    CUpti_ActivityStreamFlag flag;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Never held across a callback. */
static struct CUstream_st streams[MAX_STREAMS] = {{.id = STANDIN_LEGACY_STREAM}};
static uint32_t last_stream_id = STANDIN_LEGACY_STREAM;
static thread_local struct CUstream_st *own_stream;
static _Atomic(const struct standin_tool *) tool;
static _Atomic uint32_t last_correlation, context_id = 1;
static _Atomic int64_t fault_at_ns = STANDIN_FOR_EVER;
static thread_local uint32_t correlation;
static atomic_int captures;
static _Atomic uint64_t submissions;
static char contexts[2];
static thread_local CUcontext context = (CUcontext)contexts;

int64_t standin_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int standin_setting(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, nullptr, 10) : otherwise;
}

bool standin_attach(const struct standin_tool *new_tool)
{
    static _Atomic(const struct standin_tool *) first;
    const struct standin_tool *old = nullptr;
    if (!atomic_compare_exchange_strong(&first, &old, new_tool) && old != new_tool)
        return false;
    tool = new_tool;
    return true;
}

void standin_detach(void)
{
    if (captures)
        abort(); /* The real one would wait for the GPU, and so spoil the capture. */
    tool = nullptr;
}

bool standin_has_tool(void)
{
    return tool;
}

void standin_list_streams(void (*note)(uint32_t id, CUpti_ActivityStreamFlag flag))
{
    pthread_mutex_lock(&lock);
    for (const struct CUstream_st *stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (stream->id)
            note(stream->id,
                 stream == streams ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL : stream->flag);
    pthread_mutex_unlock(&lock);
}

uint64_t standin_count_submissions(void)
{
    return submissions;
}

void standin_skip_correlations(uint32_t count)
{
    last_correlation += count;
}

static void tell_tool(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const struct standin_tool *current = tool;
    if (current)
        current->callback(domain, id, data);
}

static void tell_of_new_context(void)
{
    tell_tool(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
              &(CUpti_ResourceData){});
}

static CUpti_CallbackData begin_call(CUpti_CallbackId id, const void *arguments)
{
    static atomic_flag has_context = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_context))
        tell_of_new_context();
    correlation = ++last_correlation;
    CUpti_CallbackData data = {.callbackSite = CUPTI_API_ENTER,
                               .functionParams = arguments,
                               .context = context,
                               .contextUid = context_id,
                               .correlationId = correlation};
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
        data.symbolName = ((const cuLaunchKernel_params *)arguments)->f->name;
    tell_tool(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    return data;
}

static CUresult unless_faulted(CUresult result)
{
    return standin_now() >= fault_at_ns ? CUDA_ERROR_ILLEGAL_ADDRESS : result;
}

static CUresult end_call(CUpti_CallbackId id, CUpti_CallbackData data, CUresult result)
{
    result = unless_faulted(result);
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    tell_tool(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    return result;
}

/* Runs `work` between the two callbacks of `function`, whose arguments follow. */
#define TRACED(function, work, ...)                                                                \
    function##_params params = {__VA_ARGS__};                                                      \
    CUpti_CallbackData data = begin_call(CUPTI_DRIVER_TRACE_CBID_##function, &params);             \
    return end_call(CUPTI_DRIVER_TRACE_CBID_##function, data, work)

static CUresult create_stream(CUstream *handle, unsigned flags)
{
    pthread_mutex_lock(&lock);
    CUstream stream = streams;
    while (stream->id)
        if (++stream == streams + MAX_STREAMS)
            abort();
    *stream = (struct CUstream_st){.id = ++last_stream_id,
                                   .flag = flags ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
                                                 : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT};
    pthread_mutex_unlock(&lock);
    *handle = stream;
    tell_tool(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED,
              &(CUpti_ResourceData){.resourceHandle.stream = stream});
    return CUDA_SUCCESS;
}

static CUstream resolve(CUstream handle, bool is_per_thread)
{
    if (handle == CU_STREAM_PER_THREAD || (!handle && is_per_thread)) {
        if (!own_stream)
            create_stream(&own_stream, CU_STREAM_DEFAULT);
        return own_stream;
    }
    return handle && handle != CU_STREAM_LEGACY ? handle : streams;
}

uint32_t standin_stream_id(CUstream stream, bool is_per_thread)
{
    return resolve(stream, is_per_thread)->id;
}

static CUresult submit(CUstream stream, struct standin_operation operation)
{
    if (stream->capture) {
        if (stream->capture->count == MAX_NODES)
            return CUDA_ERROR_OUT_OF_MEMORY;
        stream->capture->nodes[stream->capture->count++] = operation;
        return CUDA_SUCCESS;
    }
    if (standin_now() >= fault_at_ns)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    submissions++;
    operation.correlation = correlation;
    operation.context = context_id;
    operation.stream = stream->id;
    pthread_mutex_lock(&lock);
    operation.start_ns = MAX(standin_now() + LATENCY_NS, stream->idle_at_ns);
    operation.end_ns = MIN(operation.start_ns + operation.kernel.duration_ns, STANDIN_FOR_EVER);
    if (operation.kernel.faults)
        fault_at_ns = operation.end_ns;
    if (operation.end_ns >= fault_at_ns)
        operation.end_ns = STANDIN_FOR_EVER;
    stream->idle_at_ns = operation.end_ns;
    pthread_mutex_unlock(&lock);
    const struct standin_tool *current = tool;
    if (current)
        current->submit(&operation);
    return CUDA_SUCCESS;
}

static int64_t idle_at(const struct CUstream_st *first, size_t count)
{
    int64_t latest_ns = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        latest_ns = MAX(latest_ns, first[i].idle_at_ns);
    pthread_mutex_unlock(&lock);
    return latest_ns;
}

static CUresult wait_for(const struct CUstream_st *first, size_t count)
{
    for (int64_t until_ns = idle_at(first, count); standin_now() < MIN(until_ns, fault_at_ns);)
        usleep(NAP_US);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : nullptr;
    int (*initialise)(void) =
        library ? (int (*)(void))dlsym(library, "InitializeInjection") : nullptr;
    if (initialise)
        initialise();
    if (tool)
        tool->initialised();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = standin_setting("STANDIN_DRIVER_VERSION", CUDA_VERSION);
    return CUDA_SUCCESS;
}

static CUresult launch(CUfunction f, unsigned grid, unsigned block, CUstream stream)
{
    if (grid == 0)
        return CUDA_ERROR_INVALID_VALUE;
    return submit(stream, (struct standin_operation){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                                     .kernel = *f,
                                                     .grid = grid,
                                                     .block = block});
}

#define DEFINE_LAUNCH(function, is_per_thread)                                                     \
    CUresult function(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,            \
                      unsigned by, unsigned bz, unsigned shared, CUstream stream,                  \
                      void **arguments, void **extra)                                              \
    {                                                                                              \
        TRACED(function, launch(f, gx, bx, resolve(stream, is_per_thread)), f, gx, gy, gz, bx, by, \
               bz, shared, stream, arguments, extra);                                              \
    }
DEFINE_LAUNCH(cuLaunchKernel, false)
DEFINE_LAUNCH(cuLaunchKernel_ptsz, true)

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **arguments,
                          void **extra)
{
    TRACED(cuLaunchKernelEx,
           launch(f, config->gridDimX, config->blockDimX, resolve(config->hStream, false)), config,
           f, arguments, extra);
}

static CUresult transfer(CUpti_ActivityKind kind, size_t bytes, CUstream stream)
{
    return submit(
        resolve(stream, false),
        (struct standin_operation){.kind = kind, .kernel.duration_ns = 1000, .bytes = bytes});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    TRACED(cuMemcpyHtoDAsync_v2, transfer(CUPTI_ACTIVITY_KIND_MEMCPY, bytes, stream), to, from,
           bytes, stream);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count)
{
    TRACED(cuMemsetD32_v2, transfer(CUPTI_ACTIVITY_KIND_MEMSET, 4 * count, nullptr), to, value,
           count);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    TRACED(cuMemAlloc_v2, (*address = 0x7000000000 + bytes, CUDA_SUCCESS), address, bytes);
}

CUresult cuMemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                         unsigned item)
{
    TRACED(cuMemAllocPitch_v2,
           (*address = 0x7100000000, *pitch = roundup(width, 512), CUDA_SUCCESS), address, pitch,
           width, height, item);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    TRACED(cuMemCreate, (*handle = 0xabc, CUDA_SUCCESS), handle, bytes, properties, flags);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    TRACED(cuMemMap, CUDA_SUCCESS, address, bytes, offset, handle, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    TRACED(cuMemRelease, CUDA_SUCCESS, handle);
}

CUresult cuMemFree(CUdeviceptr address)
{
    TRACED(cuMemFree_v2, wait_for(streams, MAX_STREAMS), address);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    TRACED(cuEventRecord, CUDA_SUCCESS, event, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    TRACED(cuStreamWaitEvent, CUDA_SUCCESS, stream, event, flags);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    TRACED(cuStreamCreate, create_stream(stream, flags), stream, flags);
}

static CUresult destroy_stream(CUstream stream)
{
    wait_for(stream, 1);
    pthread_mutex_lock(&lock);
    stream->id = 0;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    TRACED(cuStreamDestroy_v2, destroy_stream(stream), stream);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    TRACED(cuStreamSynchronize, wait_for(resolve(stream, false), 1), stream);
}

CUresult cuStreamQuery(CUstream stream)
{
    bool is_idle = standin_now() >= idle_at(resolve(stream, false), 1);
    TRACED(cuStreamQuery, is_idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY, stream);
}

/* As with the runtime, what is launched stands for a function that has to be asked for. CUPTI tells
 * of that call even if it is made from a callback. */
static struct CUfunc_st loaded;

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    *function = &loaded;
    TRACED(cuKernelGetFunction, CUDA_SUCCESS, function, kernel);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 30 : 256;
    return function == &loaded ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    *blocks = 320 / threads;
    return function == &loaded && !shared_bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#define TRACED_WITHOUT_ARGUMENTS(function, work)                                                   \
    CUpti_CallbackData data = begin_call(CUPTI_DRIVER_TRACE_CBID_##function, nullptr);             \
    return end_call(CUPTI_DRIVER_TRACE_CBID_##function, data, work)

CUresult cuCtxSynchronize(void)
{
    TRACED_WITHOUT_ARGUMENTS(cuCtxSynchronize, wait_for(streams, MAX_STREAMS));
}

CUresult cuProfilerStart(void)
{
    TRACED_WITHOUT_ARGUMENTS(cuProfilerStart, CUDA_SUCCESS);
}

CUresult cuProfilerStop(void)
{
    TRACED_WITHOUT_ARGUMENTS(cuProfilerStop, CUDA_SUCCESS);
}

/* The runtime of CUDA 13 calls a driver function that the CUPTI of 12 does not see. */
CUresult standin_runtime_synchronise(bool shows_driver_call)
{
    const CUpti_CallbackId id = CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020;
    CUresult result;
    CUpti_CallbackData data = {.callbackSite = CUPTI_API_ENTER,
                               .functionReturnValue = &result,
                               .correlationId = ++last_correlation};
    tell_tool(CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
    result =
        unless_faulted(shows_driver_call ? cuCtxSynchronize() : wait_for(streams, MAX_STREAMS));
    data.callbackSite = CUPTI_API_EXIT;
    tell_tool(CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
    return result;
}

void standin_wait_for_gpu(void)
{
    if (captures)
        abort(); /* It would spoil the capture. */
    wait_for(streams, MAX_STREAMS);
}

void standin_choose_context(bool is_second)
{
    context = (CUcontext)&contexts[is_second];
}

void standin_tell_of_module(CUpti_CallbackId id, const void *cubin, size_t size)
{
    CUpti_ModuleResourceData module = {.cubinSize = size, .pCubin = cubin};
    tell_tool(CUPTI_CB_DOMAIN_RESOURCE, id,
              &(CUpti_ResourceData){.context = context, .resourceDescriptor = &module});
}

/* Each process has a GPU of its own, unless it is told of one. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    int number = standin_setting("STANDIN_GPU", getpid()) + device;
    memcpy(uuid->bytes, &number, sizeof number);
    return CUDA_SUCCESS;
}

static CUresult reset(void)
{
    wait_for(streams, MAX_STREAMS);
    tell_tool(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
              &(CUpti_ResourceData){.context = context});
    pthread_mutex_lock(&lock);
    memset(streams, 0, sizeof streams);
    streams[0].id = ++last_stream_id;
    pthread_mutex_unlock(&lock);
    fault_at_ns = STANDIN_FOR_EVER;
    context_id++;
    tell_of_new_context();
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    TRACED(cuDevicePrimaryCtxReset_v2, reset(), device);
}

/* There is one graph, which serves as its own executable. */
static struct CUgraph_st graph;

static CUresult set_capture(CUstream stream, struct CUgraph_st *capture)
{
    captures += capture ? 1 : -1;
    if (capture)
        capture->count = 0;
    stream->capture = capture;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    TRACED(cuStreamBeginCapture_v2, set_capture(stream, &graph), stream, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *result)
{
    TRACED(cuStreamEndCapture, (*result = &graph, set_capture(stream, nullptr)), stream, result);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    *status = resolve(stream, false)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                              : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

static CUresult launch_graph(CUstream stream)
{
    for (uint32_t i = 0; i < graph.count; i++) {
        struct standin_operation node = graph.nodes[i];
        node.graph = 2;
        node.node = i;
        submit(stream, node);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    TRACED(cuGraphLaunch, launch_graph(resolve(stream, false)), executable, stream);
}
