#include <string.h>
#include <yajl/yajl_gen.h>

#include "analysis/must.h"
#include "report/table.h"
#include "report/terminal.h"
#include "report/words.h"

/* A text of at most this length is copied in one step, with whatever lies behind it. */
enum { SHORT_BYTES = 48 };

/* What comes before a value in a list's row. */
struct lead {
    char text[SHORT_BYTES];
    size_t length;
};

struct json_output {
    struct kt_output output;
    FILE *file;
    yajl_gen generator;
    bool is_document;
    yajl_gen value_generator;
    KT_ARRAY(struct lead) leads;
    KT_ARRAY(char) line;
};

enum { MOST_DIGITS = 40 };

static inline void append(struct json_output *json, const void *bytes, size_t length)
{
    kt_must(KT_RESERVE(json->line, json->line.count + length + 1));
    memcpy(json->line.items + json->line.count, bytes, length);
    json->line.count += length;
}

static inline void append_short(struct json_output *json, const char *bytes, size_t length)
{
    append(json, bytes, SHORT_BYTES);
    json->line.count -= SHORT_BYTES - length;
}

static inline void append_integer(struct json_output *json, kt_sum value)
{
    char buffer[MOST_DIGITS + SHORT_BYTES], *end = buffer + MOST_DIGITS;
    const char *digits = kt_digits_before(end, value);
    append_short(json, digits, (size_t)(end - digits));
}

/* yajl escapes only the controls that JSON forbids; the others could still steer a terminal. */
static void collect(struct json_output *json, yajl_gen generator)
{
    const unsigned char *bytes;
    size_t length, taken = 0;
    yajl_gen_get_buf(generator, &bytes, &length);
    for (size_t at = kt_plain_length((const char *)bytes, length); at < length; at++) {
        unsigned code;
        size_t control = bytes[at] < 0x7f ? 0 : kt_control_at((const char *)bytes + at, &code);
        if (control) {
            char escape[16];
            append(json, bytes + taken, at - taken);
            append(json, escape, (size_t)snprintf(escape, sizeof escape, "\\u%04x", code));
            taken = at + control;
        }
    }
    if (length)
        append(json, bytes + taken, length - taken);
    yajl_gen_clear(generator);
}

static void flush(struct json_output *json)
{
    collect(json, json->generator);
    append(json, "\n", !json->is_document); /* A row a line, for head and grep. */
    fwrite_unlocked(json->line.items, 1, json->line.count, json->file);
    json->line.count = 0;
}

static void put_text(yajl_gen generator, const char *text)
{
    yajl_gen_string(generator, (const unsigned char *)text, strlen(text));
}

static void put_integer(yajl_gen generator, kt_sum value)
{
    char buffer[MOST_DIGITS], *end = buffer + sizeof buffer, *digits = kt_digits_before(end, value);
    yajl_gen_number(generator, digits, (size_t)(end - digits));
}

static void put_causes(yajl_gen generator, const struct kt_cell *cell)
{
    enum kt_cause cause;
    kt_sum ns;
    yajl_gen_map_open(generator);
    for (unsigned position = 0; kt_cell_next_cause(cell, &position, &cause, &ns);) {
        put_text(generator, kt_cause_name(cause));
        put_integer(generator, ns);
    }
    yajl_gen_map_close(generator);
}

static void put_value(yajl_gen generator, const struct kt_cell *cell)
{
    char share[32];
    switch (cell->type) {
    case KT_CELL_UNKNOWN:
        yajl_gen_null(generator);
        break;
    case KT_CELL_TEXT:
    case KT_CELL_NAME:
        put_text(generator, kt_cell_text(cell));
        break;
    case KT_CELL_FLAG:
        yajl_gen_bool(generator, cell->number != 0);
        break;
    case KT_CELL_SHARE:
        yajl_gen_number(generator, share,
                        (size_t)snprintf(share, sizeof share, "%.6f", cell->share));
        break;
    case KT_CELL_PARTS:
    case KT_CELL_LEDGER:
        put_causes(generator, cell);
        break;
    default:
        put_integer(generator, cell->number);
    }
}

static void put_members(struct json_output *json, const struct kt_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put_text(json->generator, cells[i].key);
        put_value(json->generator, &cells[i]);
    }
}

