#include "format/table.h"

#include "format/bytes.h"
#include "format/chunk.h"

enum { STRIDE_ROWS = 128 };

static bool holds_texts(const unsigned char *data, size_t length, size_t rows)
{
    size_t found = 0;
    for (size_t i = 0; i < length; i++)
        found += data[i] == '\0';
    return found == rows;
}

static bool adopt_column(struct kt_table *table, const unsigned char *header, size_t length)
{
    const struct kt_schema *schema = table->schema;
    const struct kt_field *field = schema->fields, *end = field + schema->field_count;
    while (field < end && field->id != kt_get_le(header, 2))
        field++;
    if (field == end)
        return true; /* From a later release. */
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].field == field)
            return false;

    struct kt_column *column = &table->columns[table->column_count++];
    *column = (struct kt_column){
        .field = field,
        .data = header + KT_COLUMN_HEADER_BYTES,
        .base = kt_get_le(header + 8, 8),
        .width = header[3],
    };
    if (header[2] != field->coding)
        return false;
    if (field->coding == KT_CODING_TEXT)
        return holds_texts(column->data, length, table->rows);
    return column->width <= 8 && length == column->width * table->rows;
}

bool kt_table_open(struct kt_table *table, const struct kt_schema *schema,
                   const unsigned char *payload, size_t length)
{
    table->schema = schema;
    table->rows = table->rows_read = table->column_count = 0;
    for (size_t at = 0; at < length;) {
        if (length - at < KT_TABLE_HEADER_BYTES)
            return false;
        bool is_wanted = kt_get_le(payload + at, 2) == schema->id;
        size_t columns = kt_get_le(payload + at + 2, 2);
        if (is_wanted)
            table->rows = kt_get_le(payload + at + 4, 4);
        at += KT_TABLE_HEADER_BYTES;
        for (; columns; columns--) {
            if (length - at < KT_COLUMN_HEADER_BYTES)
                return false;
            const unsigned char *header = payload + at;
            size_t data_length = kt_get_le(header + 4, 4);
            at += KT_COLUMN_HEADER_BYTES;
            if (data_length > length - at ||
                (is_wanted && !adopt_column(table, header, data_length)))
                return false;
            at += data_length;
        }
        if (is_wanted)
            break;
    }
    return table->rows <= KT_MAX_TABLE_ROWS;
}

static void read_texts(const struct kt_table *table, struct kt_column *column, char *out,
                       size_t rows)
{
    for (size_t row = 0; row < rows; row++, out += table->schema->record_bytes) {
        const char *text = *column->data ? (const char *)column->data : nullptr;
        memcpy(out, &text, sizeof text);
        column->data += (text ? strlen(text) : 0) + 1;
    }
}

static void read_numbers(const struct kt_table *table, struct kt_column *column, char *out,
                         size_t rows)
{
    uint64_t values[STRIDE_ROWS] = {};
    for (unsigned plane = 0; plane < column->width; plane++) {
        const unsigned char *bytes = column->data + plane * table->rows + table->rows_read;
        for (size_t row = 0; row < rows; row++)
            values[row] |= (uint64_t)bytes[row] << (8 * plane);
    }

    uint64_t bias = kt_field_load(column->field, table->schema->unknown), base = column->base;
    if (column->field->coding == KT_CODING_DELTA) {
        for (size_t row = 0; row < rows; row++)
            values[row] = base += kt_unzigzag(values[row]);
        column->base = base;
    } else {
        bias += base;
    }

    const size_t stride = table->schema->record_bytes;
    if (column->field->bytes == sizeof(uint32_t))
        for (size_t row = 0; row < rows; row++)
            memcpy(out + row * stride, &(uint32_t){(uint32_t)(values[row] + bias)}, 4);
    else
        for (size_t row = 0; row < rows; row++)
            memcpy(out + row * stride, &(uint64_t){values[row] + bias}, 8);
}

static void fill_unknown(const struct kt_schema *schema, char *records, size_t rows)
{
    size_t total = rows * schema->record_bytes, done = schema->record_bytes;
    memcpy(records, schema->unknown, done);
    for (; done < total; done *= 2)
        memcpy(records + done, records, done < total - done ? done : total - done);
}

size_t kt_table_read(struct kt_table *table, void *records, size_t most)
{
    size_t total = table->rows - table->rows_read < most ? table->rows - table->rows_read : most;
    for (size_t done = 0; done < total; done += STRIDE_ROWS) {
        size_t rows = total - done < STRIDE_ROWS ? total - done : STRIDE_ROWS;
        char *out = (char *)records + done * table->schema->record_bytes;
        fill_unknown(table->schema, out, rows);
        for (size_t i = 0; i < table->column_count; i++) {
            struct kt_column *column = &table->columns[i];
            if (column->field->coding == KT_CODING_TEXT)
                read_texts(table, column, out + column->field->offset, rows);
            else
                read_numbers(table, column, out + column->field->offset, rows);
        }
        table->rows_read += rows;
    }
    return total;
}
