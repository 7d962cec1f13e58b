#ifndef KT_PLANT_CUH
#define KT_PLANT_CUH

/* What the scenarios of `planted` are built from. Each one plants a cause, measures it with its own
 * clocks, and prints that as lines of JSON, which tests/causes holds ktrace to.
 *
 * The checks know kernels by name. The delay of every `victim` counts. Blocked calls and idle gaps
 * count from the end of `window_opens`. */

#include <vector>

#include <cuda.h>

#include "workload.cuh"

/* When a kernel's first block ran, by the GPU's clock. */
struct stamp {
    volatile uint64_t start, end;
};

using kernel_type = void (*)(uint64_t ns, stamp *);

__device__ inline void spin_and_stamp(uint64_t ns, stamp *out)
{
    uint64_t start = gpu_spin(ns);
    if (out && blockIdx.x == 0 && threadIdx.x == 0) {
        out->start = start;
        out->end = gpu_time();
    }
}

__global__ void holder(uint64_t ns, stamp *out);    /* What victims wait for. */
__global__ void bystander(uint64_t ns, stamp *out); /* Anything else. */
__global__ void victim(uint64_t ns, stamp *out);

/* Victims in modules that nothing has loaded; 2 and 3 are large. */
constexpr int FAR_MODULES = 4;
template <int Module> kernel_type far_victim_in();
kernel_type far_victim(int module);

struct shape {
    unsigned blocks = 1;
    unsigned threads = 1;
    unsigned shared_bytes = 0;
};

/* Creates the context, then waits for a line on standard input unless that is a terminal, so that a
 * recorder can overlap the start-up of many runs and still give each the GPU to itself. */
void start_cold();

/* The same, followed by enough ordinary launches to show what they cost. */
void start_warm();

/* Reports the count of kernels, and waits for standard input to end. */
void sign_off();

/* Each has run a kernel. */
std::vector<cudaStream_t> create_warm_streams(long count, unsigned flags = cudaStreamNonBlocking);
cudaEvent_t create_event();
void open_window();

/* Waits until all stamped kernels have ended, with no CUDA call that could count as blocked. */
void close_window();

/* These return how long the call took. A filler has no stamp, and so costs the least. */
uint64_t launch(kernel_type kernel, cudaStream_t stream, uint64_t ns = 0, shape size = {});
uint64_t launch_victim(cudaStream_t stream, kernel_type kernel = victim, shape size = {});
uint64_t launch_filler(cudaStream_t stream, long argument_bytes = 8);

/* For kernels that are launched in another way, such as in a graph. */
stamp *take_stamp();
void count_kernels(long count);
void add_victim(const stamp *ran, uint64_t launched_ns);

/* Closes the window, and adds up how long after its launch each victim says that it started. */
int64_t delay_of_victims();

/* Says that `cause` comes first in the ledger. The victims' delay is measured. */
void plant_delay(const char *cause, const char *waited_for = nullptr,
                 const char *resource = nullptr);
void plant_skew(uint64_t lag_ns); /* The same, if GPU times are early by so much. */
void plant_blocked(const char *cause, uint64_t ns); /* On the calling thread. */
void plant_idle(const char *cause, uint64_t ns);

/* Says that the window holds nothing but the ordinary costs of launches, and that these come first.
 * They are too short for the workload's clocks, so the checks take them from the raw events. */
void plant_ordinary(const char *ledger, std::initializer_list<const char *> causes);

/* Says that these causes look likely in the ledger, and are wrong. */
void near_miss(const char *ledger, std::initializer_list<const char *> causes);

/* Reports a measurement under the name `key`. */
void report_fact(const char *key, uint64_t value);

template <typename Action> uint64_t timed(Action action)
{
    uint64_t start = host_time();
    action();
    return host_time() - start;
}

/* Found at run time, so that the program starts, and says why it fails, without a driver. */
void *driver_symbol(const char *name);
template <typename... Arguments> void call_driver(const char *name, Arguments... values)
{
    CHECK(reinterpret_cast<CUresult (*)(Arguments...)>(driver_symbol(name))(values...));
}

/* Each file's scenarios. */
extern const std::vector<scenario> ordering_scenarios, resource_scenarios, launch_scenarios,
    host_scenarios, question_scenarios, tracer_scenarios;

#endif /* KT_PLANT_CUH */
