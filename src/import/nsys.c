/* Turns the rows of an Nsight Systems SQLite export into events. */

#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "import/nsys_nvtx.h"
#include "import/nsys_session.h"

/* Every table of events is read with these first. */
#define HOST_COLUMNS "start", "end", "globalTid", "correlationId", "nameId"
#define DEVICE_COLUMNS                                                                             \
    "start", "end", "globalPid", "correlationId", "deviceId", "contextId", "streamId"
#define OPERATION_COLUMNS DEVICE_COLUMNS, "graphNodeId", "graphId"

enum { START, END, GLOBAL_ID, CORRELATION };
enum { NAME_ID = CORRELATION + 1, RETURN_VALUE };
enum { DEVICE = CORRELATION + 1, CONTEXT, STREAM, EVENT_ID };
enum { GRAPH_NODE = STREAM + 1, GRAPH, OWN_COLUMNS };

static const char *const overhead_columns[] = {HOST_COLUMNS, nullptr};
static const char *const text_columns[] = {"value", nullptr};
static const char *const api_columns[] = {"nameId", nullptr};
static const char *const call_columns[] = {HOST_COLUMNS, "returnValue", nullptr};
static const char *const note_columns[] = {DEVICE_COLUMNS, "eventId", nullptr};
static const char *const graph_columns[] = {OPERATION_COLUMNS, nullptr};

static const char *const transfer_columns[] = {
    OPERATION_COLUMNS, "bytes", "copyKind", "srcKind", "dstKind", "memKind", nullptr,
};
enum { BYTES = OWN_COLUMNS, COPY_KIND, SOURCE_KIND, TARGET_KIND, MEMSET_KIND };

static const char *const kernel_columns[] = {
    OPERATION_COLUMNS,
    "mangledName",
    "demangledName",
    "shortName",
    "gridX",
    "gridY",
    "gridZ",
    "blockX",
    "blockY",
    "blockZ",
    "clusterX",
    "clusterY",
    "clusterZ",
    "registersPerThread",
    "staticSharedMemory",
    "dynamicSharedMemory",
    "localMemoryPerThread",
    "localMemoryTotal",
    nullptr,
};
enum {
    NAMES = OWN_COLUMNS, /* Three, the best first. */
    GRID = NAMES + 3,
    BLOCK = GRID + 3,
    CLUSTER = BLOCK + 3,
    REGISTERS = CLUSTER + 3,
    STATIC_SHARED,
    DYNAMIC_SHARED,
    LOCAL_PER_THREAD,
    LOCAL_TOTAL,
};

/* What one text of StringIds means. */
struct name {
    uint32_t index;    /* In the catalog; unknown if the export lacks the text. */
    uint32_t overhead; /* As an overhead's title. */
    bool begins_capture;
    bool has_notes; /* As an API: other tables tell its stream or event. */
};

struct nsys {
    struct kt_staging staging;
    struct kt_nsys_session session;
    struct kt_map names; /* By whether it is an API's, and id. */
    uint64_t whole_graphs;
    bool has_captures;
};

/* Returns nullptr with the error filled. */
static const struct name *find_name(struct nsys *nsys, int64_t id, bool is_api)
{
    struct name *name = kt_map_get(&nsys->names, is_api, (uint64_t)id);
    if (name)
        return name;
    struct kt_word text;
    if (kt_database_look_up_text(nsys->session.database, id, &text) < 0)
        return nullptr;
    name = malloc(sizeof *name);
    if (!name || !kt_map_put(&nsys->names, is_api, (uint64_t)id, name)) {
        free(name);
        kt_fail_nomem(nsys->staging.err);
        return nullptr;
    }
    if (is_api)
        text = kt_word_without_api_version(text);
    *name = (struct name){
        .index = KT_UNKNOWN,
        .overhead = kt_word_to_overhead(text),
        .begins_capture = kt_word_contains(text, KT_BEGIN_CAPTURE),
        .has_notes = kt_word_contains(text, "Event") || kt_word_contains(text, "Synchronize") ||
                     kt_word_contains(text, "Query"),
    };
    if (text.length &&
        kt_staging_add_name(&nsys->staging, text.text, text.length, &name->index) < 0)
        return nullptr;
    return name;
}

