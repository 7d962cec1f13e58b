#include "format/cursor.h"

#include <stdlib.h>

#include "format/bytes.h"

static bool load_shapes(struct kt_cursor *cursor, struct kt_table *table)
{
    cursor->shapes = calloc(table->rows + 1, sizeof *cursor->shapes);
    if (!cursor->shapes)
        return false;
    cursor->shape_count = kt_table_read(table, cursor->shapes, table->rows);
    for (size_t i = 0; i < cursor->shape_count; i++) {
        struct kt_event event = kt_unknown_event;
        kt_shape_to_event(&cursor->shapes[i], &event);
        if (!kt_origin_resolve(cursor->origin, &event))
            return false;
        kt_shape_from_event(&cursor->shapes[i], &event);
    }
    return true;
}

int kt_cursor_create(struct kt_cursor **cursor, struct kt_origin *origin, unsigned char *payload,
                     size_t length, int64_t first_ns)
{
    struct kt_cursor *made = *cursor = calloc(1, sizeof *made);
    if (!made) {
        free(payload);
        return -1;
    }
    made->origin = origin;
    made->payload = payload;
    made->start_ns = first_ns;
    made->last_end_ns = (uint64_t)first_ns;

    struct kt_table shapes;
    int result = kt_table_open(&shapes, &kt_shape_schema, payload, length) &&
                 kt_table_open(&made->table, &kt_row_schema, payload, length);
    if (result && !load_shapes(made, &shapes))
        result = -1;
    made->memory_bytes = sizeof *made + length + made->shape_count * sizeof *made->shapes;
    if (result <= 0) {
        kt_cursor_destroy(made);
        *cursor = nullptr;
    }
    return result;
}

void kt_cursor_destroy(struct kt_cursor *cursor)
{
    if (!cursor)
        return;
    free(cursor->payload);
    free(cursor->shapes);
    free(cursor);
}

int kt_cursor_advance(struct kt_cursor *cursor)
{
    if (++cursor->row >= cursor->row_count) {
        cursor->row = 0;
        cursor->row_count = kt_table_read(&cursor->table, cursor->rows, KT_COUNT(cursor->rows));
        if (cursor->row_count == 0)
            return 0;
    }
    const struct kt_row *row = &cursor->rows[cursor->row];
    bool is_open = row->duration == KT_UNKNOWN64;
    uint64_t start = cursor->last_end_ns + kt_unzigzag(row->gap);
    uint64_t end = is_open ? start : start + row->duration;
    if (row->shape >= cursor->shape_count || start < (uint64_t)cursor->start_ns || end < start ||
        end >= KT_MAX_TIME_NS)
        return -1;
    cursor->start_ns = (int64_t)start;
    cursor->end_ns = is_open ? KT_NO_TIME : (int64_t)end;
    cursor->last_end_ns = end;
    return 1;
}

void kt_cursor_copy_event(const struct kt_cursor *cursor, struct kt_event *event)
{
    const struct kt_row *row = &cursor->rows[cursor->row];
    event->start_ns = cursor->start_ns;
    event->end_ns = cursor->end_ns;
    event->correlation = row->correlation;
    event->graph_node = row->graph_node;
    event->cuda_event = row->cuda_event;
    event->bytes = row->bytes;
    event->address = row->address;
    event->stream = row->stream;
    event->channel = row->channel;
    kt_shape_to_event(&cursor->shapes[row->shape], event);
}
