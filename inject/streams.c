#include "streams.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "annotate/labels.h"
#include "cuda_library.h"
#include "ktrace/event.h"

enum { INDEX_BITS = 22, KIND_BITS = 2, KIND_MASK = (1 << KIND_BITS) - 1 };

static _Atomic uint32_t generation = 1;
static _Atomic uint32_t highest_id;
static atomic_int captures;
static atomic_bool may_have_unseen_captures;

/* Ids count up, so only the start of this is ever touched. Each byte holds a kind and, above it,
 * the id's next bits, which tell the streams of a program that makes millions apart. */
static _Atomic uint8_t kinds[1 << INDEX_BITS];

static uint8_t tag_of(uint32_t id)
{
    return (uint8_t)(id >> INDEX_BITS << KIND_BITS);
}

void kt_stream_set_kind(uint32_t id, uint32_t kind)
{
    if (id == KT_UNKNOWN)
        return;
    kinds[id % sizeof kinds] = (uint8_t)(tag_of(id) | kind);
    for (uint32_t known = highest_id;
         known < id && !atomic_compare_exchange_weak(&highest_id, &known, id);)
        continue;
}

uint32_t kt_stream_kind(uint32_t id)
{
    uint8_t entry = kinds[id % sizeof kinds];
    return id != KT_UNKNOWN && (entry & ~KIND_MASK) == tag_of(id) ? entry & KIND_MASK : 0;
}

static uint32_t ask_cupti(CUcontext context, CUstream handle)
{
    bool is_per_thread = handle == CU_STREAM_PER_THREAD;
    bool is_default = is_per_thread || handle == CU_STREAM_LEGACY;
    uint32_t id;
    if (kt_cuda.cuptiGetStreamIdEx(is_default ? context : nullptr, is_default ? nullptr : handle,
                                   is_per_thread, &id) != CUPTI_SUCCESS)
        return KT_UNKNOWN;
    if (is_default)
        kt_stream_set_kind(id, is_per_thread ? KT_STREAM_BLOCKING : KT_STREAM_LEGACY);
    kt_labels_note_stream(handle, id);
    return id;
}

uint32_t kt_stream_id(struct kt_stream_cache *cache, const CUpti_CallbackData *call,
                      CUstream handle)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = ((uintptr_t)handle + call->contextUid * UINT64_C(4)) * golden_ratio >> 32;
    struct kt_cached_stream *entry = &cache->entries[hash % KT_CACHED_STREAMS];
    uint32_t now = generation;
    if (entry->handle != handle || entry->context != call->contextUid || entry->generation != now ||
        entry->id == KT_UNKNOWN)
        *entry = (struct kt_cached_stream){handle, call->contextUid, now,
                                           ask_cupti(call->context, handle)};
    return entry->id;
}

void kt_streams_forget_handles(void)
{
    generation++;
}

void kt_streams_restart(void)
{
    for (size_t i = 0, end = MIN(atomic_exchange(&highest_id, 0) + (size_t)1, sizeof kinds);
         i < end; i++)
        kinds[i] = 0;
    kt_streams_forget_handles();
}

void kt_streams_start_counting_captures(bool is_late)
{
    captures = 0;
    may_have_unseen_captures = is_late;
}

void kt_streams_count_capture(bool begins, CUresult result)
{
    /* A capture that has gone wrong ends with an error, but ends. */
    bool has_ended = result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                     result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (begins)
        captures += result == CUDA_SUCCESS;
    else if (has_ended && --captures < 0) /* It began unseen. */
        captures++;
}

bool kt_streams_have_captures(void)
{
    return captures != 0;
}

/* Streams also join a capture by waiting for its events, so only the driver knows which have. */
bool kt_stream_is_capturing(CUstream handle)
{
    CUstreamCaptureStatus status;
    return (captures != 0 || may_have_unseen_captures) && handle != CU_STREAM_LEGACY &&
           kt_cuda.cuStreamIsCapturing(handle, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}