static struct kt_event start_event(const struct kt_row *row, uint32_t kind)
{
    struct kt_event event = kt_unknown_event;
    event.kind = kind;
    event.start_ns = row->numbers[GLOBAL_ID] == KT_NO_TIME ? KT_NO_TIME : row->numbers[START];
    event.end_ns = row->numbers[END];
    event.correlation = kt_widen(row->numbers[CORRELATION]);
    if (kind == KT_CALL || kind == KT_OVERHEAD) {
        event.tid = kt_nsys_tid(row->numbers[GLOBAL_ID]);
    } else {
        event.device = kt_narrow(row->numbers[DEVICE]);
        event.context = kt_narrow(row->numbers[CONTEXT]);
        event.stream = kt_narrow(row->numbers[STREAM]);
    }
    return event;
}

static int look_for_capture_name(void *is_found, const struct kt_row *row)
{
    *(bool *)is_found |= kt_word_contains(row->texts[0], KT_BEGIN_CAPTURE);
    return 0;
}

static int look_for_captures(void *context, const struct kt_row *row)
{
    struct nsys *nsys = context;
    const struct name *api = find_name(nsys, row->numbers[0], true);
    nsys->has_captures |= api && api->begins_capture;
    return api ? 0 : -1;
}

/* Holding an event costs a sort, so most traces hold only the few calls that have notes. */
static int pass_on(struct nsys *nsys, const struct kt_event *event, bool has_notes)
{
    if (has_notes || nsys->has_captures)
        return kt_staging_hold(&nsys->staging, event);
    return kt_staging_emit(&nsys->staging, event);
}

static int read_call(void *context, const struct kt_row *row)
{
    struct nsys *nsys = context;
    struct kt_event call = start_event(row, KT_CALL);
    if (!kt_staging_admit(&nsys->staging, &call))
        return 0;
    const struct kt_nsys_process *process =
        kt_nsys_add_process(&nsys->session, row->numbers[GLOBAL_ID]);
    const struct name *api = process ? find_name(nsys, row->numbers[NAME_ID], true) : nullptr;
    if (!api)
        return -1;
    call.process = process->index;
    call.name = api->index;
    call.error = kt_narrow(row->numbers[RETURN_VALUE]);
    return pass_on(nsys, &call, api->has_notes);
}

static int emit_operation(struct nsys *nsys, const struct kt_row *row, struct kt_event *operation)
{
    if (!kt_staging_admit(&nsys->staging, operation))
        return 0;
    const struct kt_nsys_process *process =
        kt_nsys_add_process(&nsys->session, row->numbers[GLOBAL_ID]);
    if (!process || kt_nsys_resolve_gpu(&nsys->session, process, operation) < 0)
        return -1;
    operation->process = process->index;
    operation->stream_kind = kt_nsys_stream_kind(&nsys->session, process, operation->stream);
    if (row->numbers[GRAPH_NODE] > 0) {
        operation->graph_node = (uint64_t)row->numbers[GRAPH_NODE];
        /* CUPTI keeps a node's graph in the upper half of its id. */
        operation->graph = (uint32_t)(operation->graph_node >> 32);
    }
    if (row->numbers[GRAPH] > 0)
        operation->graph = kt_narrow(row->numbers[GRAPH]);
    return pass_on(nsys, operation, false);
}

static int read_kernel(void *context, const struct kt_row *row)
{
    struct nsys *nsys = context;
    const int64_t *numbers = row->numbers;
    struct kt_event kernel = start_event(row, KT_KERNEL);
    for (int column = NAMES; column < GRID && kernel.name == KT_UNKNOWN; column++) {
        const struct name *name = find_name(nsys, numbers[column], false);
        if (!name)
            return -1;
        kernel.name = name->index;
    }
    for (int axis = 0; axis < 3; axis++) {
        kernel.grid[axis] = kt_narrow(numbers[GRID + axis]);
        kernel.block[axis] = kt_narrow(numbers[BLOCK + axis]);
        if (numbers[CLUSTER] > 0)
            kernel.cluster[axis] = kt_narrow(numbers[CLUSTER + axis]);
    }
    kernel.registers = kt_narrow(numbers[REGISTERS]);
    kernel.static_shared_bytes = kt_narrow(numbers[STATIC_SHARED]);
    kernel.dynamic_shared_bytes = kt_narrow(numbers[DYNAMIC_SHARED]);
    kernel.local_bytes_per_thread = kt_narrow(numbers[LOCAL_PER_THREAD]);
    kernel.local_bytes_total = kt_widen(numbers[LOCAL_TOTAL]);
    return emit_operation(nsys, row, &kernel);
}

