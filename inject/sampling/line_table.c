#include "line_table.h"

#include <stdlib.h>
#include <string.h>

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, INLINED_CALL = 0x90, SET_FUNCTION_NAME };

/* Reads zeros at its end. */
struct input {
    const unsigned char *at, *end;
};

struct source_file {
    const char *folder, *name;
};

struct unit {
    struct input program;
    const unsigned char *operand_counts;
    unsigned instruction_bytes, line_range, first_special;
    int line_base;
    uint64_t names_base;
    KT_ARRAY(const char *) folders;
    KT_ARRAY(struct source_file) files;
};

struct row {
    uint64_t address, line, file, caller, name;
};

static struct input take_part(struct input *input, uint64_t size)
{
    const unsigned char *start = input->at;
    input->at = size < (uint64_t)(input->end - start) ? start + size : input->end;
    return (struct input){start, input->at};
}

static uint64_t take(struct input *input, unsigned bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < bytes && input->at < input->end; i++)
        value |= (uint64_t)*input->at++ << (8 * i);
    return value;
}

static uint64_t take_leb(struct input *input, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = take(input, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* nullptr for the empty one that ends a list. */
static const char *take_text(struct input *input)
{
    const char *text = (const char *)input->at;
    size_t length = strnlen(text, (size_t)(input->end - input->at));
    take_part(input, length + 1);
    return length ? text : nullptr;
}

static bool read_files(struct input *header, struct unit *unit)
{
    for (const char *folder; (folder = take_text(header));)
        if (!KT_PUSH(unit->folders, folder))
            return false;
    for (struct source_file file; (file.name = take_text(header));) {
        uint64_t index = take_leb(header, false) - 1;
        file.folder =
            index < unit->folders.count && *file.name != '/' ? unit->folders.items[index] : "";
        take_leb(header, false); /* Its time and size. */
        take_leb(header, false);
        if (!KT_PUSH(unit->files, file))
            return false;
    }
    return true;
}

/* Leaves the program empty unless a sound unit holds the position. False if memory ran out. */
static bool open_unit(struct kt_section table, uint64_t position, struct unit *unit)
{
    if (position >= table.size)
        return true;
    struct input rest = {table.bytes, table.bytes + table.size}, body;
    do
        body = take_part(&rest, take(&rest, 4));
    while (body.end <= table.bytes + position);

    uint64_t version = take(&body, 2);
    struct input header = take_part(&body, take(&body, 4));
    unit->instruction_bytes = (unsigned)take(&header, 1);
    take(&header, version == 4 ? 2 : 1);
    unit->line_base = (int)(take(&header, 1) ^ 0x80) - 0x80;
    unit->line_range = (unsigned)take(&header, 1);
    unit->first_special = (unsigned)take(&header, 1);
    unit->operand_counts = take_part(&header, unit->first_special - 1).at;
    if (version < 2 || version > 4 || !unit->line_range || header.at == header.end)
        return true;
    if (!read_files(&header, unit))
        return false;
    unit->names_base = take(&header, 4);
    unit->program = (struct input){table.bytes + position, body.end};
    return true;
}

/* Returns whether the sequence has ended. */
static bool run_extended(struct input *program, struct row *row)
{
    struct input operands = take_part(program, take_leb(program, false));
    uint64_t opcode = take(&operands, 1);
    if (opcode == INLINED_CALL)
        row->caller = take_leb(&operands, false);
    if (opcode == INLINED_CALL || opcode == SET_FUNCTION_NAME)
        row->name = take_leb(&operands, false);
    return opcode == END_SEQUENCE;
}

/* Runs one opcode, and returns whether it completes a row. */
static bool run_opcode(struct unit *unit, struct row *row)
{
    struct input *program = &unit->program;
    unsigned opcode = (unsigned)take(program, 1);
    if (opcode >= unit->first_special || opcode == CONST_ADD_PC) {
        bool is_special = opcode >= unit->first_special;
        uint64_t step = (is_special ? opcode : UINT8_MAX) - unit->first_special;
        row->address += step / unit->line_range * unit->instruction_bytes;
        if (is_special)
            row->line += (uint64_t)unit->line_base + step % unit->line_range;
        return is_special;
    }
    switch (opcode) {
    case EXTENDED:
        if (!run_extended(program, row))
            return false;
        program->at = program->end;
        return true;
    case ADVANCE_PC:
        row->address += take_leb(program, false) * unit->instruction_bytes;
        break;
    case FIXED_ADVANCE_PC:
        row->address += take(program, 2);
        break;
    case ADVANCE_LINE:
        row->line += take_leb(program, true);
        break;
    case SET_FILE:
        row->file = take_leb(program, false);
        break;
    default:
        for (unsigned left = unit->operand_counts[opcode - 1]; left; left--)
            take_leb(program, false);
    }
    return opcode == COPY;
}

/* Of several rows for one address, the last is the innermost. */
static bool add_span(const struct unit *unit, struct kt_section names, const struct row *row,
                     uint64_t to, struct kt_spans *spans)
{
    if (to <= row->address || row->file - 1 >= unit->files.count || row->line - 1 >= INT32_MAX)
        return true;
    const struct source_file *file = &unit->files.items[row->file - 1];
    uint64_t name = unit->names_base + row->name;
    const char *inlined = row->caller && name < names.size ? (const char *)names.bytes + name : "";
    return KT_PUSH(spans->all, (struct kt_span){row->address, to, inlined, file->folder, file->name,
                                                (uint32_t)row->line});
}

bool kt_line_table_read(struct kt_section table, struct kt_section names, uint64_t position,
                        uint64_t base, struct kt_spans *spans)
{
    struct unit unit = {};
    bool has_memory = open_unit(table, position, &unit);
    struct row last = {}, row = {.address = base + take(&unit.program, 8), .line = 1, .file = 1};
    while (has_memory && unit.program.at != unit.program.end) {
        if (run_opcode(&unit, &row)) {
            has_memory = add_span(&unit, names, &last, row.address, spans);
            last = row;
        }
    }
    free((void *)unit.folders.items);
    free(unit.files.items);
    return has_memory;
}
