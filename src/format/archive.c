#include "format/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/heap.h"
#include "base/sorter.h"
#include "format/cursor.h"
#include "format/scanner.h"

enum {
    INDEX_MEMORY_BYTES = 4 << 20,
    MAX_OVERLAP_BYTES = 1 << 30,
    MAX_KEPT_DESCRIPTORS = 512, /* Further files are opened anew for each chunk. */
};

/* A writer that is silent for so long is stopped or dead, and holds up no other. */
constexpr int64_t PATIENCE_NS = 2'000'000'000;

struct file {
    char *path;
    int fd;
    uint64_t scanned_bytes, damaged_bytes, tail_bytes;
    struct kt_chunk_header header; /* Its latest file chunk. */
    bool has_writer;
    int64_t deleted_ns;
};

struct kt_archive {
    struct kt_catalog *catalog;
    struct kt_scanner scanner;
    KT_ARRAY(struct file) files;
    KT_ARRAY(struct kt_origin *) origins;
    struct kt_map origins_by_id;
    struct kt_map first_origin_by_host;

    struct kt_sorter *index;
    struct kt_chunk_place next;
    bool has_next;
    bool is_index_read, is_sealed, is_followed;
    int64_t now_ns, horizon_ns;

    struct kt_heap cursors;
    size_t cursor_bytes;
    uint64_t cursors_opened;
    uint64_t unreadable_chunks;
};

struct kt_archive *kt_archive_create(struct kt_catalog *catalog)
{
    struct kt_archive *archive = calloc(1, sizeof *archive);
    if (!archive)
        return nullptr;
    archive->catalog = catalog;
    archive->horizon_ns = INT64_MAX;
    archive->index = kt_sorter_create(sizeof(struct kt_chunk_place), INDEX_MEMORY_BYTES);
    if (archive->index)
        return archive;
    free(archive);
    return nullptr;
}

void kt_archive_destroy(struct kt_archive *archive)
{
    if (!archive)
        return;
    for (size_t i = 0; i < archive->files.count; i++) {
        free(archive->files.items[i].path);
        if (archive->files.items[i].fd >= 0)
            close(archive->files.items[i].fd);
    }
    for (size_t i = 0; i < archive->origins.count; i++)
        kt_origin_destroy(archive->origins.items[i]);
    for (size_t i = 0; i < archive->cursors.entries.count; i++)
        kt_cursor_destroy(archive->cursors.entries.items[i].item);
    kt_scanner_release(&archive->scanner);
    kt_map_clear(&archive->origins_by_id, nullptr);
    kt_map_clear(&archive->first_origin_by_host, nullptr);
    kt_sorter_destroy(archive->index);
    free(archive->files.items);
    free((void *)archive->origins.items);
    free(archive->cursors.entries.items);
    free(archive);
}

/* A job's writers on one host share a clock. They all get the first one's offset from Unix time, so
 * that a step of the wall clock between their starts does not set them apart. */
static struct kt_origin *find_origin(struct kt_archive *archive,
                                     const struct kt_chunk_header *header,
                                     const struct kt_chunk_header *file_header)
{
    struct kt_origin *origin = kt_map_get(&archive->origins_by_id, header->job, header->writer);
    if (origin)
        return origin;
    bool knows_host = file_header->type == KT_CHUNK_FILE && file_header->job == header->job;
    struct kt_map *hosts = &archive->first_origin_by_host;
    const struct kt_origin *first =
        knows_host ? kt_map_get(hosts, header->job, file_header->writer) : nullptr;

    origin = kt_origin_create(archive->catalog,
                              first ? first->clock_to_unix_ns : header->clock_to_unix_ns);
    if (!origin || !KT_PUSH(archive->origins, origin)) {
        kt_origin_destroy(origin);
        return nullptr;
    }
    if (knows_host && !first && !kt_map_put(hosts, header->job, file_header->writer, origin))
        return nullptr;
    return kt_map_put(&archive->origins_by_id, header->job, header->writer, origin) ? origin
                                                                                    : nullptr;
}

static int read_definitions(struct kt_archive *archive, struct kt_origin *origin,
                            struct kt_error *err)
{
    unsigned char *payload;
    int result = kt_scanner_expand(&archive->scanner, &payload, err);
    if (result == 0)
        origin->malformed_chunks++;
    else if (result > 0 && !kt_origin_define(origin, &archive->scanner.header, payload))
        result = kt_fail_nomem(err);
    free(payload);
    return result;
}

