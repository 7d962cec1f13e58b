#include "cubin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum part { SYMBOLS, SYMBOL_NAMES, LINES, INLINED_NAMES, RELOCATIONS, ADDEND_RELOCATIONS, PARTS };

static const char *const part_names[PARTS] = {
    ".symtab", ".strtab", ".debug_line", ".debug_str", ".rel.debug_line", ".rela.debug_line",
};

/* What lies in one kernel's section. Its copies of functions that are not inlined are spans too,
 * with their name for `inlined`. */
struct kernel {
    struct kt_spans callees, lines;
};

struct kt_cubin {
    struct kt_section parts[PARTS];
    size_t bytes, symbol_count;
    struct kernel **kernels; /* By symbol; each is read when it is first asked for. */
};

static bool holds(struct kt_section whole, uint64_t offset, uint64_t size)
{
    return offset <= whole.size && size <= whole.size - offset;
}

static bool read_at(struct kt_section whole, uint64_t offset, void *out, size_t size)
{
    return holds(whole, offset, size) && memcpy(out, whole.bytes + offset, size);
}

static bool read_section(struct kt_section image, const Elf64_Ehdr *elf, uint64_t index,
                         Elf64_Shdr *section)
{
    return read_at(image, elf->e_shoff + index * sizeof *section, section, sizeof *section);
}

static void find_parts(struct kt_section image, struct kt_section parts[PARTS])
{
    Elf64_Ehdr elf;
    Elf64_Shdr first, titles, section;
    if (!read_at(image, 0, &elf, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_ident[EI_CLASS] != ELFCLASS64 || !read_section(image, &elf, 0, &first) ||
        !read_section(image, &elf, elf.e_shstrndx == SHN_XINDEX ? first.sh_link : elf.e_shstrndx,
                      &titles))
        return;
    uint64_t count = elf.e_shnum ? elf.e_shnum : first.sh_size;
    for (uint64_t i = 1; i < count && read_section(image, &elf, i, &section); i++) {
        uint64_t title = titles.sh_offset + section.sh_name;
        for (size_t part = 0; part < PARTS; part++) {
            size_t length = strlen(part_names[part]) + 1;
            if (holds(image, title, length) &&
                memcmp(image.bytes + title, part_names[part], length) == 0 &&
                holds(image, section.sh_offset, section.sh_size))
                parts[part] = (struct kt_section){image.bytes + section.sh_offset, section.sh_size};
        }
    }
}

struct kt_cubin *kt_cubin_create(const void *image, size_t size)
{
    struct kt_section parts[PARTS] = {};
    find_parts((struct kt_section){image, size}, parts);
    size_t symbol_count = parts[SYMBOLS].size / sizeof(Elf64_Sym);
    size_t bytes = sizeof(struct kt_cubin) + symbol_count * sizeof(struct kernel *);
    for (size_t part = 0; part < PARTS; part++)
        bytes += parts[part].size + 1;
    struct kt_cubin *cubin = calloc(1, bytes);
    if (!cubin)
        return nullptr;
    cubin->bytes = bytes;
    cubin->symbol_count = symbol_count;
    cubin->kernels = (struct kernel **)(cubin + 1);
    unsigned char *copy = (unsigned char *)(cubin->kernels + symbol_count);
    for (size_t part = 0; part < PARTS; copy += parts[part++].size + 1) {
        cubin->parts[part] = (struct kt_section){copy, parts[part].size};
        if (parts[part].size)
            memcpy(copy, parts[part].bytes, parts[part].size);
    }
    return cubin;
}

static void destroy_kernel(struct kernel *kernel)
{
    if (!kernel)
        return;
    free(kernel->callees.all.items);
    free(kernel->lines.all.items);
    free(kernel);
}

void kt_cubin_destroy(struct kt_cubin *cubin)
{
    for (size_t i = 0; cubin && i < cubin->symbol_count; i++)
        destroy_kernel(cubin->kernels[i]);
    free(cubin);
}

size_t kt_cubin_bytes(const struct kt_cubin *cubin)
{
    return cubin->bytes;
}

/* Returns its name, or nullptr if there is no such symbol. */
static const char *read_symbol(const struct kt_cubin *cubin, uint64_t index, Elf64_Sym *symbol)
{
    struct kt_section names = cubin->parts[SYMBOL_NAMES];
    return read_at(cubin->parts[SYMBOLS], index * sizeof *symbol, symbol, sizeof *symbol) &&
                   symbol->st_name < names.size
               ? (const char *)names.bytes + symbol->st_name
               : nullptr;
}

/* Where sections are too many to number, only a symbol itself is known to be in its own. */
static bool share_section(const Elf64_Sym *one, const Elf64_Sym *other)
{
    return one->st_shndx == SHN_XINDEX ? one->st_name == other->st_name
                                       : one->st_shndx == other->st_shndx;
}

/* A callee's symbol is $KERNEL$FUNCTION. */
static bool read_callees(const struct kt_cubin *cubin, const Elf64_Sym *own, struct kt_spans *spans)
{
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        Elf64_Sym symbol;
        const char *name = read_symbol(cubin, i, &symbol);
        if (!name || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !share_section(own, &symbol) ||
            symbol.st_value <= own->st_value)
            continue;
        struct kt_span span = {.from = symbol.st_value, .to = symbol.st_value + symbol.st_size};
        span.inlined = *name == '$' ? strrchr(name, '$') + 1 : name;
        if (!KT_PUSH(spans->all, span))
            return false;
    }
    return true;
}

