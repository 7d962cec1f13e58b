/* Launch calls that block, and ordinary ones. */

#include <atomic>
#include <csignal>
#include <string>
#include <thread>

#include <sys/mman.h>
#include <unistd.h>

#include "frame.cuh"

/* Far more than an ordinary launch takes, and far less than any planted block. */
constexpr uint64_t SLOW_CALL = 500 * US;

/* The call that blocked shows in all three ledgers if the GPU had nothing to do meanwhile. */
static void plant_blocked_launch(const char *cause, uint64_t ns, bool gpu_was_idle)
{
    plant_blocked(cause, ns);
    plant_delay(cause);
    near_miss("delay", {"call"});
    if (gpu_was_idle) {
        plant_idle(cause, ns);
        near_miss("idle", {"call", "sync"});
    }
}

/* Takes QUEUED and MS: unless MS is 0, the GPU is held that long with QUEUED launches behind. */
static bool hold_with_queue(arguments given, cudaStream_t stream)
{
    if (given.number(1) == 0)
        return false;
    launch(holder, stream, given.number(1) * MS);
    for (long i = 0; i < given.number(0); i++)
        launch_filler(stream);
    return true;
}

static uint64_t fill_queue(cudaStream_t stream, arguments given, cudaEvent_t event)
{
    uint64_t blocked_ns = 0;
    auto count_if_slow = [&](uint64_t ns) { blocked_ns += ns > SLOW_CALL ? ns : 0; };
    launch(holder, stream, given.number(2) * MS);
    for (long i = 0; i < given.number(0); i++) {
        count_if_slow(launch_filler(stream, given.number(1)));
        if (event)
            count_if_slow(timed([&] { CHECK(cudaEventRecord(event, stream)); }));
    }
    launch(bystander, stream);
    return blocked_ns;
}

static void overfill(arguments given, bool with_events)
{
    start_warm();
    cudaStream_t only = create_warm_streams(1)[0];
    cudaEvent_t event = nullptr;
    if (with_events)
        CHECK(cudaEventCreate(&event));
    open_window();
    plant_blocked("queue-full", fill_queue(only, given, event));
    near_miss("blocked", {"local-memory", "module-load", "launch-blocking", "sync", "unexplained"});
}

/* queue-full LAUNCHES ARGUMENT_BYTES MS */
static void queue_full(arguments given)
{
    overfill(given, false);
}

static void queue_full_events(arguments given)
{
    overfill(given, true);
}

/* Another thread's long call ends at about the same time as the blocked launch. */
static void queue_full_beside_sync(arguments given)
{
    start_warm();
    auto streams = create_warm_streams(2);
    open_window();
    launch(bystander, streams[1], given.number(2) * MS - 50 * US);
    std::thread waiter([&] { CHECK(cudaStreamSynchronize(streams[1])); });
    plant_blocked("queue-full", fill_queue(streams[0], given, nullptr));
    waiter.join();
    near_miss("blocked", {"driver-lock", "sync"});
}

/* module-load QUEUED MS MODULE */
static void module_load(arguments given)
{
    start_warm();
    auto streams = create_warm_streams(2);
    open_window();
    bool held = hold_with_queue(given, streams[0]);
    uint64_t ns = launch_victim(streams[1], far_victim(given.number(2)));
    plant_blocked("module-load", ns);
    if (held)
        plant_delay("module-load");
    else
        plant_idle("module-load", ns);
    near_miss("blocked", {"queue-full", "local-memory", "jit", "launch-blocking"});
    near_miss("idle", {"jit", "local-memory"});
}

/* first-use VICTIMS MS: the module is loaded, but not these kernels. Their launches return at once,
 * and yet they start only after all earlier work. */
static void first_use(arguments given)
{
    start_warm();
    const kernel_type kernels[] = {frame_victim<0, 101>, frame_victim<0, 102>,
                                   frame_victim<0, 103>};
    load_kernel(frame_victim<0, 100>);
    auto streams = create_warm_streams(1 + given.number(0));
    open_window();
    launch(holder, streams[0], given.number(1) * MS);
    for (size_t i = 1; i < streams.size(); i++)
        launch_victim(streams[i], kernels[i % 3]);
    plant_delay("module-load", "holder");
    near_miss("delay", {"channel", "sm-full", "unexplained"});
}

/* local-memory QUEUED MS KIB. The block is taken to end when the victim starts. It can be as short
 * as 0.4 ms, and the host's clock would add up to 0.1 ms spent after the driver returned. */
