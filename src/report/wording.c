#include "report/wording.h"

#include <stddef.h>

static const char fewer_launches[] =
    "launch fewer and larger kernels: use a larger batch, fuse small kernels (torch.compile), or "
    "replay the launches as a CUDA graph.";

static const struct kt_wording wordings[KT_CAUSES] = {
    [KT_CAUSE_CALL] = {"the call's ordinary cost", "Launching takes longer than the kernels run",
                       fewer_launches},
    [KT_CAUSE_QUEUE_FULL] = {"room in a full launch queue", "A full launch queue blocked the host",
                             "keep less work queued on one stream while other streams or GPUs need "
                             "the host, or set CUDA_SCALE_LAUNCH_QUEUES=4x."},
    [KT_CAUSE_MODULE_LOAD] =
        {"the driver to load a kernel's code", "Kernels' code was loaded on first use",
         "set CUDA_MODULE_LOADING=EAGER, or launch each kernel once before the "
         "work that matters."},
    [KT_CAUSE_JIT] = {"the driver to compile PTX", "The driver compiled PTX for this GPU",
                      "build for this GPU (nvcc -arch=native), and leave the driver's cache on and "
                      "large enough (CUDA_CACHE_DISABLE, CUDA_CACHE_MAXSIZE)."},
    [KT_CAUSE_LOCAL_MEMORY] =
        {"the driver to grow local memory",
         "Local memory had to grow, which waits for the GPU to drain",
         "launch the kernel with the largest stack frame first, or reserve the "
         "room at start-up with cudaDeviceSetLimit(cudaLimitStackSize, bytes)."},
    [KT_CAUSE_LAUNCH_BLOCKING] = {"its own kernel, as under CUDA_LAUNCH_BLOCKING=1",
                                  "Each launch waited for its own kernel, as under "
                                  "CUDA_LAUNCH_BLOCKING=1",
                                  "unset CUDA_LAUNCH_BLOCKING, which is only for debugging."},
    [KT_CAUSE_DRIVER_LOCK] =
        {"the driver's lock", "Another thread held the driver's lock",
         "make that thread's slow calls, such as allocating pinned memory, once "
         "at start-up, and reuse the result."},
    [KT_CAUSE_SYNC] =
        {"the GPU to finish", "The host waited for the GPU, then left it with no work",
         "synchronise later or less often: queue the next work before waiting, or wait "
         "on an event for just the result that you need."},
    [KT_CAUSE_PAGEABLE_COPY] = {"a copy of pageable memory",
                                "Copies of pageable memory made the host wait for the GPU",
                                "copy to and from pinned memory (cudaMallocHost) with "
                                "cudaMemcpyAsync."},
    [KT_CAUSE_FREE] = {"the GPU to drain before memory was freed",
                       "Freeing memory waited for the GPU to drain",
                       "keep the buffer and reuse it, or use cudaMallocAsync and cudaFreeAsync. In "
                       "PyTorch, do not call torch.cuda.empty_cache() in the loop."},
    [KT_CAUSE_ALLOC] = {"memory to be allocated or released",
                        "The host allocated or released memory",
                        "allocate once, before the loop, or use a pool (cudaMallocAsync)."},
    [KT_CAUSE_INIT] = {"a context, stream or graph to be set up",
                       "The host set up or tore down contexts, streams or graphs",
                       "create them once, before the work that matters, and reuse them."},
    [KT_CAUSE_PROFILER] = {"the tracer", "The tracer itself stalled the program",
                           "none in the program, which does not pay this when it is not traced."},
    [KT_CAUSE_STREAM] = {"earlier work in its stream", "Kernels waited for their own stream",
                         "put work that does not depend on the rest in a stream of its own."},
    [KT_CAUSE_EVENT] = {"an event", "The GPU waited for an event from another GPU",
                        "record the event sooner, or give this GPU other work meanwhile."},
    [KT_CAUSE_DEFAULT_STREAM] =
        {"its turn with the default stream",
         "The default stream made other streams take turns with it",
         "if that order is not needed, create streams with "
         "cudaStreamNonBlocking, or build with --default-stream per-thread."},
    [KT_CAUSE_HOST_FUNC] =
        {"a host function in its stream", "A host function held up its stream",
         "keep functions given to cudaLaunchHostFunc short: let them hand the work "
         "to another thread."},
    [KT_CAUSE_GRAPH] = {"earlier nodes of its graph", "Graph nodes waited for earlier nodes",
                        "remove dependencies that are not needed."},
    [KT_CAUSE_CHANNEL] = {"another stream's kernel on its hardware queue",
                          "Streams that share a hardware queue held each other up",
                          "use at most 8 streams, or set CUDA_DEVICE_MAX_CONNECTIONS=32. First "
                          "launches share one queue too, unless CUDA_MODULE_LOADING=EAGER."},
    [KT_CAUSE_SM_FULL] =
        {"room on the GPU", "Kernels found no room beside those already running",
         "none needed for throughput, since the GPU was full. To start sooner, give "
         "the waiting kernel's stream a higher priority, or make the running kernel's "
         "grid or blocks smaller."},
    [KT_CAUSE_DISPATCH] = {"the ordinary start latency",
                           "Kernels are short beside their start latency", fewer_launches},
    [KT_CAUSE_OTHER_PROCESS] = {"another process on the GPU", "Processes took turns on one GPU",
                                "give each process a GPU of its own (CUDA_VISIBLE_DEVICES), or let "
                                "them share through MPS."},
    [KT_CAUSE_CLOCK_SKEW] = {"nothing: the GPU's and the host's clocks disagree", nullptr, nullptr},
    [KT_CAUSE_HOST] = {"the program's own code", "The host's own code left the GPU with no work",
                       "speed up the code between launches, or move it to another thread or a data "
                       "loader. If the kernels are small, use a larger batch, fuse them "
                       "(torch.compile) or replay them as a CUDA graph."},
    [KT_CAUSE_NOT_TRACED] = {"work or a call from before the recording",
                             "Gaps ended with work whose calls are not in the trace",
                             "start the recording earlier, or leave that part out with --from."},
    [KT_CAUSE_UNEXPLAINED] =
        {"something that the trace does not show", "The trace does not show what held up the work",
         "look for other users of the GPU (nvidia-smi) and for a busy or "
         "throttled CPU. Other profilers' files hold less evidence than ktrace's."},
};

