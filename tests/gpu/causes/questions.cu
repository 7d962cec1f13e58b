/* Programs that puzzle their authors, written as they would write them: with no warm-up. */

#include <algorithm>
#include <functional>
#include <utility>

#include "frame.cuh"

constexpr int DIFFERENT_KERNELS = 30;
constexpr int LAUNCHES_A_CYCLE = 72;
constexpr int SLOW_IN_A_ROW = 3;

/* Reports a run of launches, given how long each call took. */
static void report_launches(const std::vector<uint64_t> &calls_ns, uint64_t start_ns,
                            uint64_t slow_ns)
{
    report_fact("enqueue_ns", host_time() - start_ns);
    finish();
    report_fact("finish_ns", host_time() - start_ns);
    uint64_t blocked_ns = 0, blocked_calls = 0;
    /* The very first launch is slow for reasons of its own. */
    for (size_t i = 1; i < calls_ns.size(); i++) {
        if (calls_ns[i] < slow_ns)
            continue;
        blocked_ns += calls_ns[i];
        blocked_calls++;
    }
    /* A hiccup of the host's makes one call slow, or lets the queue drain and a few be quick. */
    auto first = std::search_n(calls_ns.begin() + 1, calls_ns.end(), SLOW_IN_A_ROW, slow_ns,
                               std::greater_equal<>());
    report_fact("blocked_ns", blocked_ns);
    report_fact("blocked_calls", blocked_calls);
    report_fact("launches_before_blocking", first - calls_ns.begin());
}

/* two-streams MS: the first kernel fills the GPU. */
static void two_streams(arguments given)
{
    start_cold();
    cudaStream_t first = create_stream(), second = create_stream();
    unsigned blocks = device_attribute(cudaDevAttrMultiProcessorCount) *
                      device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / 512;
    launch(holder, first, given.number(0) * MS, {blocks, 512, 0});
    launch(victim, second, MS, {blocks, 512, 0});
    report_fact("first_kernel_ns", given.number(0) * MS);
}

/* many-launches LAUNCHES: each is 200 us of work. */
static void many_launches(arguments given)
{
    start_cold();
    std::vector<uint64_t> calls_ns(given.number(0));
    uint64_t start_ns = host_time();
    for (uint64_t &ns : calls_ns)
        ns = launch(holder, nullptr, 200 * US);
    report_launches(calls_ns, start_ns, 100 * US);
}

/* cycles CYCLES */
static void cycles(arguments given)
{
    start_cold();
    const std::pair<kernel_type, uint64_t> steps[] = {
        {holder, 2400 * US}, {bystander, 1000 * US}, {victim, 800 * US}};
    std::vector<uint64_t> calls_ns(given.number(0) * LAUNCHES_A_CYCLE);
    uint64_t start_ns = host_time();
    for (size_t i = 0; i < calls_ns.size(); i++)
        calls_ns[i] = launch(steps[i % 3].first, nullptr, steps[i % 3].second);
    report_launches(calls_ns, start_ns, 400 * US);
}

/* Every tenth kernel has a larger frame than those before it, unless `Growth` is 0. */
template <int Growth, int... Index>
static std::vector<kernel_type> different_kernels(std::integer_sequence<int, Index...>)
{
    return {frame_victim<(Index + 5) / 10 * Growth, Index + 1>...};
}

/* thirty-streams WHY: one-thread kernels that all differ, each in a stream of its own.
 * "frames": stack frames grow. "modules": some are from other modules. "first-use": all are from
 * one module, and none has run. "pairs": each is launched twice. "nothing": all is prepared. */
static void thirty_streams(arguments given)
{
    auto is = [&](const char *why) { return strcmp(given.text(0), why) == 0; };
    auto indices = std::make_integer_sequence<int, DIFFERENT_KERNELS>();
    auto kernels = is("frames") ? different_kernels<2>(indices) : different_kernels<0>(indices);
    start_cold();
    std::vector<cudaStream_t> streams;
    for (size_t i = 0; i < kernels.size(); i++) {
        streams.push_back(create_stream());
        if (is("modules") && i % 10 == 5)
            kernels[i] = far_victim(i / 10);
        else if (!is("first-use"))
            load_kernel(kernels[i]);
    }
    std::vector<uint64_t> calls_ns;
    uint64_t start_ns = host_time();
    for (size_t i = 0; i < kernels.size(); i++) {
        for (int copy = 0; copy <= is("pairs"); copy++)
            calls_ns.push_back(launch(kernels[i], streams[i], 20 * MS));
    }
    report_launches(calls_ns, start_ns, 5 * MS);
}

const std::vector<scenario> question_scenarios = {
    {"two-streams", two_streams},
    {"many-launches", many_launches},
    {"cycles", cycles},
    {"thirty-streams", thirty_streams},
};
