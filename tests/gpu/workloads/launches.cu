/* Every way to launch a kernel, and one of each kind of copy and call. Each way has a kernel of its
 * own name, and each copy a size of its own, by which the tests find them. */

#include <cuda.h>

#include "facts.cuh"

/* The GPU's own count of the kernels that ran. */
__device__ unsigned ran;

__device__ void count_run()
{
    if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z == 0)
        atomicAdd(&ran, 1);
}

#define COUNTED_KERNEL(name)                                                                       \
    extern "C" __global__ void name()                                                              \
    {                                                                                              \
        count_run();                                                                               \
    }

COUNTED_KERNEL(plain)
COUNTED_KERNEL(threaded)
COUNTED_KERNEL(short_lived)
COUNTED_KERNEL(per_thread)
COUNTED_KERNEL(cooperative)
COUNTED_KERNEL(clustered)
COUNTED_KERNEL(clustered_later)
COUNTED_KERNEL(captured)
COUNTED_KERNEL(graph_node)
COUNTED_KERNEL(producer)
COUNTED_KERNEL(consumer)
COUNTED_KERNEL(bracketed)

extern "C" __global__ void shaped()
{
    __shared__ volatile char fixed[1024];
    fixed[threadIdx.x] = 1;
    if (fixed[threadIdx.x])
        count_run();
}

extern "C" __global__ void deep_stack()
{
    volatile char frame[4096];
    frame[gpu_time() % sizeof frame] = 1;
    if (frame[threadIdx.x] || threadIdx.x == 0)
        count_run();
}

static const char BY_DRIVER_PTX[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry by_driver(.param .u64 counter)
{
    .reg .b64 %address;
    ld.param.u64 %address, [counter];
    red.add.u32 [%address], 1;
    ret;
})";

/* Comes first, so that it is the driver API that starts CUDA. Returns the GPU's count. */
static unsigned launch_through_driver()
{
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr counter;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, BY_DRIVER_PTX));
    CHECK(cuModuleGetFunction(&function, module, "by_driver"));
    CHECK(cuMemAlloc(&counter, sizeof(unsigned)));
    CHECK(cuMemsetD32(counter, 0, 1));

    void *parameters[] = {&counter};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
    for (int index = 0; index < 10; index++) {
        CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
        CHECK(cuLaunchKernelEx(&config, function, parameters, nullptr));
        CHECK(cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters));
    }
    const unsigned too_many_threads = 4096;
    tell("refusal", cuLaunchKernel(function, 1, 1, 1, too_many_threads, 1, 1, 0, nullptr,
                                   parameters, nullptr));

    unsigned count;
    CHECK(cuMemcpyDtoH(&count, counter, sizeof count));
    return count;
}

static void launch_from_threads()
{
    in_threads(8, [] {
        tell("threaded_tid", gettid());
        launch(threaded, 500, create_stream());
    });
    for (int index = 0; index < 100; index++)
        in_threads(1, [] { launch(short_lived, 1); });
    in_threads(4, [] {
        launch(per_thread, 50, cudaStreamPerThread);
        CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
}

static void launch_cooperating_blocks()
{
    for (int index = 0; index < 10; index++)
        CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(cooperative), 4, 32, nullptr));
}

static void launch_clusters(void (*kernel)())
{
    int has_clusters = device_attribute(cudaDevAttrClusterLaunch);
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 2, 1};
    cudaLaunchConfig_t config = {dim3(4, 2), dim3(32), 0,
                                 nullptr,    &cluster, has_clusters ? 1U : 0U};
    for (int index = 0; index < 10; index++)
        CHECK(cudaLaunchKernelEx(&config, kernel));
}

static cudaEvent_t make_wait(cudaStream_t waiting, cudaStream_t awaited)
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, awaited));
    CHECK(cudaStreamWaitEvent(waiting, event));
    return event;
}

