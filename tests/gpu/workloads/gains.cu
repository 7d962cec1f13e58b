/* Planted problems, each with its mended twin: gains PROBLEM broken|fixed STEPS ...
 * It takes turns as causes/record.py asks, and says how long its loop took by its own clock. */

#include "workload.cuh"

namespace
{

__global__ void compute(uint64_t ns)
{
    gpu_spin(ns);
}

__global__ void scale(float *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] *= 1.001f;
}

bool is_fixed(arguments given)
{
    return strcmp(given.text(0), "fixed") == 0;
}

void say_and_wait(const char *state)
{
    puts(state);
    fflush(stdout);
    for (int typed = 0; typed != '\n' && typed != EOF;)
        typed = getchar();
}

template <typename Step> void time_steps(arguments given, Step step)
{
    load_kernel(compute);
    load_kernel(scale);
    say_and_wait("ready");
    compute<<<1, 1>>>(US);
    finish();
    uint64_t start = host_time();
    for (long left = given.number(1); left > 0; left--)
        step();
    finish();
    printf("{\"fact\": \"loop_ns\", \"value\": %lu}\n", host_time() - start);
    say_and_wait("done");
}

/* GPU_US HOST_US: waits for a result that the host's work does not need. */
void needless_sync(arguments given)
{
    cudaStream_t stream = create_stream();
    time_steps(given, [&] {
        compute<<<1, 1, 0, stream>>>(given.number(2) * US);
        if (!is_fixed(given))
            CHECK(cudaStreamSynchronize(stream));
        host_spin(given.number(3) * US);
    });
}

/* GPU_US HOST_US MB: a scratch buffer for each step. */
void free_in_loop(arguments given)
{
    cudaStream_t stream = create_stream();
    const size_t bytes = given.number(4) << 20;
    float *scratch = nullptr;
    if (is_fixed(given))
        CHECK(cudaMalloc(&scratch, bytes));
    time_steps(given, [&] {
        if (!is_fixed(given))
            CHECK(cudaMalloc(&scratch, bytes));
        scale<<<64, 256, 0, stream>>>(scratch);
        compute<<<1, 1, 0, stream>>>(given.number(2) * US);
        if (!is_fixed(given))
            CHECK(cudaFree(scratch));
        host_spin(given.number(3) * US);
    });
}

/* GPU_US HOST_US KB: each step's input and output go through ordinary memory. */
void pageable_copies(arguments given)
{
    cudaStream_t stream = create_stream();
    const size_t bytes = given.number(4) << 10;
    std::vector<char> ordinary(2 * bytes, 1);
    char *host = ordinary.data(), *device;
    if (is_fixed(given))
        CHECK(cudaMallocHost(&host, 2 * bytes));
    CHECK(cudaMalloc(&device, bytes));
    time_steps(given, [&] {
        CHECK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream));
        compute<<<1, 1, 0, stream>>>(given.number(2) * US);
        CHECK(cudaMemcpyAsync(host + bytes, device, bytes, cudaMemcpyDeviceToHost, stream));
        host_spin(given.number(3) * US);
    });
}

/* KERNELS HOST_US BLOCKS: tiny kernels, with a framework's overhead before each launch. */
void tiny_launches(arguments given)
{
    cudaStream_t stream = create_stream();
    const long kernels = given.number(2), host_ns = given.number(3) * US, blocks = given.number(4);
    float *values;
    CHECK(cudaMalloc(&values, blocks * 256 * sizeof *values));
    auto launch_all = [&] {
        for (long i = 0; i < kernels; i++) {
            host_spin(host_ns);
            scale<<<blocks, 256, 0, stream>>>(values);
        }
    };
    cudaGraphExec_t runnable = nullptr;
    if (is_fixed(given)) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        launch_all();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
        CHECK(cudaGraphUpload(runnable, stream));
    }
    time_steps(given, [&] {
        if (runnable)
            CHECK(cudaGraphLaunch(runnable, stream));
        else
            launch_all();
        CHECK(cudaStreamSynchronize(stream));
    });
}

/* FIRST_US SECOND_US: two independent kernels, one of them in the default stream. */
void default_stream(arguments given)
{
    cudaStream_t stream = create_stream(is_fixed(given) ? cudaStreamNonBlocking : 0);
    time_steps(given, [&] {
        compute<<<1, 1>>>(given.number(2) * US);
        compute<<<1, 1, 0, stream>>>(given.number(3) * US);
        finish();
    });
}

} // namespace

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        {{"sync", needless_sync},
                         {"free", free_in_loop},
                         {"pageable", pageable_copies},
                         {"launches", tiny_launches},
                         {"default-stream", default_stream}});
}
