/* The stand-in driver's devices, and their primary contexts. */

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "standin.h"

enum { DEVICES = 2, CREATION_US = 500000 };

static pthread_mutex_t primary_locks[DEVICES] = {PTHREAD_MUTEX_INITIALIZER,
                                                 PTHREAD_MUTEX_INITIALIZER};
static atomic_bool is_making_context;

CUresult cuDeviceGetCount(int *count)
{
    *count = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
    pthread_mutex_lock(&primary_locks[device]);
    *flags = 0;
    *is_active = true;
    pthread_mutex_unlock(&primary_locks[device]);
    return CUDA_SUCCESS;
}

void standin_make_last_context(void (*has_begun)(void))
{
    pthread_mutex_lock(&primary_locks[DEVICES - 1]);
    is_making_context = true;
    has_begun();
    usleep(CREATION_US);
    is_making_context = false;
    pthread_mutex_unlock(&primary_locks[DEVICES - 1]);
}

bool standin_is_making_context(void)
{
    return is_making_context;
}
