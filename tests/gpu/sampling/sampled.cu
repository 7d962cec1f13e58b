/* Kernels that know where their time goes. Tests find a line by the comment at its end. */

#include <atomic>
#include <thread>

#include <unistd.h>

#include <cuda.h>
#include <cuda_profiler_api.h>

#include "workload.cuh"

constexpr int THREADS = 256;
constexpr int ROUNDS = 200000; /* About a millisecond. */

__device__ unsigned long long cycles[2];
__device__ float sink;

/* Each warp counts, as each warp is sampled. */
__device__ inline void report(long long first, long long second, float x)
{
    if (threadIdx.x % warpSize == 0) {
        atomicAdd(&cycles[0], first);
        atomicAdd(&cycles[1], second);
    }
    if (x == 42)
        sink = x;
}

// clang-format off
extern "C" __global__ void loops(float x, int rounds)
{
    long long start = clock64();
    for (int i = 0; i < 3 * rounds; i++) x = x * 0.999f + 1; /* long loop */
    long long middle = clock64();
    for (int i = 0; i < rounds; i++) x = x * 0.998f + 2; /* short loop */
    report(middle - start, clock64() - middle, x);
}

__device__ __noinline__ float called(float x, int rounds)
{
    for (int i = 0; i < rounds; i++) x = x * 0.999f + 1; /* in called */
    return x;
}

__device__ __forceinline__ float inlined(float x, int rounds)
{
    for (int i = 0; i < rounds; i++) x = x * 0.998f + 2; /* in inlined */
    return x;
}

extern "C" __global__ void functions(float x, int rounds)
{
    long long start = clock64();
    x = called(x, 3 * rounds);
    long long middle = clock64();
    x = inlined(x, rounds);
    report(middle - start, clock64() - middle, x);
}

extern "C" __global__ void chase(const unsigned *next, int steps)
{
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < steps; i++) at = next[at]; /* chase */
    report(0, 0, at);
}

extern "C" __global__ void unbalanced(float x, int rounds)
{
    for (int i = 0; i < (threadIdx.x < warpSize ? rounds : 1); i++) x = x * 0.999f + 1;
    __syncthreads(); /* barrier */
    report(0, 0, x);
}
// clang-format on

extern "C" __global__ void scatter(unsigned *next, unsigned count)
{
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    next[at] = (at * 1664525 + 1013904223) % count;
}

extern "C" __global__ void spin(uint64_t ns)
{
    gpu_spin(ns);
}

static int sm_count()
{
    return device_attribute(cudaDevAttrMultiProcessorCount);
}

static void launch(void (*kernel)(float, int), long count, cudaStream_t stream = nullptr)
{
    for (long i = 0; i < count; i++)
        kernel<<<sm_count(), THREADS, 0, stream>>>(1, ROUNDS);
}

static void tell_cycles(const char *name)
{
    unsigned long long spent[2], none[2] = {};
    finish();
    CHECK(cudaMemcpyFromSymbol(spent, cycles, sizeof spent));
    CHECK(cudaMemcpyToSymbol(cycles, none, sizeof none));
    printf("%s %llu %llu\n", name, spent[0], spent[1]);
}

static void run_shares(arguments)
{
    launch(loops, 50);
    tell_cycles("loops");
    launch(functions, 50);
    tell_cycles("functions");

    constexpr unsigned COUNT = 1 << 26;
    unsigned *next;
    CHECK(cudaMalloc(&next, COUNT * sizeof *next));
    scatter<<<COUNT / THREADS, THREADS>>>(next, COUNT);
    chase<<<sm_count(), THREADS>>>(next, 50000);
    launch(unbalanced, 100);
    finish();
}

static void run_graph(arguments)
{
    cudaStream_t stream = create_stream();
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(loops, 5, stream);
    usleep(600000); /* The tracer's work must not spoil a capture. */
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&runnable, graph));
    for (int i = 0; i < 10; i++)
        CHECK(cudaGraphLaunch(runnable, stream));
    tell_cycles("loops");
}

