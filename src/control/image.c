#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "proc.h"

/* The process runs on while it is read, so no list in it is trusted to end. */
enum { MOST_OBJECTS = 8192, MOST_TAGS = 1024, LONGEST_CHAIN = 256, PAGE = 4096, ALIGNMENT = 16 };

#define READ(address, variable) kt_image_read(image, address, &(variable), sizeof(variable))

bool kt_image_read(const struct kt_image *image, uint64_t address, void *out, size_t length)
{
    return pread(image->memory, out, length, (off_t)address) == (ssize_t)length;
}

bool kt_image_write(const struct kt_image *image, uint64_t address, const void *in, size_t length)
{
    return pwrite(image->memory, in, length, (off_t)address) == (ssize_t)length;
}

/* `text` has PATH_MAX bytes. */
static void read_text(const struct kt_image *image, uint64_t address, char *text)
{
    ssize_t length = pread(image->memory, text, PATH_MAX - 1, (off_t)address);
    text[length < 0 ? 0 : length] = '\0';
}

static bool find_segment(const struct kt_image *image, uint64_t base, uint32_t type, uint32_t flags,
                         Elf64_Phdr *segment)
{
    Elf64_Ehdr header;
    if (!READ(base, header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (READ(base + header.e_phoff + i * sizeof *segment, *segment) &&
            segment->p_type == type && (segment->p_flags & flags) == flags)
            return true;
    return false;
}

struct tables {
    uint64_t hashes, symbols, texts;
};

static bool find_tables(const struct kt_image *image, uint64_t base, uint64_t dynamic,
                        struct tables *tables)
{
    *tables = (struct tables){};
    Elf64_Dyn tag;
    for (size_t i = 0; i < MOST_TAGS && READ(dynamic + i * sizeof tag, tag) && tag.d_tag; i++) {
        /* The loader relocates these in place, unless they are read-only. */
        uint64_t address = tag.d_un.d_ptr + (tag.d_un.d_ptr < base ? base : 0);
        if (tag.d_tag == DT_GNU_HASH)
            tables->hashes = address;
        else if (tag.d_tag == DT_SYMTAB)
            tables->symbols = address;
        else if (tag.d_tag == DT_STRTAB)
            tables->texts = address;
    }
    return tables->hashes && tables->symbols && tables->texts;
}

static uint64_t look_up(const struct kt_image *image, uint64_t base, uint64_t dynamic,
                        const char *name)
{
    struct tables tables;
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } header;
    if (!find_tables(image, base, dynamic, &tables) || !READ(tables.hashes, header) ||
        !header.buckets)
        return 0;
    uint32_t hash = 5381, index, link = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint64_t buckets = tables.hashes + sizeof header + header.filter_words * sizeof(uint64_t);
    uint64_t chains = buckets + header.buckets * sizeof index;
    if (!READ(buckets + hash % header.buckets * sizeof index, index) || index < header.first_symbol)
        return 0;

    for (int step = 0; step < LONGEST_CHAIN && !(link & 1); step++, index++) {
        Elf64_Sym symbol;
        char text[PATH_MAX];
        if (!READ(chains + (index - header.first_symbol) * sizeof link, link))
            break;
        if ((link | 1) != (hash | 1) || !READ(tables.symbols + index * sizeof symbol, symbol))
            continue;
        read_text(image, tables.texts + symbol.st_name, text);
        if (symbol.st_shndx != SHN_UNDEF && strcmp(text, name) == 0)
            return base + symbol.st_value;
    }
    return 0;
}

/* Where the loader was itself run as the program, the kernel tells only of its headers. */
static uint64_t find_loader(pid_t pid)
{
    uint64_t base = 0, headers = 0;
    int fd = kt_proc_open(pid, "auxv", O_RDONLY);
    if (fd < 0)
        return 0;
    for (Elf64_auxv_t entry; read(fd, &entry, sizeof entry) == sizeof entry;) {
        if (entry.a_type == AT_BASE)
            base = entry.a_un.a_val;
        else if (entry.a_type == AT_PHDR)
            headers = entry.a_un.a_val;
    }
    close(fd);
    return base ? base : headers / PAGE * PAGE;
}

bool kt_image_open(struct kt_image *image, pid_t pid)
{
    *image = (struct kt_image){.pid = pid, .memory = kt_proc_open(pid, "mem", O_RDWR)};
    if (image->memory < 0)
        return false;
    uint64_t loader = find_loader(pid);
    Elf64_Phdr dynamic;
    struct r_debug list;
    if (find_segment(image, loader, PT_DYNAMIC, 0, &dynamic) &&
        READ(look_up(image, loader, loader + dynamic.p_vaddr, "_r_debug"), list) && list.r_map) {
        image->first_object = (uintptr_t)list.r_map;
        return true;
    }
    kt_image_close(image);
    errno = ENOEXEC;
    return false;
}

void kt_image_close(struct kt_image *image)
{
    close(image->memory);
    image->memory = -1;
}

/* All zeros is the start of the list. */
struct walk {
    struct link_map object;
    size_t count;
};

static bool next_object(const struct kt_image *image, struct walk *walk)
{
    uint64_t address = walk->count ? (uintptr_t)walk->object.l_next : image->first_object;
    return walk->count++ < MOST_OBJECTS && address && READ(address, walk->object);
}

uint64_t kt_image_find_symbol(const struct kt_image *image, const char *name,
                              char library[PATH_MAX])
{
    for (struct walk walk = {}; next_object(image, &walk);) {
        uint64_t address = look_up(image, walk.object.l_addr, (uintptr_t)walk.object.l_ld, name);
        if (address && library)
            read_text(image, (uintptr_t)walk.object.l_name, library);
        if (address)
            return address;
    }
    return 0;
}

uint64_t kt_image_find_padding(const struct kt_image *image, const void *code, size_t known_length,
                               size_t length)
{
    for (struct walk walk = {}; next_object(image, &walk);) {
        char name[PATH_MAX], room[PAGE];
        Elf64_Phdr text;
        read_text(image, (uintptr_t)walk.object.l_name, name);
        bool is_vdso = *name && !strchr(name, '/');
        if (is_vdso || !find_segment(image, walk.object.l_addr, PT_LOAD, PF_X, &text))
            continue;
        uint64_t end = walk.object.l_addr + text.p_vaddr + text.p_memsz;
        uint64_t start = ((end + PAGE - 1) / PAGE * PAGE - length) / ALIGNMENT * ALIGNMENT;
        if (start >= end && kt_image_read(image, start, room, length) &&
            (memcmp(room, room + 1, length - 1) == 0 || memcmp(room, code, known_length) == 0))
            return start;
    }
    return 0;
}
