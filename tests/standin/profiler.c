/* Another profiler, which counts kernels. Like Kineto it is linked to CUPTI, and lives in a library
 * that is loaded with RTLD_LOCAL. Given a handle it uses dlsym instead, like JAX and Proton. */

#include <dlfcn.h>
#include <stdatomic.h>

#include "app.h"
#include "standin.h"

enum { BUFFER_BYTES = 1 << 16, OWN_MARK = 0x5a };

static void *cupti;
static atomic_int kernels;

#define CALL(function, ...)                                                                        \
    (cupti ? (typeof(function) *)dlsym(cupti, #function) : function)(__VA_ARGS__)

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    REQUIRE(*buffer);
    memset(*buffer, OWN_MARK, BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void take_back(CUcontext, uint32_t, uint8_t *buffer, size_t size, size_t length)
{
    REQUIRE(size == BUFFER_BYTES);
    CUpti_Activity *record = nullptr;
    while (CALL(cuptiActivityGetNextRecord, buffer, length, &record) == CUPTI_SUCCESS) {
        REQUIRE(record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        kernels++;
    }
    free(buffer);
}

static void ignore(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *)
{
}

void profiler_start(void *handle, bool subscribes);
void profiler_report(void);
int InitializeInjection(void);

void profiler_start(void *handle, bool subscribes)
{
    cupti = handle;
    CUpti_SubscriberHandle subscriber;
    REQUIRE(!subscribes || CALL(cuptiSubscribe, &subscriber, ignore, nullptr) == CUPTI_SUCCESS);
    REQUIRE(CALL(cuptiActivityRegisterCallbacks, lend, take_back) == CUPTI_SUCCESS);
    REQUIRE(CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS);
}

void profiler_report(void)
{
    CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("profiled %d\n", kernels);
}

/* As under nsys. */
int InitializeInjection(void)
{
    profiler_start(nullptr, true);
    return atexit(profiler_report) == 0;
}
