/* planted SCENARIO [NUMBER...]: plants one cause of waiting, and says what it planted. */

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <mutex>

#include <dlfcn.h>
#include <unistd.h>

#include "plant.cuh"

constexpr int MAX_STAMPS = 8192;
constexpr int WARM_UP_LAUNCHES = 24;

struct launched_victim {
    const stamp *ran;
    uint64_t launched_ns;
};

static stamp *stamps;
static std::atomic<int> stamp_count;
static std::atomic<long> kernel_count;
static std::vector<launched_victim> victims;
static std::mutex victims_lock;

/* From the host's clock to the GPU's, plus the shortest delay seen: waits err on the short side. */
static int64_t clock_offset_ns = INT64_MAX;

__global__ void holder(uint64_t ns, stamp *out)
{
    spin_and_stamp(ns, out);
}

__global__ void bystander(uint64_t ns, stamp *out)
{
    spin_and_stamp(ns, out);
}

__global__ void victim(uint64_t ns, stamp *out)
{
    spin_and_stamp(ns, out);
}

__global__ void window_opens(uint64_t ns, stamp *out)
{
    spin_and_stamp(ns, out);
}

template <int Bytes> struct padding {
    char bytes[Bytes];
};

template <int Bytes> __global__ void filler(padding<Bytes>)
{
}

kernel_type far_victim(int module)
{
    kernel_type kernels[FAR_MODULES] = {far_victim_in<0>(), far_victim_in<1>(), far_victim_in<2>(),
                                        far_victim_in<3>()};
    return kernels[module % FAR_MODULES];
}

static void announce_and_wait(const char *state)
{
    printf("%s\n", state);
    fflush(stdout);
    char line;
    if (!isatty(STDIN_FILENO) && read(STDIN_FILENO, &line, 1) < 0)
        perror("standard input");
}

static void create_context()
{
    CHECK(cudaHostAlloc(&stamps, MAX_STAMPS * sizeof *stamps, cudaHostAllocMapped));
    memset(static_cast<void *>(stamps), 0, MAX_STAMPS * sizeof *stamps);
    for (kernel_type kernel : {holder, bystander, victim, window_opens})
        load_kernel(kernel);
    load_kernel(filler<8>);
    load_kernel(filler<4000>);
    load_kernel(filler<32000>);
}

void start_cold()
{
    create_context();
    announce_and_wait("ready");
}

void start_warm()
{
    start_cold();
    for (int i = 0; i < WARM_UP_LAUNCHES; i++) {
        const stamp *ran = stamps + stamp_count;
        uint64_t launched_ns = host_time();
        launch(bystander, nullptr, 20 * US);
        finish();
        clock_offset_ns = std::min<int64_t>(clock_offset_ns, ran->start - launched_ns);
    }
}

void sign_off()
{
    finish();
    report_fact("kernels", kernel_count);
    announce_and_wait("done");
}

std::vector<cudaStream_t> create_warm_streams(long count, unsigned flags)
{
    std::vector<cudaStream_t> streams(count);
    for (cudaStream_t &stream : streams) {
        stream = create_stream(flags);
        launch_filler(stream);
    }
    finish();
    return streams;
}

cudaEvent_t create_event()
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return event;
}

void open_window()
{
    /* Host work uses up the lead that this sync throws away, lest it be charged in the window. */
    host_spin(timed(finish) + 100 * US);
    launch(window_opens, nullptr);
    close_window();
    host_spin(10 * US);
}

void close_window()
{
    uint64_t deadline = host_time() + 20 * SECOND;
    for (int i = 0; i < stamp_count; i++) {
        while (stamps[i].end == 0)
            CHECK(host_time() > deadline);
    }
}

stamp *take_stamp()
{
    int index = stamp_count++;
    CHECK(index >= MAX_STAMPS);
    return stamps + index;
}

void count_kernels(long count)
{
    kernel_count += count;
}

void add_victim(const stamp *ran, uint64_t launched_ns)
{
    std::lock_guard<std::mutex> guard(victims_lock);
    victims.push_back({ran, launched_ns});
}

