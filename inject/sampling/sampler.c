#include "sampler.h"

#include <string.h>

#include "../cuda_library.h"
#include "../requests.h"
#include "../text.h"
#include "cubins.h"
#include "format/pages.h"
#include "format/stall_names.h"
#include "shortfalls.h"
#include "tally.h"

enum {
    PERIOD_LOG = 17,           /* Each SM is sampled every 2^17 cycles, or about 70 us. */
    HARDWARE_BYTES = 64 << 20, /* Pinned host memory, for some seconds of samples. */
    NAP_MS = 20,               /* Of CUPTI's threads. */
    NAP_ATTRIBUTE = 9,         /* A number, since older headers lack it. */
    MOST_REASONS = 64,
    BATCH_INSTRUCTIONS = 1024,
    LAST_INSTRUCTIONS = 16384,
};

#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"

struct kt_sampler {
    CUcontext context;
    uint32_t device;
    const atomic_bool *is_wanted;
    bool has_failed;
    uint64_t announced, delivered, missing; /* Samples, so far. */

    size_t reason_count;
    uint32_t reasons[MOST_REASONS]; /* CUPTI's indices of those that are collected. */
    uint32_t stalls[MOST_REASONS];  /* The enum kt_stall_reason of each. */

    CUpti_PCSamplingData batch, last; /* CUPTI fills the second as sampling ends. */
    CUpti_PCSamplingPCData instructions[BATCH_INSTRUCTIONS + LAST_INSTRUCTIONS];
    CUpti_PCSamplingStallReason counts[BATCH_INSTRUCTIONS + LAST_INSTRUCTIONS][MOST_REASONS];
};

#define CALL(function, sampler, ...)                                                               \
    kt_cuda.cuptiPCSampling##function(&(CUpti_PCSampling##function##Params){                       \
        CUpti_PCSampling##function##ParamsSize, nullptr, (sampler)->context, __VA_ARGS__})

static uint32_t stall_named(const char *name)
{
    for (uint32_t stall = KT_STALL_OTHER + 1; stall < KT_STALLS; stall++)
        if (strcmp(kt_stall_names[stall], name) == 0)
            return stall;
    return KT_STALL_OTHER;
}

/* A sample has exactly one reason, once the totals and the _not_issued twins are left out. */
static CUptiResult choose_reasons(struct kt_sampler *sampler)
{
    char names[MOST_REASONS][CUPTI_STALL_REASON_STRING_SIZE] = {}, *pointers[MOST_REASONS];
    uint32_t indices[MOST_REASONS];
    size_t count = 0;
    for (size_t i = 0; i < MOST_REASONS; i++)
        pointers[i] = names[i];
    CUptiResult result = CALL(GetNumStallReasons, sampler, &count);
    if (result == CUPTI_SUCCESS && (count == 0 || count > MOST_REASONS))
        return count ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    if (result == CUPTI_SUCCESS)
        result = CALL(GetStallReasons, sampler, count, indices, pointers);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < count; i++) {
        if (kt_starts_with(names[i], STALL_PREFIX) && !strstr(names[i], "_not_issued")) {
            sampler->reasons[sampler->reason_count] = indices[i];
            sampler->stalls[sampler->reason_count++] = stall_named(names[i] + strlen(STALL_PREFIX));
        }
    }
    return result;
}

static void prepare_buffers(struct kt_sampler *sampler)
{
    for (size_t i = 0; i < BATCH_INSTRUCTIONS + LAST_INSTRUCTIONS; i++) {
        sampler->instructions[i].size = sizeof *sampler->instructions;
        sampler->instructions[i].stallReason = sampler->counts[i];
    }
    sampler->batch.size = sampler->last.size = sizeof(CUpti_PCSamplingData);
    sampler->batch.collectNumPcs = BATCH_INSTRUCTIONS;
    sampler->batch.pPcData = sampler->instructions;
    sampler->last.collectNumPcs = LAST_INSTRUCTIONS;
    sampler->last.pPcData = sampler->instructions + BATCH_INSTRUCTIONS;
}