/* Each cubin in turn is loaded, run and unloaded at once, so that the next may take its address. */
static void run_modules(arguments given)
{
    launch(unbalanced, 1);
    finish();
    for (int i = 0; i + 1 < given.count; i += 2) {
        CUmodule module;
        CUfunction kernel;
        float x = 1;
        int rounds = 50 * ROUNDS;
        void *parameters[] = {&x, &rounds};
        CHECK(cuModuleLoad(&module, given.text(i)));
        CHECK(cuModuleGetFunction(&kernel, module, given.text(i + 1)));
        CHECK(cuLaunchKernel(kernel, sm_count(), 1, 1, THREADS, 1, 1, 0, nullptr, parameters,
                             nullptr));
        finish();
        CHECK(cuModuleUnload(module));
    }
}

static void run_reset(arguments)
{
    launch(loops, 50);
    tell_cycles("loops");
    CHECK(cudaDeviceReset());
    launch(functions, 50);
    tell_cycles("functions");
}

/* Two contexts at once on one GPU. */
static void run_contexts(arguments)
{
    launch(loops, 50);
    finish();
    CUcontext second;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&second, nullptr, 0, 0));
#else
    CHECK(cuCtxCreate(&second, 0, 0));
#endif
    launch(functions, 50);
    finish();
    CHECK(cuCtxDestroy(second));
    launch(unbalanced, 100);
    finish();
}

static void run_windows(arguments)
{
    for (auto kernel : {loops, functions}) {
        launch(unbalanced, 50);
        finish();
        CHECK(cudaProfilerStart());
        launch(kernel, 50);
        finish();
        CHECK(cudaProfilerStop());
    }
}

/* busy-windows COUNT: three other threads keep work queued all the while. */
static void run_busy_windows(arguments given)
{
    std::atomic<bool> is_over{false};
    load_kernel(loops);
    auto keep_busy = [&] {
        for (cudaStream_t stream = create_stream(); !is_over;) {
            for (int i = 0; i < 100; i++)
                spin<<<1, 32, 0, stream>>>(100 * US);
            CHECK(cudaStreamSynchronize(stream));
        }
    };
    std::thread others[] = {std::thread(keep_busy), std::thread(keep_busy), std::thread(keep_busy)};
    cudaStream_t stream = create_stream();
    for (long i = 0; i < given.number(0); i++) {
        usleep(100000);
        uint64_t start = host_time();
        CHECK(cudaProfilerStart());
        printf("opening_ns %lu\n", host_time() - start);
        launch(loops, 50, stream);
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaProfilerStop());
    }
    is_over = true;
    for (std::thread &other : others)
        other.join();
}

static void run_streams(arguments)
{
    load_kernel(spin);
    cudaStream_t streams[] = {create_stream(), create_stream()};
    uint64_t start = host_time();
    for (cudaStream_t stream : streams)
        spin<<<1, 32, 0, stream>>>(100 * MS);
    finish();
    printf("elapsed_ns %lu\n", host_time() - start);
}

/* steady LAUNCHES ROUNDS: keeps every SM full. */
static void run_steady(arguments given)
{
    launch(loops, 20);
    finish();
    uint64_t start = host_time();
    for (long i = 0, blocks = 8 * sm_count(); i < given.number(0); i++)
        loops<<<blocks, THREADS>>>(1, given.number(1));
    finish();
    printf("elapsed_ns %lu\n", host_time() - start);
}

/* busy KERNEL_MS SLEEP_MS: exits without waiting for the GPU. */
static void run_busy(arguments given)
{
    spin<<<sm_count(), THREADS>>>(given.number(0) * MS);
    printf("launched_ns %lu\n", host_time());
    fflush(stdout);
    usleep(given.number(1) * 1000);
    printf("exit_ns %lu\n", host_time());
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        {{"shares", run_shares},
                         {"graph", run_graph},
                         {"modules", run_modules},
                         {"reset", run_reset},
                         {"contexts", run_contexts},
                         {"windows", run_windows},
                         {"busy-windows", run_busy_windows},
                         {"streams", run_streams},
                         {"steady", run_steady},
                         {"busy", run_busy}});
}