static uint64_t launch_with(const void *kernel, void **values, cudaStream_t stream, shape size)
{
    count_kernels(1);
    return timed([&] {
        CHECK(
            cudaLaunchKernel(kernel, size.blocks, size.threads, values, size.shared_bytes, stream));
    });
}

static uint64_t launch_stamped(kernel_type kernel, cudaStream_t stream, uint64_t ns, shape size,
                               stamp *out)
{
    void *values[] = {&ns, &out};
    return launch_with(reinterpret_cast<const void *>(kernel), values, stream, size);
}

uint64_t launch(kernel_type kernel, cudaStream_t stream, uint64_t ns, shape size)
{
    return launch_stamped(kernel, stream, ns, size, take_stamp());
}

uint64_t launch_victim(cudaStream_t stream, kernel_type kernel, shape size)
{
    stamp *out = take_stamp();
    add_victim(out, host_time());
    return launch_stamped(kernel, stream, 0, size, out);
}

uint64_t launch_filler(cudaStream_t stream, long argument_bytes)
{
    static padding<32000> value;
    void *values[] = {&value};
    const void *kernel = reinterpret_cast<const void *>(filler<32000>);
    if (argument_bytes <= 8)
        kernel = reinterpret_cast<const void *>(filler<8>);
    else if (argument_bytes <= 4000)
        kernel = reinterpret_cast<const void *>(filler<4000>);
    return launch_with(kernel, values, stream, {});
}

static void print_text(const char *key, const char *text)
{
    if (text)
        printf(", \"%s\": \"%s\"", key, text);
}

static void begin_plant(const char *ledger, const char *cause, int64_t ns)
{
    printf("{\"ledger\": \"%s\", \"cause\": \"%s\", \"ns\": %" PRId64, ledger, cause, ns);
}

int64_t delay_of_victims()
{
    close_window();
    int64_t waited_ns = 0;
    for (const launched_victim &each : victims)
        waited_ns += static_cast<int64_t>(each.ran->start - each.launched_ns) - clock_offset_ns;
    return waited_ns;
}

void plant_delay(const char *cause, const char *waited_for, const char *resource)
{
    begin_plant("delay", cause, delay_of_victims());
    print_text("waited_for", waited_for);
    print_text("resource", resource);
    puts("}");
}

void plant_skew(uint64_t lag_ns)
{
    clock_offset_ns += lag_ns;
    plant_delay("clock-skew");
}

void plant_blocked(const char *cause, uint64_t ns)
{
    close_window();
    begin_plant("blocked", cause, ns);
    printf(", \"tid\": %d}\n", gettid());
}

void plant_idle(const char *cause, uint64_t ns)
{
    close_window();
    begin_plant("idle", cause, ns);
    puts("}");
}

static void print_claims(const char *ledger, const char *key,
                         std::initializer_list<const char *> causes)
{
    for (const char *cause : causes)
        printf("{\"ledger\": \"%s\", \"%s\": \"%s\"}\n", ledger, key, cause);
}

void plant_ordinary(const char *ledger, std::initializer_list<const char *> causes)
{
    print_claims(ledger, "ordinary", causes);
}

void near_miss(const char *ledger, std::initializer_list<const char *> causes)
{
    print_claims(ledger, "not", causes);
}

void report_fact(const char *key, uint64_t value)
{
    printf("{\"fact\": \"%s\", \"value\": %" PRIu64 "}\n", key, value);
}

void *driver_symbol(const char *name)
{
    static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = driver ? dlsym(driver, name) : nullptr;
    CHECK(symbol == nullptr);
    return symbol;
}

int main(int argc, char **argv)
{
    std::vector<scenario> scenarios;
    for (const auto &group : {ordering_scenarios, resource_scenarios, launch_scenarios,
                              host_scenarios, question_scenarios, tracer_scenarios})
        scenarios.insert(scenarios.end(), group.begin(), group.end());
    int status = run_scenario(argc, argv, scenarios);
    if (status == EXIT_SUCCESS)
        sign_off();
    return status;
}
