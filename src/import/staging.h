#ifndef KT_STAGING_H
#define KT_STAGING_H

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "import/import.h"

#define KT_MAX_IMPORTED_DEVICES 1024
#define KT_BEGIN_CAPTURE "BeginCapture" /* In the name of each API that does. */
#define KT_IMPORTED_ENDING "end of capture"

/* The way out of an importer. It checks each event's times, moves them to Unix time, counts what
 * it must skip, and gives calls the facts that profilers keep in records of their own.
 *
 * Functions that return int return 0, or -1 with *err filled. */
struct kt_staging {
    const struct kt_import *import;
    struct kt_error *err;
    int64_t base_ns;           /* The Unix time from which the file's times count. */
    int64_t first_ns, last_ns; /* The earliest start and the latest end emitted, in Unix time. */
    uint64_t emitted;          /* Not counting ranges and marks, which say nothing of CUDA. */
    uint64_t skipped;
    struct kt_sorter *held;
    KT_ARRAY(uint64_t) open_captures; /* By process. */
};

int kt_staging_init(struct kt_staging *staging, const struct kt_import *import,
                    struct kt_error *err);
void kt_staging_clear(struct kt_staging *staging);

/* The Unix time of a time in the file; KT_NO_TIME if that is unknown or absurd. */
int64_t kt_staging_unix_time(const struct kt_staging *staging, int64_t ns);

/* False, and the event counts as skipped, unless it has a start, an end unless it is a range,
 * and a device if it is an operation. */
bool kt_staging_admit(struct kt_staging *staging, const struct kt_event *event);

/* Passes on an admitted event. */
int kt_staging_emit(struct kt_staging *staging, const struct kt_event *event);

/* Names a thread, as of the first event. Call it after the last. */
int kt_staging_emit_label(struct kt_staging *staging, uint32_t process, uint32_t tid,
                          uint32_t name);

/* Keeps an admitted event, in a temporary file if need be, until it is taken. */
int kt_staging_hold(struct kt_staging *staging, const struct kt_event *event);

/* Tells the stream, event, device and context of the held calls that have the note's process and
 * correlation. The note may come before or after them. */
int kt_staging_note(struct kt_staging *staging, const struct kt_event *note);

/* Hands each held event to `finish`, which returns 0 or -1. Call it once. It marks calls as
 * captured, for which all calls and operations of a trace with captures must have been held. */
int kt_staging_release(struct kt_staging *staging,
                       int (*finish)(void *importer, struct kt_event *event), void *importer);

/* Sets *index to the catalog's index of a text. */
int kt_staging_add_name(struct kt_staging *staging, const char *text, size_t length,
                        uint32_t *index);

/* Sets *copy to a copy that lives as long as the catalog; an empty text leaves it alone. */
int kt_staging_keep_text(struct kt_staging *staging, const char *text, size_t length,
                         const char **copy);

/* A loss with a count of 0 is left out. */
int kt_staging_add_loss(struct kt_staging *staging, const char *kind, uint64_t count,
                        const char *what, const char *why, uint32_t process);

/* Records the skipped events as a loss. */
int kt_staging_report_skipped(struct kt_staging *staging, uint32_t process);

#endif /* KT_STAGING_H */
