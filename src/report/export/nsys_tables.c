#include "report/export/nsys_tables.h"

#include <stdlib.h>

#include "report/prose.h"

#define DEVICE_COLUMNS "deviceId, contextId, streamId, correlationId, globalPid, "
#define SETTING_COLUMNS "name TEXT, value TEXT"

static const struct kt_sheet_layout layouts[KT_NSYS_TABLES] = {
    [KT_NSYS_STRINGS] = {"StringIds", "id INTEGER PRIMARY KEY, value TEXT", nullptr, false},
    [KT_NSYS_CALLS] = {"CUPTI_ACTIVITY_KIND_RUNTIME",
                       "start, end, eventClass, globalTid, correlationId, nameId, returnValue",
                       "callchainId", true},
    [KT_NSYS_KERNELS] = {"CUPTI_ACTIVITY_KIND_KERNEL",
                         "start, end, " DEVICE_COLUMNS "demangledName, shortName, mangledName, "
                         "registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ, "
                         "staticSharedMemory, dynamicSharedMemory, localMemoryPerThread, "
                         "localMemoryTotal",
                         "graphNodeId, graphId, clusterX, clusterY, clusterZ, "
                         "greenContextId, launchType, cacheConfig, gridId, sharedMemoryExecuted, "
                         "sharedMemoryLimitConfig",
                         true},
    [KT_NSYS_COPIES] = {"CUPTI_ACTIVITY_KIND_MEMCPY",
                        "start, end, " DEVICE_COLUMNS
                        "bytes, copyKind, srcKind, dstKind, graphNodeId",
                        "greenContextId, deprecatedSrcId, srcDeviceId, srcContextId, dstDeviceId, "
                        "dstContextId, migrationCause, virtualAddress, copyCount",
                        true},
    [KT_NSYS_MEMSETS] = {"CUPTI_ACTIVITY_KIND_MEMSET",
                         "start, end, " DEVICE_COLUMNS "bytes, memKind, graphNodeId",
                         "greenContextId, value", true},
    [KT_NSYS_SYNCS] = {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                       "start, end, " DEVICE_COLUMNS "syncType, eventId",
                       "greenContextId, eventSyncId", true},
    [KT_NSYS_CUDA_EVENTS] = {"CUPTI_ACTIVITY_KIND_CUDA_EVENT", DEVICE_COLUMNS "eventId",
                             "timestamp, greenContextId, eventSyncId", true},
    [KT_NSYS_OVERHEADS] = {"CUPTI_ACTIVITY_KIND_OVERHEAD",
                           "start, end, eventClass, globalTid, correlationId, nameId, overheadType",
                           nullptr, true},
    [KT_NSYS_PROFILER_OVERHEADS] = {"PROFILER_OVERHEAD", "start, end, globalTid, nameId",
                                    "overheadType", true},
    [KT_NSYS_NVTX] = {"NVTX_EVENTS",
                      "start, end, eventType, text TEXT, globalTid, textId, domainId",
                      "rangeId, category, color, endGlobalTid, uint64Value, int64Value, "
                      "doubleValue REAL, uint32Value, int32Value, floatValue REAL, jsonTextId, "
                      "jsonText TEXT, binaryData TEXT",
                      true},
    [KT_NSYS_THREAD_NAMES] = {"ThreadNames", "nameId, globalTid", "priority", false},
    [KT_NSYS_PROCESSES] = {"PROCESSES", "globalPid, pid, name TEXT", nullptr, false},
    [KT_NSYS_DIAGNOSTICS] = {"DIAGNOSTIC_EVENT", "timestamp, severity, text TEXT, globalPid",
                             "timestampType, source", false},
    [KT_NSYS_GPUS] = {"TARGET_INFO_GPU",
                      "vmId, id, name TEXT, uuid TEXT, cuDevice, totalMemory, smCount, "
                      "computeMajor, computeMinor, threadsPerWarp, maxWarpsPerSm, maxBlocksPerSm, "
                      "maxRegistersPerSm, maxShmemPerSm, maxThreadsPerBlock, maxShmemPerBlock",
                      "busLocation TEXT, chipName TEXT, memoryBandwidth, clockRate, l2CacheSize",
                      false},
    [KT_NSYS_DEVICES] = {"TARGET_INFO_CUDA_DEVICE",
                         "gpuId, cudaId, pid, uuid TEXT, numMultiprocessors", nullptr, false},
    [KT_NSYS_STREAMS] = {"TARGET_INFO_CUDA_STREAM",
                         "streamId, hwId, vmId, processId, contextId, flag", "priority", false},
    [KT_NSYS_SYSTEM] = {"TARGET_INFO_SYSTEM_ENV", SETTING_COLUMNS, "globalVid", false},
    [KT_NSYS_START_TIME] = {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs, utcTime TEXT",
                            "localTime TEXT", false},
    [KT_NSYS_DETAILS] = {"ANALYSIS_DETAILS", "globalVid, duration, startTime, stopTime", nullptr,
                         false},
    [KT_NSYS_CAPTURE] = {"META_DATA_CAPTURE", SETTING_COLUMNS, nullptr, false},
    [KT_NSYS_EXPORT] = {"META_DATA_EXPORT", SETTING_COLUMNS, nullptr, false},
    [KT_OWN_PROCESSES] = {"KTRACE_PROCESSES", "globalPid, pid, rank, host TEXT, ending TEXT",
                          nullptr, false},
    [KT_OWN_STREAM_NAMES] = {"KTRACE_STREAM_NAMES", "globalPid, streamId, nameId", nullptr, false},
    [KT_OWN_LOSSES] = {"KTRACE_LOSSES",
                       "start, end, globalPid, kind TEXT, count, what TEXT, why TEXT", nullptr,
                       false},
    [KT_OWN_UNFINISHED] = {"KTRACE_UNFINISHED",
                           "kind TEXT, name TEXT, globalPid, correlationId, deviceId, streamId, "
                           "callStart, lastSeen",
                           nullptr, true},
    [KT_OWN_DELAYS] =
        {"KTRACE_DELAYS",
         "kind TEXT, operationId, globalPid, correlationId, waitedFor, delay_ns, cause TEXT",
         nullptr, true},
    [KT_OWN_BLOCKED] = {"KTRACE_BLOCKED",
                        "callId, globalTid, correlationId, waitedFor, blocked_ns, cause TEXT",
                        nullptr, true},
    [KT_OWN_IDLE] =
        {"KTRACE_IDLE",
         "start, end, globalPid, deviceId, endedBy, slowCall, startup, idle_ns, cause TEXT",
         nullptr, true},
};