static void launch_graphs()
{
    cudaStream_t trunk = create_stream();
    cudaStream_t branch = create_stream();
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    launch(captured, 1, trunk);
    make_wait(branch, trunk);
    launch(captured, 2, branch);
    launch(captured, 1, trunk);
    make_wait(trunk, branch);
    launch(captured, 1, trunk);
    CHECK(cudaStreamEndCapture(trunk, &graph));

    cudaGraphExec_t from_capture = instantiate(graph);
    cudaGraphExec_t by_hand = create_chains(graph_node, 2, 3);
    for (int index = 0; index < 20; index++) {
        CHECK(cudaGraphLaunch(from_capture, trunk));
        CHECK(cudaGraphLaunch(by_hand, trunk));
    }
}

static void launch_shapes()
{
    tell("shaped_registers", load_kernel(shaped).numRegs);
    shaped<<<dim3(3, 4, 5), dim3(8, 4, 2), 2048>>>();
    tell("stack_bytes", load_kernel(deep_stack).localSizeBytes);
    launch(deep_stack, 1);
}

static void copy_and_set()
{
    const size_t room = 1000003;
    std::vector<char> pageable(room);
    char *pinned, *device;
    CHECK(cudaMallocHost(&pinned, room));
    CHECK(cudaMalloc(&device, room));
    tell("allocation", room, reinterpret_cast<uintptr_t>(device));

    cudaStream_t stream = create_stream();
    CHECK(cudaMemcpy(device, pageable.data(), 100001, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(pageable.data(), device, 100002, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpyAsync(device, pinned, 100003, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemcpyAsync(pinned, device, 100004, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpyAsync(device + room / 2, device, 100005, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaMemcpy2DAsync(device, 2048, pinned, 2048, 1001, 100, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemsetAsync(device, 1, 100007, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(pinned));
}

static void order_two_streams()
{
    cudaStream_t first = create_stream(cudaStreamDefault);
    cudaStream_t second = create_stream();
    launch(producer, 1, first);
    cudaEvent_t event = make_wait(second, first);
    launch(consumer, 1, second);
    CHECK(cudaLaunchHostFunc(second, [](void *) {}, nullptr));
    CHECK(cudaEventSynchronize(event));
    CHECK(cudaStreamSynchronize(second));
}

static void bracket_calls()
{
    for (int index = 0; index < 2; index++) {
        sleep_for(20 * MS);
        uint64_t before = host_time();
        launch(bracketed, 1);
        tell("bracket", before, host_time());
    }
}

static void tell_device()
{
    cudaDeviceProp device;
    CHECK(cudaGetDeviceProperties(&device, 0));
    tell("gpu_name", device.name);
    tell("has_clusters", device.clusterLaunch);
    tell("limit", "compute_major", device.major);
    tell("limit", "compute_minor", device.minor);
    tell("limit", "sm_count", device.multiProcessorCount);
    tell("limit", "threads_per_sm", device.maxThreadsPerMultiProcessor);
    tell("limit", "blocks_per_sm", device.maxBlocksPerMultiProcessor);
    tell("limit", "registers_per_sm", device.regsPerMultiprocessor);
    tell("limit", "shared_bytes_per_sm", device.sharedMemPerMultiprocessor);
    tell("limit", "threads_per_block", device.maxThreadsPerBlock);
    tell("limit", "shared_bytes_per_block", device.sharedMemPerBlock);
    tell("limit", "warp_size", device.warpSize);
    tell("limit", "memory_bytes", device.totalGlobalMem);

    int driver_version;
    CHECK(cudaDriverGetVersion(&driver_version));
    tell("driver_version", driver_version);
}

int main()
{
    tell("pid", getpid());
    unsigned by_driver = launch_through_driver();
    launch(plain, 100);
    launch_from_threads();
    launch_cooperating_blocks();
    launch_clusters(clustered);
    launch_graphs();
    launch_clusters(clustered_later);
    launch_shapes();
    copy_and_set();
    order_two_streams();
    bracket_calls();
    finish();

    unsigned by_runtime;
    CHECK(cudaMemcpyFromSymbol(&by_runtime, ran, sizeof by_runtime));
    tell("ran", by_driver + by_runtime);
    tell_device();
    tell_mapped_cupti();
    return EXIT_SUCCESS;
}
