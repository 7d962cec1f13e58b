#include "ktrace/reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fail.h"
#include "format/archive.h"
#include "format/origin.h"
#include "import/import.h"
#include "read/gather.h"
#include "read/imports.h"
#include "read/internal.h"

/* The next event of one source. */
struct head {
    struct kt_event event;
    bool is_there;
};

struct kt_reader {
    struct kt_catalog *catalog;
    struct kt_archive *archive;
    struct kt_imports *imported;
    bool has_imports;
    struct head own, foreign;
    struct head *current;

    char *followed_path;
    uint64_t followed_job;
    bool has_file, has_start, has_ended;
    KT_ARRAY(struct kt_event) unfinished;
};

static int read_foreign_file(struct kt_reader *reader, const char *path, int fd,
                             enum kt_content content, struct kt_error *err)
{
    const struct kt_import import = {path, fd, reader->catalog, kt_imports_add, reader->imported};
    reader->has_imports = true;
    switch (content) {
    case KT_CONTENT_SQLITE:
        return kt_import_nsys(&import, err);
    case KT_CONTENT_JSON:
        return kt_import_kineto(&import, err);
    case KT_CONTENT_NSYS_REPORT:
        return kt_fail(err, KT_ERR_FORMAT,
                       "%s: an Nsight Systems report; give ktrace-report the file made by: "
                       "nsys export --type sqlite '%s'",
                       path, path);
    case KT_CONTENT_COMPRESSED:
        return kt_fail(err, KT_ERR_FORMAT, "%s: the file is compressed: unpack it first", path);
    case KT_CONTENT_EMPTY:
        return kt_fail(err, KT_ERR_FORMAT, "%s: the file is empty", path);
    default:
        return kt_fail_errno(err, path);
    }
}

static int read_file(void *context, const char *path, int fd, enum kt_content content,
                     struct kt_error *err)
{
    struct kt_reader *reader = context;
    if (content != KT_CONTENT_KTRACE && content != KT_CONTENT_OTHER) {
        int result = read_foreign_file(reader, path, fd, content, err);
        close(fd);
        return result;
    }
    int found = kt_archive_add_file(reader->archive, path, fd, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    return kt_fail(err, KT_ERR_FORMAT, "%s: %s", path,
                   content == KT_CONTENT_KTRACE
                       ? "a ktrace trace that is cut short or damaged before its first whole chunk"
                       : "not a trace: expected a ktrace file, an Nsight Systems SQLite export or "
                         "PyTorch JSON");
}

static int refill(struct kt_reader *reader, struct head *head, struct kt_error *err)
{
    int found = head == &reader->own ? kt_archive_take(reader->archive, &head->event, err)
                                     : kt_imports_take(reader->imported, &head->event, err);
    head->is_there = found > 0;
    return found;
}

static struct head *earliest(struct kt_reader *reader)
{
    struct head *own = &reader->own, *foreign = &reader->foreign;
    if (own->is_there && (!foreign->is_there || own->event.start_ns <= foreign->event.start_ns))
        return own;
    return foreign->is_there ? foreign : nullptr;
}

static void set_start(struct kt_reader *reader)
{
    const struct kt_trace *trace = kt_catalog_borrow_trace(reader->catalog);
    const struct head *first = earliest(reader);
    int64_t start = first ? first->event.start_ns : INT64_MAX;
    for (size_t i = 0; i < trace->process_count; i++)
        if (trace->processes[i].start_ns >= 0 && trace->processes[i].start_ns < start)
            start = trace->processes[i].start_ns;
    reader->has_start = start != INT64_MAX;
    if (reader->has_start)
        kt_catalog_set_start(reader->catalog, start);
}

static struct kt_reader *create_empty(struct kt_error *err)
{
    struct kt_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->catalog = kt_catalog_create();
        reader->archive = kt_archive_create(reader->catalog);
        reader->imported = kt_imports_create();
        if (reader->catalog && reader->archive && reader->imported)
            return reader;
    }
    kt_reader_destroy(reader);
    kt_fail_nomem(err);
    return nullptr;
}

static int open_all(struct kt_reader *reader, const char *const *paths, size_t count,
                    struct kt_error *err)
{
    if (kt_gather(paths, count, read_file, reader, err) < 0 ||
        kt_archive_seal(reader->archive, err) < 0 || refill(reader, &reader->own, err) < 0 ||
        refill(reader, &reader->foreign, err) < 0)
        return -1;

    struct kt_loss loss =
        kt_loss_of("skipped", kt_imports_count_untimely(reader->imported), "records",
                   "they end before they start, or lie outside the years 1970 to 2116");
    if (loss.count && !kt_catalog_add_loss(reader->catalog, &loss))
        return kt_fail_nomem(err);
    set_start(reader);
    return 0;
}

struct kt_reader *kt_reader_create(const char *const *paths, size_t count, struct kt_error *err)
{
    struct kt_reader *reader = create_empty(err);
    if (reader && open_all(reader, paths, count, err) == 0)
        return reader;
    kt_reader_destroy(reader);
    return nullptr;
}

