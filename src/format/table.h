#ifndef KT_TABLE_H
#define KT_TABLE_H

#include "format/schema.h"

/* Decodes one table of an expanded payload, which must outlive it and the texts it gives. */
struct kt_table {
    const struct kt_schema *schema;
    size_t rows;
    size_t rows_read;
    size_t column_count;
    struct kt_column {
        const struct kt_field *field;
        const unsigned char *data;
        uint64_t base; /* In a delta column, the last value read. */
        unsigned width;
    } columns[KT_MAX_FIELDS];
};

/* An absent table has no rows. False if the payload is malformed. */
bool kt_table_open(struct kt_table *table, const struct kt_schema *schema,
                   const unsigned char *payload, size_t length);

/* Decodes up to `most` further rows into `records`, and returns how many. */
size_t kt_table_read(struct kt_table *table, void *records, size_t most);

#endif /* KT_TABLE_H */
