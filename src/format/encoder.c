#include "format/encoder.h"

#include <zstd.h>

#include "format/bytes.h"
#include "format/pages.h"

/* A byte plane gets its own zstd block, and so its own Huffman code, if it is long enough to pay
 * for one. */
enum { OWN_BLOCK_ROWS = 200, MAX_BLOCKS = 2 * KT_MAX_FIELDS * 8, WINDOW_LOG = 17 };

struct kt_encoder {
    ZSTD_CCtx *zstd;
    size_t used;
    bool overflowed;
    size_t block_count;
    size_t block_ends[MAX_BLOCKS];
    uint64_t values[KT_ENCODER_ROWS];
    unsigned char payload[KT_ENCODER_BYTES];
    unsigned char chunk[KT_CHUNK_HEADER_BYTES + ZSTD_COMPRESSBOUND(KT_ENCODER_BYTES)];
};

/* Returns the compressed length, or 0 on failure. */
static size_t compress_payload(struct kt_encoder *encoder)
{
    ZSTD_outBuffer out = {encoder->chunk + KT_CHUNK_HEADER_BYTES,
                          sizeof encoder->chunk - KT_CHUNK_HEADER_BYTES, 0};
    ZSTD_inBuffer in = {encoder->payload, 0, 0};
    ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);
    /* The empty first step hides the size from zstd, which would else resize its memory to suit. */
    if (ZSTD_isError(ZSTD_compressStream2(encoder->zstd, &out, &in, ZSTD_e_continue)))
        return 0;
    for (size_t i = 0; i < encoder->block_count; i++) {
        in.size = encoder->block_ends[i];
        if (ZSTD_compressStream2(encoder->zstd, &out, &in, ZSTD_e_flush) != 0)
            return 0;
    }
    in.size = encoder->used;
    return ZSTD_compressStream2(encoder->zstd, &out, &in, ZSTD_e_end) == 0 ? out.pos : 0;
}

struct kt_encoder *kt_encoder_create(void)
{
    struct kt_encoder *encoder = kt_pages_create(sizeof *encoder);
    if (!encoder)
        return nullptr;
    encoder->zstd = ZSTD_createCCtx();
    if (encoder->zstd) {
        ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, WINDOW_LOG);
        if (compress_payload(encoder)) /* Makes zstd allocate now. */
            return encoder;
    }
    kt_encoder_destroy(encoder);
    return nullptr;
}

void kt_encoder_destroy(struct kt_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->zstd);
    kt_pages_destroy(encoder, sizeof *encoder);
}

static unsigned char *reserve(struct kt_encoder *encoder, size_t length)
{
    if (length > sizeof encoder->payload - encoder->used) {
        encoder->overflowed = true;
        return nullptr;
    }
    encoder->used += length;
    return encoder->payload + encoder->used - length;
}

/* Returns where the column's data goes. */
static unsigned char *add_column(struct kt_encoder *encoder, const struct kt_field *field,
                                 unsigned width, size_t length, uint64_t base)
{
    unsigned char *header = reserve(encoder, KT_COLUMN_HEADER_BYTES + length);
    if (!header)
        return nullptr;
    kt_put_le(header, field->id, 2);
    header[2] = field->coding;
    header[3] = (unsigned char)width;
    kt_put_le(header + 4, length, 4);
    kt_put_le(header + 8, base, 8);
    return header + KT_COLUMN_HEADER_BYTES;
}

static const char *text_at(const struct kt_schema *schema, const struct kt_field *field,
                           const char *records, size_t row)
{
    const char *text;
    memcpy(&text, records + row * schema->record_bytes + field->offset, sizeof text);
    return text ? text : "";
}

static bool add_texts(struct kt_encoder *encoder, const struct kt_schema *schema,
                      const struct kt_field *field, const char *records, size_t rows)
{
    size_t length = 0;
    for (size_t row = 0; row < rows; row++)
        length += strlen(text_at(schema, field, records, row));
    char *out = length ? (char *)add_column(encoder, field, 0, length + rows, 0) : nullptr;
    if (!out)
        return false;
    for (size_t row = 0; row < rows; row++)
        out = stpcpy(out, text_at(schema, field, records, row)) + 1;
    return true;
}

