/* Programs that end in every way, hang, or fault. */

#include <atomic>
#include <csignal>
#include <map>

#include <sys/resource.h>

#include "facts.cuh"

constexpr int STATUS = 7;
constexpr int HANDLER_STATUS = 9;
constexpr long FINISHED = 1000;
constexpr long QUEUED = 3;

extern "C" __global__ void finished()
{
}
extern "C" __global__ void queued()
{
}

/* Bounded, so that a lost test cannot keep the GPU. */
extern "C" __global__ void stuck()
{
    gpu_spin(30 * SECOND);
}

extern "C" __global__ void faulty()
{
    gpu_spin(50 * MS);
    *reinterpret_cast<volatile int *>(16) = 1;
}

static void die_by(int signal_number)
{
    signal(signal_number, SIG_DFL);
    kill(getpid(), signal_number);
    sleep_for(10 * SECOND);
}

static std::atomic<pthread_t> some_racer;

static void end_in_own_handler(pthread_t thread)
{
    signal(SIGTERM, [](int) { _exit(HANDLER_STATUS); });
    pthread_kill(thread, SIGTERM);
    sleep_for(10 * SECOND);
}

static void reset_and_go_on()
{
    CHECK(cudaDeviceReset());
    launch(finished, FINISHED);
    finish();
}

/* Returns only for the endings that go through main's return. */
static void end_by(const std::string &how)
{
    const std::map<std::string, void (*)()> endings = {
        {"return", [] {}},
        {"exit", [] { exit(STATUS); }},
        {"exit-in-thread", [] { in_threads(1, [] { exit(STATUS); }); }},
        {"_exit", [] { _exit(STATUS); }},
        {"exec", [] { execlp("sh", "sh", "-c", "exit 7", nullptr); }},
        {"handler", [] { end_in_own_handler(pthread_self()); }},
        {"handler-in-racer", [] { end_in_own_handler(some_racer); }},
        {"reset", reset_and_go_on},
        {"reset-and-kill",
         [] {
             CHECK(cudaDeviceReset());
             die_by(SIGKILL);
         }},
        {"SIGKILL", [] { die_by(SIGKILL); }},
        {"SIGTERM", [] { die_by(SIGTERM); }},
        {"SIGINT", [] { die_by(SIGINT); }},
        {"abort",
         [] {
             signal(SIGABRT, SIG_DFL);
             abort();
         }},
        {"segfault",
         [] {
             signal(SIGSEGV, SIG_DFL);
             *reinterpret_cast<volatile int *>(gettid() % 8) = 1;
         }},
    };
    tell("ending_at", host_time());
    endings.at(how)();
}

/* HOW WAIT_MS: finishes its kernels, waits, and ends. */
static void end(arguments given)
{
    launch(finished, FINISHED);
    finish();
    sleep_for(given.number(1) * MS);
    end_by(given.text(0));
}

/* Leaves the finished kernels' records in one buffer with that of `culprit`. */
static cudaStream_t queue_behind(void (*culprit)())
{
    load_kernel(culprit);
    load_kernel(queued);
    cudaStream_t stream = create_stream();
    launch(finished, FINISHED, stream);
    launch(culprit, 1, stream);
    launch(queued, QUEUED, stream);
    return stream;
}

static void hang(arguments)
{
    cudaStream_t stream = queue_behind(stuck);
    std::thread other([stream] {
        tell("stream_waiter", gettid());
        CHECK(cudaStreamSynchronize(stream));
    });
    tell("device_waiter", gettid());
    finish();
    other.join();
}

/* HOW: ends with a kernel still running. */
static void abandon(arguments given)
{
    queue_behind(stuck);
    sleep_for(100 * MS);
    end_by(given.text(0));
}

/* HOW: ends as soon as it learns of an illegal address. */
static void fault(arguments given)
{
    queue_behind(faulty);
    tell("error", cudaDeviceSynchronize());
    end_by(given.text(0));
}

static std::atomic<long> racers_started;

/* Errors are the runtime's way to say that the process is ending. */
static void launch_until_the_end()
{
    const long batch = 100;
    cudaStream_t stream;
    cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
    cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    some_racer = pthread_self();
    racers_started++;
    while (status == cudaSuccess) {
        launch(finished, batch, stream);
        status = cudaGetLastError();
        if (status == cudaSuccess)
            status = cudaStreamSynchronize(stream);
        if (status == cudaSuccess)
            tell("finished", batch, host_time());
    }
    tell("error", status, host_time());
    sleep_for(60 * SECOND);
}

/* HOW AFTER_US FROM: ends while threads launch, counting from "launching" or from the "start". */
static void race(arguments given)
{
    const int threads = 4;
    for (int index = 0; index < threads; index++)
        std::thread(launch_until_the_end).detach();
    while (strcmp(given.text(2), "launching") == 0 && racers_started < threads)
        sleep_for(100 * US);
    sleep_for(given.number(1) * US);
    end_by(given.text(0));
}

int main(int argc, char **argv)
{
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    show_crashes();
    int status = run_scenario(
        argc, argv,
        {{"end", end}, {"hang", hang}, {"abandon", abandon}, {"fault", fault}, {"race", race}});
    return status == EXIT_SUCCESS ? STATUS : status;
}