static int index_chunk(struct kt_archive *archive, const struct file *file, struct kt_error *err)
{
    const struct kt_chunk_header *header = &archive->scanner.header;
    struct kt_origin *origin = find_origin(archive, header, &file->header);
    int is_new = origin ? kt_origin_note_chunk(origin, header, err) : kt_fail_nomem(err);
    if (!origin || is_new <= 0)
        return is_new;
    origin->heard_ns = archive->now_ns;
    if (header->type == KT_CHUNK_DEFINITIONS || header->type == KT_CHUNK_END)
        return read_definitions(archive, origin, err);
    if (header->type != KT_CHUNK_EVENTS && header->type != KT_CHUNK_OPEN)
        return 0;

    struct kt_chunk_place place = {
        .origin = origin,
        .offset = archive->scanner.offset,
        .sequence = header->sequence,
        .first_ns = kt_origin_unix_time(origin, header->first_ns),
        .file = (uint32_t)(file - archive->files.items),
    };
    if (place.first_ns == KT_NO_TIME)
        origin->malformed_chunks++;
    else if (header->type == KT_CHUNK_EVENTS)
        return kt_sorter_add(archive->index, place.first_ns, 0, &place, err);
    else if (place.sequence >= origin->open.sequence)
        origin->open = place;
    return 0;
}

static bool add_loss(struct kt_archive *archive, const char *kind, uint64_t count, const char *what,
                     const char *why)
{
    struct kt_loss loss = kt_loss_of(kind, count, what, why);
    return count == 0 || kt_catalog_add_loss(archive->catalog, &loss);
}

static bool report_unread_bytes(struct kt_archive *archive, const struct file *file)
{
    char damaged[512], cut[512], empty[512];
    snprintf(damaged, sizeof damaged, "%s is damaged", file->path);
    snprintf(cut, sizeof cut, "the last chunk of %s is cut short or damaged", file->path);
    snprintf(empty, sizeof empty, "%s ends before its first record", file->path);
    return add_loss(archive, "damage", file->damaged_bytes, "bytes", damaged) &&
           add_loss(archive, "cut", file->tail_bytes, "bytes", cut) &&
           (file->has_writer || add_loss(archive, "cut", KT_UNKNOWN64, nullptr, empty));
}

void kt_archive_follow(struct kt_archive *archive, int64_t now_ns)
{
    archive->is_followed = true;
    archive->now_ns = now_ns;
}

static int scan_file(struct kt_archive *archive, struct file *file, struct kt_error *err)
{
    struct kt_scanner *scanner = &archive->scanner;
    int found;
    kt_scanner_start(scanner, file->path, file->fd, file->scanned_bytes);
    while ((found = kt_scanner_next(scanner, err)) > 0) {
        file->has_writer = scanner->header.type != KT_CHUNK_FILE;
        if (!file->has_writer)
            file->header = scanner->header;
        else if (index_chunk(archive, file, err) < 0)
            return -1;
    }
    file->scanned_bytes = scanner->next_offset;
    file->damaged_bytes += scanner->damaged_bytes;
    file->tail_bytes = scanner->tail_bytes;
    return found;
}

/* Puts the places that are left into a new index, since a sorter takes none once it has given. */
static int reopen_index(struct kt_archive *archive, struct kt_error *err)
{
    if (!archive->is_index_read)
        return 0;
    struct kt_sorter *old = archive->index;
    struct kt_sorter *index = kt_sorter_create(sizeof archive->next, INDEX_MEMORY_BYTES);
    if (!index)
        return kt_fail_nomem(err);
    int found = archive->has_next;
    while (found > 0) {
        found = kt_sorter_add(index, archive->next.first_ns, 0, &archive->next, err);
        found = found < 0 ? -1 : kt_sorter_take(old, &archive->next, err);
    }
    kt_sorter_destroy(old);
    archive->index = index;
    archive->is_index_read = archive->has_next = false;
    return found;
}

