/* The stand-in CUPTI's PC sampling. It hands on the samples that the test program makes up. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"
#include <cupti_pcsampling.h>

enum { MOST_PENDING = 1 << 20, FIRST_INDEX = 2, TURNING_OFF_US = 10000 };

/* Each has an even index, and its _not_issued twin the next. Index 0 is the total. */
static const char *const reasons[] = {"wait", "long_scoreboard", "barrier", "of_a_later_gpu"};
enum { REASONS = sizeof reasons / sizeof *reasons };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pending {
    struct standin_samples samples;
    uint64_t checksum;
} pending[MOST_PENDING];
static size_t added, taken;
static uint64_t total, unnamed;

static _Atomic(CUcontext) enabled;
static atomic_bool is_started;
static _Atomic CUptiResult next_result;
static _Atomic uint64_t last_checksum;

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams *params)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < params->cubinSize; i++)
        checksum = checksum * 31 + ((const unsigned char *)params->cubin)[i];
    last_checksum = params->cubinCrc = checksum;
    return CUPTI_SUCCESS;
}

void standin_add_samples(const struct standin_samples *samples)
{
    if (!is_started)
        return;
    pthread_mutex_lock(&lock);
    total += samples->count;
    if (strcmp(samples->kernel, "unnamed") == 0)
        unnamed += samples->count;
    else if (strcmp(samples->kernel, "dropped") != 0 && added < MOST_PENDING)
        pending[added++] = (struct pending){*samples, last_checksum};
    pthread_mutex_unlock(&lock);
}

void standin_fail_sampling(CUptiResult result)
{
    next_result = result;
}

bool standin_is_sampling(void)
{
    return enabled;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *params)
{
    CUptiResult refusal = standin_setting("STANDIN_SAMPLING_REFUSAL", 0);
    if (!refusal && atomic_exchange(&enabled, params->ctx))
        abort(); /* The real one shuts itself down. */
    return refusal;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *params)
{
    *params->numStallReasons = 1 + 2 * REASONS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *params)
{
    for (uint32_t i = 0; i < 2 * REASONS; i++) {
        params->stallReasonIndex[i] = FIRST_INDEX + i;
        snprintf(params->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE,
                 "smsp__pcsamp_warps_issue_stalled_%s%s", reasons[i / 2],
                 i % 2 ? "_not_issued" : "");
    }
    size_t last = params->numStallReasons - 1;
    params->stallReasonIndex[last] = 0;
    snprintf(params->stallReasons[last], CUPTI_STALL_REASON_STRING_SIZE,
             "smsp__pcsamp_sample_count");
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *params)
{
    return params->ctx == enabled ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

static CUptiResult set_started(CUcontext context, bool on)
{
    if (context != enabled)
        return CUPTI_ERROR_INVALID_OPERATION;
    uint64_t submissions = standin_count_submissions();
    standin_wait_for_gpu();
    usleep(on ? 0 : TURNING_OFF_US);
    if (!on && submissions != standin_count_submissions())
        abort(); /* The real one can deadlock with a launch. */
    is_started = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams *params)
{
    return set_started(params->ctx, true);
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams *params)
{
    return set_started(params->ctx, false);
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *params)
{
    CUptiResult result = set_started(params->ctx, false);
    enabled = nullptr;
    return result;
}

/* It gives the twin and the total too, whatever was asked for. */
static void describe(const struct pending *from, CUpti_PCSamplingPCData *to)
{
    uint32_t reason = 0, count = from->samples.count;
    while (reason < REASONS - 1 && strcmp(reasons[reason], from->samples.reason) != 0)
        reason++;
    to->cubinCrc = from->checksum;
    to->pcOffset = from->samples.offset;
    to->functionIndex = from->samples.symbol;
    to->functionName = (char *)from->samples.kernel;
    to->stallReasonCount = 3;
    to->stallReason[0] = (CUpti_PCSamplingStallReason){0, count};
    to->stallReason[1] = (CUpti_PCSamplingStallReason){FIRST_INDEX + 2 * reason, count};
    to->stallReason[2] = (CUpti_PCSamplingStallReason){FIRST_INDEX + 2 * reason + 1, count};
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *params)
{
    CUptiResult result = atomic_exchange(&next_result, CUPTI_SUCCESS);
    if (result || params->ctx != enabled)
        return result ? result : CUPTI_ERROR_INVALID_OPERATION;
    usleep(1000 * (useconds_t)standin_setting("STANDIN_SAMPLING_DELAY_MS", 0));
    CUpti_PCSamplingData *data = params->pcSamplingData;
    pthread_mutex_lock(&lock);
    for (data->totalNumPcs = 0; taken < added && data->totalNumPcs < data->collectNumPcs;)
        describe(&pending[taken++], &data->pPcData[data->totalNumPcs++]);
    data->remainingNumPcs = added - taken;
    data->totalSamples = total;
    data->nonUsrKernelsTotalSamples = unnamed;
    total = unnamed = 0;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}
