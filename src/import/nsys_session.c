#include "import/nsys_session.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "import/nsys_capture.h"

/* A global id is a machine's number, then 24 bits of pid, then 24 bits of tid. */
#define ID_BITS 24
#define ID_MASK ((1U << ID_BITS) - 1)

#define FIRST_DRIVER_WITH_QUEUE_FULL 12040

struct gpu {
    struct kt_gpu facts;
    uint32_t index; /* In the catalog, once an operation has used it. */
};

/* Stores a copy of a value, in place of any earlier one. Returns it, or nullptr. */
static void *store(struct kt_nsys_session *session, struct kt_map *map, uint64_t scope,
                   uint64_t key, const void *value, size_t bytes)
{
    void *copy = kt_map_get(map, scope, key);
    if (!copy) {
        copy = malloc(bytes);
        if (!copy || !kt_map_put(map, scope, key, copy)) {
            free(copy);
            kt_fail_nomem(session->staging->err);
            return nullptr;
        }
    }
    return memcpy(copy, value, bytes);
}

static int store_number(struct kt_nsys_session *session, struct kt_map *map, int64_t pid,
                        int64_t key, uint32_t number)
{
    return store(session, map, (uint64_t)pid, (uint64_t)key, &number, sizeof number) ? 0 : -1;
}

static const char *const gpu_columns[] = {
    "id",
    "cuDevice",
    "name",
    "uuid",
    "totalMemory",
    "computeMajor",
    "computeMinor",
    "smCount",
    "maxWarpsPerSm",
    "threadsPerWarp",
    "maxBlocksPerSm",
    "maxRegistersPerSm",
    "maxShmemPerSm",
    "maxThreadsPerBlock",
    "maxShmemPerBlock",
    nullptr,
};

enum {
    GPU_ID,
    GPU_CUDA_NUMBER,
    GPU_NAME,
    GPU_UUID,
    GPU_MEMORY,
    GPU_MAJOR,
    GPU_MINOR,
    GPU_SMS,
    GPU_WARPS_PER_SM,
    GPU_WARP_SIZE,
    GPU_BLOCKS_PER_SM,
    GPU_REGISTERS_PER_SM,
    GPU_SHARED_PER_SM,
    GPU_THREADS_PER_BLOCK,
    GPU_SHARED_PER_BLOCK,
};

static int read_gpu(void *context, const struct kt_row *row)
{
    struct kt_nsys_session *session = context;
    const int64_t *numbers = row->numbers;
    uint32_t id = kt_narrow(numbers[GPU_ID]);
    uint32_t cuda_number = kt_narrow(numbers[GPU_CUDA_NUMBER]);
    if (id >= KT_MAX_IMPORTED_DEVICES)
        return 0;

    struct gpu gpu = {kt_unknown_gpu, KT_UNKNOWN};
    struct kt_gpu *facts = &gpu.facts;
    facts->memory_bytes = kt_widen(numbers[GPU_MEMORY]);
    facts->compute_major = kt_narrow(numbers[GPU_MAJOR]);
    facts->compute_minor = kt_narrow(numbers[GPU_MINOR]);
    facts->sm_count = kt_narrow(numbers[GPU_SMS]);
    facts->warp_size = kt_narrow(numbers[GPU_WARP_SIZE]);
    facts->blocks_per_sm = kt_narrow(numbers[GPU_BLOCKS_PER_SM]);
    facts->registers_per_sm = kt_narrow(numbers[GPU_REGISTERS_PER_SM]);
    facts->shared_bytes_per_sm = kt_narrow(numbers[GPU_SHARED_PER_SM]);
    facts->threads_per_block = kt_narrow(numbers[GPU_THREADS_PER_BLOCK]);
    facts->shared_bytes_per_block = kt_narrow(numbers[GPU_SHARED_PER_BLOCK]);
    if (ckd_mul(&facts->threads_per_sm, numbers[GPU_WARPS_PER_SM], numbers[GPU_WARP_SIZE]))
        facts->threads_per_sm = KT_UNKNOWN;

    struct kt_word name = row->texts[GPU_NAME];
    struct kt_word uuid = row->texts[GPU_UUID];
    if (kt_staging_keep_text(session->staging, name.text, name.length, &facts->name) < 0 ||
        kt_staging_keep_text(session->staging, uuid.text, uuid.length, &facts->uuid) < 0)
        return -1;
    if (!store(session, &session->gpus, 0, id, &gpu, sizeof gpu))
        return -1;
    /* A GPU that the program could not see has no CUDA limits, and a CUDA number of 0. */
    if (cuda_number == KT_UNKNOWN || facts->compute_major == 0)
        return 0;
    return store_number(session, &session->gpu_ids, KT_UNKNOWN, cuda_number, id);
}

