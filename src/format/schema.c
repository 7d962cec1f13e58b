#include "format/schema.h"

/* Shapes are compared as bytes, so they may have no padding. */
static_assert(sizeof(struct kt_shape) == 8 + 30 * 4, "kt_event's shape has padding");

// clang-format off
#define FIELD(id, type, member, coding) \
    {id, offsetof(struct type, member), sizeof(((struct type *)0)->member), coding}
#define NUMBER(id, type, member) FIELD(id, type, member, KT_CODING_PLAIN)
#define DELTA(id, type, member) FIELD(id, type, member, KT_CODING_DELTA)
#define TEXT(id, type, member) {id, offsetof(struct type, member), 0, KT_CODING_TEXT}
#define SHAPE(id, member) \
    {id, offsetof(struct kt_event, member) - KT_SHAPE_OFFSET, \
     sizeof(kt_unknown_event.member), KT_CODING_PLAIN}
#define SCHEMA(name, id, fields, type, unknown) \
    static_assert(sizeof(fields) / sizeof((fields)[0]) <= KT_MAX_FIELDS, "too many fields"); \
    static_assert(sizeof(struct type) <= KT_MAX_RECORD_BYTES, "too large a record"); \
    const struct kt_schema name = \
        {id, fields, sizeof(fields) / sizeof((fields)[0]), sizeof(struct type), unknown}

static const struct kt_field process_fields[] = {
    TEXT(1, kt_process, host),
    TEXT(2, kt_process, command),
    TEXT(3, kt_process, environment),
    TEXT(4, kt_process, ending),
    NUMBER(5, kt_process, start_ns),
    NUMBER(6, kt_process, max_file_bytes),
    NUMBER(7, kt_process, pid),
    NUMBER(8, kt_process, rank),
    NUMBER(9, kt_process, driver_version),
    NUMBER(10, kt_process, cupti_version),
    NUMBER(11, kt_process, flags),
};
SCHEMA(kt_process_schema, KT_TABLE_PROCESS, process_fields, kt_process, &kt_unknown_process);

static const struct kt_field gpu_fields[] = {
    NUMBER(1, kt_gpu, device),
    TEXT(2, kt_gpu, name),
    TEXT(3, kt_gpu, uuid),
    NUMBER(4, kt_gpu, memory_bytes),
    NUMBER(5, kt_gpu, compute_major),
    NUMBER(6, kt_gpu, compute_minor),
    NUMBER(7, kt_gpu, sm_count),
    NUMBER(8, kt_gpu, threads_per_sm),
    NUMBER(9, kt_gpu, blocks_per_sm),
    NUMBER(10, kt_gpu, registers_per_sm),
    NUMBER(11, kt_gpu, shared_bytes_per_sm),
    NUMBER(12, kt_gpu, threads_per_block),
    NUMBER(13, kt_gpu, shared_bytes_per_block),
    NUMBER(14, kt_gpu, warp_size),
};
SCHEMA(kt_gpu_schema, KT_TABLE_GPUS, gpu_fields, kt_gpu, &kt_unknown_gpu);

static const struct kt_field loss_fields[] = {
    TEXT(1, kt_loss, kind),
    TEXT(2, kt_loss, what),
    TEXT(3, kt_loss, why),
    NUMBER(4, kt_loss, count),
    NUMBER(5, kt_loss, from_ns),
    NUMBER(6, kt_loss, to_ns),
};
SCHEMA(kt_loss_schema, KT_TABLE_LOSSES, loss_fields, kt_loss, &kt_unknown_loss);

static const struct kt_stored_name unknown_name = {.id = KT_UNKNOWN};
static const struct kt_field name_fields[] = {
    DELTA(1, kt_stored_name, id),
    TEXT(2, kt_stored_name, text),
};
SCHEMA(kt_name_schema, KT_TABLE_NAMES, name_fields, kt_stored_name, &unknown_name);

static const struct kt_field shape_fields[] = {
    SHAPE(1, kind),
    SHAPE(2, name),
    SHAPE(3, tid),
    SHAPE(4, error),
    SHAPE(5, flags),
    SHAPE(6, device),
    SHAPE(7, context),
    SHAPE(8, stream_kind),
    SHAPE(9, graph),
    SHAPE(10, grid[0]),
    SHAPE(11, grid[1]),
    SHAPE(12, grid[2]),
    SHAPE(13, block[0]),
    SHAPE(14, block[1]),
    SHAPE(15, block[2]),
    SHAPE(16, cluster[0]),
    SHAPE(17, cluster[1]),
    SHAPE(18, cluster[2]),
    SHAPE(19, registers),
    SHAPE(20, static_shared_bytes),
    SHAPE(21, dynamic_shared_bytes),
    SHAPE(22, local_bytes_per_thread),
    SHAPE(23, local_bytes_total),
    SHAPE(24, direction),
    SHAPE(25, source_memory),
    SHAPE(26, target_memory),
    SHAPE(27, overhead),
    SHAPE(28, detail),
    SHAPE(29, blocks_per_sm),
};
SCHEMA(kt_shape_schema, KT_TABLE_SHAPES, shape_fields, kt_shape,
       &kt_unknown_event.local_bytes_total);

static const struct kt_row unknown_row = {
    .duration = KT_UNKNOWN64,
    .correlation = KT_UNKNOWN64,
    .graph_node = KT_UNKNOWN64,
    .cuda_event = KT_UNKNOWN64,
    .bytes = KT_UNKNOWN64,
    .address = KT_UNKNOWN64,
    .stream = KT_UNKNOWN,
    .channel = KT_UNKNOWN,
};
static const struct kt_field row_fields[] = {
    NUMBER(1, kt_row, shape),
    NUMBER(2, kt_row, gap),
    NUMBER(3, kt_row, duration),
    DELTA(4, kt_row, correlation),
    NUMBER(5, kt_row, stream),
    NUMBER(6, kt_row, channel),
    DELTA(7, kt_row, graph_node),
    NUMBER(8, kt_row, cuda_event),
    NUMBER(9, kt_row, bytes),
    NUMBER(10, kt_row, address),
};
SCHEMA(kt_row_schema, KT_TABLE_EVENTS, row_fields, kt_row, &unknown_row);
// clang-format on
