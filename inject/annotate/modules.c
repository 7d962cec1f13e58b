#include "modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "clock.h"
#include "python.h"
#include "symbols.h"

constexpr int64_t FORK_PATIENCE_NS = KT_SECOND;

enum { SMALLEST_PAGE = 4096 };

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags;
    const char *start, *end;
    const struct link_map *map;
    const void *frame_index;
    uint64_t reserved[7];
};

static int (*find_object)(uintptr_t address, struct found_object *found);
static struct dl_phdr_info program;
static char program_path[PATH_MAX], first_folder[PATH_MAX];

/* Without find_object, which came in glibc 2.35, a search takes the loader's lock. A child that is
 * forked meanwhile would find it taken for ever. */
static atomic_int searchers, forks;

static void before_fork(void)
{
    forks++;
    for (int64_t since_ns = kt_now(); searchers && kt_now() - since_ns < FORK_PATIENCE_NS;)
        kt_pause(50 * KT_MICROSECOND);
}

static void after_fork(void)
{
    forks--;
}

static void after_fork_in_child(void)
{
    searchers = 0;
}

static int note_program(struct dl_phdr_info *object, size_t, void *)
{
    program.dlpi_phdr = object->dlpi_phdr;
    program.dlpi_phnum = object->dlpi_phnum;
    return 1;
}

void kt_modules_start(void)
{
    dl_iterate_phdr(note_program, nullptr);
    bool was_started_through_loader = !getauxval(AT_BASE);
    if (!realpath(was_started_through_loader ? program_invocation_name : "/proc/self/exe",
                  program_path))
        program_path[0] = '\0';
    if (!getcwd(first_folder, sizeof first_folder))
        strcpy(first_folder, ".");
    find_object = (typeof(find_object))kt_find_symbol(RTLD_DEFAULT, "_dl_find_object");
    if (find_object && find_object((uintptr_t)kt_modules_start, &(struct found_object){}) != 0)
        find_object = nullptr;
    if (!find_object)
        pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

bool kt_modules_begin_searches(void)
{
    searchers++;
    /* Another thread may hold the lock and wait for the GIL, as threadpoolctl's does. */
    if (find_object || (!forks && !kt_python_holds_gil()))
        return true;
    kt_modules_end_searches();
    return false;
}

void kt_modules_end_searches(void)
{
    searchers--;
}

static const ElfW(Phdr) *
    segment_holding(const struct kt_module *module, uintptr_t address, size_t size)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uintptr_t offset = address - module->bias - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return segment;
    }
    return nullptr;
}

/* The module's `start` brings the address in. */
static int match_object(struct dl_phdr_info *object, size_t, void *data)
{
    struct kt_module *module = data;
    module->bias = object->dlpi_addr;
    module->name = object->dlpi_name;
    module->segments = object->dlpi_phdr;
    module->segment_count = object->dlpi_phnum;
    const ElfW(Phdr) *code = segment_holding(module, module->start, 1);
    if (!code)
        return 0;
    module->start = module->bias + code->p_vaddr;
    module->end = module->start + code->p_memsz;
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_GNU_EH_FRAME)
            module->frame_index = (const void *)(module->bias + module->segments[i].p_vaddr);
    return 1;
}

/* A library is mapped from its ELF header on, but the program may be mapped in pieces. */
static void find_segments(struct kt_module *module)
{
    const ElfW(Ehdr) *header = (const void *)module->start;
    if (!module->name[0]) {
        module->segments = program.dlpi_phdr;
        module->segment_count = program.dlpi_phnum;
    } else if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
               header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= SMALLEST_PAGE) {
        module->segments = (const void *)(module->start + header->e_phoff);
        module->segment_count = header->e_phnum;
    }
}

bool kt_module_find(uintptr_t address, struct kt_module *module)
{
    *module = (struct kt_module){.start = address};
    if (!find_object)
        return dl_iterate_phdr(match_object, module);
    struct found_object found;
    if (find_object(address, &found) != 0)
        return false;
    module->start = (uintptr_t)found.start;
    module->end = (uintptr_t)found.end;
    module->bias = found.map->l_addr;
    module->name = found.map->l_name;
    module->frame_index = found.frame_index;
    find_segments(module);
    return true;
}

static bool put_build_id(const unsigned char *notes, size_t size, size_t alignment,
                         struct kt_pen *pen)
{
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note, id = roundup(name + note.n_namesz, alignment);
        if (id + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            for (size_t i = 0; i < note.n_descsz; i++)
                kt_pen_hex(pen, notes[id + i], 2);
            return true;
        }
        at = roundup(id + note.n_descsz, alignment);
    }
    return false;
}

void kt_module_describe(const struct kt_module *module, struct kt_pen *pen)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *notes = &module->segments[i];
        uintptr_t address = module->bias + notes->p_vaddr;
        if (notes->p_type == PT_NOTE && segment_holding(module, address, notes->p_memsz) &&
            put_build_id((const void *)address, notes->p_memsz, notes->p_align == 8 ? 8 : 4, pen))
            break;
    }
    kt_pen_character(pen, '\t');
    char *path = pen->at;
    if (module->name[0] && module->name[0] != '/') {
        kt_pen_text(pen, first_folder);
        kt_pen_character(pen, '/');
    }
    kt_pen_text(pen, module->name[0] ? module->name : program_path);
    kt_pen_end_field(pen, path, '\n');
}