int kt_archive_add_file(struct kt_archive *archive, const char *path, int fd, struct kt_error *err)
{
    struct file added = {.path = strdup(path), .fd = fd};
    if (!added.path || !KT_PUSH(archive->files, added)) {
        free(added.path);
        close(fd);
        return kt_fail_nomem(err);
    }
    struct file *file = &archive->files.items[archive->files.count - 1];
    if (reopen_index(archive, err) < 0 || scan_file(archive, file, err) < 0)
        return -1;
    if (!archive->is_followed && archive->files.count > MAX_KEPT_DESCRIPTORS &&
        access(path, R_OK) == 0) {
        close(fd);
        file->fd = -1;
    }
    return file->scanned_bytes > 0;
}

bool kt_archive_has_file(const struct kt_archive *archive, int fd)
{
    struct stat wanted, known;
    bool is_there = fstat(fd, &wanted) == 0;
    for (size_t i = 0; is_there && i < archive->files.count; i++)
        if (archive->files.items[i].fd >= 0 && fstat(archive->files.items[i].fd, &known) == 0 &&
            known.st_ino == wanted.st_ino && known.st_dev == wanted.st_dev)
            return true;
    return false;
}

static int take_from_index(struct kt_archive *archive, struct kt_error *err)
{
    int found = kt_sorter_take(archive->index, &archive->next, err);
    archive->is_index_read = true;
    archive->has_next = found > 0;
    return found < 0 ? -1 : 0;
}

int kt_archive_seal(struct kt_archive *archive, struct kt_error *err)
{
    for (size_t i = 0; i < archive->files.count; i++)
        if (!report_unread_bytes(archive, &archive->files.items[i]))
            return kt_fail_nomem(err);
    for (size_t i = 0; i < archive->origins.count; i++) {
        struct kt_origin *origin = archive->origins.items[i];
        if (!kt_origin_finish(origin))
            return kt_fail_nomem(err);
        if (origin->open.origin && !archive->is_followed &&
            kt_sorter_add(archive->index, origin->open.first_ns, 0, &origin->open, err) < 0)
            return -1;
    }
    archive->is_sealed = true;
    archive->horizon_ns = INT64_MAX;
    return take_from_index(archive, err);
}

/* A flight recorder deletes its old files, whose room must not stay taken. */
static void close_if_deleted(struct kt_archive *archive, struct file *file)
{
    struct stat status;
    if (archive->has_next && archive->next.first_ns < archive->horizon_ns)
        return;
    if (fstat(file->fd, &status) == 0 && status.st_nlink == 0 &&
        (uint64_t)status.st_size == file->scanned_bytes && !file->deleted_ns)
        file->deleted_ns = archive->now_ns;
    if (file->deleted_ns && archive->now_ns - file->deleted_ns > PATIENCE_NS) {
        close(file->fd);
        file->fd = -1;
    }
}

int kt_archive_poll(struct kt_archive *archive, struct kt_error *err)
{
    if (archive->is_sealed)
        return 0;
    for (size_t i = 0; i < archive->files.count; i++)
        if (archive->files.items[i].fd >= 0)
            close_if_deleted(archive, &archive->files.items[i]);
    if (reopen_index(archive, err) < 0)
        return -1;
    for (size_t i = 0; i < archive->files.count; i++)
        if (archive->files.items[i].fd >= 0 &&
            scan_file(archive, &archive->files.items[i], err) < 0)
            return -1;

    bool has_ended = archive->origins.count > 0;
    archive->horizon_ns = INT64_MAX;
    for (size_t i = 0; i < archive->origins.count; i++) {
        const struct kt_origin *origin = archive->origins.items[i];
        has_ended &= kt_origin_has_ended(origin);
        if (!kt_origin_has_ended(origin) && origin->watermark_ns <= origin->last_event_ns &&
            archive->now_ns - origin->heard_ns < PATIENCE_NS &&
            origin->watermark_ns < archive->horizon_ns)
            archive->horizon_ns = origin->watermark_ns;
    }
    if (has_ended)
        return kt_archive_seal(archive, err);
    return take_from_index(archive, err) < 0 ? -1 : 1;
}

