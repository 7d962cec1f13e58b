#include "records.h"

#include <stdlib.h>

#include "cuda_library.h"
#include "streams.h"
#include "text.h"

/* What later releases appended to two records, spelled out since the headers of 12.1 lack it. */
struct overhead {
    CUpti_ActivityOverhead first;
    uint32_t correlation, reserved; /* From 12.3. */
    void *data;                     /* From 12.4. */
};
struct jit {
    CUpti_ActivityJit first;
    uint32_t pid, tid; /* From 12.4. */
};
#if CUPTI_API_VERSION >= 22
static_assert(offsetof(struct overhead, data) == offsetof(CUpti_ActivityOverhead3, overheadData) &&
                  offsetof(struct jit, tid) == offsetof(CUpti_ActivityJit2, threadId),
              "the layouts are CUPTI's");
#endif

#define LOOK_UP(table, key) ((size_t)(key) < sizeof(table) / sizeof *(table) ? (table)[key] : 0)

static const uint8_t memory_kinds[] = {
    [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = KT_MEMORY_PAGEABLE,
    [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = KT_MEMORY_PINNED,
    [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = KT_MEMORY_DEVICE,
    [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = KT_MEMORY_DEVICE,
    [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = KT_MEMORY_DEVICE,
    [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = KT_MEMORY_MANAGED,
    [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = KT_MEMORY_MANAGED,
};

static const uint8_t directions[] = {
    [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = KT_HOST_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = KT_HOST_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = KT_DEVICE_TO_HOST,
    [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = KT_DEVICE_TO_HOST,
    [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = KT_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = KT_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = KT_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = KT_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = KT_HOST_TO_HOST,
    [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = KT_PEER_TO_PEER,
};

/* By the upper half of a CUpti_ActivityOverheadKind. */
static const struct {
    uint32_t kind;
    const char *name;
} overheads[] = {
    {0, "Unknown overhead"},
    {KT_OVERHEAD_PROFILER, "CUPTI buffer flush"},
    {KT_OVERHEAD_PROFILER, "CUPTI instrumentation"},
    {KT_OVERHEAD_PROFILER, "CUPTI resources"},
    {KT_OVERHEAD_MODULE_LOAD, "Runtime-triggered module loading"},
    {KT_OVERHEAD_FUNCTION_LOAD, "Lazy function loading"},
    {KT_OVERHEAD_QUEUE_FULL, "Command buffer full"},
    {KT_OVERHEAD_PROFILER, "CUPTI buffer request"},
    {KT_OVERHEAD_PROFILER, "CUPTI unified memory set-up"},
};

bool kt_record_next(uint8_t *buffer, size_t length, CUpti_Activity **record)
{
    return length && kt_cuda.cuptiActivityGetNextRecord(buffer, length, record) == CUPTI_SUCCESS;
}

/* Undocumented, and seen in 12.1, 12.9, 13.0 and 13.2: until a record is complete its kind has
 * this bit set, at which CUPTI's own walk stops. A kind that it does not know ends ours too. */
#define INCOMPLETE 0x80000000U

enum { MAX_KINDS = 128, MAX_RECORD_BYTES = 1024 };

static uint32_t marked_kind(const CUpti_Activity *record)
{
    return __atomic_load_n((const uint32_t *)(const void *)record, __ATOMIC_ACQUIRE);
}

/* Sees how far CUPTI steps in a buffer that holds nothing but the kind. 0 if it does not. */
static size_t record_bytes(const CUpti_Activity *record)
{
    static size_t sizes[MAX_KINDS];
    uint32_t kind = marked_kind(record) & ~INCOMPLETE;
    if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= MAX_KINDS)
        return 0;
    if (!sizes[kind]) {
        uint64_t words[MAX_RECORD_BYTES / sizeof(uint32_t)];
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            words[i] = kind;
        CUpti_Activity *second = (CUpti_Activity *)words;
        if (kt_record_next((uint8_t *)words, sizeof words, &second))
            sizes[kind] = (size_t)((uint8_t *)second - (uint8_t *)words);
    }
    return sizes[kind];
}

bool kt_record_next_held(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + record_bytes(*record) : buffer;
    if (next == (uint8_t *)*record || next >= buffer + size)
        return false;
    *record = (CUpti_Activity *)next;
    size_t bytes = record_bytes(*record);
    return bytes && next + bytes <= buffer + size;
}

bool kt_record_next_returned(uint8_t *buffer, size_t length, CUpti_Activity **record)
{
    CUpti_Activity *last = *record;
    if (kt_record_next(buffer, length, record))
        return true;
    *record = last;
    return kt_record_next_held(buffer, length, record);
}

/* These fields have one name, but not one place, in the records of all operations. */
#define READ_TIMES(record, from)                                                                   \
    ((record)->is_incomplete ? 0 : ((record)->start = (from)->start, (record)->end = (from)->end))
#define READ_OPERATION(record, from, event_kind)                                                   \
    (READ_TIMES(record, from), (record)->correlation = (from)->correlationId,                      \
     place(&(record)->event, event_kind, (from)->deviceId, (from)->contextId, (from)->streamId,    \
           (from)->channelID),                                                                     \
     place_in_graph(&(record)->event, (from)->graphId, (from)->graphNodeId))
#define READ_COPY(record, from)                                                                    \
    (READ_OPERATION(record, from, KT_COPY), (record)->event.bytes = (from)->bytes,                 \
     (record)->event.direction = LOOK_UP(directions, (from)->copyKind),                            \
     (record)->event.source_memory = LOOK_UP(memory_kinds, (from)->srcKind),                       \
     (record)->event.target_memory = LOOK_UP(memory_kinds, (from)->dstKind))

static void place(struct kt_event *event, uint32_t kind, uint32_t device, uint32_t context,
                  uint32_t stream, uint32_t channel)
{
    event->kind = kind;
    event->device = device;
    event->context = context;
    event->stream = stream;
    event->channel = channel;
}

static void place_in_graph(struct kt_event *event, uint32_t graph, uint64_t node)
{
    if (graph) {
        event->graph = graph;
        event->graph_node = node;
    }
}

static void set_size(uint32_t size[3], int64_t x, int64_t y, int64_t z)
{
    size[0] = (uint32_t)x;
    size[1] = (uint32_t)y;
    size[2] = (uint32_t)z;
}

static void read_kernel(const CUpti_ActivityKernel9 *kernel, struct kt_record *record)
{
    struct kt_event *event = &record->event;
    READ_OPERATION(record, kernel, KT_KERNEL);
    record->name = kernel->name;
    set_size(event->grid, kernel->gridX, kernel->gridY, kernel->gridZ);
    set_size(event->block, kernel->blockX, kernel->blockY, kernel->blockZ);
    if (kernel->clusterX)
        set_size(event->cluster, kernel->clusterX, kernel->clusterY, kernel->clusterZ);
    if (kernel->isSharedMemoryCarveoutRequested || kernel->cacheConfig.config.requested)
        event->flags = KT_PREFERS_CACHE;
    event->registers = kernel->registersPerThread;
    event->static_shared_bytes = (uint32_t)kernel->staticSharedMemory;
    event->dynamic_shared_bytes = (uint32_t)kernel->dynamicSharedMemory;
    event->local_bytes_per_thread = kernel->localMemoryPerThread;
    event->local_bytes_total = kernel->localMemoryTotal_v2;
}

static void read_graph(const CUpti_ActivityGraphTrace *graph, struct kt_record *record)
{
    static char name[32];
    READ_TIMES(record, graph);
    record->correlation = graph->correlationId;
    place(&record->event, KT_KERNEL, graph->deviceId, graph->contextId, graph->streamId,
          KT_UNKNOWN);
    record->event.graph = graph->graphId;
    KT_FORMAT(name, "CUDA graph %u", graph->graphId);
    record->name = name;
}

static void read_memset(const CUpti_ActivityMemset4 *set, struct kt_record *record)
{
    READ_OPERATION(record, set, KT_MEMSET);
    record->event.bytes = set->bytes;
    record->event.target_memory = LOOK_UP(memory_kinds, set->memoryKind);
}

static void read_overhead(const struct overhead *overhead, struct kt_record *record)
{
    size_t row = (uint32_t)overhead->first.overheadKind >> 16;
    row = row < sizeof overheads / sizeof *overheads ? row : 0;
    READ_TIMES(record, &overhead->first);
    record->event.kind = KT_OVERHEAD;
    record->event.overhead = overheads[row].kind;
    record->name = overheads[row].name;
    if (overhead->first.overheadKind == CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER) {
        record->event.overhead = KT_OVERHEAD_JIT;
        record->name = "Driver compiler";
    }
    if (overhead->first.objectKind == CUPTI_ACTIVITY_OBJECT_THREAD)
        record->event.tid = overhead->first.objectId.pt.threadId;
    if (kt_cuda.cupti_version >= KT_CUPTI_12_3)
        record->correlation = overhead->correlation;
}

static void read_jit(const struct jit *jit, struct kt_record *record)
{
    static const char *const names[] = {
        [CUPTI_ACTIVITY_JIT_OPERATION_CACHE_LOAD] = "JIT cache load",
        [CUPTI_ACTIVITY_JIT_OPERATION_CACHE_STORE] = "JIT cache store",
        [CUPTI_ACTIVITY_JIT_OPERATION_COMPILE] = "JIT compilation",
    };
    READ_TIMES(record, &jit->first);
    record->event.kind = KT_OVERHEAD;
    record->event.overhead = KT_OVERHEAD_JIT;
    record->name = LOOK_UP(names, jit->first.jitOperationType);
    record->correlation = jit->first.correlationId;
    if (kt_cuda.cupti_version >= KT_CUPTI_12_4)
        record->event.tid = jit->tid;
}

bool kt_record_read(const CUpti_Activity *activity, struct kt_record *record)
{
    const void *raw = activity;
    uint32_t kind = marked_kind(activity);
    *record = (struct kt_record){.event = kt_unknown_event, .is_incomplete = kind & INCOMPLETE};
    switch (kind & ~INCOMPLETE) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        read_kernel(raw, record);
        return true;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        read_graph(raw, record);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        READ_COPY(record, (const CUpti_ActivityMemcpy5 *)raw);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        READ_COPY(record, (const CUpti_ActivityMemcpyPtoP4 *)raw);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        read_memset(raw, record);
        return true;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        read_overhead(raw, record);
        return true;
    case CUPTI_ACTIVITY_KIND_JIT:
        read_jit(raw, record);
        return true;
    default:
        return false;
    }
}

/* As nvidia-smi shows it. */
static void format_uuid(const char *prefix, CUuuid id, char text[KT_UUID_BYTES])
{
    char *at = stpcpy(text, prefix);
    for (size_t i = 0; i < sizeof id.bytes; i++) {
        if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0))
            *at++ = '-';
        kt_format(at, 3, "%02x", (unsigned char)id.bytes[i]);
        at += 2;
    }
}

bool kt_record_read_gpu(const CUpti_Activity *activity, struct kt_gpu *gpu,
                        char uuid[KT_UUID_BYTES])
{
    const CUpti_ActivityDevice4 *device = (const void *)activity;
    if (activity->kind != CUPTI_ACTIVITY_KIND_DEVICE || !device->isCudaVisible)
        return false;
    if (device->isMigEnabled)
        format_uuid("MIG", device->migUuid, uuid);
    else
        format_uuid("GPU", device->uuid, uuid);
    *gpu = (struct kt_gpu){
        .name = device->name,
        .uuid = uuid,
        .memory_bytes = device->globalMemorySize,
        .device = device->id,
        .compute_major = device->computeCapabilityMajor,
        .compute_minor = device->computeCapabilityMinor,
        .sm_count = device->numMultiprocessors,
        .threads_per_sm = device->maxWarpsPerMultiprocessor * device->numThreadsPerWarp,
        .blocks_per_sm = device->maxBlocksPerMultiprocessor,
        .registers_per_sm = device->maxRegistersPerMultiprocessor,
        .shared_bytes_per_sm = device->maxSharedMemoryPerMultiprocessor,
        .threads_per_block = device->maxThreadsPerBlock,
        .shared_bytes_per_block = device->maxSharedMemoryPerBlock,
        .warp_size = device->numThreadsPerWarp,
    };
    return true;
}

void kt_record_note_stream(const CUpti_Activity *activity)
{
    static const uint8_t stream_kinds[] = {
        [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT] = KT_STREAM_BLOCKING,
        [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING] = KT_STREAM_NON_BLOCKING,
        [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL] = KT_STREAM_LEGACY,
    };
    const CUpti_ActivityStream *stream = (const void *)activity;
    if (activity->kind == CUPTI_ACTIVITY_KIND_STREAM && !kt_stream_kind(stream->streamId))
        kt_stream_set_kind(stream->streamId,
                           LOOK_UP(stream_kinds, stream->flag & CUPTI_ACTIVITY_STREAM_CREATE_MASK));
}

void kt_record_release(const CUpti_Activity *activity)
{
    if (activity->kind == CUPTI_ACTIVITY_KIND_OVERHEAD && kt_cuda.cupti_version >= KT_CUPTI_12_4)
        free(((const struct overhead *)(const void *)activity)->data);
}
