#include <string.h>

#include "analysis/must.h"
#include "report/table.h"
#include "report/terminal.h"
#include "report/words.h"

/* A document becomes rows of a dotted key and a value. */
struct csv_output {
    struct kt_output output;
    FILE *file;
    bool is_document;
    const char *table_key;
    size_t row;
};

static void put_text(FILE *file, const char *text)
{
    /* A spreadsheet runs such a cell as a formula, unless an apostrophe leads it. */
    char first = text[strspn(text, " ")];
    bool is_formula = first && strchr("=+-@", first);
    bool needs_quotes = is_formula || strpbrk(text, ",\";");
    if (needs_quotes)
        fputs_unlocked(is_formula ? "\"'" : "\"", file);
    for (const char *end = text + strlen(text), *plain_end = text; text < end;) {
        if (text >= plain_end)
            plain_end = text + kt_plain_length(text, (size_t)(end - text));
        const char *quote = memchr(text, '"', (size_t)(plain_end - text));
        const size_t plain = (size_t)((quote ? quote : plain_end) - text);
        fwrite_unlocked(text, 1, plain, file);
        text += plain;
        if (*text == '"') {
            fputs_unlocked("\"\"", file);
            text++;
        } else if (*text) {
            char character[5] = {*text++};
            for (size_t i = 1; i < 4 && (*text & 0xc0) == 0x80; i++)
                character[i] = *text++;
            kt_terminal_put(file, character, SIZE_MAX);
        }
    }
    if (needs_quotes)
        putc_unlocked('"', file);
}

static void put_integer(FILE *file, kt_sum value)
{
    char buffer[40], *end = buffer + sizeof buffer;
    for (const char *digit = kt_digits_before(end, value); digit < end; digit++)
        putc_unlocked(*digit, file);
}

static void put_causes(FILE *file, const struct kt_cell *cell)
{
    enum kt_cause cause;
    kt_sum ns;
    const char *separator = "";
    for (unsigned position = 0; kt_cell_next_cause(cell, &position, &cause, &ns); separator = " ") {
        fputs_unlocked(separator, file);
        fputs_unlocked(kt_cause_name(cause), file);
        putc_unlocked('=', file);
        put_integer(file, ns);
    }
}

static void put_value(FILE *file, const struct kt_cell *cell)
{
    switch (cell->type) {
    case KT_CELL_UNKNOWN:
        break;
    case KT_CELL_TEXT:
    case KT_CELL_NAME:
        put_text(file, kt_cell_text(cell));
        break;
    case KT_CELL_FLAG:
        fputs_unlocked(cell->number ? "true" : "false", file);
        break;
    case KT_CELL_SHARE:
        fprintf(file, "%.6f", cell->share);
        break;
    case KT_CELL_PARTS:
    case KT_CELL_LEDGER:
        put_causes(file, cell);
        break;
    default:
        put_integer(file, cell->number);
    }
}

static void put_pairs(struct csv_output *csv, const char *prefix, const struct kt_cell *cells,
                      size_t count)
{
    if (!csv->is_document)
        fputs("key,value\n", csv->file);
    csv->is_document = true;
    for (const struct kt_cell *cell = cells; cell < cells + count; cell++) {
        if (cell->type != KT_CELL_LEDGER) {
            fprintf(csv->file, "%s%s,", prefix, cell->key);
            put_value(csv->file, cell);
            putc('\n', csv->file);
            continue;
        }
        enum kt_cause cause;
        kt_sum ns;
        for (unsigned position = 0; kt_cell_next_cause(cell, &position, &cause, &ns);) {
            fprintf(csv->file, "%s%s.%s,", prefix, cell->key, kt_cause_name(cause));
            put_integer(csv->file, ns);
            putc('\n', csv->file);
        }
    }
}

static void begin_table(struct kt_output *output, const char *key, const struct kt_cell *columns,
                        size_t count)
{
    struct csv_output *csv = (struct csv_output *)output;
    csv->table_key = key;
    csv->row = 0;
    for (size_t i = 0; !key && i < count; i++)
        fprintf(csv->file, "%s%c", columns[i].key, i + 1 < count ? ',' : '\n');
}

static void add_row(struct kt_output *output, const struct kt_cell *cells, size_t count)
{
    struct csv_output *csv = (struct csv_output *)output;
    if (csv->table_key) {
        char prefix[64];
        snprintf(prefix, sizeof prefix, "%s.%zu.", csv->table_key, csv->row++);
        put_pairs(csv, prefix, cells, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        put_value(csv->file, &cells[i]);
        putc_unlocked(i + 1 < count ? ',' : '\n', csv->file);
    }
}

static void end_table(struct kt_output *)
{
}

static void add_record(struct kt_output *output, const char *key, const struct kt_cell *cells,
                       size_t count)
{
    char prefix[64];
    snprintf(prefix, sizeof prefix, "%s%s", key ? key : "", key ? "." : "");
    put_pairs((struct csv_output *)output, prefix, cells, count);
}

static void finish(struct kt_output *output)
{
    free(output);
}

struct kt_output *kt_output_create_csv(FILE *file)
{
    struct csv_output *csv = KT_NEW(struct csv_output);
    csv->output = (struct kt_output){begin_table, add_row, end_table, add_record, finish};
    csv->file = file;
    return &csv->output;
}
