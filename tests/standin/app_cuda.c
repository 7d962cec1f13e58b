/* The test program's steps that use the driver. */

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "app.h"
#include "standin.h"

enum { GRID = 3, BLOCK = 64, MAX_THREADS = 256, SHORT_NS = 10 };

#define EVENT ((CUevent)0xe0e0)

static thread_local CUstream stream;
static CUgraph graph;

static void initialise(char **)
{
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
}

static CUresult launch_one(struct CUfunc_st kernel)
{
    static thread_local struct CUfunc_st function; /* Its handle lasts, as a real one does. */
    function = kernel;
    return cuLaunchKernel(&function, GRID, 1, 1, BLOCK, 1, 1, 0, stream, nullptr, nullptr);
}

/* launch=COUNT[,NAME[,NANOSECONDS]] */
static void launch(char **words)
{
    struct CUfunc_st kernel = {.name = *words[1] ? words[1] : "work",
                               .duration_ns = *words[2] ? number(words[2]) : SHORT_NS};
    for (long long left = number(words[0]); left > 0; left--)
        REQUIRE(launch_one(kernel) == CUDA_SUCCESS);
}

static void launch_hung(char **)
{
    launch_one((struct CUfunc_st){.name = "hung", .duration_ns = STANDIN_FOR_EVER});
}

static void launch_faulty(char **)
{
    launch_one((struct CUfunc_st){.name = "faulty", .duration_ns = 100000000, .faults = true});
}

static void launch_timeless(char **)
{
    launch_one((struct CUfunc_st){.name = "timeless", .duration_ns = 1, .loses_times = true});
}

static void synchronise(char **words)
{
    REQUIRE(cuCtxSynchronize() == number(words[0]));
}

/* runtime-sync=RESULT[,seen] */
static void synchronise_through_runtime(char **words)
{
    REQUIRE(standin_runtime_synchronise(*words[1]) == number(words[0]));
}

/* window=open|close */
static void mark_window(char **words)
{
    REQUIRE((*words[0] == 'o' ? cuProfilerStart : cuProfilerStop)() == CUDA_SUCCESS);
}

static void show_tool(char **)
{
    puts(standin_has_tool() ? "attached" : "detached");
}

static void synchronise_stream(char **)
{
    cuStreamSynchronize(stream);
}

static void poll_stream(char **words)
{
    CUresult result;
    while ((result = cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY)
        sleep_ms(1);
    REQUIRE(result == number(words[0]));
}

/* stream[=blocking]: makes a stream, which later steps use. */
static void create_stream(char **words)
{
    cuStreamCreate(&stream, *words[0] ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
}

static void destroy_stream(char **)
{
    cuStreamDestroy(stream);
    stream = nullptr;
}

static void reset(char **)
{
    cuDevicePrimaryCtxReset(0);
    stream = nullptr;
}

static void make_each_call(char **)
{
    struct CUfunc_st kernel = {.name = "extended", .duration_ns = SHORT_NS};
    CUlaunchConfig config = {.gridDimX = GRID, .blockDimX = BLOCK, .hStream = stream};
    CUdeviceptr address;
    errno = EDOM;
    cuMemAlloc(&address, 4096);
    cuMemcpyHtoDAsync(address, "", 1000, stream);
    cuMemsetD32(address, 0, 25);
    cuEventRecord(EVENT, stream);
    cuStreamWaitEvent(nullptr, EVENT, 0);
    cuLaunchKernelEx(&config, &kernel, nullptr, nullptr);
    kernel.name = "per_thread";
    cuLaunchKernel_ptsz(&kernel, GRID, 1, 1, BLOCK, 1, 1, 0, nullptr, nullptr, nullptr);
    cuLaunchKernel(&kernel, 0, 1, 1, BLOCK, 1, 1, 0, stream, nullptr, nullptr);
    cuStreamQuery(stream);
    cuMemFree(address);
    cuMemAllocPitch(&address, &(size_t){}, 100, 3, 4);
    CUmemGenericAllocationHandle handle;
    cuMemCreate(&handle, 1 << 21,
                &(CUmemAllocationProp){.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 1}},
                0);
    cuMemMap(address, 1 << 21, 0, handle, 0);
    cuMemRelease(handle);
    REQUIRE(errno == EDOM);
}

/* capture STEP... end */
static void capture(char **)
{
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    run_remaining_steps();
    skip_remaining_steps();
    cuStreamEndCapture(stream, &graph);
}

static void replay(char **words)
{
    for (long long left = number(words[0]); left > 0; left--)
        cuGraphLaunch((CUgraphExec)graph, stream);
}

static void *launch_in_thread(void *words)
{
    create_stream((char *[]){""});
    launch(words);
    destroy_stream(nullptr);
    return nullptr;
}

/* threads=THREADS,COUNT[,NAME] */
static void launch_in_threads(char **words)
{
    pthread_t threads[MAX_THREADS];
    long long count = number(words[0]);
    REQUIRE(count <= MAX_THREADS);
    for (long long i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], nullptr, launch_in_thread, words + 1) == 0);
    for (long long i = 0; i < count; i++)
        pthread_join(threads[i], nullptr);
}

static atomic_int threads_under_way;

static void *race(void *unused)
{
    create_stream((char *[]){""});
    for (threads_under_way++;; cuStreamSynchronize(stream))
        launch((char *[]){"10", "racing", "200000"});
    return unused;
}

static void *wait_for_stream(void *waited_for)
{
    threads_under_way++;
    cuStreamSynchronize(waited_for);
    return nullptr;
}

/* background=racer|waiter */
static void start_thread(char **words)
{
    pthread_t thread;
    int before = threads_under_way;
    REQUIRE(pthread_create(&thread, nullptr, *words[0] == 'r' ? race : wait_for_stream, stream) ==
            0);
    pthread_detach(thread);
    while (threads_under_way == before)
        sleep_ms(1);
}

/* Goes on while another thread is in the middle of a slow launch. */
static void start_slow_launch(char **)
{
    static char *slow[] = {"1", "dawdles", ""};
    pthread_t thread;
    uint64_t before = standin_count_submissions();
    REQUIRE(pthread_create(&thread, nullptr, launch_in_thread, slow) == 0);
    pthread_detach(thread);
    while (standin_count_submissions() == before)
        sleep_ms(1);
}

static void skip_correlations(char **words)
{
    standin_skip_correlations((uint32_t)number(words[0]));
}

const struct step cuda_steps[] = {
    {"background", start_thread},
    {"capture", capture},
    {"destroy", destroy_stream},
    {"each-call", make_each_call},
    {"faulty", launch_faulty},
    {"hung", launch_hung},
    {"init", initialise},
    {"launch", launch},
    {"poll", poll_stream},
    {"replay", replay},
    {"reset", reset},
    {"skip-ids", skip_correlations},
    {"slow-launch", start_slow_launch},
    {"stream", create_stream},
    {"stream-sync", synchronise_stream},
    {"sync", synchronise},
    {"threads", launch_in_threads},
    {"timeless", launch_timeless},
    {"runtime-sync", synchronise_through_runtime},
    {"tool", show_tool},
    {"window", mark_window},
    {},
};