#define ATTRIBUTE(name) CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name

static CUptiResult configure(struct kt_sampler *sampler)
{
    CUpti_PCSamplingConfigurationInfo settings[] = {
        {ATTRIBUTE(COLLECTION_MODE),
         .attributeData.collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}},
        {ATTRIBUTE(STALL_REASON),
         .attributeData.stallReasonData = {sampler->reason_count, sampler->reasons}},
        {ATTRIBUTE(SAMPLING_PERIOD), .attributeData.samplingPeriodData = {PERIOD_LOG}},
        {ATTRIBUTE(HARDWARE_BUFFER_SIZE), .attributeData.hardwareBufferSizeData = {HARDWARE_BYTES}},
        {ATTRIBUTE(SAMPLING_DATA_BUFFER), .attributeData.samplingDataBufferData = {&sampler->last}},
        /* Or the sampling unit would be taken inside a launch, where a refusal goes unseen. */
        {ATTRIBUTE(ENABLE_START_STOP_CONTROL), .attributeData.enableStartStopControlData = {1}},
        {(CUpti_PCSamplingConfigurationAttributeType)NAP_ATTRIBUTE,
         .attributeData.samplingPeriodData = {NAP_MS}},
    };
    return kt_cuda.cuptiPCSamplingSetConfigurationAttribute(
        &(CUpti_PCSamplingConfigurationInfoParams){CUpti_PCSamplingConfigurationInfoParamsSize,
                                                   nullptr, sampler->context,
                                                   sizeof settings / sizeof *settings, settings});
}

static CUptiResult start(struct kt_sampler *sampler)
{
    prepare_buffers(sampler);
    CUptiResult result = CALL(Enable, sampler, );
    if (result != CUPTI_SUCCESS)
        return result;
    if ((result = choose_reasons(sampler)) || (result = configure(sampler)) ||
        (result = CALL(Start, sampler, )))
        CALL(Disable, sampler, );
    return result;
}

struct kt_sampler *kt_sampler_create(CUcontext context, uint32_t device,
                                     const atomic_bool *is_wanted)
{
    struct kt_sampler *sampler = kt_pages_create(sizeof *sampler);
    if (!sampler) {
        kt_shortfalls_note(KT_SAMPLER_FAILED, "out of memory");
        return nullptr;
    }
    sampler->context = context;
    sampler->device = device;
    sampler->is_wanted = is_wanted;
    CUptiResult result = start(sampler);
    if (result == CUPTI_SUCCESS)
        return sampler;
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        kt_shortfalls_note(KT_NO_RIGHTS, nullptr);
    else if (result ==
             CUPTI_ERROR_HARDWARE_BUSY) /* CUPTI then falls silent, and does not say so. */
        kt_request_stop_for_trouble(
            "CUPTI gave up because another tool has the GPU's counters: end Nsight Compute, run "
            "`dcgmi profile --pause`, or do without KTRACE_SAMPLE");
    else if (kt_cuda.cupti_version == KT_CUPTI_12_8) /* Its update has the same number. */
        kt_shortfalls_note(KT_CUPTI_TOO_OLD, nullptr);
    else
        kt_shortfalls_note(KT_SAMPLER_REFUSED, kt_cupti_result_name(result));
    kt_pages_destroy(sampler, sizeof *sampler);
    return nullptr;
}

static uint32_t stall_of(const struct kt_sampler *sampler, uint32_t reason)
{
    for (size_t i = 0; i < sampler->reason_count; i++)
        if (sampler->reasons[i] == reason)
            return sampler->stalls[i];
    return KT_UNKNOWN;
}