/* Every sequence of lines starts at 0, and only its relocation tells whose it is. */
static bool read_lines(const struct kt_cubin *cubin, const Elf64_Sym *own, enum part part,
                       struct kt_spans *spans)
{
    size_t step = part == RELOCATIONS ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    Elf64_Rela relocation = {};
    for (size_t at = 0; read_at(cubin->parts[part], at, &relocation, step); at += step) {
        Elf64_Sym symbol;
        if (read_symbol(cubin, ELF64_R_SYM(relocation.r_info), &symbol) &&
            share_section(own, &symbol) &&
            !kt_line_table_read(cubin->parts[LINES], cubin->parts[INLINED_NAMES],
                                relocation.r_offset,
                                symbol.st_value + (uint64_t)relocation.r_addend, spans))
            return false;
    }
    return true;
}

static int compare_spans(const void *left, const void *right)
{
    const struct kt_span *a = left, *b = right;
    return KT_COMPARE(a->from, b->from);
}

static void settle(struct kt_cubin *cubin, struct kt_spans *spans)
{
    if (spans->all.count)
        qsort(spans->all.items, spans->all.count, sizeof(struct kt_span), compare_spans);
    cubin->bytes += sizeof *spans + spans->all.capacity * sizeof(struct kt_span);
}

static struct kernel *read_kernel(struct kt_cubin *cubin, const Elf64_Sym *symbol)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel || !read_callees(cubin, symbol, &kernel->callees) ||
        !read_lines(cubin, symbol, RELOCATIONS, &kernel->lines) ||
        !read_lines(cubin, symbol, ADDEND_RELOCATIONS, &kernel->lines)) {
        destroy_kernel(kernel);
        return nullptr;
    }
    settle(cubin, &kernel->callees);
    settle(cubin, &kernel->lines);
    return kernel;
}

static int compare_address(const void *key, const void *item)
{
    const uint64_t *address = key;
    const struct kt_span *span = item;
    return (*address >= span->to) - (*address < span->from);
}

static const struct kt_span *find_span(const struct kt_spans *spans, uint64_t address)
{
    return spans->all.count ? bsearch(&address, spans->all.items, spans->all.count,
                                      sizeof(struct kt_span), compare_address)
                            : nullptr;
}

bool kt_cubin_locate(struct kt_cubin *cubin, uint32_t symbol, const char *name, uint64_t offset,
                     struct kt_place *place)
{
    Elf64_Sym own;
    const char *own_name = read_symbol(cubin, symbol, &own);
    if (!own_name || strcmp(own_name, name) != 0)
        return false;
    struct kernel **kernel = &cubin->kernels[symbol];
    if (!*kernel && !(*kernel = read_kernel(cubin, &own)))
        return false;

    const struct kt_span *callee = find_span(&(*kernel)->callees, own.st_value + offset);
    const struct kt_span *span = find_span(&(*kernel)->lines, own.st_value + offset);
    *place = (struct kt_place){callee ? callee->inlined : "", "", "", 0};
    /* The compiler's own routines have no lines, and the last line before them runs on. */
    if (span && (!callee || span->from >= callee->from))
        *place = (struct kt_place){*span->inlined ? span->inlined : place->function, span->folder,
                                   span->file, span->line};
    return true;
}
