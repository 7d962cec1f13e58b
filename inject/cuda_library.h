#ifndef KT_CUDA_LIBRARY_H
#define KT_CUDA_LIBRARY_H

#include <cupti.h>
#include <cupti_pcsampling.h>

#include "ktrace/error.h"

/* The driver's and CUPTI's functions, found at run time: linking either would load it into every
 * process, and could keep the program from loading its own copy. */

#define KT_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuDeviceGetCount)                                                                            \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDriverGetVersion)                                                                          \
    X(cuStreamIsCapturing)

#define KT_CUPTI_FUNCTIONS(X)                                                                      \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityEnableAndDump)                                                                  \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityFlushPeriod)                                                                    \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)                                                           \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityRegisterTimestampCallback)                                                      \
    X(cuptiActivitySetAttribute)                                                                   \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiFinalize)                                                                               \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiGetDeviceId)                                                                            \
    X(cuptiGetResultString)                                                                        \
    X(cuptiGetStreamIdEx)                                                                          \
    X(cuptiGetVersion)                                                                             \
    X(cuptiSetThreadIdType)                                                                        \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)

/* These may be missing. */
#define KT_SAMPLING_DRIVER_FUNCTIONS(X) X(cuDeviceGetUuid_v2)
#define KT_SAMPLING_FUNCTIONS(X)                                                                   \
    X(cuptiGetCubinCrc)                                                                            \
    X(cuptiPCSamplingDisable)                                                                      \
    X(cuptiPCSamplingEnable)                                                                       \
    X(cuptiPCSamplingGetData)                                                                      \
    X(cuptiPCSamplingGetNumStallReasons)                                                           \
    X(cuptiPCSamplingGetStallReasons)                                                              \
    X(cuptiPCSamplingSetConfigurationAttribute)                                                    \
    X(cuptiPCSamplingStart)                                                                        \
    X(cuptiPCSamplingStop)

/* What cuptiGetVersion gives for the releases that matter here. */
enum {
    KT_CUPTI_12_1 = 18,
    KT_CUPTI_12_3 = 21,
    KT_CUPTI_12_4 = 22,
    KT_CUPTI_12_6 = 24,
    KT_CUPTI_12_8 = 26,
    KT_CUPTI_LAST_12 = 28,
    KT_CUPTI_13_0 = 130000,
    KT_CUPTI_13_1 = 130100,
    KT_CUPTI_13_1_1 = 130101,
    KT_CUPTI_LAST_13 = 139999,
};

struct kt_cuda {
#define KT_DECLARE(function) typeof(function) *(function);
    KT_DRIVER_FUNCTIONS(KT_DECLARE)
    KT_CUPTI_FUNCTIONS(KT_DECLARE)
    KT_SAMPLING_DRIVER_FUNCTIONS(KT_DECLARE)
    KT_SAMPLING_FUNCTIONS(KT_DECLARE)
#undef KT_DECLARE
    void *cupti;             /* From dlopen; nullptr until a usable one is found. */
    uint32_t driver_version; /* Either version is 0 until it is known. */
    uint32_t cupti_version;
    bool can_sample; /* Beside tracing. */
};

extern struct kt_cuda kt_cuda;

/* Fills kt_cuda. `cupti_path` may be empty; a CUPTI that is loaded already is used regardless.
 * After a failure it may be tried again, and after a success it does nothing. */
int kt_cuda_load(const char *cupti_path, struct kt_error *err);

/* Waits for any primary context that another thread is making. Not from within the driver. */
void kt_cuda_await_contexts(void);

const char *kt_cupti_result_name(CUptiResult result);

#endif /* KT_CUDA_LIBRARY_H */
