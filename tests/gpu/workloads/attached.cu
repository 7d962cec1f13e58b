/* Programs to attach to. Each tells "ready", and works until SIGUSR1. */

#include <atomic>
#include <csignal>

#include <cuda_profiler_api.h>

#include "facts.cuh"

constexpr int STEPS = 20;
constexpr unsigned MULTIPLIER = 1664525, INCREMENT = 1013904223;

static std::atomic<bool> is_poked;
static std::atomic<long> ready_threads;

extern "C" __global__ void advance(unsigned *state)
{
    *state = *state * MULTIPLIER + INCREMENT;
}

extern "C" __global__ void advance_in_graph(unsigned *state)
{
    *state = *state * MULTIPLIER + INCREMENT;
}

extern "C" __global__ void slow(uint64_t ns)
{
    gpu_spin(ns);
}

static void launch_steps(void (*kernel)(unsigned *), unsigned *state, cudaStream_t stream)
{
    for (int step = 0; step < STEPS; step++)
        kernel<<<1, 1, 0, stream>>>(state);
}

/* Fails if a single kernel is lost, or runs twice. Tells of each round that was held up. */
static void work(bool uses_graph)
{
    cudaStream_t stream = create_stream();
    unsigned *state, *result, expected = 0;
    CHECK(cudaMalloc(&state, sizeof *state));
    CHECK(cudaMallocHost(&result, sizeof *result));
    CHECK(cudaMemsetAsync(state, 0, sizeof *state, stream));
    cudaGraphExec_t runnable = nullptr;
    if (uses_graph) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        launch_steps(advance_in_graph, state, stream);
        CHECK(cudaStreamEndCapture(stream, &graph));
        runnable = instantiate(graph);
    }
    for (long round = 0; !is_poked; round++) {
        uint64_t start = host_time();
        if (uses_graph)
            CHECK(cudaGraphLaunch(runnable, stream));
        else
            launch_steps(advance, state, stream);
        CHECK(cudaMemcpyAsync(result, state, sizeof *state, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        for (int step = 0; step < STEPS; step++)
            expected = expected * MULTIPLIER + INCREMENT;
        CHECK(*result != expected);
        sleep_for(200 * US);
        if (round == 0) {
            ready_threads++;
            tell("ready");
        } else if (host_time() - start > 2 * MS) {
            tell("pause", start, host_time() - start);
        }
    }
}

/* Calls that submit nothing, as a watchdog or a data loader makes them. */
static void ask_questions()
{
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    for (cudaPointerAttributes attributes; !is_poked; sleep_for(10 * US)) {
        CHECK(cudaEventQuery(event));
        for (int index = 0; index < 20; index++)
            CHECK(cudaPointerGetAttributes(&attributes, &event));
    }
}

/* PLAIN_THREADS GRAPH_THREADS [ASKING_THREADS] */
static void busy(arguments given)
{
    load_kernel(advance);
    load_kernel(advance_in_graph);
    std::atomic<long> started{0};
    long working = given.number(0) + given.number(1);
    in_threads(working + (given.count > 2 ? given.number(2) : 0), [&] {
        long index = started++;
        index < working ? work(index >= given.number(0)) : ask_questions();
    });
}

/* The same, but it also tells "ready" before it makes its context. */
static void starting(arguments given)
{
    int count;
    CHECK(cudaGetDeviceCount(&count));
    tell("ready");
    busy(given);
}

/* PLAIN_THREADS GRAPH_THREADS ASKING_THREADS SECONDS: opens and closes windows meanwhile. */
static void windows(arguments given)
{
    std::thread workers(busy, given);
    while (ready_threads < given.number(0) + given.number(1))
        sleep_for(MS);
    long count = 0;
    for (uint64_t end = host_time() + given.number(3) * SECOND; host_time() < end; count++) {
        CHECK(cudaProfilerStart());
        sleep_for(MS);
        CHECK(cudaProfilerStop());
    }
    is_poked = true;
    workers.join();
    tell("windows", count);
}

/* USES_GRAPH: with no second thread, which lets a detach shut CUPTI down. */
static void alone(arguments given)
{
    work(given.number(0));
}

/* MILLISECONDS DEPTH: keeps so many kernels of that length queued. */
static void queued(arguments given)
{
    cudaStream_t stream = create_stream();
    std::vector<cudaEvent_t> ends(given.number(1));
    for (cudaEvent_t &end : ends)
        CHECK(cudaEventCreateWithFlags(&end, cudaEventDisableTiming));
    for (size_t index = 0; !is_poked; index++) {
        cudaEvent_t end = ends[index % ends.size()];
        CHECK(cudaEventSynchronize(end));
        slow<<<1, 1, 0, stream>>>(given.number(0) * MS);
        CHECK(cudaEventRecord(end, stream));
        if (index == ends.size())
            tell("ready");
    }
    finish();
}

int main(int argc, char **argv)
{
    show_crashes();
    signal(SIGUSR1, [](int) { is_poked = true; });
    return run_scenario(argc, argv,
                        {{"alone", alone},
                         {"busy", busy},
                         {"queued", queued},
                         {"starting", starting},
                         {"windows", windows}});
}
