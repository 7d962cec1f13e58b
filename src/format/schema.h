#ifndef KT_SCHEMA_H
#define KT_SCHEMA_H

#include <stddef.h>
#include <string.h>

#include "ktrace/trace.h"

/* Which field of which record each column holds. Ids are never reused. */

enum kt_table_id {
    KT_TABLE_PROCESS = 1,
    KT_TABLE_GPUS = 2,
    KT_TABLE_LOSSES = 3,
    KT_TABLE_NAMES = 4,
    KT_TABLE_SHAPES = 5,
    KT_TABLE_EVENTS = 6,
};

enum kt_coding { KT_CODING_PLAIN = 1, KT_CODING_DELTA = 2, KT_CODING_TEXT = 3 };

#define KT_MAX_FIELDS 32
#define KT_MAX_RECORD_BYTES 128
#define KT_TABLE_HEADER_BYTES 8
#define KT_COLUMN_HEADER_BYTES 16

struct kt_field {
    uint16_t id;
    uint16_t offset;
    uint8_t bytes;
    uint8_t coding;
};

struct kt_schema {
    enum kt_table_id id;
    const struct kt_field *fields;
    size_t field_count;
    size_t record_bytes;
    /* Numbers are stored as their distance from this record's, so 0 always means unknown. */
    const void *unknown;
};

static inline uint64_t kt_field_load(const struct kt_field *field, const void *record)
{
    const char *at = (const char *)record + field->offset;
    uint32_t narrow;
    uint64_t wide;
    if (field->bytes == sizeof narrow) {
        memcpy(&narrow, at, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, at, sizeof wide);
    return wide;
}

struct kt_stored_name {
    const char *text;
    uint32_t id;
};

/* The part of an event that differs from row to row. */
struct kt_row {
    uint64_t gap;      /* Zigzag of the start minus the end of the row before. */
    uint64_t duration; /* Unknown for open work. */
    uint64_t correlation;
    uint64_t graph_node;
    uint64_t cuda_event;
    uint64_t bytes;
    uint64_t address;
    uint32_t stream;
    uint32_t channel;
    uint32_t shape;
};

/* The rest of it: the tail of a kt_event. */
#define KT_SHAPE_OFFSET offsetof(struct kt_event, local_bytes_total)
struct kt_shape {
    alignas(uint64_t) unsigned char bytes[sizeof(struct kt_event) - KT_SHAPE_OFFSET];
};

static inline void kt_shape_from_event(struct kt_shape *shape, const struct kt_event *event)
{
    memcpy(shape, (const char *)event + KT_SHAPE_OFFSET, sizeof *shape);
}

static inline void kt_shape_to_event(const struct kt_shape *shape, struct kt_event *event)
{
    memcpy((char *)event + KT_SHAPE_OFFSET, shape, sizeof *shape);
}

extern const struct kt_schema kt_process_schema; /* struct kt_process */
extern const struct kt_schema kt_gpu_schema;     /* struct kt_gpu */
extern const struct kt_schema kt_loss_schema;    /* struct kt_loss */
extern const struct kt_schema kt_name_schema;    /* struct kt_stored_name */
extern const struct kt_schema kt_shape_schema;   /* struct kt_shape */
extern const struct kt_schema kt_row_schema;     /* struct kt_row */

#endif /* KT_SCHEMA_H */