/* Returns 1, 0 if the chunk is malformed or no longer there, or -1. */
static int load_cursor(struct kt_archive *archive, const struct kt_chunk_place *place,
                       struct kt_cursor **cursor, struct kt_error *err)
{
    const struct file *file = &archive->files.items[place->file];
    if (file->deleted_ns && file->fd < 0)
        return 0;
    int fd = file->fd >= 0 ? file->fd : open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return kt_fail_errno(err, file->path);
    struct kt_scanner *scanner = &archive->scanner;
    kt_scanner_start(scanner, file->path, fd, 0);
    int result = kt_scanner_load(scanner, place->offset, err);
    if (fd != file->fd)
        close(fd);
    if (result <= 0 ||
        kt_origin_unix_time(place->origin, scanner->header.first_ns) != place->first_ns)
        return result < 0 ? -1 : 0;

    unsigned char *payload;
    result = kt_scanner_expand(scanner, &payload, err);
    if (result <= 0) {
        free(payload);
        return result;
    }
    result = kt_cursor_create(cursor, place->origin, payload, scanner->header.expanded_bytes,
                              place->first_ns);
    return result < 0 ? kt_fail_nomem(err) : result;
}

/* Of events that start together, the longest comes first, and open work last. */
static struct kt_heap_entry entry_for(struct kt_cursor *cursor, uint64_t serial)
{
    int64_t tie = cursor->end_ns == KT_NO_TIME ? 1 : -cursor->end_ns;
    return (struct kt_heap_entry){cursor->start_ns, tie, serial, cursor};
}

static int open_next_chunk(struct kt_archive *archive, struct kt_error *err)
{
    struct kt_cursor *cursor = nullptr;
    if (load_cursor(archive, &archive->next, &cursor, err) < 0)
        return -1;
    int found = cursor ? kt_cursor_advance(cursor) : -1;
    archive->unreadable_chunks += found < 0;
    if (found <= 0) {
        kt_cursor_destroy(cursor);
        return take_from_index(archive, err);
    }
    if (!kt_heap_push(&archive->cursors, entry_for(cursor, archive->cursors_opened++))) {
        kt_cursor_destroy(cursor);
        return kt_fail_nomem(err);
    }
    archive->cursor_bytes += cursor->memory_bytes;
    if (archive->cursor_bytes > MAX_OVERLAP_BYTES)
        return kt_fail(err, KT_ERR_FORMAT,
                       "more than %d MiB of chunks overlap in time: give fewer files at once",
                       MAX_OVERLAP_BYTES >> 20);
    return take_from_index(archive, err);
}

int kt_archive_visit_open(struct kt_archive *archive,
                          bool (*visit)(void *context, const struct kt_event *event), void *context,
                          struct kt_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < archive->origins.count; i++) {
        const struct kt_chunk_place *place = &archive->origins.items[i]->open;
        struct kt_cursor *cursor = nullptr;
        if (place->origin && load_cursor(archive, place, &cursor, err) < 0)
            return -1;
        for (struct kt_event event; ok && cursor && kt_cursor_advance(cursor) > 0;) {
            kt_cursor_copy_event(cursor, &event);
            ok = visit(context, &event);
        }
        kt_cursor_destroy(cursor);
    }
    return ok ? 0 : kt_fail_nomem(err);
}

void kt_archive_stop(struct kt_archive *archive)
{
    archive->horizon_ns = 0;
}

int kt_archive_take(struct kt_archive *archive, struct kt_event *event, struct kt_error *err)
{
    const struct kt_heap_entry *top = kt_heap_top(&archive->cursors);
    while (archive->has_next && archive->next.first_ns < archive->horizon_ns &&
           (!top || archive->next.first_ns <= top->key)) {
        if (open_next_chunk(archive, err) < 0)
            return -1;
        top = kt_heap_top(&archive->cursors);
    }
    if (!top || top->key >= archive->horizon_ns) {
        bool ok = add_loss(archive, "damage", archive->unreadable_chunks, "chunks",
                           "their events are malformed, or changed while they were read");
        archive->unreadable_chunks = 0;
        return ok ? 0 : kt_fail_nomem(err);
    }

    struct kt_cursor *cursor = top->item;
    kt_cursor_copy_event(cursor, event);
    int found = kt_cursor_advance(cursor);
    if (found > 0) {
        kt_heap_replace_top(&archive->cursors, entry_for(cursor, top->serial));
    } else {
        archive->unreadable_chunks += found < 0;
        archive->cursor_bytes -= cursor->memory_bytes;
        kt_heap_pop(&archive->cursors);
        kt_cursor_destroy(cursor);
    }
    return 1;
}
