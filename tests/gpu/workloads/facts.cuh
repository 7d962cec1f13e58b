#ifndef KT_FACTS_CUH
#define KT_FACTS_CUH

/* A workload tells its test what it knows, as lines of "NAME VALUE..." on standard output. */

#include <csignal>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <execinfo.h>
#include <unistd.h>

#include "workload.cuh"

/* One write, so that lines from threads and processes stay whole and none waits in a buffer. */
template <typename... Values> void tell(const char *name, Values... values)
{
    std::ostringstream line;
    line << name;
    ((line << ' ' << values), ...);
    line << '\n';
    std::string text = line.str();
    if (write(STDOUT_FILENO, text.data(), text.size()) < 0)
        _exit(EXIT_FAILURE);
}

/* `field` is "VmRSS:" for now, or "VmHWM:" for the peak. */
inline long resident_bytes(const char *field)
{
    std::ifstream status("/proc/self/status");
    long kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == field)
            status >> kilobytes;
    }
    return kilobytes * 1024;
}

inline void tell_mapped_cupti()
{
    std::ifstream maps("/proc/self/maps");
    std::set<std::string> paths;
    for (std::string line; std::getline(maps, line);) {
        if (line.find("/libcupti.so") != std::string::npos)
            paths.insert(line.substr(line.find('/')));
    }
    for (const std::string &path : paths)
        tell("cupti", path);
}

inline void sleep_for(uint64_t ns)
{
    std::this_thread::sleep_for(std::chrono::nanoseconds(ns));
}

/* A crash that no scenario asked for should say where it happened. */
inline void show_crashes()
{
    for (int each : {SIGSEGV, SIGABRT}) {
        signal(each, [](int signal_number) {
            void *frames[64];
            backtrace_symbols_fd(frames, backtrace(frames, 64), STDERR_FILENO);
            signal(signal_number, SIG_DFL);
            raise(signal_number);
        });
    }
}

template <typename Work> void in_threads(int count, Work work)
{
    std::vector<std::thread> threads;
    for (int index = 0; index < count; index++)
        threads.emplace_back(work);
    for (std::thread &thread : threads)
        thread.join();
}

inline void launch(void (*kernel)(), long count, cudaStream_t stream = nullptr)
{
    for (long index = 0; index < count; index++)
        kernel<<<1, 1, 0, stream>>>();
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t runnable;
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    return runnable;
}

/* A graph of independent chains of one kernel. */
inline cudaGraphExec_t create_chains(void (*kernel)(), int chains, int length)
{
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    cudaKernelNodeParams parameters = {};
    parameters.func = reinterpret_cast<void *>(kernel);
    parameters.gridDim = parameters.blockDim = dim3(1);
    for (int chain = 0; chain < chains; chain++) {
        cudaGraphNode_t last = nullptr;
        for (int link = 0; link < length; link++) {
            cudaGraphNode_t before = last;
            CHECK(cudaGraphAddKernelNode(&last, graph, link ? &before : nullptr, link ? 1 : 0,
                                         &parameters));
        }
    }
    return instantiate(graph);
}

#endif /* KT_FACTS_CUH */
