/* Uses NVTX as a program does, through its headers. */

#include <errno.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

#define ATTRIBUTES(type, field, value)                                                             \
    (&(nvtxEventAttributes_t){.version = NVTX_VERSION,                                             \
                              .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,                               \
                              .messageType = NVTX_MESSAGE_TYPE_##type,                             \
                              .message.field = (value)})
#define TEXT(text) ATTRIBUTES(ASCII, ascii, text)

#define SCENARIO(name) static void name([[maybe_unused]] long number)

static CUstream stream;

SCENARIO(init)
{
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
}

SCENARIO(work)
{
    launch_on(stream, 1);
    cuCtxSynchronize();
}

SCENARIO(window)
{
    number ? cuProfilerStart() : cuProfilerStop();
}

static const char *numbered(long number)
{
    static thread_local char name[32];
    snprintf(name, sizeof name, "step %ld", number);
    return name;
}

SCENARIO(push)
{
    printf("push %d\n", nvtxRangePushA(numbered(number)));
}

SCENARIO(pop)
{
    printf("pop %d\n", nvtxRangePop());
}

SCENARIO(start)
{
    nvtxRangeStartA(numbered(number));
}

SCENARIO(steps)
{
    errno = EDOM;
    for (long i = 0; i < number; i++) {
        nvtxRangePushA(numbered(i));
        nvtxRangePop();
    }
    REQUIRE(errno == EDOM);
}

SCENARIO(registered_steps)
{
    for (long i = 0; i < number; i++) {
        nvtxStringHandle_t name = nvtxDomainRegisterStringA(nullptr, numbered(i));
        REQUIRE(name == nvtxDomainRegisterStringA(nullptr, numbered(i)));
        if (i == 0 || i == number - 1)
            nvtxMarkEx(ATTRIBUTES(REGISTERED, registered, name));
    }
}

SCENARIO(nest)
{
    for (long i = 0; i < number; i++)
        REQUIRE(nvtxRangePushA(numbered(i)) == i);
    while (number--)
        REQUIRE(nvtxRangePop() == number);
}

SCENARIO(overlap)
{
    nvtxRangeId_t *ids = calloc((size_t)number, sizeof *ids);
    REQUIRE(ids);
    for (long i = 0; i < number; i++)
        ids[i] = nvtxRangeStartA(numbered(i));
    for (long i = 0; i < number; i++)
        nvtxRangeEnd(ids[i]);
    free(ids);
}

SCENARIO(forms)
{
    nvtxStringHandle_t narrow = nvtxDomainRegisterStringA(nullptr, "registered A");
    nvtxStringHandle_t wide = nvtxDomainRegisterStringW(nullptr, L"registered W");
    nvtxMarkA("mark A");
    nvtxMarkW(L"mark W é訓𠮷");
    nvtxMarkEx(ATTRIBUTES(UNICODE, unicode, L"mark Ex"));
    nvtxRangeEnd(nvtxRangeStartA("start A"));
    nvtxRangeEnd(nvtxRangeStartW(L"start W"));
    nvtxRangeEnd(nvtxRangeStartEx(ATTRIBUTES(REGISTERED, registered, narrow)));
    REQUIRE(nvtxRangePushA("</script><b>\"=1+1") == 0 && nvtxRangePop() == 0);
    REQUIRE(nvtxRangePushW(L"push W") == 0 && nvtxRangePop() == 0);
    REQUIRE(nvtxRangePushEx(ATTRIBUTES(REGISTERED, registered, wide)) == 0 && nvtxRangePop() == 0);
}

SCENARIO(domains)
{
    nvtxDomainHandle_t net = nvtxDomainCreateA("net"), disk = nvtxDomainCreateW(L"disk");
    REQUIRE(nvtxDomainRangePushEx(net, TEXT("outer")) == 0);
    REQUIRE(nvtxDomainRangePushEx(nullptr, TEXT("plain")) == 0);
    REQUIRE(nvtxDomainRangePushEx(nvtxDomainCreateA("net"), TEXT("inner")) == 1);
    REQUIRE(nvtxDomainRangePop(disk) < 0);
    REQUIRE(nvtxRangePop() == 0);
    REQUIRE(nvtxDomainRangePop(net) == 1);
    REQUIRE(nvtxDomainRangePop(net) == 0);
    nvtxDomainRangeEnd(disk, nvtxDomainRangeStartEx(disk, TEXT("read")));
    nvtxDomainMarkEx(disk, TEXT("seek"));
    nvtxDomainDestroy(disk);
}

