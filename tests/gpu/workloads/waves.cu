/* Launch shapes whose blocks per SM and waves are known. */

#include <random>

#include "facts.cuh"

/* Holds about so many registers and bytes of shared memory, and names so many barriers. */
template <int Registers, int SharedBytes, int Barriers> __global__ void shaped(volatile int *data)
{
    __shared__ volatile int shared[SharedBytes ? SharedBytes / sizeof(int) : 1];
    if (!data)
        return;
    int held[Registers];
#pragma unroll
    for (int index = 0; index < Registers; index++)
        held[index] = data[index];
    if (SharedBytes)
        shared[threadIdx.x] = held[0];
    if (Barriers)
        asm volatile("bar.sync %0;" ::"n"(Barriers ? Barriers - 1 : 0));
#pragma unroll
    for (int index = 0; index < Registers; index++)
        data[index] = held[Registers - 1 - index] + (SharedBytes ? shared[index] : 0);
}

static void launch_shape(void (*kernel)(volatile int *), int grid, int threads, int shared_bytes)
{
    int blocks;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
    kernel<<<grid, threads, shared_bytes>>>(nullptr);
    tell("shape", grid, blocks);
}

/* COUNT: each shape has a grid size of its own, by which the test knows it. */
static void shapes(arguments given)
{
    void (*const prefers_cache)(volatile int *) = shaped<2, 0, 1>;
    void (*const kernels[])(volatile int *) = {
        shaped<1, 0, 0>,   shaped<30, 0, 1>,     shaped<45, 4096, 1>, shaped<70, 0, 2>,
        shaped<100, 0, 1>, shaped<200, 1000, 1>, shaped<4, 20000, 1>, shaped<4, 0, 5>,
        shaped<4, 0, 16>,  shaped<24, 512, 9>,   prefers_cache,
    };
    CHECK(cudaFuncSetAttribute(prefers_cache, cudaFuncAttributePreferredSharedMemoryCarveout, 10));
    std::mt19937 dice(1);
    for (int grid = 1; grid <= given.number(0); grid++) {
        auto kernel = kernels[grid % std::size(kernels)];
        cudaFuncAttributes attributes = load_kernel(kernel);
        int most_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                         static_cast<int>(attributes.sharedSizeBytes);
        CHECK(
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes));
        int threads = 1 + dice() % (attributes.maxThreadsPerBlock >> dice() % 4);
        int shared_bytes = dice() % 2 ? 0 : dice() % (most_bytes >> dice() % 6);
        launch_shape(kernel, grid, threads, shared_bytes);
    }
    finish();
}

constexpr int BLOCK = 256, TIMED_EVERY = 1000;

extern "C" __global__ void reduce(const float *input, float *sums, long count, uint64_t *times)
{
    __shared__ float partial[BLOCK];
    uint64_t start = gpu_time();
    long index = static_cast<long>(blockIdx.x) * BLOCK + threadIdx.x;
    partial[threadIdx.x] = index < count ? input[index] : 0;
    for (int stride = 1; stride < BLOCK; stride *= 2) {
        __syncthreads();
        if (threadIdx.x % (2 * stride) == 0)
            partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = partial[0];
        if (blockIdx.x % TIMED_EVERY == 0)
            times[blockIdx.x / TIMED_EVERY] = gpu_time() - start;
    }
}

/* ELEMENTS: tells how long one thread takes, on average. */
static void reduction(arguments given)
{
    const long count = given.number(0), blocks = (count + BLOCK - 1) / BLOCK;
    std::vector<uint64_t> times((blocks + TIMED_EVERY - 1) / TIMED_EVERY);
    float *input, *sums;
    uint64_t *device_times;
    CHECK(cudaMalloc(&input, count * sizeof *input));
    CHECK(cudaMalloc(&sums, blocks * sizeof *sums));
    CHECK(cudaMalloc(&device_times, times.size() * sizeof *device_times));
    for (int round = 0; round < 3; round++)
        reduce<<<blocks, BLOCK>>>(input, sums, count, device_times);
    CHECK(cudaMemcpy(times.data(), device_times, times.size() * sizeof *device_times,
                     cudaMemcpyDeviceToHost));
    uint64_t total = 0;
    for (uint64_t time : times)
        total += time;
    tell("thread_ns", total / times.size());
}

extern "C" __global__ void __launch_bounds__(1024) work(uint64_t ns)
{
    gpu_spin(ns);
}

/* PERCENT: the same work, in a grid that is so much of one full wave. */
static void fill(arguments given)
{
    int per_sm;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, work, 1024, 0));
    long at_once = per_sm * device_attribute(cudaDevAttrMultiProcessorCount);
    long blocks = at_once * given.number(0) / 100;
    for (int round = 0; round < 10; round++)
        work<<<blocks, 1024>>>(500 * US * at_once / blocks);
    finish();
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv, {{"shapes", shapes}, {"reduction", reduction}, {"fill", fill}});
}