/* The path can come to name a further file of the job, or another job's. */
static int follow_file(void *context, const char *path, int fd, enum kt_content content,
                       struct kt_error *err)
{
    struct kt_reader *reader = context;
    struct kt_recognition found = kt_recognise(fd);
    if (!reader->has_file && !found.has_job) {
        close(fd);
        return kt_fail(err, KT_ERR_FORMAT, "%s: %s", path,
                       content == KT_CONTENT_EMPTY ? "the file is empty"
                                                   : "only ktrace's own files can be followed");
    }
    if (!reader->has_file)
        reader->followed_job = found.job;
    reader->has_file = true;
    if (found.has_job && found.job == reader->followed_job &&
        !kt_archive_has_file(reader->archive, fd))
        return kt_archive_add_file(reader->archive, path, fd, err) < 0 ? -1 : 0;
    close(fd);
    return 0;
}

static bool keep_unfinished(void *context, const struct kt_event *event)
{
    struct kt_reader *reader = context;
    struct kt_event kept = *event;
    kept.start_ns -= kt_catalog_borrow_trace(reader->catalog)->start_unix_ns;
    return KT_PUSH(reader->unfinished, kept);
}

int kt_reader_poll(struct kt_reader *reader, struct kt_error *err)
{
    if (!reader->followed_path || reader->has_ended)
        return 0;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    kt_archive_follow(reader->archive, now.tv_sec * 1000000000LL + now.tv_nsec);
    const char *path = reader->followed_path;
    /* For a moment in a rotation, and after a rename, the path names nothing. */
    if (kt_gather(&path, 1, follow_file, reader, err) < 0 &&
        (!reader->has_file || err->code != KT_ERR_IO))
        return -1;
    int result = kt_archive_poll(reader->archive, err);
    if (result < 0 || (!reader->own.is_there && refill(reader, &reader->own, err) < 0))
        return -1;
    reader->has_ended = result == 0;
    if (!reader->has_start)
        set_start(reader);
    reader->unfinished.count = 0;
    if (reader->has_start &&
        kt_archive_visit_open(reader->archive, keep_unfinished, reader, err) < 0)
        return -1;
    return result;
}

struct kt_reader *kt_reader_follow(const char *path, struct kt_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        kt_fail_errno(err, path);
        return nullptr;
    }
    if (!S_ISREG(status.st_mode)) {
        kt_fail(err, KT_ERR_IO, "%s: only a regular file can be followed", path);
        return nullptr;
    }
    struct kt_reader *reader = create_empty(err);
    if (!reader)
        return nullptr;
    reader->followed_path = strdup(path);
    if ((reader->followed_path ? kt_reader_poll(reader, err) : kt_fail_nomem(err)) >= 0)
        return reader;
    kt_reader_destroy(reader);
    return nullptr;
}

const struct kt_event *kt_reader_borrow_unfinished(const struct kt_reader *reader, size_t *count)
{
    *count = reader->unfinished.count;
    return reader->unfinished.items;
}

void kt_reader_destroy(struct kt_reader *reader)
{
    if (!reader)
        return;
    kt_imports_destroy(reader->imported);
    kt_archive_destroy(reader->archive);
    kt_catalog_destroy(reader->catalog);
    free(reader->followed_path);
    free(reader->unfinished.items);
    free(reader);
}

int kt_reader_advance(struct kt_reader *reader, struct kt_error *err)
{
    const int64_t start = kt_catalog_borrow_trace(reader->catalog)->start_unix_ns;
    struct kt_event *event;
    do {
        if (reader->current && refill(reader, reader->current, err) < 0)
            return -1;
        reader->current = earliest(reader);
        if (!reader->current)
            return 0;
        event = &reader->current->event;
    } while (event->kind < KT_CALL || event->kind > KT_SAMPLES); /* From a later release. */

    event->start_ns -= start;
    if (event->end_ns != KT_NO_TIME)
        event->end_ns -= start;
    return 1;
}

const struct kt_event *kt_reader_borrow_event(const struct kt_reader *reader)
{
    return reader->current ? &reader->current->event : nullptr;
}

const struct kt_trace *kt_reader_borrow_trace(const struct kt_reader *reader)
{
    return kt_catalog_borrow_trace(reader->catalog);
}

struct kt_catalog *kt_reader_borrow_catalog(struct kt_reader *reader)
{
    return reader->catalog;
}

static bool note_open_work(void *is_whole, const struct kt_event *)
{
    *(bool *)is_whole = false;
    return true;
}

bool kt_reader_is_whole(struct kt_reader *reader)
{
    struct kt_error ignored; /* Reading on will meet it again. */
    bool is_whole = !reader->has_imports && !kt_catalog_borrow_trace(reader->catalog)->loss_count;
    return is_whole &&
           kt_archive_visit_open(reader->archive, note_open_work, &is_whole, &ignored) == 0 &&
           is_whole;
}

void kt_reader_stop(struct kt_reader *reader)
{
    kt_archive_stop(reader->archive);
}
