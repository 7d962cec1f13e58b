#ifndef KT_BATCH_H
#define KT_BATCH_H

#include "format/encoder.h"

/* The events that wait for one chunk. All zeros is an empty batch. */
struct kt_batch {
    size_t row_count;
    size_t shape_count;
    bool unsorted;
    uint16_t shape_slots[2 * KT_ENCODER_ROWS]; /* A hash table of 1 + the shape's index. */
    uint16_t successors[KT_ENCODER_ROWS]; /* Of each shape, the one that came next last time. */
    struct kt_row rows[KT_ENCODER_ROWS];  /* Until they are encoded, `gap` holds the start. */
    struct kt_shape shapes[KT_ENCODER_ROWS];
};

static inline bool kt_batch_is_full(const struct kt_batch *batch)
{
    return batch->row_count == KT_ENCODER_ROWS;
}

/* The batch must have room. `name` and `detail` are the writer's ids for the event's. */
void kt_batch_add(struct kt_batch *batch, const struct kt_event *event, uint32_t name,
                  uint32_t detail);

/* Tells apart sets of open work, whatever their order and the time of asking. */
uint64_t kt_batch_fingerprint(const struct kt_batch *batch);

/* Moves the events into the encoder, and sets the header's time bounds if there are any. */
void kt_batch_encode(struct kt_batch *batch, struct kt_encoder *encoder,
                     struct kt_chunk_header *header);

void kt_batch_clear(struct kt_batch *batch);

#endif /* KT_BATCH_H */