static void add_instruction(struct kt_sampler *sampler, const CUpti_PCSamplingPCData *instruction)
{
    struct kt_stall_count counts[MOST_REASONS];
    size_t count = 0;
    uint64_t samples = 0;
    for (size_t i = 0; i < instruction->stallReasonCount && i < MOST_REASONS; i++) {
        CUpti_PCSamplingStallReason given = instruction->stallReason[i];
        uint32_t stall = stall_of(sampler, given.pcSamplingStallReasonIndex);
        if (stall != KT_UNKNOWN && given.samples) {
            counts[count++] = (struct kt_stall_count){stall, given.samples};
            samples += given.samples;
        }
    }
    if (!count || !instruction->functionName)
        return;

    struct kt_location location;
    if (!kt_cubins_locate(instruction, &location))
        kt_shortfalls_count(KT_SAMPLES_WITHOUT_MODULE, samples);
    struct kt_spot spot = {instruction->functionName, location.detail, sampler->device,
                           location.line ? location.line : KT_UNKNOWN,
                           location.line ? KT_UNKNOWN : (uint32_t)instruction->pcOffset};
    kt_shortfalls_count(KT_SAMPLES_WITHOUT_ROOM, kt_tally_add(&spot, counts, count));
    sampler->delivered += samples;
}

static void add_data(struct kt_sampler *sampler, const CUpti_PCSamplingData *data)
{
    if (!*sampler->is_wanted)
        return;
    for (size_t i = 0; i < data->totalNumPcs && i < data->collectNumPcs; i++)
        add_instruction(sampler, &data->pPcData[i]);
    struct kt_spot nowhere = {"", "", sampler->device, KT_UNKNOWN, KT_UNKNOWN};
    struct kt_stall_count unnamed = {KT_UNKNOWN, data->nonUsrKernelsTotalSamples};
    if (unnamed.samples)
        kt_shortfalls_count(KT_SAMPLES_WITHOUT_ROOM, kt_tally_add(&nowhere, &unnamed, 1));
    sampler->delivered += unnamed.samples;
    sampler->announced += data->totalSamples;
}

/* CUPTI's total includes what the GPU dropped, and what did not fit in the last buffer. */
static void count_missing(struct kt_sampler *sampler)
{
    uint64_t known = sampler->delivered + sampler->missing;
    if (sampler->announced > known && *sampler->is_wanted) {
        kt_shortfalls_count(KT_SAMPLES_DROPPED, sampler->announced - known);
        sampler->missing += sampler->announced - known;
    }
}

static bool check(struct kt_sampler *sampler, CUptiResult result)
{
    if (result == CUPTI_SUCCESS || !*sampler->is_wanted)
        return result == CUPTI_SUCCESS;
    if (result == CUPTI_ERROR_OUT_OF_MEMORY) {
        kt_shortfalls_note(KT_SAMPLER_OVERFLOWED, nullptr);
    } else {
        kt_shortfalls_note(KT_SAMPLER_FAILED, kt_cupti_result_name(result));
        sampler->has_failed = true;
    }
    return false;
}

void kt_sampler_collect(struct kt_sampler *sampler)
{
    CUpti_PCSamplingData *batch = &sampler->batch;
    sampler->has_failed &= *sampler->is_wanted; /* So that the next recording hears of it too. */
    while (!sampler->has_failed) {
        batch->totalNumPcs = batch->remainingNumPcs = 0;
        batch->totalSamples = batch->nonUsrKernelsTotalSamples = 0;
        if (!check(sampler, CALL(GetData, sampler, batch)))
            break;
        add_data(sampler, batch);
        if (batch->totalNumPcs < BATCH_INSTRUCTIONS &&
            !(batch->totalNumPcs && batch->remainingNumPcs))
            break;
    }
    count_missing(sampler);
}

void kt_sampler_destroy(struct kt_sampler *sampler)
{
    if (!sampler->has_failed)
        check(sampler, CALL(Stop, sampler, ));
    kt_sampler_collect(sampler);
    if (!check(sampler, CALL(Disable, sampler, )))
        return; /* CUPTI may still have the buffer. */
    add_data(sampler, &sampler->last);
    count_missing(sampler);
    kt_pages_destroy(sampler, sizeof *sampler);
}
