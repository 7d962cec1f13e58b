#include "report/places/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* libdwfl would do this search, but it also asks debuginfod servers, and opens whatever it is
 * told to. */

#define SYSTEM_FOLDER "/usr/lib/debug"

enum { MOST_ID_BYTES = 64 };

struct build_id {
    char hex[2 * MOST_ID_BYTES + 1];
};

static struct build_id spell(const void *bytes, ssize_t length)
{
    struct build_id id = {""};
    for (ssize_t i = 0; i < length && i < MOST_ID_BYTES; i++)
        snprintf(id.hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}

/* Merely opening a device can set it going, and a FIFO can hang. */
static Elf *open_elf(const char *path, struct stat *status)
{
    if (stat(path, status) < 0 || !S_ISREG(status->st_mode) ||
        status->st_size < (off_t)sizeof(Elf32_Ehdr))
        return nullptr;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return nullptr;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) < 0)) {
        elf_end(elf);
        elf = nullptr;
    }
    close(fd);
    return elf;
}

static bool has_id(Elf *elf, const char *id)
{
    const void *bytes = nullptr;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);
    return strcasecmp(spell(bytes, length).hex, id) == 0;
}

[[gnu::format(printf, 2, 3)]] static Elf *open_build(const char *id, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct stat status;
    Elf *elf = *id && length > 0 && length < PATH_MAX ? open_elf(path, &status) : nullptr;
    if (elf && has_id(elf, id))
        return elf;
    elf_end(elf);
    return nullptr;
}

static Elf *search_folder(const char *folder, int length, const char *id, const char *name)
{
    if (strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
        return nullptr;
    Elf *elf = open_build(id, "%.*s/.build-id/%.2s/%s.debug", length, folder, id, id + 2);
    if (!elf)
        elf = open_build(id, "%.*s/%s.debug", length, folder, name);
    return elf ? elf : open_build(id, "%.*s/%s", length, folder, name);
}

static Elf *search_folders(const char *id, const char *path)
{
    Elf *elf = nullptr;
    for (const char *rest = getenv("KTRACE_DEBUG_PATH"); !elf && rest && *rest;) {
        size_t length = strcspn(rest, ":");
        elf = length ? search_folder(rest, (int)length, id, basename(path)) : nullptr;
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strcspn stays within the string.
        rest += length + (rest[length] == ':');
    }
    return elf ? elf : search_folder(SYSTEM_FOLDER, sizeof SYSTEM_FOLDER - 1, id, basename(path));
}

static Elf *follow_link(const char *id, const char *path, const char *link)
{
    const int folder = (int)(basename(path) - path);
    Elf *elf = open_build(id, "%.*s%s", *link == '/' ? 0 : folder, path, link);
    if (!elf)
        elf = open_build(id, "%.*s.debug/%s", folder, path, link);
    return elf ? elf : open_build(id, SYSTEM_FOLDER "%.*s%s", folder, path, link);
}

/* Unless it is given the shared part, libdw goes looking for it by itself. */
static void open_dwarf(struct kt_elf_file *file, Elf *elf, const char *path)
{
    file->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, nullptr) : nullptr;
    const char *link = nullptr;
    const void *bytes = nullptr;
    ssize_t length = file->dwarf ? dwelf_dwarf_gnu_debugaltlink(file->dwarf, &link, &bytes) : 0;
    if (length <= 0)
        return;
    const struct build_id id = spell(bytes, length);
    file->shared = follow_link(id.hex, path, link);
    if (!file->shared)
        file->shared = search_folders(id.hex, link);
    file->shared_dwarf =
        file->shared ? dwarf_begin_elf(file->shared, DWARF_C_READ, nullptr) : nullptr;
    if (file->shared_dwarf) {
        dwarf_setalt(file->dwarf, file->shared_dwarf);
    } else {
        dwarf_end(file->dwarf);
        file->dwarf = nullptr;
    }
}

void kt_elf_file_open(struct kt_elf_file *file, const char *path, const char *build_id,
                      int64_t traced_unix_ns)
{
    *file = (struct kt_elf_file){};
    elf_version(EV_CURRENT);
    struct stat status;
    Elf *elf = open_elf(path, &status);
    file->is_replaced = elf && (!has_id(elf, build_id) ||
                                (!*build_id && status.st_ctime > traced_unix_ns / 1000000000));
    if (file->is_replaced)
        elf_end(elf);
    else
        file->binary = elf;
    open_dwarf(file, file->binary, path);
    if (file->dwarf || file->shared)
        return;

    GElf_Word checksum;
    const char *link = file->binary ? dwelf_elf_gnu_debuglink(file->binary, &checksum) : nullptr;
    file->debug = link ? follow_link(build_id, path, link) : nullptr;
    if (!file->debug)
        file->debug = search_folders(build_id, path);
    open_dwarf(file, file->debug, path);
}

void kt_elf_file_close(struct kt_elf_file *file)
{
    dwarf_end(file->dwarf);
    dwarf_end(file->shared_dwarf);
    elf_end(file->shared);
    elf_end(file->debug);
    elf_end(file->binary);
}