SCENARIO(mistakes)
{
    REQUIRE(nvtxRangePop() < 0);
    nvtxRangeId_t id = nvtxRangeStartA("once");
    nvtxRangeEnd(id);
    nvtxRangePushA("kept");
    nvtxRangeEnd(id);
    for (id = 0; id < 100000; id++)
        nvtxRangeEnd(id);
    nvtxRangePop();
    nvtxMarkA(nullptr);
    nvtxMarkW(nullptr);
    nvtxMarkEx(nullptr);
    nvtxDomainMarkEx((nvtxDomainHandle_t)8,
                     ATTRIBUTES(REGISTERED, registered, (nvtxStringHandle_t)8));
    char long_name[3001] = "";
    for (size_t i = 0; i < 1000; i++)
        memcpy(long_name + 3 * i, "訓", 3);
    nvtxMarkA(long_name);
}

static void *end_elsewhere(void *id)
{
    nvtxNameOsThreadW((uint32_t)pthread_self(), L"helper");
    nvtxRangeEnd((uintptr_t)id);
    REQUIRE(nvtxRangePushA("left open") == 0);
    return nullptr;
}

SCENARIO(hand_over)
{
    pthread_join(start_thread(end_elsewhere, (void *)(uintptr_t)nvtxRangeStartA("shared")),
                 nullptr);
}

static void *steps_on_thread(void *count)
{
    steps((long)count);
    return nullptr;
}

SCENARIO(threads)
{
    nvtxInitialize(nullptr);
    pthread_t others[4];
    for (size_t i = 0; i < 4; i++)
        others[i] = start_thread(steps_on_thread, (void *)number);
    for (size_t i = 0; i < 4; i++)
        pthread_join(others[i], nullptr);
}

static void *run_backward(void *unused)
{
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    work(0);
    return unused;
}

SCENARIO(backward)
{
    pthread_join(start_thread(run_backward, nullptr), nullptr);
}

SCENARIO(name_thread)
{
    nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), "main");
}

SCENARIO(new_stream)
{
    if (stream)
        cuStreamDestroy(stream);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
}

SCENARIO(name_stream)
{
    if (number)
        nvtxNameCudaStreamW(stream, L"by runtime");
    else
        nvtxNameCuStreamA(stream, "by driver");
}

/* The child takes the remaining steps. */
SCENARIO(fork_and_wait)
{
    int status;
    if (fork() > 0)
        exit(wait(&status) > 0 && status == 0 ? 0 : 1);
}

SCENARIO(nap)
{
    usleep((useconds_t)number * 1000);
}

SCENARIO(hold)
{
    puts("held");
    getchar();
}

SCENARIO(status)
{
    char line[256];
    FILE *file = fopen("/proc/self/status", "r");
    REQUIRE(file);
    while (fgets(line, sizeof line, file))
        fputs(line, stdout);
    fclose(file);
}

int main(int, char **argv)
{
#define LISTED(name)                                                                               \
    {                                                                                              \
        #name, name                                                                                \
    }
    static const struct scenario scenarios[] = {
        LISTED(init),        LISTED(work),       LISTED(window),      LISTED(push),
        LISTED(pop),         LISTED(start),      LISTED(steps),       LISTED(registered_steps),
        LISTED(nest),        LISTED(overlap),    LISTED(forms),       LISTED(domains),
        LISTED(mistakes),    LISTED(hand_over),  LISTED(backward),    LISTED(threads),
        LISTED(name_thread), LISTED(new_stream), LISTED(name_stream), LISTED(fork_and_wait),
        LISTED(hold),        LISTED(nap),        LISTED(status),      {nullptr, nullptr},
    };
    return run_scenarios(argv, scenarios);
}
