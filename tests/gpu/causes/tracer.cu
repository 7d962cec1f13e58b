/* Causes that lie with the tracer. The program brings them about by standing in for the C library
 * where CUPTI and ktrace call it. */

#include <algorithm>
#include <atomic>
#include <thread>

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include "plant.cuh"

constexpr size_t RECORD_BUFFER_BYTES = 256 << 10;

static std::atomic<uint64_t> cuptis_lag_ns, buffer_cost_ns, stalled_ns;
static std::atomic<bool> are_buffers_scarce;
static thread_local bool is_tracer_out_of_memory;

static bool lies_in(const char *library, const void *code)
{
    Dl_info info;
    return dladdr(code, &info) && strstr(info.dli_fname, library);
}

extern "C" int clock_gettime(clockid_t clock, timespec *time) noexcept
{
    static auto *next = reinterpret_cast<decltype(clock_gettime) *>(dlsym(RTLD_NEXT, __func__));
    int status = next(clock, time);
    if (cuptis_lag_ns && clock == CLOCK_REALTIME &&
        lies_in("libcupti", __builtin_return_address(0))) {
        uint64_t ns = time->tv_sec * SECOND + time->tv_nsec - cuptis_lag_ns;
        *time = {static_cast<time_t>(ns / SECOND), static_cast<long>(ns % SECOND)};
    }
    return status;
}

extern "C" void *__libc_calloc(size_t count, size_t size);

static bool is_asked_by_cupti()
{
    void *stack[8];
    return std::any_of(stack, stack + backtrace(stack, std::size(stack)),
                       [](void *code) { return lies_in("libcupti", code); });
}

extern "C" void *calloc(size_t count, size_t size) noexcept
{
    bool is_buffer = count * size == RECORD_BUFFER_BYTES;
    if ((is_buffer ? are_buffers_scarce.load() : is_tracer_out_of_memory) &&
        lies_in("libktrace", __builtin_return_address(0))) {
        /* With no spare buffers, the launching thread has to fetch its own. */
        bool is_launcher = gettid() == getpid();
        if (!is_buffer || !(is_launcher || is_asked_by_cupti()))
            return nullptr;
        if (is_launcher)
            stalled_ns += timed([] { host_spin(buffer_cost_ns); });
    }
    return __libc_calloc(count, size);
}

/* clock-skew VICTIMS MS */
static void clock_skew(arguments given)
{
    cuptis_lag_ns = given.number(1) * MS;
    start_warm();
    open_window();
    for (long i = 0; i < given.number(0); i++) {
        launch_victim(nullptr);
        close_window();
    }
    plant_skew(cuptis_lag_ns);
    near_miss("delay", {"dispatch", "stream", "unexplained"});
}

/* profiler MS */
static void profiler(arguments given)
{
    are_buffers_scarce = true;
    start_warm();
    open_window();
    stalled_ns = 0;
    buffer_cost_ns = given.number(0) * MS;
    for (int i = 0; !stalled_ns; i++) {
        CHECK(i > 100000);
        launch_filler(nullptr);
    }
    launch(bystander, nullptr);
    are_buffers_scarce = false;
    plant_blocked("profiler", stalled_ns);
    plant_idle("profiler", stalled_ns);
    near_miss("blocked", {"queue-full", "driver-lock"});
}

/* not-traced ROUNDS MS: on a thread for whose calls the tracer finds no memory. */
static void not_traced(arguments given)
{
    start_warm();
    open_window();
    uint64_t start = host_time();
    std::thread([&] {
        is_tracer_out_of_memory = true;
        for (long i = 0; i < given.number(0); i++) {
            host_spin(given.number(1) * MS);
            launch(bystander, nullptr);
        }
    }).join();
    uint64_t ns = host_time() - start;
    report_fact("untraced_launches", given.number(0));
    plant_idle("not-traced", ns);
    near_miss("idle", {"host", "unexplained"});
}

const std::vector<scenario> tracer_scenarios = {
    {"clock-skew", clock_skew},
    {"profiler", profiler},
    {"not-traced", not_traced},
};