static void begin_member(struct json_output *json, const char *key)
{
    if (!json->is_document) {
        yajl_gen_config(json->generator, yajl_gen_beautify, 1);
        yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
        yajl_gen_map_open(json->generator);
    }
    json->is_document = true;
    if (key)
        put_text(json->generator, key);
}

static void begin_table(struct kt_output *output, const char *key, const struct kt_cell *, size_t)
{
    struct json_output *json = (struct json_output *)output;
    if (key)
        begin_member(json, key);
    yajl_gen_array_open(json->generator);
}

static void append_causes(struct json_output *json, const struct kt_cell *cell)
{
    enum kt_cause cause;
    kt_sum ns;
    append(json, "{", 1);
    for (unsigned position = 0, count = 0; kt_cell_next_cause(cell, &position, &cause, &ns);) {
        append(json, ",", count++ > 0);
        append(json, "\"", 1);
        append(json, kt_cause_name(cause), strlen(kt_cause_name(cause)));
        append(json, "\":", 2);
        append_integer(json, ns);
    }
    append(json, "}", 1);
}

static void append_value(struct json_output *json, const struct kt_cell *cell)
{
    const char *text = kt_cell_text(cell);
    const size_t length = text ? strlen(text) : 0;
    if (cell->type == KT_CELL_UNKNOWN) {
        append(json, "null", 4);
    } else if (cell->type >= KT_CELL_ID) {
        append_integer(json, cell->number);
    } else if (cell->type == KT_CELL_PARTS) {
        append_causes(json, cell);
    } else if (text && kt_plain_length(text, length) == length && !strpbrk(text, "\"\\")) {
        append(json, "\"", 1);
        append(json, text, length);
        append(json, "\"", 1);
    } else {
        put_value(json->value_generator, cell);
        collect(json, json->value_generator);
        yajl_gen_reset(json->value_generator, nullptr);
    }
}

static void add_lead(struct json_output *json, const char *key)
{
    struct lead lead = {};
    snprintf(lead.text, sizeof lead.text, "%c\"%s\":", json->leads.count ? ',' : '{', key);
    lead.length = strlen(lead.text);
    kt_must(KT_PUSH(json->leads, lead));
}

/* A list can have millions of rows, and its keys, integers and plain texts need none of yajl's
 * care. */
static void append_row(struct json_output *json, const struct kt_cell *cells, size_t count)
{
    yajl_gen_number(json->generator, "", 0); /* For what stands between two rows. */
    collect(json, json->generator);
    for (size_t i = 0; i < count; i++) {
        if (i == json->leads.count)
            add_lead(json, cells[i].key);
        append_short(json, json->leads.items[i].text, json->leads.items[i].length);
        append_value(json, &cells[i]);
    }
    append(json, "}", 1);
}

static void add_row(struct kt_output *output, const struct kt_cell *cells, size_t count)
{
    struct json_output *json = (struct json_output *)output;
    if (json->is_document) {
        yajl_gen_map_open(json->generator);
        put_members(json, cells, count);
        yajl_gen_map_close(json->generator);
    } else {
        append_row(json, cells, count);
    }
    flush(json);
}

static void end_table(struct kt_output *output)
{
    yajl_gen_array_close(((struct json_output *)output)->generator);
}

static void add_record(struct kt_output *output, const char *key, const struct kt_cell *cells,
                       size_t count)
{
    struct json_output *json = (struct json_output *)output;
    begin_member(json, key);
    if (key)
        add_row(output, cells, count);
    else
        put_members(json, cells, count);
}

static void finish(struct kt_output *output)
{
    struct json_output *json = (struct json_output *)output;
    if (json->is_document)
        yajl_gen_map_close(json->generator);
    flush(json);
    yajl_gen_free(json->generator);
    yajl_gen_free(json->value_generator);
    free(json->leads.items);
    free(json->line.items);
    free(json);
}

struct kt_output *kt_output_create_json(FILE *file)
{
    struct json_output *json = KT_NEW(struct json_output);
    json->output = (struct kt_output){begin_table, add_row, end_table, add_record, finish};
    json->file = file;
    json->generator = yajl_gen_alloc(nullptr);
    json->value_generator = yajl_gen_alloc(nullptr);
    kt_must(json->generator && json->value_generator);
    return &json->output;
}
