#include "format/batch.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/bytes.h"

#define SET_IN_SHAPE(shape, member, value)                                                         \
    memcpy((shape)->bytes + offsetof(struct kt_event, member) - KT_SHAPE_OFFSET,                   \
           &(uint32_t){value}, sizeof(uint32_t))

static bool has_shape(const struct kt_batch *batch, uint32_t index, const struct kt_shape *shape)
{
    return memcmp(batch->shapes[index].bytes, shape->bytes, sizeof shape->bytes) == 0;
}

/* Of the shape in the first free place, which it keeps if it is new. */
static uint32_t intern_shape(struct kt_batch *batch)
{
    const struct kt_shape *shape = &batch->shapes[batch->shape_count];
    const size_t mask = sizeof batch->shape_slots / sizeof batch->shape_slots[0] - 1;
    size_t slot = XXH3_64bits(shape, sizeof *shape) & mask;
    for (; batch->shape_slots[slot]; slot = (slot + 1) & mask)
        if (has_shape(batch, batch->shape_slots[slot] - 1U, shape))
            return batch->shape_slots[slot] - 1U;
    batch->successors[batch->shape_count] = 0;
    batch->shape_slots[slot] = (uint16_t)++batch->shape_count;
    return (uint32_t)batch->shape_count - 1;
}

/* Programs loop, so the shape that followed last time is tried before any hashing. */
static uint32_t find_shape(struct kt_batch *batch)
{
    if (batch->row_count == 0)
        return intern_shape(batch);
    uint16_t *successor = &batch->successors[batch->rows[batch->row_count - 1].shape];
    if (!has_shape(batch, *successor, &batch->shapes[batch->shape_count]))
        *successor = (uint16_t)intern_shape(batch);
    return *successor;
}

/* By start, and then outermost first. */
static int compare_rows(const void *left, const void *right)
{
    const struct kt_row *a = left, *b = right;
    if (a->gap != b->gap)
        return a->gap < b->gap ? -1 : 1;
    return (a->duration < b->duration) - (a->duration > b->duration);
}

void kt_batch_add(struct kt_batch *batch, const struct kt_event *event, uint32_t name,
                  uint32_t detail)
{
    struct kt_shape *shape = &batch->shapes[batch->shape_count];
    kt_shape_from_event(shape, event);
    SET_IN_SHAPE(shape, name, name);
    SET_IN_SHAPE(shape, detail, detail);
    SET_IN_SHAPE(shape, process, KT_UNKNOWN);
    SET_IN_SHAPE(shape, gpu, KT_UNKNOWN);
    uint32_t index = find_shape(batch);

    struct kt_row *row = &batch->rows[batch->row_count++];
    *row = (struct kt_row){
        .gap = (uint64_t)event->start_ns,
        .duration = event->end_ns == KT_NO_TIME       ? KT_UNKNOWN64
                    : event->end_ns > event->start_ns ? (uint64_t)(event->end_ns - event->start_ns)
                                                      : 0,
        .correlation = event->correlation,
        .graph_node = event->graph_node,
        .cuda_event = event->cuda_event,
        .bytes = event->bytes,
        .address = event->address,
        .stream = event->stream,
        .channel = event->channel,
        .shape = index,
    };
    if (row != batch->rows && compare_rows(row - 1, row) > 0)
        batch->unsorted = true;
}

uint64_t kt_batch_fingerprint(const struct kt_batch *batch)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < batch->row_count; i++) {
        const struct kt_row *row = &batch->rows[i];
        struct kt_event event;
        kt_shape_to_event(&batch->shapes[row->shape], &event);
        /* A range has no correlation id, and only its start tells it from the next of its name. */
        uint64_t identity = event.kind == KT_RANGE ? row->gap : row->correlation;
        sum += XXH3_64bits_withSeed(&batch->shapes[row->shape], sizeof(struct kt_shape),
                                    identity + (row->graph_node << 20));
    }
    return sum;
}

void kt_batch_encode(struct kt_batch *batch, struct kt_encoder *encoder,
                     struct kt_chunk_header *header)
{
    if (batch->row_count == 0)
        return;
    if (batch->unsorted)
        qsort(batch->rows, batch->row_count, sizeof batch->rows[0], compare_rows);

    uint64_t first = batch->rows[0].gap, end = first, last = first;
    for (size_t i = 0; i < batch->row_count; i++) {
        struct kt_row *row = &batch->rows[i];
        uint64_t start = row->gap;
        row->gap = kt_zigzag(start - end);
        end = start + (row->duration == KT_UNKNOWN64 ? 0 : row->duration);
        last = end > last ? end : last;
    }
    header->first_ns = (int64_t)first;
    header->last_ns = (int64_t)last;
    kt_encoder_add_table(encoder, &kt_shape_schema, batch->shapes, batch->shape_count);
    kt_encoder_add_table(encoder, &kt_row_schema, batch->rows, batch->row_count);
    kt_batch_clear(batch);
}

void kt_batch_clear(struct kt_batch *batch)
{
    if (batch->shape_count)
        memset(batch->shape_slots, 0, sizeof batch->shape_slots);
    batch->row_count = batch->shape_count = 0;
    batch->unsorted = false;
}