/* By default nsys times a graph as a whole. Left out, that time would pass for an idle GPU. */
static int read_graph(void *context, const struct kt_row *row)
{
    struct nsys *nsys = context;
    struct kt_event graph = start_event(row, KT_KERNEL);
    char name[32];
    int length = snprintf(name, sizeof name, "CUDA graph %u", kt_narrow(row->numbers[GRAPH]));
    if (kt_staging_add_name(&nsys->staging, name, (size_t)length, &graph.name) < 0)
        return -1;
    nsys->whole_graphs++;
    return emit_operation(nsys, row, &graph);
}

static uint32_t memory_kind(int64_t number)
{
    /* By the export's ENUM_CUDA_MEM_KIND. */
    static const uint32_t kinds[] = {
        KT_MEMORY_PAGEABLE, KT_MEMORY_PINNED, KT_MEMORY_DEVICE,  KT_MEMORY_DEVICE,
        KT_MEMORY_MANAGED,  KT_MEMORY_DEVICE, KT_MEMORY_MANAGED,
    };
    return kt_widen(number) < KT_COUNT(kinds) ? kinds[number] : 0;
}

static uint32_t copy_direction(int64_t number)
{
    /* By the export's ENUM_CUDA_MEMCPY_OPER. */
    static const uint32_t directions[] = {
        0,
        KT_HOST_TO_DEVICE,
        KT_DEVICE_TO_HOST,
        KT_HOST_TO_DEVICE,
        KT_DEVICE_TO_HOST,
        KT_DEVICE_TO_DEVICE,
        KT_DEVICE_TO_DEVICE,
        KT_DEVICE_TO_DEVICE,
        KT_DEVICE_TO_DEVICE,
        KT_HOST_TO_HOST,
        KT_PEER_TO_PEER,
        KT_HOST_TO_DEVICE,
        KT_DEVICE_TO_HOST,
        KT_DEVICE_TO_DEVICE,
    };
    return kt_widen(number) < KT_COUNT(directions) ? directions[number] : 0;
}

static int read_copy(void *context, const struct kt_row *row)
{
    struct kt_event copy = start_event(row, KT_COPY);
    copy.bytes = kt_widen(row->numbers[BYTES]);
    copy.direction = copy_direction(row->numbers[COPY_KIND]);
    copy.source_memory = memory_kind(row->numbers[SOURCE_KIND]);
    copy.target_memory = memory_kind(row->numbers[TARGET_KIND]);
    return emit_operation(context, row, &copy);
}

static int read_memset(void *context, const struct kt_row *row)
{
    struct kt_event fill = start_event(row, KT_MEMSET);
    fill.bytes = kt_widen(row->numbers[BYTES]);
    fill.target_memory = memory_kind(row->numbers[MEMSET_KIND]);
    return emit_operation(context, row, &fill);
}

static int read_note(void *context, const struct kt_row *row)
{
    struct nsys *nsys = context;
    const struct kt_nsys_process *process =
        kt_nsys_find_process(&nsys->session, row->numbers[GLOBAL_ID]);
    if (!process)
        return 0;
    struct kt_event note = start_event(row, 0);
    note.process = process->index;
    note.stream_kind = kt_nsys_stream_kind(&nsys->session, process, note.stream);
    if (row->numbers[EVENT_ID] != UINT32_MAX)
        note.cuda_event = kt_widen(row->numbers[EVENT_ID]);
    return kt_staging_note(&nsys->staging, &note);
}

