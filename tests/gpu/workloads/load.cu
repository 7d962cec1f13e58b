/* As many empty kernels as the machine can run: the benchmark's loops, and the flood. */

#include <atomic>
#include <iostream>

#include <pthread.h>

#include "facts.cuh"

constexpr int BATCH = 1000;

extern "C" __global__ void empty()
{
}

/* Runs one turn of batches at once, and another for each line that tools/bench sends. */
template <typename Batch> void measure(long batches, Batch run_batch, int units = BATCH)
{
    std::string line;
    do {
        for (long index = 0; index < batches; index++) {
            uint64_t start = host_time();
            run_batch();
            finish();
            tell("batch", host_time() - start, units);
        }
        tell("pid", getpid());
        tell("peak_bytes", resident_bytes("VmHWM:"));
    } while (std::getline(std::cin, line));
}

/* BATCHES */
static void loop(arguments given)
{
    cudaStream_t stream = create_stream();
    measure(given.number(0), [stream] { launch(empty, BATCH, stream); });
}

/* BATCHES: the same, while another thread polls as a watchdog does. */
static void beside(arguments given)
{
    std::thread([stream = create_stream()] {
        for (;; sleep_for(100 * MS))
            cudaStreamQuery(stream);
    }).detach();
    loop(given);
}

/* BATCHES: the same launches, shared among 8 threads with a stream each. */
static void threads(arguments given)
{
    constexpr int THREADS = 8;
    static pthread_barrier_t all;
    pthread_barrier_init(&all, nullptr, THREADS + 1);
    for (int index = 0; index < THREADS; index++) {
        std::thread([stream = create_stream()] {
            for (;; pthread_barrier_wait(&all)) {
                pthread_barrier_wait(&all);
                launch(empty, BATCH / THREADS, stream);
            }
        }).detach();
    }
    measure(given.number(0), [] {
        pthread_barrier_wait(&all);
        pthread_barrier_wait(&all);
    });
}

extern "C" __global__ void spin_100_us()
{
    gpu_spin(100 * US);
}

/* BATCHES: a GPU-bound job. */
static void busy(arguments given)
{
    constexpr int KERNELS = 50;
    cudaStream_t stream = create_stream();
    measure(given.number(0), [stream] { launch(spin_100_us, KERNELS, stream); }, KERNELS);
}

/* BATCHES */
static void graph(arguments given)
{
    cudaStream_t stream = create_stream();
    cudaGraphExec_t chain = create_chains(empty, 1, BATCH);
    measure(given.number(0), [=] { CHECK(cudaGraphLaunch(chain, stream)); });
}

static void tell_resident_bytes()
{
    tell("resident_bytes", resident_bytes("VmRSS:"), host_time());
}

/* KERNELS: a multiple of 100,000, from 4 threads that never wait for the GPU. Two launch graphs
 * with parallel branches, the fastest way to run kernels. The other two keep pace with plain
 * launches, which make up one kernel in 25. */
static void flood(arguments given)
{
    const int pairs = 2, chains = 8, length = 120, plain = BATCH - chains * length;
    const long rounds = given.number(0) / pairs / BATCH;
    const long graphs_per_sample = pairs * rounds / 100;
    std::atomic<long> graphs{0};
    std::atomic<int> started{0};
    auto launch_graphs = [&](cudaStream_t stream) {
        cudaGraphExec_t branches = create_chains(empty, chains, length);
        for (long round = 0; round < rounds; round++) {
            CHECK(cudaGraphLaunch(branches, stream));
            if (++graphs % graphs_per_sample == 0)
                tell_resident_bytes();
        }
    };
    auto keep_pace = [&](cudaStream_t stream) {
        for (long round = 0; round < rounds; round++) {
            while (graphs < pairs * round)
                sleep_for(1 * MS);
            launch(empty, plain, stream);
        }
    };
    in_threads(2 * pairs, [&] {
        if (started++ < pairs)
            launch_graphs(create_stream());
        else
            keep_pace(create_stream());
        finish();
    });
}

/* LAUNCHES: three stretches of plain launches, with one graph before the last. */
static void after_graph(arguments given)
{
    cudaStream_t stream = create_stream();
    for (int stretch = 0; stretch < 3; stretch++) {
        if (stretch == 2)
            CHECK(cudaGraphLaunch(create_chains(empty, 1, 2), stream));
        launch(empty, given.number(0), stream);
        finish();
        tell_resident_bytes();
    }
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        {{"loop", loop},
                         {"beside", beside},
                         {"threads", threads},
                         {"busy", busy},
                         {"graph", graph},
                         {"flood", flood},
                         {"after-graph", after_graph}});
}
