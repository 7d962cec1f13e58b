#ifndef KT_WRITER_H
#define KT_WRITER_H

#include "ktrace/trace.h"

/* Turns one process's events into chunks. It takes its memory when it is created, about 10 MB of
 * which it touches what it needs, and makes no system call. One thread at a time.
 *
 * Times are on any one clock that never steps and is never negative, such as CLOCK_MONOTONIC. */
struct kt_writer;

struct kt_writer_config {
    uint64_t job;
    uint64_t id;                      /* Random: pids repeat. */
    int64_t clock_to_unix_ns;         /* Added to a time, gives Unix time. */
    const struct kt_process *process; /* Copied. `ending` and `end_ns` are ignored. */
    /* Gets one whole chunk a call. A chunk that it fails to store shows as a gap to the reader. */
    void (*write_chunk)(void *sink, const void *bytes, size_t length);
    void *sink;
};

/* Returns nullptr if memory ran out. */
struct kt_writer *kt_writer_create(const struct kt_writer_config *config);
void kt_writer_destroy(struct kt_writer *writer);

/* Adds to the process's flags. */
void kt_writer_add_flags(struct kt_writer *writer, uint32_t flags);

/* Describes the GPU that this process numbers `gpu->device`, in place of any earlier account. */
void kt_writer_set_gpu(struct kt_writer *writer, const struct kt_gpu *gpu);

/* Sets the running total of one loss, in place of an earlier one of that `kind`, `what` and
 * `why`. Texts are copied, and `process` is ignored. */
void kt_writer_set_loss(struct kt_writer *writer, const struct kt_loss *loss);

/* Events may come in any order, however late. Either text may be nullptr; the event's own `name`,
 * `detail`, `process` and `gpu` are ignored. A full buffer is written at once.
 *
 * An event with no end_ns declares work that is still open. That holds for one flush, so declare
 * it again before each; see kt_event for its start_ns. The first 8,192 are kept. */
void kt_writer_add_detailed(struct kt_writer *writer, const struct kt_event *event,
                            const char *name, const char *detail);

static inline void kt_writer_add(struct kt_writer *writer, const struct kt_event *event,
                                 const char *name)
{
    kt_writer_add_detailed(writer, event, name, nullptr);
}

/* Writes all that is buffered. The watermark promises that everything which started before it has
 * now been added or declared open. Once that has passed the last event, it writes nothing more. */
void kt_writer_flush(struct kt_writer *writer, int64_t now_ns, int64_t watermark_ns);

/* Makes the next chunk start a segment, as is due every 10 s anyway. Call it after a flush. */
void kt_writer_start_segment(struct kt_writer *writer);

/* Flushes, and marks the trace as ended in good order. `ending` says how, such as "exit". */
void kt_writer_end(struct kt_writer *writer, int64_t now_ns, const char *ending);

#endif /* KT_WRITER_H */