static int emit_overhead(struct nsys *nsys, const struct kt_row *row, uint32_t usual_kind)
{
    /* nsys also has costs in shells and launchers, which never use CUDA. */
    const struct kt_nsys_process *process =
        kt_nsys_find_process(&nsys->session, row->numbers[GLOBAL_ID]);
    struct kt_event overhead = start_event(row, KT_OVERHEAD);
    if (!process || !kt_staging_admit(&nsys->staging, &overhead))
        return 0;
    const struct name *title = find_name(nsys, row->numbers[NAME_ID], false);
    if (!title)
        return -1;
    overhead.process = process->index;
    overhead.name = title->index;
    overhead.overhead = title->overhead ? title->overhead : usual_kind;
    if (overhead.correlation == 0)
        overhead.correlation = KT_UNKNOWN64;
    nsys->session.saw_queue_full |= overhead.overhead == KT_OVERHEAD_QUEUE_FULL;
    return kt_staging_emit(&nsys->staging, &overhead);
}

static int read_driver_overhead(void *context, const struct kt_row *row)
{
    return emit_overhead(context, row, 0);
}

static int read_profiler_overhead(void *context, const struct kt_row *row)
{
    return emit_overhead(context, row, KT_OVERHEAD_PROFILER);
}

static int emit_held(void *context, struct kt_event *event)
{
    return kt_staging_emit(context, event);
}

static int read_events(struct nsys *nsys)
{
    /* Calls and operations come first, since they tell which processes used CUDA. */
    static const struct {
        const char *name;
        const char *const *columns;
        int (*read)(void *context, const struct kt_row *row);
    } tables[] = {
        {"CUPTI_ACTIVITY_KIND_RUNTIME", api_columns, look_for_captures},
        {"CUPTI_ACTIVITY_KIND_RUNTIME", call_columns, read_call},
        {"CUPTI_ACTIVITY_KIND_KERNEL", kernel_columns, read_kernel},
        {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", graph_columns, read_graph},
        {"CUPTI_ACTIVITY_KIND_MEMCPY", transfer_columns, read_copy},
        {"CUPTI_ACTIVITY_KIND_MEMSET", transfer_columns, read_memset},
        {"CUPTI_ACTIVITY_KIND_CUDA_EVENT", note_columns, read_note},
        {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", note_columns, read_note},
        {"CUPTI_ACTIVITY_KIND_OVERHEAD", overhead_columns, read_driver_overhead},
        {"PROFILER_OVERHEAD", overhead_columns, read_profiler_overhead},
    };
    bool names_captures = false;
    if (kt_database_scan(nsys->session.database, "StringIds", text_columns, look_for_capture_name,
                         &names_captures) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(tables); i++) {
        if (tables[i].read == look_for_captures && !names_captures)
            continue;
        int found = kt_database_scan(nsys->session.database, tables[i].name, tables[i].columns,
                                     tables[i].read, nsys);
        if (found < 0)
            return -1;
        if (tables[i].read == read_driver_overhead)
            nsys->session.has_overhead_table = found;
    }
    return kt_staging_release(&nsys->staging, emit_held, &nsys->staging);
}

static int import_file(struct nsys *nsys, struct kt_database *database)
{
    struct kt_staging *staging = &nsys->staging;
    if (kt_nsys_session_init(&nsys->session, staging, database) < 0 || read_events(nsys) < 0)
        return -1;
    if (staging->emitted == 0)
        return kt_fail(staging->err, KT_ERR_FORMAT, "%s: not a usable Nsight Systems export: %s",
                       staging->import->path,
                       staging->skipped ? "none of its CUDA records can be read"
                                        : "it has no CUDA calls or GPU work: record with -t cuda");
    if (kt_nsys_read_nvtx(&nsys->session) < 0 || kt_nsys_session_finish(&nsys->session) < 0 ||
        kt_staging_add_loss(staging, "whole-graphs", nsys->whole_graphs, "graph launches",
                            "nsys timed each as a whole, so it counts as one kernel; for its "
                            "nodes, record with --cuda-graph-trace=node",
                            KT_UNKNOWN) < 0)
        return -1;
    return kt_staging_report_skipped(staging, KT_UNKNOWN);
}

int kt_import_nsys(const struct kt_import *import, struct kt_error *err)
{
    struct kt_database *database = kt_database_open(import, err);
    if (!database)
        return -1;
    struct nsys nsys = {};
    int status = kt_staging_init(&nsys.staging, import, err);
    if (status == 0)
        status = import_file(&nsys, database);
    kt_map_clear(&nsys.names, free);
    kt_nsys_session_clear(&nsys.session);
    kt_staging_clear(&nsys.staging);
    kt_database_close(database);
    return status;
}
