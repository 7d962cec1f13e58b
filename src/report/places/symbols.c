#include "report/places/symbols.h"

#include <dwarf.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "analysis/must.h"
#include "report/names.h"
#include "report/places/elf_file.h"
#include "report/places/texts.h"

enum { MOST_OPEN_MODULES = 1024, MOST_SCOPES = 256 };

/* A function, and then the blocks and inlined calls in it that hold an address. */
struct scopes {
    Dwarf_Addr address;
    size_t count;
    Dwarf_Die dies[MOST_SCOPES];
};

static const char *find_in_tables(Elf *elf, uint64_t address)
{
    for (Elf_Scn *section = nullptr; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, nullptr);
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
                address >= symbol.st_value && address - symbol.st_value < symbol.st_size)
                return elf_strptr(elf, header.sh_link, symbol.st_name);
    }
    return nullptr;
}

/* Clang leaves out the index that dwarf_addrdie needs. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    for (Dwarf_CU *cu = nullptr;
         dwarf_get_units(dwarf, cu, &cu, nullptr, nullptr, unit, nullptr) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* dwarf_getscopes would miss lambdas, whose code lies outside the function that holds them. */
static int enter_function(Dwarf_Die *function, void *context)
{
    struct scopes *scopes = context;
    if (dwarf_haspc(function, scopes->address) <= 0)
        return DWARF_CB_OK;
    scopes->dies[scopes->count++] = *function;
    Dwarf_Die die;
    for (int end = dwarf_child(function, &die); !end && scopes->count < MOST_SCOPES;) {
        if (dwarf_haspc(&die, scopes->address) > 0) {
            scopes->dies[scopes->count] = die;
            end = dwarf_child(&scopes->dies[scopes->count++], &die);
        } else {
            end = dwarf_siblingof(&die, &die);
        }
    }
    return DWARF_CB_ABORT;
}

static const char *symbol_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(die);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static void add_frame(struct kt_symbols *symbols, struct kt_frames *frames, struct kt_frame frame)
{
    if (frame.symbol) {
        struct kt_name *name = kt_name_create(frame.symbol);
        frame.function = kt_texts_keep(&symbols->texts, name->brief, SIZE_MAX);
        kt_name_destroy(name);
    }
    if (frame.file)
        frame.lacks = KT_LACKS_NOTHING;
    kt_must(KT_PUSH(frames->list, frame));
}

static void set_line(struct kt_symbols *symbols, struct kt_frame *frame, Dwarf_Die *unit,
                     const char *file, uint32_t line)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char path[PATH_MAX];
    if (file && *file != '/' && folder && *folder == '/') {
        snprintf(path, sizeof path, "%s/%s", folder, file);
        file = path;
    }
    frame->file = file && line ? kt_texts_keep(&symbols->texts, file, SIZE_MAX) : nullptr;
    frame->line = file ? line : 0;
}

/* Adds the inlined frames, and leaves *frame at the line in the function itself. */
static void add_inlined(struct kt_symbols *symbols, struct kt_frames *frames,
                        struct kt_frame *frame, Dwarf *dwarf, uint64_t address)
{
    Dwarf_Die unit;
    if (!dwarf || !find_unit(dwarf, address, &unit))
        return;
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    int number = 0;
    if (line && dwarf_lineno(line, &number) == 0)
        set_line(symbols, frame, &unit, dwarf_linesrc(line, nullptr, nullptr), (uint32_t)number);
    struct scopes scopes = {.address = address};
    dwarf_getfuncs(&unit, enter_function, &scopes, 0);
    Dwarf_Files *files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    for (size_t i = scopes.count; i-- > 1;) {
        Dwarf_Die *die = &scopes.dies[i];
        if (dwarf_tag(die) != DW_TAG_inlined_subroutine)
            continue;
        frame->symbol = symbol_of(die);
        add_frame(symbols, frames, *frame);
        set_line(symbols, frame, &unit,
                 dwarf_filesrc(files, number_of(die, DW_AT_call_file), nullptr, nullptr),
                 (uint32_t)number_of(die, DW_AT_call_line));
    }
    frame->symbol = scopes.count ? symbol_of(&scopes.dies[0]) : nullptr;
}

static const struct kt_elf_file *find_module(struct kt_symbols *symbols,
                                             const struct kt_frame *frame, int64_t traced_unix_ns)
{
    const uintptr_t id = (uintptr_t)frame->build_id, path = (uintptr_t)frame->module;
    struct kt_elf_file *file = kt_map_get(&symbols->modules, id, path);
    if (file)
        return file;
    file = KT_NEW(struct kt_elf_file);
    if (symbols->open_modules < MOST_OPEN_MODULES)
        kt_elf_file_open(file, frame->module, frame->build_id, traced_unix_ns);
    symbols->open_modules += file->binary || file->debug;
    kt_must(kt_map_put(&symbols->modules, id, path, file));
    return file;
}

const struct kt_frames *kt_symbols_resolve(struct kt_symbols *symbols, struct kt_frame frame,
                                           int64_t traced_unix_ns)
{
    const struct kt_elf_file *file = find_module(symbols, &frame, traced_unix_ns);
    struct kt_frames *frames = kt_map_get(&symbols->addresses, (uintptr_t)file, frame.address);
    if (frames)
        return frames;
    frames = KT_NEW(struct kt_frames);
    kt_must(kt_map_put(&symbols->addresses, (uintptr_t)file, frame.address, frames));

    frame.lacks = file->binary || file->debug ? KT_LACKS_LINES
                  : file->is_replaced         ? KT_LACKS_SAME_BUILD
                                              : KT_LACKS_BINARY;
    const uint64_t call = frame.address - 1; /* The return address can belong to the next line. */
    add_inlined(symbols, frames, &frame, file->dwarf, call);
    if (!frame.symbol)
        frame.symbol = find_in_tables(file->debug, call);
    if (!frame.symbol)
        frame.symbol = find_in_tables(file->binary, call);
    add_frame(symbols, frames, frame);
    return frames;
}

static void destroy_frames(void *frames)
{
    free(((struct kt_frames *)frames)->list.items);
    free(frames);
}

static void destroy_module(void *file)
{
    kt_elf_file_close(file);
    free(file);
}

void kt_symbols_release(struct kt_symbols *symbols)
{
    kt_map_clear(&symbols->addresses, destroy_frames);
    kt_map_clear(&symbols->modules, destroy_module);
    kt_catalog_destroy(symbols->texts);
}
