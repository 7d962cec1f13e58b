#include "report/lines/source.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/file.h"

/* A trace can name any path, and any number of them. */
enum { FILE_BYTES = 16 << 20, ALL_FILES_BYTES = 256 << 20, LINE_BYTES = 200 };

struct source {
    const char *path;
    char *text; /* nullptr if it is not at hand. */
    const char *at, *end;
    uint32_t line; /* The one at `at`. */
    time_t changed;
};

/* Merely opening a device can have effects, and the files of /proc have no size. */
static bool is_readable(const struct stat *status, size_t budget)
{
    return S_ISREG(status->st_mode) && status->st_size > 0 && status->st_size <= FILE_BYTES &&
           (size_t)status->st_size <= budget;
}

static struct source open_source(const char *path, size_t *budget)
{
    struct source source = {.path = path, .line = 1};
    struct stat status;
    if (*path != '/' || stat(path, &status) < 0 || !is_readable(&status, *budget))
        return source;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return source;
    if (fstat(fd, &status) == 0 && is_readable(&status, *budget)) {
        source.at = source.text = kt_allocate((size_t)status.st_size);
        source.end =
            source.at + kt_max(0, kt_file_read_at(fd, source.text, (size_t)status.st_size, 0));
        source.changed = status.st_mtime;
        *budget -= (size_t)status.st_size;
    }
    close(fd);
    return source;
}

static const char *end_of_line(const struct source *source, size_t most)
{
    size_t left = (size_t)(source->end - source->at), length = left < most ? left : most;
    const char *end = memchr(source->at, '\n', length);
    return end ? end : source->at + length;
}

/* Lines must be asked for in order. */
static const char *copy_line(struct kt_profile *profile, struct source *source, uint32_t line)
{
    for (; source->line < line && source->at != source->end; source->line++) {
        source->at = end_of_line(source, FILE_BYTES);
        source->at += source->at != source->end;
    }
    if (source->line != line || source->at == source->end)
        return nullptr;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): end lies within the text.
    while (source->at + 1 < source->end && (*source->at == ' ' || *source->at == '\t'))
        source->at++;
    const char *end = end_of_line(source, LINE_BYTES);
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): likewise.
    while (end > source->at && strchr(" \t\r", end[-1]))
        end--;
    uint32_t index =
        kt_profile_add_text(profile, source->at, strnlen(source->at, (size_t)(end - source->at)));
    return profile->names.trace->names[index];
}

static int compare_lines(const void *left, const void *right)
{
    const struct kt_place *a = *(struct kt_place *const *)left,
                          *b = *(struct kt_place *const *)right;
    int by_file = a->detail.file == b->detail.file ? 0 : strcmp(a->detail.file, b->detail.file);
    return by_file ? by_file : KT_COMPARE(a->line, b->line);
}

const char *kt_source_fill(struct kt_profile *profile, time_t recorded)
{
    KT_ARRAY(struct kt_place *) wanted = {};
    for (size_t i = 0; i < profile->places.count; i++) {
        struct kt_place *place = &profile->places.items[i];
        if (place->detail.file && place->line != KT_UNKNOWN)
            kt_must(KT_PUSH(wanted, place));
    }
    if (wanted.count)
        qsort((void *)wanted.items, wanted.count, sizeof(struct kt_place *), compare_lines);

    struct source source = {.path = ""};
    size_t budget = ALL_FILES_BYTES;
    const char *changed = nullptr;
    for (size_t i = 0; i < wanted.count; i++) {
        struct kt_place *place = wanted.items[i];
        if (strcmp(source.path, place->detail.file) != 0) {
            free(source.text);
            source = open_source(place->detail.file, &budget);
        }
        place->source = copy_line(profile, &source, place->line);
        if (place->source && source.changed > recorded)
            changed = source.path;
    }
    free(source.text);
    free((void *)wanted.items);
    return changed;
}
