#ifndef KT_WORKLOAD_CUH
#define KT_WORKLOAD_CUH

/* What all CUDA test programs share. */

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <cuda_runtime.h>

constexpr uint64_t US = 1000;
constexpr uint64_t MS = 1000 * US;
constexpr uint64_t SECOND = 1000 * MS;

/* Takes a cudaError_t or a CUresult: both call success 0. */
#define CHECK(call) check_status(static_cast<int>(call), #call, __FILE__, __LINE__)

inline void check_status(int status, const char *call, const char *file, int line)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s:%d: %s gave error %d\n", file, line, call, status);
    exit(EXIT_FAILURE);
}

/* CLOCK_MONOTONIC, in nanoseconds. */
inline uint64_t host_time()
{
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/* Keeps the CPU busy, which is more exact than sleeping. Returns how long it really took, which is
 * more if the thread lost its CPU. */
inline uint64_t host_spin(uint64_t ns)
{
    uint64_t start = host_time(), now = start;
    while (now - start < ns)
        now = host_time();
    return now - start;
}

__device__ inline uint64_t gpu_time()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

/* Returns when it began. */
__device__ inline uint64_t gpu_spin(uint64_t ns)
{
    uint64_t start = gpu_time();
    while (gpu_time() - start < ns) {
    }
    return start;
}

/* Loads a kernel now, so that its first launch does not have to. */
template <typename Kernel> cudaFuncAttributes load_kernel(Kernel *kernel)
{
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, kernel));
    return attributes;
}

inline cudaStream_t create_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

inline int device_attribute(cudaDeviceAttr attribute)
{
    int value;
    CHECK(cudaDeviceGetAttribute(&value, attribute, 0));
    return value;
}

/* Waits for the GPU, and fails if any launch or kernel did. */
inline void finish()
{
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

/* The words after a scenario's name. */
struct arguments {
    int count;
    char **words;

    const char *text(int index) const
    {
        if (index < count)
            return words[index];
        fprintf(stderr, "the scenario needs %d arguments\n", index + 1);
        exit(EXIT_FAILURE);
    }

    long number(int index) const
    {
        return strtol(text(index), nullptr, 10);
    }
};

struct scenario {
    const char *name;
    void (*run)(arguments);
};

/* The body of a main that is called as PROGRAM SCENARIO [ARGUMENT...]. */
inline int run_scenario(int argc, char **argv, const std::vector<scenario> &scenarios)
{
    for (const scenario &each : scenarios) {
        if (argc > 1 && strcmp(argv[1], each.name) == 0) {
            each.run({argc - 2, argv + 2});
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO [ARGUMENT...]\nscenarios:", argv[0]);
    for (const scenario &each : scenarios)
        fprintf(stderr, " %s", each.name);
    fputc('\n', stderr);
    return EXIT_FAILURE;
}

#endif /* KT_WORKLOAD_CUH */