/* Sets the bits in which any record differs from the first. */
static void find_differences(const unsigned char *records, size_t rows, size_t record_bytes,
                             unsigned char *restrict differences)
{
    for (size_t row = 1; row < rows; row++)
        for (size_t i = 0; i < record_bytes; i++)
            differences[i] |= records[row * record_bytes + i] ^ records[i];
}

static bool add_numbers(struct kt_encoder *encoder, const struct kt_schema *schema,
                        const struct kt_field *field, const char *records, size_t rows)
{
    uint64_t *values = encoder->values;
    const uint64_t unknown = kt_field_load(field, schema->unknown);
    const uint64_t mask = field->bytes == 4 ? UINT32_MAX : UINT64_MAX;
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t value = kt_field_load(field, records + row * schema->record_bytes);
        values[row] = value = (value - unknown) & mask;
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    if (most == 0)
        return false;

    uint64_t base = least, bits = most - least, bias = least;
    if (field->coding == KT_CODING_DELTA) {
        uint64_t previous = base = values[0];
        bits = bias = 0;
        for (size_t row = 0; row < rows; row++) {
            uint64_t value = values[row];
            bits |= values[row] = kt_zigzag(value - previous);
            previous = value;
        }
    }
    unsigned width = bits ? (unsigned)(71 - __builtin_clzll(bits)) / 8 : 0;
    unsigned char *out = add_column(encoder, field, width, width * rows, base);
    if (!out)
        return false;
    for (unsigned plane = 0; plane < width; plane++, out += rows) {
        for (size_t row = 0; row < rows; row++)
            out[row] = (unsigned char)((values[row] - bias) >> (8 * plane));
        if (rows >= OWN_BLOCK_ROWS && encoder->block_count < MAX_BLOCKS)
            encoder->block_ends[encoder->block_count++] = (size_t)(out + rows - encoder->payload);
    }
    return true;
}

void kt_encoder_add_table(struct kt_encoder *encoder, const struct kt_schema *schema,
                          const void *records, size_t rows)
{
    encoder->overflowed |= rows > KT_ENCODER_ROWS;
    if (rows == 0 || encoder->overflowed)
        return;
    unsigned char *header = reserve(encoder, KT_TABLE_HEADER_BYTES);
    if (!header)
        return;
    unsigned char differences[KT_MAX_RECORD_BYTES] = {};
    find_differences(records, rows, schema->record_bytes, differences);
    unsigned columns = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct kt_field *field = &schema->fields[i];
        if (field->coding == KT_CODING_TEXT)
            columns += add_texts(encoder, schema, field, records, rows);
        else /* A constant column takes no bytes, so one row stands for all. */
            columns += add_numbers(encoder, schema, field, records,
                                   kt_field_load(field, differences) ? rows : 1);
    }
    kt_put_le(header, schema->id, 2);
    kt_put_le(header + 2, columns, 2);
    kt_put_le(header + 4, rows, 4);
}

const void *kt_encoder_finish(struct kt_encoder *encoder, struct kt_chunk_header *header,
                              size_t *length)
{
    size_t expanded = encoder->used;
    size_t stored = expanded ? compress_payload(encoder) : 0;
    bool failed = encoder->overflowed || (expanded && !stored);
    encoder->used = encoder->block_count = 0;
    encoder->overflowed = false;
    if (failed)
        return nullptr;

    header->stored_bytes = (uint32_t)stored;
    header->expanded_bytes = (uint32_t)expanded;
    header->payload_checksum = kt_chunk_checksum(encoder->chunk + KT_CHUNK_HEADER_BYTES, stored);
    kt_chunk_encode_header(header, encoder->chunk);
    *length = KT_CHUNK_HEADER_BYTES + stored;
    return encoder->chunk;
}
