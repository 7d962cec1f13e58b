#include <string.h>

#include "analysis/must.h"
#include "report/table.h"
#include "report/terminal.h"
#include "report/words.h"

/* Columns are sized by the first rows, and the rest stream. */
enum { SIZING_ROWS = 1000, GAP = 2, LEAST_NAME_WIDTH = 20, WIDEST_TEXT = 40 };

struct column {
    size_t cell; /* Its index in a row. */
    const char *title;
    size_t width;
    bool is_left_aligned, is_name;
};

struct text_output {
    struct kt_output output;
    FILE *file;
    size_t width;
    KT_ARRAY(struct column) columns;
    KT_ARRAY(struct kt_cell) held;
    bool is_sized;
};

/* A name is shown in full if that fits. */
static const char *spell(const struct kt_cell *cell, size_t width, struct kt_word *word)
{
    switch (cell->type) {
    case KT_CELL_TEXT:
        return cell->text;
    case KT_CELL_NAME:
        return strnlen(cell->name->full, width + 1) <= width ? cell->name->full : cell->name->brief;
    case KT_CELL_FLAG:
        return cell->number ? "yes" : "no";
    case KT_CELL_ID:
        word->text[sizeof word->text - 1] = '\0';
        return kt_digits_before(word->text + sizeof word->text - 1, cell->number);
    case KT_CELL_SHARE:
        *word = kt_word_percent((kt_sum)(cell->share * 1e12), (kt_sum)1e12);
        break;
    case KT_CELL_COUNT:
        *word = kt_word_count(cell->number);
        break;
    case KT_CELL_BYTES:
        *word = kt_word_bytes(cell->number);
        break;
    case KT_CELL_DURATION:
        *word = kt_word_duration(cell->number);
        break;
    case KT_CELL_INSTANT:
        *word = kt_word_instant(cell->number);
        break;
    default:
        return "-";
    }
    return word->text;
}

static void pad(FILE *file, size_t count)
{
    while (count--)
        putc_unlocked(' ', file);
}

static void put_cell(struct text_output *text, const struct column *column, const char *content)
{
    bool is_last = column == &text->columns.items[text->columns.count - 1];
    size_t used;
    if (column->is_left_aligned) {
        used = kt_terminal_put(text->file, content,
                               column->is_name || column->width >= WIDEST_TEXT ? column->width
                                                                               : WIDEST_TEXT);
        pad(text->file, is_last || used > column->width ? 0 : column->width - used);
    } else {
        used = kt_terminal_put(nullptr, content, SIZE_MAX);
        pad(text->file, used > column->width ? 0 : column->width - used);
        kt_terminal_put(text->file, content, SIZE_MAX);
    }
    if (is_last)
        putc_unlocked('\n', text->file);
    else
        pad(text->file, GAP);
}

static void put_value(struct text_output *text, const struct column *column,
                      const struct kt_cell *cell)
{
    struct kt_word word;
    put_cell(text, column, spell(cell, column->width, &word));
}

static void size_columns(struct text_output *text)
{
    struct column *columns = text->columns.items;
    const size_t count = text->columns.count;
    for (size_t i = 0; count && i < text->held.count; i++) {
        struct column *column = &columns[i % count];
        const struct kt_cell *cell = &text->held.items[i];
        struct kt_word word;
        column->is_name |= cell->type == KT_CELL_NAME;
        column->is_left_aligned |=
            cell->type == KT_CELL_NAME || (cell->type == KT_CELL_TEXT && *cell->text);
        size_t width = kt_terminal_put(nullptr, spell(cell, text->width, &word),
                                       cell->type == KT_CELL_NAME ? text->width : WIDEST_TEXT);
        column->width = width > column->width ? width : column->width;
    }

    size_t total = GAP * (count - 1);
    for (size_t i = 0; i < count; i++)
        total += columns[i].width;
    for (size_t i = 0; i < count && total > text->width; i++) {
        if (!columns[i].is_name || columns[i].width <= LEAST_NAME_WIDTH)
            continue;
        size_t spare = columns[i].width - LEAST_NAME_WIDTH;
        size_t cut = total - text->width < spare ? total - text->width : spare;
        columns[i].width -= cut;
        total -= cut;
    }
}

static void release_held_rows(struct text_output *text)
{
    size_columns(text);
    for (size_t i = 0; i < text->columns.count; i++)
        put_cell(text, &text->columns.items[i], text->columns.items[i].title);
    for (size_t i = 0; text->columns.count && i < text->held.count; i++)
        put_value(text, &text->columns.items[i % text->columns.count], &text->held.items[i]);
    text->held.count = 0;
    text->is_sized = true;
}

static void begin_table(struct kt_output *output, const char *, const struct kt_cell *columns,
                        size_t count)
{
    struct text_output *text = (struct text_output *)output;
    text->columns.count = 0;
    text->is_sized = false;
    for (size_t i = 0; i < count; i++)
        if (columns[i].title)
            kt_must(KT_PUSH(text->columns, (struct column){.cell = i,
                                                           .title = columns[i].title,
                                                           .width = strlen(columns[i].title)}));
}

static void add_row(struct kt_output *output, const struct kt_cell *cells, size_t)
{
    struct text_output *text = (struct text_output *)output;
    for (size_t i = 0; i < text->columns.count; i++) {
        const struct column *column = &text->columns.items[i];
        if (text->is_sized)
            put_value(text, column, &cells[column->cell]);
        else
            kt_must(KT_PUSH(text->held, cells[column->cell]));
    }
    if (text->held.count && text->held.count == SIZING_ROWS * text->columns.count)
        release_held_rows(text);
}

static void end_table(struct kt_output *output)
{
    struct text_output *text = (struct text_output *)output;
    if (!text->is_sized && text->columns.count)
        release_held_rows(text);
}

static void finish(struct kt_output *output)
{
    struct text_output *text = (struct text_output *)output;
    free(text->columns.items);
    free(text->held.items);
    free(text);
}

struct kt_output *kt_output_create_text(FILE *file, size_t width)
{
    struct text_output *text = KT_NEW(struct text_output);
    text->output = (struct kt_output){begin_table, add_row, end_table, nullptr, finish};
    text->file = file;
    text->width = width;
    return &text->output;
}