/* One of nsys's numbers, and ktrace's for the same. */
struct meaning {
    int64_t id;
    const char *name, *label;
    uint32_t ours;
};

/* The first of each list stands for all others, and a nullptr name ends it. */
static const struct meaning copy_kinds[] = {
    {0, "CUDA_MEMCPY_KIND_UNKNOWN", "Unknown", 0},
    {1, "CUDA_MEMCPY_KIND_HTOD", "Host-to-Device", KT_HOST_TO_DEVICE},
    {2, "CUDA_MEMCPY_KIND_DTOH", "Device-to-Host", KT_DEVICE_TO_HOST},
    {8, "CUDA_MEMCPY_KIND_DTOD", "Device-to-Device", KT_DEVICE_TO_DEVICE},
    {9, "CUDA_MEMCPY_KIND_HTOH", "Host-to-Host", KT_HOST_TO_HOST},
    {10, "CUDA_MEMCPY_KIND_PTOP", "Peer-to-Peer", KT_PEER_TO_PEER},
    {},
};

static const struct meaning memory_kinds[] = {
    {7, "CUDA_MEMOPR_MEMORY_KIND_UNKNOWN", "Unknown", 0},
    {0, "CUDA_MEMOPR_MEMORY_KIND_PAGEABLE", "Pageable", KT_MEMORY_PAGEABLE},
    {1, "CUDA_MEMOPR_MEMORY_KIND_PINNED", "Pinned", KT_MEMORY_PINNED},
    {2, "CUDA_MEMOPR_MEMORY_KIND_DEVICE", "Device", KT_MEMORY_DEVICE},
    {4, "CUDA_MEMOPR_MEMORY_KIND_MANAGED", "Managed", KT_MEMORY_MANAGED},
    {},
};

