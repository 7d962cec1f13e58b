#ifndef KT_REPORT_TABLE_H
#define KT_REPORT_TABLE_H

#include <stdio.h>

#include "report/names.h"

/* What lies between the views and the formats: each view is built once as rows of cells, and each
 * format is written once over those. */

enum kt_cell_type {
    KT_CELL_UNKNOWN,
    KT_CELL_TEXT,
    KT_CELL_NAME,
    KT_CELL_FLAG,
    KT_CELL_SHARE,
    KT_CELL_PARTS,
    KT_CELL_LEDGER,
    /* These are all plain integers to a machine. */
    KT_CELL_ID,
    KT_CELL_COUNT,
    KT_CELL_BYTES,
    KT_CELL_DURATION,
    KT_CELL_INSTANT,
};

struct kt_cell {
    const char *key;   /* For machines. */
    const char *title; /* For people; nullptr leaves the column out of text. */
    enum kt_cell_type type;
    union {
        kt_sum number;
        double share;
        const char *text; /* Must last until the table's end. */
        const struct kt_name *name;
        const struct kt_parts *parts;
        const struct kt_ledger *ledger;
    };
};

static inline struct kt_cell kt_number_cell(const char *key, const char *title,
                                            enum kt_cell_type type, bool is_known, kt_sum number)
{
    return (struct kt_cell){key, title, is_known ? type : KT_CELL_UNKNOWN, .number = number};
}

static inline struct kt_cell kt_id_cell(const char *key, const char *title, uint32_t id)
{
    return kt_number_cell(key, title, KT_CELL_ID, id != KT_UNKNOWN, id);
}

static inline struct kt_cell kt_wide_id_cell(const char *key, const char *title, uint64_t id)
{
    return kt_number_cell(key, title, KT_CELL_ID, id != KT_UNKNOWN64, id);
}

static inline struct kt_cell kt_count_cell(const char *key, const char *title, uint64_t count)
{
    return kt_number_cell(key, title, KT_CELL_COUNT, count != KT_UNKNOWN64, count);
}

static inline struct kt_cell kt_bytes_cell(const char *key, const char *title, kt_sum bytes)
{
    return kt_number_cell(key, title, KT_CELL_BYTES, true, bytes);
}

static inline struct kt_cell kt_duration_cell(const char *key, const char *title, kt_sum ns)
{
    return kt_number_cell(key, title, KT_CELL_DURATION, ns != KT_NO_TIME, ns);
}

static inline struct kt_cell kt_instant_cell(const char *key, const char *title, int64_t ns)
{
    return kt_number_cell(key, title, KT_CELL_INSTANT, ns != KT_NO_TIME, ns);
}

static inline struct kt_cell kt_flag_cell(const char *key, const char *title, bool flag)
{
    return kt_number_cell(key, title, KT_CELL_FLAG, true, flag);
}

static inline struct kt_cell kt_share_cell(const char *key, const char *title, kt_sum part,
                                           kt_sum whole)
{
    return (struct kt_cell){key, title, whole ? KT_CELL_SHARE : KT_CELL_UNKNOWN,
                            .share = whole ? (double)part / (double)whole : 0};
}

static inline struct kt_cell kt_text_cell(const char *key, const char *title, const char *text)
{
    return (struct kt_cell){key, title, text ? KT_CELL_TEXT : KT_CELL_UNKNOWN, .text = text};
}

static inline struct kt_cell kt_name_cell(const char *key, const char *title,
                                          const struct kt_name *name)
{
    return (struct kt_cell){key, title, name ? KT_CELL_NAME : KT_CELL_UNKNOWN, .name = name};
}

/* For a machine. nullptr unless it is a text or a name. */
static inline const char *kt_cell_text(const struct kt_cell *cell)
{
    return cell->type == KT_CELL_TEXT   ? cell->text
           : cell->type == KT_CELL_NAME ? cell->name->full
                                        : nullptr;
}

/* These two are for machines only. */
static inline struct kt_cell kt_parts_cell(const char *key, const struct kt_parts *parts)
{
    return (struct kt_cell){key, nullptr, parts ? KT_CELL_PARTS : KT_CELL_UNKNOWN, .parts = parts};
}

static inline struct kt_cell kt_ledger_cell(const char *key, const struct kt_ledger *ledger)
{
    return (struct kt_cell){key, nullptr, KT_CELL_LEDGER, .ledger = ledger};
}

/* Steps through the causes of a parts or ledger cell. Start *position at 0. */
static inline bool kt_cell_next_cause(const struct kt_cell *cell, unsigned *position,
                                      enum kt_cause *cause, kt_sum *ns)
{
    bool is_parts = cell->type == KT_CELL_PARTS;
    while (*position < (is_parts ? cell->parts->count : KT_CAUSES)) {
        unsigned at = (*position)++;
        *cause = is_parts ? cell->parts->causes[at] : at;
        *ns = is_parts ? cell->parts->ns[at] : cell->ledger->ns[at];
        if (*ns)
            return true;
    }
    return false;
}

/* A format. What it writes is either one table, whose key is nullptr, or a document: a sequence of
 * tables and records with keys. A record with no key puts its cells in the document itself. */
struct kt_output {
    /* `columns` is a row whose values do not matter, so that an empty table has a header too. */
    void (*begin_table)(struct kt_output *output, const char *key, const struct kt_cell *columns,
                        size_t count);
    void (*add_row)(struct kt_output *output, const struct kt_cell *cells, size_t count);
    void (*end_table)(struct kt_output *output);
    void (*add_record)(struct kt_output *output, const char *key, const struct kt_cell *cells,
                       size_t count);
    /* Ends the document, if there is one, and destroys the output. */
    void (*finish)(struct kt_output *output);
};

/* Text has no documents: a summary for people is prose. */
struct kt_output *kt_output_create_text(FILE *file, size_t width);
struct kt_output *kt_output_create_json(FILE *file);
struct kt_output *kt_output_create_csv(FILE *file);

/* A table whose columns are those of its rows. Build each row with one function, and give that a
 * blank first: it only makes the header. */
struct kt_table_writer {
    struct kt_output *output;
    const char *key;
    bool has_begun;
};

static inline void kt_table_put(struct kt_table_writer *table, const struct kt_cell *cells,
                                size_t count)
{
    if (table->has_begun)
        table->output->add_row(table->output, cells, count);
    else
        table->output->begin_table(table->output, table->key, cells, count);
    table->has_begun = true;
}

/* A table in a document, where it has no header. */
static inline struct kt_table_writer kt_table_begin_list(struct kt_output *output, const char *key)
{
    struct kt_table_writer table = {.output = output, .key = key};
    kt_table_put(&table, nullptr, 0);
    return table;
}

static inline void kt_table_end(struct kt_table_writer *table)
{
    table->output->end_table(table->output);
}

#endif /* KT_REPORT_TABLE_H */