static void local_memory(arguments given)
{
    start_warm();
    kernel_type kernel = given.number(2) > 4 ? frame_victim<16, 0> : frame_victim<4, 0>;
    load_kernel(kernel);
    auto streams = create_warm_streams(2);
    open_window();
    bool held = hold_with_queue(given, streams[0]);
    launch_victim(streams[1], kernel);
    plant_blocked_launch("local-memory", delay_of_victims(), !held);
    near_miss("blocked", {"queue-full", "module-load", "launch-blocking", "alloc"});
    near_miss("idle", {"module-load", "alloc"});
}

/* jit INSTRUCTIONS, with CUDA_CACHE_DISABLE=1 */
static void jit(arguments given)
{
    start_warm();
    std::string ptx = ".version 7.0\n.target sm_75\n.address_size 64\n"
                      ".entry compiled(.param .u64 to) {\n.reg .u64 %p;\n.reg .f32 %x;\n"
                      "ld.param.u64 %p, [to];\nld.global.f32 %x, [%p];\n";
    for (long i = 0; i < given.number(0); i++)
        ptx += "fma.rn.f32 %x, %x, %x, %x;\n";
    ptx += "st.global.f32 [%p], %x;\nret;\n}\n";
    CUmodule module;
    open_window();
    uint64_t ns = timed([&] { call_driver("cuModuleLoadData", &module, ptx.c_str()); });
    launch(bystander, nullptr);
    plant_blocked("jit", ns);
    plant_idle("jit", ns);
    near_miss("blocked", {"init", "alloc"});
    near_miss("idle", {"host"});
}

/* jit-launch MODULE, with CUDA_FORCE_PTX_JIT=1 too */
static void jit_launch(arguments given)
{
    start_warm();
    open_window();
    uint64_t ns = launch_victim(nullptr, far_victim(given.number(0)));
    plant_blocked("jit", ns);
    plant_idle("jit", ns);
}

/* launch-blocking LAUNCHES MS, with CUDA_LAUNCH_BLOCKING=1. Host work follows each launch. */
static void launch_blocking(arguments given)
{
    start_warm();
    uint64_t kernel_ns = given.number(1) * MS, blocked_ns = 0, idle_ns = 0;
    open_window();
    for (long i = 0; i < given.number(0); i++) {
        blocked_ns += launch(holder, nullptr, kernel_ns);
        idle_ns += host_spin(kernel_ns / 2);
    }
    launch(bystander, nullptr);
    plant_blocked("launch-blocking", blocked_ns);
    plant_idle("launch-blocking", idle_ns);
    near_miss("blocked", {"sync", "queue-full"});
    near_miss("idle", {"sync", "host"});
}

/* driver-lock MIB: another thread pins that much memory. */
static void driver_lock(arguments given)
{
    start_warm();
    std::atomic<int> step{0};
    std::thread pinner([&] {
        void *memory;
        CHECK(cudaSetDevice(0));
        for (step = 1; step != 2;) {
        }
        CHECK(cudaHostAlloc(&memory, given.number(0) << 20, cudaHostAllocDefault));
    });
    while (step != 1) {
    }
    open_window();
    step = 2;
    host_spin(300 * US);
    uint64_t ns = launch_victim(nullptr);
    pinner.join();
    plant_blocked_launch("driver-lock", ns, true);
    near_miss("blocked", {"alloc", "unexplained"});
    near_miss("idle", {"alloc", "unexplained"});
}

/* driver-lock-drain MS: another thread's launch waits for the GPU, to enlarge local memory. */
static void driver_lock_drain(arguments given)
{
    start_warm();
    load_kernel(frame_victim<4, 0>);
    auto streams = create_warm_streams(3);
    open_window();
    launch(holder, streams[0], given.number(0) * MS);
    std::thread grower([&] { launch_victim(streams[1], frame_victim<4, 0>); });
    host_spin(2 * MS);
    uint64_t ns = launch(bystander, streams[2]);
    grower.join();
    plant_blocked("driver-lock", ns);
    near_miss("blocked", {"local-memory"});
}

static void *guarded_page;
static uint64_t fault_ns;

static void serve_fault_slowly(int)
{
    host_spin(fault_ns);
    mprotect(guarded_page, getpagesize(), PROT_READ);
}

/* The driver faults on the kernel's arguments, as if they had been swapped out. Nothing in a trace
 * can show that. */