const struct kt_wording *kt_wording_of(enum kt_cause cause)
{
    return &wordings[cause];
}

const char *kt_wording_fix(enum kt_cause cause, enum kt_transfer transfer,
                           enum kt_resource resource)
{
    if (cause == KT_CAUSE_SM_FULL && resource == KT_RESOURCE_EMPTY_SM)
        return "kernels share an SM only if they split its cache and shared memory alike. Give "
               "both the same cudaFuncAttributePreferredSharedMemoryCarveout.";
    static const char *const fixes[KT_TRANSFERS] = {
        [KT_TRANSFER_UPLOAD] =
            "upload from pinned memory without waiting: cudaMallocHost and cudaMemcpyAsync, or in "
            "PyTorch pin_memory=True and .to(device, non_blocking=True).",
        [KT_TRANSFER_DOWNLOAD] = "download into pinned memory (cudaMallocHost) with "
                                 "cudaMemcpyAsync, queue the next work, "
                                 "and only then wait for the copy's event.",
        [KT_TRANSFER_READBACK] =
            "do not wait for a value at every step. In CUDA, copy it to pinned memory "
            "(cudaMallocHost) and read it later. In PyTorch, .item(), .cpu() and printing or "
            "testing "
            "a tensor all wait: keep it on the GPU, and read it rarely.",
    };
    bool is_about_copy = cause == KT_CAUSE_SYNC || cause == KT_CAUSE_PAGEABLE_COPY;
    return is_about_copy && fixes[transfer] ? fixes[transfer] : wordings[cause].fix;
}

const char *kt_wording_resource(enum kt_resource resource)
{
    static const char *const words[] = {
        [KT_RESOURCE_SHARED_MEMORY] = "shared memory",
        [KT_RESOURCE_BLOCKS] = "block slots",
        [KT_RESOURCE_EMPTY_SM] = "empty SMs, and it could share none",
    };
    return words[resource] ? words[resource] : kt_resource_name(resource);
}

const char *kt_wording_direction(size_t direction)
{
    static const char *const directions[] = {"of unknown direction", "to the GPU",
                                             "from the GPU",         "within the GPU",
                                             "within the host",      "between GPUs"};
    return directions[direction];
}
