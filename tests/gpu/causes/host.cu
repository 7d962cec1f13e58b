/* Calls other than launches that block the host, and host work that leaves the GPU idle. */

#include <functional>
#include <thread>

#include <unistd.h>

#include "plant.cuh"

/* Takes ROUNDS and MS. Each round runs a kernel, waits for it through `drain`, and then does half
 * as much host work, which the kernel could have hidden. The GPU also idles while `drain` outlasts
 * the kernel, as a cudaFree can by milliseconds, unless it has a long copy to do. */
static void drain_rounds(arguments given, const char *cause, const std::function<void()> &drain,
                         bool has_long_copy = false)
{
    uint64_t kernel_ns = given.number(1) * MS, blocked_ns = 0, idle_ns = 0;
    open_window();
    for (long i = 0; i < given.number(0); i++) {
        launch(holder, nullptr, kernel_ns);
        uint64_t drain_ns = timed(drain);
        blocked_ns += drain_ns;
        if (drain_ns > kernel_ns && !has_long_copy)
            idle_ns += drain_ns - kernel_ns;
        idle_ns += host_spin(kernel_ns / 2);
    }
    launch(bystander, nullptr);
    plant_blocked(cause, blocked_ns);
    plant_idle(cause, idle_ns);
    near_miss("blocked", {"launch-blocking", "unexplained"});
    near_miss("idle", {"host", "launch-blocking", "not-traced", "unexplained"});
}

static void near_miss_in_both(std::initializer_list<const char *> causes)
{
    near_miss("blocked", causes);
    near_miss("idle", causes);
}

static void sync_device(arguments given)
{
    start_warm();
    drain_rounds(given, "sync", finish);
}

static void sync_event(arguments given)
{
    start_warm();
    cudaEvent_t event = create_event();
    drain_rounds(given, "sync", [&] {
        CHECK(cudaEventRecord(event));
        CHECK(cudaEventSynchronize(event));
    });
}

