/* places STEPS: a loop in NVTX ranges, whose cudaFree drains the GPU in every step. */

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.cuh"

extern "C" __global__ void compute()
{
    gpu_spin(5 * MS);
}

extern "C" __global__ void aside()
{
}

static void step(cudaStream_t stream, void *scratch)
{
    nvtxRangePushA("forward");
    compute<<<1, 1, 0, stream>>>();
    nvtxRangePop();
    CHECK(cudaFree(scratch)); /* the planted free */
    host_spin(3 * MS);
}

static void mark_in_domain()
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("storage");
    nvtxEventAttributes_t attributes = {};
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "saved");
    nvtxDomainMarkEx(domain, &attributes);
}

int main(int argc, char **argv)
{
    long steps = arguments{argc - 1, argv + 1}.number(0);
    nvtxNameOsThreadA(static_cast<uint32_t>(syscall(SYS_gettid)), "trainer");
    nvtxRangePushA("all of main");

    cudaStream_t stream = create_stream(), other = create_stream();
    nvtxNameCudaStreamA(stream, "compute stream");
    nvtxNameCuStreamA(other, "other stream");
    load_kernel(compute);
    load_kernel(aside);
    std::vector<void *> blocks(steps);
    for (void *&block : blocks)
        CHECK(cudaMalloc(&block, 4 << 20));
    aside<<<1, 1, 0, other>>>();

    nvtxRangeId_t epoch = nvtxRangeStartA("epoch");
    for (void *block : blocks)
        step(stream, block);
    nvtxRangeEnd(epoch);

    mark_in_domain();
    finish();
    nvtxRangePop();
    nvtxRangePushA("never popped");
}