static int read_gpu_id(void *context, const struct kt_row *row)
{
    struct kt_nsys_session *session = context;
    uint32_t id = kt_narrow(row->numbers[2]);
    if (id == KT_UNKNOWN)
        return 0;
    return store_number(session, &session->gpu_ids, row->numbers[0], row->numbers[1], id);
}

static int read_stream(void *context, const struct kt_row *row)
{
    /* By CUpti_ActivityStreamFlag. */
    static const uint32_t kinds[] = {0, KT_STREAM_BLOCKING, KT_STREAM_NON_BLOCKING,
                                     KT_STREAM_LEGACY};
    struct kt_nsys_session *session = context;
    uint32_t flag = kt_narrow(row->numbers[2]);
    return store_number(session, &session->stream_kinds, row->numbers[0], row->numbers[1],
                        flag < KT_COUNT(kinds) ? kinds[flag] : 0);
}

static int read_null_stream(void *context, const struct kt_row *row)
{
    struct kt_nsys_session *session = context;
    return store_number(session, &session->stream_kinds, row->numbers[0], row->numbers[1],
                        KT_STREAM_LEGACY);
}

int kt_nsys_session_init(struct kt_nsys_session *session, struct kt_staging *staging,
                         struct kt_database *database)
{
    static const char *const gpu_id_columns[] = {"pid", "cudaId", "gpuId", nullptr};
    static const char *const stream_columns[] = {"processId", "streamId", "flag", nullptr};
    static const char *const context_columns[] = {"processId", "nullStreamId", nullptr};

    *session = (struct kt_nsys_session){
        .staging = staging, .database = database, .common = kt_unknown_process};
    session->common.recorder = "nsys";
    session->common.ending = KT_IMPORTED_ENDING;
    if (kt_nsys_read_capture(database, staging, &session->common) < 0 ||
        kt_database_scan(database, "TARGET_INFO_GPU", gpu_columns, read_gpu, session) < 0 ||
        kt_database_scan(database, "TARGET_INFO_CUDA_DEVICE", gpu_id_columns, read_gpu_id,
                         session) < 0 ||
        kt_database_scan(database, "TARGET_INFO_CUDA_STREAM", stream_columns, read_stream,
                         session) < 0 ||
        kt_database_scan(database, "TARGET_INFO_CUDA_NULL_STREAM", stream_columns, read_null_stream,
                         session) < 0 ||
        kt_database_scan(database, "TARGET_INFO_CUDA_CONTEXT_INFO", context_columns,
                         read_null_stream, session) < 0)
        return -1;
    return 0;
}

void kt_nsys_session_clear(struct kt_nsys_session *session)
{
    free(session->in_order.items);
    kt_map_clear(&session->processes, free);
    kt_map_clear(&session->gpus, free);
    kt_map_clear(&session->gpu_ids, free);
    kt_map_clear(&session->stream_kinds, free);
}

uint32_t kt_nsys_tid(int64_t global_tid)
{
    return (uint32_t)global_tid & ID_MASK;
}

struct kt_nsys_process *kt_nsys_find_process(const struct kt_nsys_session *session,
                                             int64_t global_id)
{
    return kt_map_get(&session->processes, 0, (uint64_t)global_id >> ID_BITS);
}

struct kt_nsys_process *kt_nsys_add_process(struct kt_nsys_session *session, int64_t global_id)
{
    struct kt_nsys_process *known = kt_nsys_find_process(session, global_id);
    if (known)
        return known;
    const struct kt_import *import = session->staging->import;
    if (session->processes.count == KT_MAX_NSYS_PROCESSES) {
        kt_fail(session->staging->err, KT_ERR_FORMAT, "%s: more than %d processes", import->path,
                KT_MAX_NSYS_PROCESSES);
        return nullptr;
    }
    uint64_t key = (uint64_t)global_id >> ID_BITS;
    struct kt_nsys_process process = {
        .index = kt_catalog_add_process(import->catalog, &session->common),
        .pid = (uint32_t)key & ID_MASK,
    };
    if (process.index == KT_UNKNOWN) {
        kt_fail_nomem(session->staging->err);
        return nullptr;
    }
    struct kt_nsys_process *added =
        store(session, &session->processes, 0, key, &process, sizeof process);
    if (added && !KT_PUSH(session->in_order, added)) {
        kt_fail_nomem(session->staging->err);
        return nullptr;
    }
    return added;
}