static uint64_t launch_with_fault(cudaStream_t stream, uint64_t ns)
{
    guarded_page = mmap(nullptr, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fault_ns = ns;
    signal(SIGSEGV, serve_fault_slowly);
    stamp *out = take_stamp();
    void *values[] = {guarded_page, &out};
    count_kernels(1);
    add_victim(out, host_time());
    return timed([&] {
        CHECK(cudaLaunchKernel(reinterpret_cast<void *>(victim), 1, 1, values, 0, stream));
    });
}

/* fault-beside-copy MS: another thread's pageable copy ends just before the stall does. The first
 * launch shows that the copy holds up no launches. */
static void fault_beside_copy(arguments given)
{
    start_warm();
    auto streams = create_warm_streams(2);
    char byte;
    void *source;
    CHECK(cudaMalloc(&source, 1));
    CHECK(cudaMemcpy(&byte, source, 1, cudaMemcpyDeviceToHost));
    open_window();
    launch(holder, streams[0], given.number(0) * MS);
    uint64_t copy_ends_ns = host_time() + given.number(0) * MS;
    std::thread copier(
        [&] { CHECK(cudaMemcpyAsync(&byte, source, 1, cudaMemcpyDeviceToHost, streams[0])); });
    host_spin(2 * MS);
    CHECK(launch(bystander, streams[1]) > SLOW_CALL);
    uint64_t ns = launch_with_fault(streams[1], copy_ends_ns + 150 * US - host_time());
    copier.join();
    plant_blocked("unexplained", ns);
    near_miss("blocked", {"driver-lock"});
}

/* page-fault QUEUED MS FAULT_MS */
static void page_fault(arguments given)
{
    start_warm();
    auto streams = create_warm_streams(2);
    open_window();
    bool held = hold_with_queue(given, streams[0]);
    uint64_t ns = launch_with_fault(streams[1], given.number(2) * MS);
    plant_blocked_launch("unexplained", ns, !held);
    near_miss("blocked", {"queue-full", "driver-lock", "module-load"});
    if (!held) {
        near_miss("blocked", {"profiler"});
        near_miss("idle", {"driver-lock", "profiler", "queue-full", "host"});
    }
}

template <int Bytes> struct ballast {
    char bytes[Bytes];
};

template <int Bytes> __global__ void laden_victim(ballast<Bytes>, stamp *out)
{
    spin_and_stamp(0, out);
}

template <int Bytes> static void launch_one_by_one(long count)
{
    load_kernel(laden_victim<Bytes>);
    open_window();
    for (long i = 0; i < count; i++) {
        laden_victim<Bytes><<<1, 1>>>({}, take_stamp());
        close_window();
        host_spin(20 * US);
    }
    count_kernels(count);
}

/* unhindered LAUNCHES ARGUMENT_BYTES: each launch finds the GPU idle. */
static void unhindered(arguments given)
{
    start_warm();
    if (given.number(1) <= 8)
        launch_one_by_one<8>(given.number(0));
    else
        launch_one_by_one<4000>(given.number(0));
    plant_ordinary("delay", {"call", "dispatch"});
    near_miss("delay", {"stream", "sm-full", "other-process", "clock-skew"});
}

/* launch-loop LAUNCHES: the GPU waits for calls with large arguments, which follow each other. */
static void launch_loop(arguments given)
{
    start_warm();
    open_window();
    for (long i = 0; i < given.number(0); i++)
        launch_filler(nullptr, 32000);
    launch(bystander, nullptr);
    close_window();
    plant_ordinary("idle", {"call", "dispatch"}); /* Which is larger depends on the CPU. */
    near_miss("idle", {"queue-full", "sync"});
}

/* queued QUEUED MS: the only gaps are those between kernels that were launched long before. */
static void queued(arguments given)
{
    start_warm();
    open_window();
    hold_with_queue(given, nullptr);
    launch(bystander, nullptr);
    close_window();
    plant_ordinary("idle", {"dispatch"});
    near_miss("blocked", {"queue-full"});
    near_miss("idle", {"queue-full"});
}

const std::vector<scenario> launch_scenarios = {
    {"queue-full", queue_full},
    {"queue-full-events", queue_full_events},
    {"queue-full-beside-sync", queue_full_beside_sync},
    {"module-load", module_load},
    {"first-use", first_use},
    {"local-memory", local_memory},
    {"jit", jit},
    {"jit-launch", jit_launch},
    {"launch-blocking", launch_blocking},
    {"driver-lock", driver_lock},
    {"driver-lock-drain", driver_lock_drain},
    {"fault-beside-copy", fault_beside_copy},
    {"page-fault", page_fault},
    {"unhindered", unhindered},
    {"launch-loop", launch_loop},
    {"queued", queued},
};