static const struct meaning stream_flags[] = {
    {0, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_UNKNOWN", "Unknown stream type", 0},
    {1, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT", "Default stream", KT_STREAM_BLOCKING},
    {2, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING", "Non-blocking stream",
     KT_STREAM_NON_BLOCKING},
    {3, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL", "Null stream", KT_STREAM_LEGACY},
    {},
};

static const struct meaning overhead_types[] = {
    {1, "OVERHEAD_UNKNOWN", "Unknown", 0},
    {2, "OVERHEAD_DRIVER_COMPILER", "Driver JIT compiler (CUDA)", KT_OVERHEAD_JIT},
    {6, "OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING", "Runtime module loading (CUDA)",
     KT_OVERHEAD_MODULE_LOAD},
    {7, "OVERHEAD_LAZY_FUNCTION_LOADING", "Lazy function loading (CUDA)",
     KT_OVERHEAD_FUNCTION_LOAD},
    {8, "OVERHEAD_COMMAND_BUFFER_FULL", "Command buffer full (CUDA)", KT_OVERHEAD_QUEUE_FULL},
    {},
};

static const struct meaning sync_types[] = {
    {0, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_UNKNOWN", "Unknown", KT_ROLE_OTHER},
    {1, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE", "Event sync", KT_ROLE_EVENT_SYNC},
    {2, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT", "Stream wait sync",
     KT_ROLE_EVENT_WAIT},
    {3, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE", "Stream sync",
     KT_ROLE_STREAM_SYNC},
    {4, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE", "Context sync",
     KT_ROLE_DEVICE_SYNC},
    {},
};

static int64_t translate(const struct meaning *meanings, uint32_t ours)
{
    for (const struct meaning *meaning = meanings; meaning->name; meaning++)
        if (meaning->ours == ours)
            return meaning->id;
    return meanings->id;
}

int64_t kt_nsys_copy_kind(uint32_t direction)
{
    return translate(copy_kinds, direction);
}

int64_t kt_nsys_memory_kind(uint32_t memory)
{
    return translate(memory_kinds, memory);
}

int64_t kt_nsys_stream_flag(uint32_t stream_kind)
{
    return translate(stream_flags, stream_kind);
}

int64_t kt_nsys_overhead_type(uint32_t overhead)
{
    return translate(overhead_types, overhead);
}

int64_t kt_nsys_sync_type(enum kt_role role)
{
    return translate(sync_types, role);
}

static void add_meanings(struct kt_sheets *sheets, const char *name, const struct meaning *meaning)
{
    struct kt_sheet *sheet = kt_sheets_add(
        sheets, &(struct kt_sheet_layout){
                    .name = name, .columns = "id INTEGER PRIMARY KEY, name TEXT, label TEXT"});
    for (; meaning->name; meaning++)
        KT_SHEET_PUT(sheet, {meaning->id}, {.text = meaning->name}, {.text = meaning->label});
}

static struct kt_sheet *add_ledger(struct kt_sheets *sheets, struct kt_sheet_layout layout)
{
    struct kt_prose parts;
    kt_prose_begin(&parts);
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        kt_prose_add(&parts, "%s INTEGER DEFAULT 0, ", kt_export_part_name(cause).text);
    layout.late_columns = kt_prose_end(&parts);
    struct kt_sheet *sheet = kt_sheets_add(sheets, &layout);
    free(parts.text);
    return sheet;
}

void kt_nsys_tables_create(struct kt_sheets *sheets, struct kt_sheet *tables[KT_NSYS_TABLES])
{
    for (size_t i = 0; i < KT_NSYS_TABLES; i++)
        tables[i] =
            i < KT_OWN_DELAYS ? kt_sheets_add(sheets, &layouts[i]) : add_ledger(sheets, layouts[i]);
    add_meanings(sheets, "ENUM_CUDA_MEMCPY_OPER", copy_kinds);
    add_meanings(sheets, "ENUM_CUDA_MEM_KIND", memory_kinds);
    add_meanings(sheets, "ENUM_CUPTI_STREAM_TYPE", stream_flags);
    add_meanings(sheets, "ENUM_CUPTI_OVERHEAD_TYPE", overhead_types);
    add_meanings(sheets, "ENUM_CUPTI_SYNC_TYPE", sync_types);
}
