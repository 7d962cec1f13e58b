#include "report/html/section.h"

#include <string.h>

#include "analysis/must.h"
#include "report/terminal.h"

struct column {
    const char *key, *title, *last_title;
    enum kt_cell_type type;
};

struct kt_section {
    struct kt_output output;
    struct kt_output *json;
    struct kt_prose text;
    size_t most_table_bytes, most_text_bytes;
    KT_ARRAY(struct kt_cell) row;
    KT_ARRAY(char *) scratch; /* The row's texts. */

    /* Of the table being written: */
    const char *key;
    KT_ARRAY(struct column) columns;
    uint64_t rows;
    long start;
};

static const char *join(struct kt_section *section, const char *text, size_t length,
                        const char *suffix)
{
    char *joined;
    kt_must(asprintf(&joined, "%.*s%s", (int)length, text, suffix) >= 0 &&
            KT_PUSH(section->scratch, joined));
    return joined;
}

static const char *key_with(struct kt_section *section, const char *key, const char *suffix)
{
    return join(section, key, strlen(key), suffix);
}

static void clear_row(struct kt_section *section)
{
    while (section->scratch.count)
        free(section->scratch.items[--section->scratch.count]);
    section->row.count = 0;
}

static struct kt_cell cut_cell(struct kt_section *section, const char *key, const char *text)
{
    const size_t length = (size_t)kt_whole_length(text, section->most_text_bytes);
    return kt_text_cell(key, nullptr, text[length] ? join(section, text, length, "…") : text);
}

static void make_row(struct kt_section *section, const struct kt_cell *cells, size_t count)
{
    clear_row(section);
    kt_must(KT_RESERVE(section->row, 2 * count));
    struct kt_cell *next = section->row.items;
    for (const struct kt_cell *cell = cells; cell < cells + count; cell++) {
        *next++ = cell->type == KT_CELL_TEXT   ? cut_cell(section, cell->key, cell->text)
                  : cell->type == KT_CELL_NAME ? cut_cell(section, cell->key, cell->name->brief)
                                               : *cell;
        if (cell->type == KT_CELL_NAME && strcmp(cell->name->brief, cell->name->full) != 0)
            *next++ = cut_cell(section, key_with(section, cell->key, "_full"), cell->name->full);
    }
    section->row.count = (size_t)(next - section->row.items);
}

static void begin_table(struct kt_output *output, const char *key, const struct kt_cell *, size_t)
{
    /* The first row tells them, as a list in a document has no header. */
    struct kt_section *section = (struct kt_section *)output;
    section->key = key ? key : "rows";
    section->rows = section->columns.count = 0;
    section->start = ftell(section->text.stream);
    section->json->begin_table(section->json, section->key, nullptr, 0);
}

static void add_row(struct kt_output *output, const struct kt_cell *cells, size_t count)
{
    struct kt_section *section = (struct kt_section *)output;
    section->rows++;
    if ((size_t)(ftell(section->text.stream) - section->start) > section->most_table_bytes)
        return;
    for (size_t i = 0; i < count; i++) {
        kt_must(i < section->columns.count ||
                KT_PUSH(section->columns,
                        (struct column){.key = cells[i].key, .title = cells[i].title}));
        struct column *column = &section->columns.items[i];
        column->last_title = cells[i].title;
        column->type = cells[i].type == KT_CELL_UNKNOWN ? column->type : cells[i].type;
    }
    make_row(section, cells, count);
    section->json->add_row(section->json, section->row.items, section->row.count);
}

static void put_columns(struct kt_section *section)
{
    static const char *const types[] = {
        [KT_CELL_TEXT] = "text",       [KT_CELL_NAME] = "name",
        [KT_CELL_FLAG] = "flag",       [KT_CELL_SHARE] = "share",
        [KT_CELL_PARTS] = "parts",     [KT_CELL_LEDGER] = "parts",
        [KT_CELL_ID] = "id",           [KT_CELL_COUNT] = "count",
        [KT_CELL_BYTES] = "bytes",     [KT_CELL_DURATION] = "duration",
        [KT_CELL_INSTANT] = "instant",
    };
    struct kt_output *json = section->json;
    json->begin_table(json, key_with(section, section->key, "_columns"), nullptr, 0);
    for (size_t i = 0; i < section->columns.count; i++) {
        const struct column *column = &section->columns.items[i];
        const struct kt_cell cells[] = {
            kt_text_cell("key", nullptr, column->key),
            kt_text_cell("title", nullptr, column->title),
            kt_text_cell("last_title", nullptr, column->last_title),
            kt_text_cell("type", nullptr,
                         column->type < KT_COUNT(types) ? types[column->type] : nullptr),
        };
        json->add_row(json, cells, KT_COUNT(cells));
    }
    json->end_table(json);
}

static void end_table(struct kt_output *output)
{
    struct kt_section *section = (struct kt_section *)output;
    section->json->end_table(section->json);
    const struct kt_cell count =
        kt_count_cell(key_with(section, section->key, "_count"), nullptr, section->rows);
    section->json->add_record(section->json, nullptr, &count, 1);
    put_columns(section);
}

static void add_record(struct kt_output *output, const char *key, const struct kt_cell *cells,
                       size_t count)
{
    struct kt_section *section = (struct kt_section *)output;
    make_row(section, cells, count);
    section->json->add_record(section->json, key, section->row.items, section->row.count);
}

struct kt_section *kt_section_create(size_t most_table_bytes, size_t most_text_bytes)
{
    struct kt_section *section = KT_NEW(struct kt_section);
    section->output = (struct kt_output){.begin_table = begin_table,
                                         .add_row = add_row,
                                         .end_table = end_table,
                                         .add_record = add_record};
    section->most_table_bytes = most_table_bytes;
    section->most_text_bytes = most_text_bytes;
    kt_prose_begin(&section->text);
    section->json = kt_output_create_json(section->text.stream);
    section->json->add_record(section->json, nullptr, nullptr, 0); /* A document, even if empty. */
    return section;
}

struct kt_output *kt_section_borrow_output(struct kt_section *section)
{
    return &section->output;
}

static void end_document(struct kt_section *section)
{
    if (section->json) {
        section->json->finish(section->json);
        kt_prose_end(&section->text);
    }
    section->json = nullptr;
}

void kt_section_write(struct kt_section *section, const char *id, FILE *file)
{
    end_document(section);
    fprintf(file, KT_SECTION_START, id);
    for (const char *at = section->text.text; *at; at++) {
        if (*at == '\n') /* JSON has none in its texts, so this drops only indentation. */
            at += strspn(at + 1, " ");
        else if (*at == '<' && (at[1] == '/' || at[1] == '!')) /* Only these steer HTML here. */
            fputs_unlocked("\\u003c", file);
        else
            putc_unlocked(*at, file);
    }
    fputs(KT_SECTION_END, file);
}

void kt_section_destroy(struct kt_section *section)
{
    end_document(section);
    clear_row(section);
    free(section->text.text);
    free(section->row.items);
    free((void *)section->scratch.items);
    free(section->columns.items);
    free(section);
}
