/* The least that any tracer on CUPTI can cost: kernel records are turned on, and thrown away.
 * Load it with CUDA_INJECTION64_PATH. At exit it prints "floor_bytes N" as proof of its work.
 * With FLOOR_SUBSCRIBES set, it also has CUPTI call an empty function around each launch. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cupti.h>

enum { BUFFER_BYTES = 256 * 1024, POOL_BUFFERS = 1024, FLUSH_PERIOD_MS = 100 };

int InitializeInjection(void);

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *pool[POOL_BUFFERS];
static size_t pooled;
static atomic_size_t discarded_bytes;

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    pthread_mutex_lock(&pool_lock);
    *buffer = pooled ? pool[--pooled] : calloc(1, BUFFER_BYTES);
    pthread_mutex_unlock(&pool_lock);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI take_buffer_back(CUcontext, uint32_t, uint8_t *buffer, size_t size,
                                      size_t used)
{
    discarded_bytes += used;
    memset(buffer, 0, size);
    pthread_mutex_lock(&pool_lock);
    if (pooled < POOL_BUFFERS)
        pool[pooled++] = buffer;
    else
        free(buffer);
    pthread_mutex_unlock(&pool_lock);
}

static void tell_discarded(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("floor_bytes %zu\n", (size_t)discarded_bytes);
}

static void CUPTIAPI ignore(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *)
{
}

static bool subscribe(void)
{
    CUpti_SubscriberHandle handle;
    return !cuptiSubscribe(&handle, ignore, nullptr) &&
           !cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API,
                                CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) &&
           !cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API,
                                CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
}

int InitializeInjection(void)
{
    uint8_t zeroed = 1;
    size_t size = sizeof zeroed;
    if ((getenv("FLOOR_SUBSCRIBES") && !subscribe()) ||
        cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed) ||
        cuptiActivityRegisterCallbacks(lend_buffer, take_buffer_back) ||
        cuptiActivityFlushPeriod(FLUSH_PERIOD_MS) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) || atexit(tell_discarded)) {
        fputs("floor: CUPTI did not start\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return 1;
}
