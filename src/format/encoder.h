#ifndef KT_ENCODER_H
#define KT_ENCODER_H

#include "format/chunk.h"
#include "format/schema.h"

/* What one chunk of ours holds at most. Readers accept more. */
#define KT_ENCODER_ROWS 8192
#define KT_ENCODER_BYTES (2U << 20)

/* Builds one chunk at a time out of tables of records. */
struct kt_encoder;

/* Takes all the memory that it will need. Returns nullptr if there is none. */
struct kt_encoder *kt_encoder_create(void);
void kt_encoder_destroy(struct kt_encoder *encoder);

void kt_encoder_add_table(struct kt_encoder *encoder, const struct kt_schema *schema,
                          const void *records, size_t rows);

/* Compresses the tables added since the last call, and fills in the header's sizes and checksum.
 * The chunk is valid until the next call. Returns nullptr if the tables did not fit. */
const void *kt_encoder_finish(struct kt_encoder *encoder, struct kt_chunk_header *header,
                              size_t *length);

#endif /* KT_ENCODER_H */