int kt_nsys_resolve_gpu(struct kt_nsys_session *session, const struct kt_nsys_process *process,
                        struct kt_event *operation)
{
    /* Processes can number GPUs differently; an older export has one numbering, or none. */
    const uint32_t *mapped = kt_map_get(&session->gpu_ids, process->pid, operation->device);
    if (!mapped)
        mapped = kt_map_get(&session->gpu_ids, KT_UNKNOWN, operation->device);
    uint32_t id = mapped ? *mapped : operation->device;

    struct gpu *gpu = kt_map_get(&session->gpus, 0, id);
    if (!gpu)
        gpu = store(session, &session->gpus, 0, id, &(struct gpu){kt_unknown_gpu, KT_UNKNOWN},
                    sizeof *gpu);
    if (!gpu)
        return -1;
    if (gpu->index == KT_UNKNOWN) {
        gpu->facts.device = operation->device;
        gpu->index = kt_catalog_add_gpu(session->staging->import->catalog, &gpu->facts);
    }
    operation->gpu = gpu->index;
    return gpu->index == KT_UNKNOWN ? kt_fail_nomem(session->staging->err) : 0;
}

uint32_t kt_nsys_stream_kind(const struct kt_nsys_session *session,
                             const struct kt_nsys_process *process, uint32_t stream)
{
    const uint32_t *kind = kt_map_get(&session->stream_kinds, process->pid, stream);
    return kind ? *kind : 0;
}

static int read_process_name(void *context, const struct kt_row *row)
{
    struct kt_nsys_session *session = context;
    struct kt_nsys_process *process = kt_nsys_find_process(session, row->numbers[0]);
    if (!process)
        return 0;
    return kt_staging_keep_text(session->staging, row->texts[1].text, row->texts[1].length,
                                &process->name);
}

static int read_diagnostic(void *context, const struct kt_row *row)
{
    static const struct kt_meaning admissions[] = {
        {KT_WORD("CUPTI events might be missing"), true},
        {KT_WORD("incomplete CUPTI events dropped"), true},
        {KT_WORD("Not all CUDA events might have been collected"), true},
        {KT_WORD(""), false},
    };
    struct kt_nsys_process *process = kt_nsys_find_process(context, row->numbers[0]);
    if (process && kt_word_search(row->texts[1], admissions))
        process->may_lack_records = true;
    return 0;
}

static int finish_process(struct kt_nsys_session *session, const struct kt_nsys_process *process)
{
    struct kt_process facts = session->common;
    facts.pid = process->pid;
    if (!facts.command)
        facts.command = process->name;
    if (!kt_catalog_update_process(session->staging->import->catalog, process->index, &facts))
        return kt_fail_nomem(session->staging->err);
    return kt_staging_add_loss(session->staging, "dropped",
                               process->may_lack_records ? KT_UNKNOWN64 : 0, "records",
                               "nsys warned that it may have missed some", process->index);
}

int kt_nsys_session_finish(struct kt_nsys_session *session)
{
    static const char *const process_columns[] = {"globalPid", "name", nullptr};
    static const char *const diagnostic_columns[] = {"globalPid", "text", nullptr};
    struct kt_database *database = session->database;
    if (kt_database_scan(database, "PROCESSES", process_columns, read_process_name, session) < 0 ||
        kt_database_scan(database, "DIAGNOSTIC_EVENT", diagnostic_columns, read_diagnostic,
                         session) < 0)
        return -1;

    struct kt_process *common = &session->common;
    common->end_ns = session->staging->last_ns;
    /* The rank is that of the process which nsys started, not of several below it. */
    if (session->processes.count > 1)
        common->rank = KT_UNKNOWN;
    bool driver_tells = common->driver_version != KT_UNKNOWN &&
                        common->driver_version >= FIRST_DRIVER_WITH_QUEUE_FULL;
    if (session->saw_queue_full || (session->has_overhead_table && driver_tells))
        common->flags |= KT_RECORDS_QUEUE_FULL;

    for (size_t i = 0; i < session->in_order.count; i++)
        if (finish_process(session, session->in_order.items[i]) < 0)
            return -1;
    return 0;
}