static void *device_memory(size_t bytes)
{
    void *memory;
    CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

/* The copy is to pinned memory, so what waits is the sync: the call's own, or one that follows. */
static void read_back(arguments given, bool blocking)
{
    start_warm();
    void *source = device_memory(4), *target;
    CHECK(cudaMallocHost(&target, 4));
    drain_rounds(given, "sync", [&] {
        CHECK(blocking ? cudaMemcpy(target, source, 4, cudaMemcpyDeviceToHost)
                       : cudaMemcpyAsync(target, source, 4, cudaMemcpyDeviceToHost));
        CHECK(cudaStreamSynchronize(nullptr));
    });
    near_miss_in_both({"pageable-copy"});
}

static void sync_after_copy(arguments given)
{
    read_back(given, false);
}

static void sync_in_copy(arguments given)
{
    read_back(given, true);
}

/* Takes the copy's size in KiB too. */
static void copy_pageable(arguments given, cudaMemcpyKind direction)
{
    start_warm();
    std::vector<char> host(given.number(2) << 10, 1);
    void *device = device_memory(host.size());
    auto copy = [&] {
        bool up = direction == cudaMemcpyHostToDevice;
        CHECK(cudaMemcpyAsync(up ? device : host.data(), up ? host.data() : device, host.size(),
                              direction));
    };
    copy();
    drain_rounds(given, "pageable-copy", copy, true);
    near_miss_in_both({"sync"});
}

static void pageable_download(arguments given)
{
    copy_pageable(given, cudaMemcpyDeviceToHost);
}

static void pageable_upload(arguments given)
{
    copy_pageable(given, cudaMemcpyHostToDevice);
}

static void free_pending(arguments given)
{
    start_warm();
    std::vector<void *> blocks(given.number(0));
    for (void *&block : blocks)
        block = device_memory(4 << 20);
    drain_rounds(given, "free", [&] {
        CHECK(cudaFree(blocks.back()));
        blocks.pop_back();
    });
    near_miss_in_both({"sync", "alloc"});
}

/* The GPU has nothing to do during `call`. */
static void block_between_kernels(const char *cause, const std::function<void()> &call)
{
    open_window();
    uint64_t ns = timed(call);
    launch(bystander, nullptr);
    plant_blocked(cause, ns);
    plant_idle(cause, ns);
    near_miss_in_both({"driver-lock"});
    near_miss("idle", {"host", "call"});
}

/* alloc MIB */
static void alloc(arguments given)
{
    start_warm();
    void *memory;
    block_between_kernels("alloc", [&] { CHECK(cudaMallocHost(&memory, given.number(0) << 20)); });
    near_miss_in_both({"init", "free"});
}

/* free-idle MIB: the call is slow, but no work is pending. */
static void free_idle(arguments given)
{
    start_warm();
    void *memory;
    CHECK(cudaMallocHost(&memory, given.number(0) << 20));
    block_between_kernels("alloc", [&] { CHECK(cudaFreeHost(memory)); });
    near_miss_in_both({"free", "sync"});
}

/* init CONTEXTS */
static void init(arguments given)
{
    start_warm();
    block_between_kernels("init", [&] {
        for (long i = 0; i < given.number(0); i++) {
            CUcontext context;
            call_driver("cuCtxCreate_v2", &context, 0U, CUdevice{0});
            call_driver("cuCtxPopCurrent_v2", &context);
        }
    });
    near_miss_in_both({"alloc"});
}

/* Takes ROUNDS and MS. Each round does host work and launches a kernel of `kernel_ns`. */
static void work_rounds(arguments given, uint64_t kernel_ns, const std::function<void()> &after)
{
    uint64_t work_ns = given.number(1) * MS, idle_ns = 0;
    for (long i = 0; i < given.number(0); i++) {
        launch(bystander, nullptr, kernel_ns);
        after();
        idle_ns += host_spin(work_ns) - kernel_ns;
    }
    launch(bystander, nullptr);
    plant_idle("host", idle_ns);
}

static void host(arguments given)
{
    start_warm();
    open_window();
    work_rounds(given, 200 * US, [] {});
    near_miss("idle", {"sync", "call", "dispatch", "not-traced", "unexplained"});
}

/* The sync waits for an eighth of the host work that follows, and is to blame for no more. */
static void host_after_sync(arguments given)
{
    start_warm();
    open_window();
    work_rounds(given, given.number(1) * MS / 8, finish);
}

/* Another thread sits in a sync all the while, behind a host function. */
static void host_beside_sync(arguments given)
{
    start_warm();
    cudaStream_t other = create_warm_streams(1)[0];
    static uint64_t sleep_us = (given.number(0) * given.number(1) + 5) * MS / US;
    CHECK(cudaLaunchHostFunc(other, [](void *) {}, nullptr));
    open_window();
    CHECK(cudaLaunchHostFunc(other, [](void *) { usleep(sleep_us); }, nullptr));
    std::thread waiter([&] { CHECK(cudaStreamSynchronize(other)); });
    work_rounds(given, 200 * US, [] {});
    waiter.join();
    near_miss("idle", {"sync", "driver-lock"});
}

/* queue-full-idle MS: a stream stands still behind a host function, and fills up with event
 * records. The kernel that the thread launches next, into another stream, could have run all along.
 */
static void queue_full_idle(arguments given)
{
    start_warm();
    std::vector<cudaStream_t> streams = create_warm_streams(2);
    static uint64_t hold_ns;
    cudaHostFn_t hold = [](void *) { host_spin(hold_ns); };
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaLaunchHostFunc(streams[0], hold, nullptr));
    open_window();
    hold_ns = given.number(0) * MS;
    CHECK(cudaLaunchHostFunc(streams[0], hold, nullptr));
    uint64_t blocked_ns = 0;
    for (int i = 0; blocked_ns < hold_ns / 4; i++) {
        CHECK(i > 100000);
        blocked_ns = timed([&] { CHECK(cudaEventRecord(event, streams[0])); });
    }
    launch(bystander, streams[1]);
    plant_blocked("queue-full", blocked_ns);
    plant_idle("queue-full", blocked_ns);
}

const std::vector<scenario> host_scenarios = {
    {"queue-full-idle", queue_full_idle},
    {"sync-device", sync_device},
    {"sync-event", sync_event},
    {"sync-after-copy", sync_after_copy},
    {"sync-in-copy", sync_in_copy},
    {"pageable-download", pageable_download},
    {"pageable-upload", pageable_upload},
    {"free", free_pending},
    {"free-idle", free_idle},
    {"alloc", alloc},
    {"init", init},
    {"host", host},
    {"host-after-sync", host_after_sync},
    {"host-beside-sync", host_beside_sync},
};
