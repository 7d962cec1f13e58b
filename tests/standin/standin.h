#ifndef KT_STANDIN_H
#define KT_STANDIN_H

/* A stand-in for the CUDA driver and CUPTI, so that the real libktrace.so can be tested with no
 * GPU. It copies what was seen of the real ones, and proves nothing about them. This is what its
 * parts say to each other. */

#include <cupti.h>
#include <stdint.h>

#define STANDIN_FOR_EVER (INT64_MAX / 4)

enum { STANDIN_LEGACY_STREAM = 7 };

/* What a CUfunction points to. */
struct CUfunc_st {
    const char *name;
    int64_t duration_ns;
    bool faults;
    bool loses_times;
};

/* The GPU is only arithmetic: an operation's times are settled when it is submitted. */
struct standin_operation {
    CUpti_ActivityKind kind;
    struct CUfunc_st kernel;
    uint32_t correlation, context, stream, graph, node;
    unsigned grid, block;
    uint64_t bytes;
    int64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
};

struct standin_tool {
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*submit)(const struct standin_operation *operation);
    void (*initialised)(void);
};

/* As with the real driver, only one copy of CUPTI can ever attach. */
bool standin_attach(const struct standin_tool *tool);
void standin_detach(void);
void standin_list_streams(void (*note)(uint32_t id, CUpti_ActivityStreamFlag flag));
uint32_t standin_stream_id(CUstream stream, bool is_per_thread);
void standin_wait_for_gpu(void);
uint64_t standin_count_submissions(void);
bool standin_is_making_context(void);
int64_t standin_now(void);
int standin_setting(const char *variable, int otherwise);

/* For test programs. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
CUresult standin_runtime_synchronise(bool shows_driver_call);
bool standin_has_tool(void);
void standin_make_last_context(void (*has_begun)(void));
void standin_choose_context(bool is_second);
void standin_tell_of_module(CUpti_CallbackId id, const void *cubin, size_t size);
void standin_skip_correlations(uint32_t count);
CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                             unsigned by, unsigned bz, unsigned shared, CUstream stream,
                             void **arguments, void **extra);

/* Test programs find these in the stand-in CUPTI with dlsym. Samples count only while it samples.
 */
struct standin_samples {
    const char *kernel; /* Or "unnamed" or "dropped". */
    uint32_t symbol, offset;
    const char *reason;
    uint32_t count;
};
void standin_add_samples(const struct standin_samples *samples);
void standin_fail_sampling(CUptiResult result);

/* Between the two halves of the stand-in CUPTI. */
CUptiResult standin_cupti_attach(void);
void standin_record_operation(const struct standin_operation *operation);
void standin_record_devices(void);
void standin_reset_activity(void);
bool standin_is_sampling(void);

#endif /* KT_STANDIN_H */
