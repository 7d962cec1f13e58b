#include "import/staging.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/sorter.h"

#define HELD_MEMORY_BYTES (32U << 20)

/* The year 2116. Below it, the sum or difference of two times cannot overflow. */
constexpr int64_t TIME_LIMIT_NS = INT64_C(1) << 62;

/* Notes travel through the sorter as events of no kind. */
enum { NOTE = 0 };

int kt_staging_init(struct kt_staging *staging, const struct kt_import *import,
                    struct kt_error *err)
{
    *staging = (struct kt_staging){
        .import = import, .err = err, .first_ns = INT64_MAX, .last_ns = KT_NO_TIME};
    staging->held = kt_sorter_create(sizeof(struct kt_event), HELD_MEMORY_BYTES);
    return staging->held ? 0 : kt_fail_nomem(err);
}

void kt_staging_clear(struct kt_staging *staging)
{
    kt_sorter_destroy(staging->held);
    free(staging->open_captures.items);
    *staging = (struct kt_staging){};
}

int64_t kt_staging_unix_time(const struct kt_staging *staging, int64_t ns)
{
    int64_t unix_ns;
    if (ns == KT_NO_TIME || ckd_add(&unix_ns, ns, staging->base_ns))
        return KT_NO_TIME;
    return unix_ns >= 0 && unix_ns < TIME_LIMIT_NS ? unix_ns : KT_NO_TIME;
}

static bool is_open(const struct kt_event *event)
{
    return event->kind == KT_RANGE && event->end_ns == KT_NO_TIME;
}

bool kt_staging_admit(struct kt_staging *staging, const struct kt_event *event)
{
    bool timed =
        event->start_ns != KT_NO_TIME && (event->end_ns >= event->start_ns || is_open(event));
    /* CUPTI gives an operation two zeros when it could not get its times. */
    bool ran = (event->start_ns || event->end_ns) && event->device < KT_MAX_IMPORTED_DEVICES;
    if (timed && (ran || !kt_is_operation(event)))
        return true;
    staging->skipped++;
    return false;
}

int kt_staging_emit(struct kt_staging *staging, const struct kt_event *event)
{
    struct kt_event moved = *event;
    moved.start_ns = kt_staging_unix_time(staging, event->start_ns);
    moved.end_ns = kt_staging_unix_time(staging, event->end_ns);
    if (moved.start_ns == KT_NO_TIME || (moved.end_ns == KT_NO_TIME && !is_open(event))) {
        staging->skipped++;
        return 0;
    }
    if (moved.start_ns < staging->first_ns)
        staging->first_ns = moved.start_ns;
    if (moved.end_ns > staging->last_ns)
        staging->last_ns = moved.end_ns;
    staging->emitted += event->kind <= KT_OVERHEAD;
    return staging->import->emit(staging->import->sink, &moved, staging->err);
}

int kt_staging_emit_label(struct kt_staging *staging, uint32_t process, uint32_t tid, uint32_t name)
{
    struct kt_event label = kt_unknown_event;
    label.kind = KT_LABEL;
    label.process = process;
    label.tid = tid;
    label.name = name;
    label.start_ns = staging->first_ns;
    label.end_ns = label.start_ns;
    return staging->emitted ? staging->import->emit(staging->import->sink, &label, staging->err)
                            : 0;
}

/* A call's notes and operations come out just ahead of it. */
int kt_staging_hold(struct kt_staging *staging, const struct kt_event *event)
{
    int64_t tie = (int64_t)event->process * 2 + (event->kind == KT_CALL);
    return kt_sorter_add(staging->held, (int64_t)event->correlation, tie, event, staging->err);
}

int kt_staging_note(struct kt_staging *staging, const struct kt_event *note)
{
    struct kt_event record = *note;
    record.kind = NOTE;
    return note->correlation == KT_UNKNOWN64 ? 0 : kt_staging_hold(staging, &record);
}

static void fill_unknowns(struct kt_event *event, const struct kt_event *note)
{
    if (event->stream == KT_UNKNOWN) {
        event->stream = note->stream;
        event->stream_kind = note->stream_kind;
    }
    if (event->cuda_event == KT_UNKNOWN64)
        event->cuda_event = note->cuda_event;
    if (event->device == KT_UNKNOWN)
        event->device = note->device;
    if (event->context == KT_UNKNOWN)
        event->context = note->context;
}

/* Neither profiler marks the work that went into a graph. But it is asked for while a capture is
 * open, perhaps on another thread, and then never runs. */
static int mark_captured(struct kt_staging *staging, struct kt_event *call, bool ran, bool repeats)
{
    if (call->name == KT_UNKNOWN)
        return 0;
    if (!KT_RESERVE(staging->open_captures, call->process + (size_t)1))
        return kt_fail_nomem(staging->err);
    uint64_t *open = &staging->open_captures.items[call->process];
    const char *api = kt_catalog_borrow_trace(staging->import->catalog)->names[call->name];
    bool succeeded = call->error == 0 || call->error == KT_UNKNOWN;
    if (strstr(api, KT_BEGIN_CAPTURE))
        *open += succeeded && !repeats;
    else if (*open && strstr(api, "EndCapture"))
        *open -= !repeats;
    else if (*open && !ran && (strstr(api, "Launch") || strstr(api, "Async")))
        call->flags |= KT_CAPTURED;
    return 0;
}

int kt_staging_release(struct kt_staging *staging,
                       int (*finish)(void *importer, struct kt_event *event), void *importer)
{
    /* What is known of the current process and correlation. */
    struct kt_event facts = kt_unknown_event;
    bool ran = false;
    bool has_call = false;
    struct kt_event event;
    int status;
    while ((status = kt_sorter_take(staging->held, &event, staging->err)) > 0) {
        if (event.correlation != facts.correlation || event.process != facts.process) {
            facts = kt_unknown_event;
            facts.correlation = event.correlation;
            facts.process = event.process;
            ran = has_call = false;
        }
        if (event.kind == NOTE) {
            fill_unknowns(&facts, &event);
            continue;
        }
        if (event.kind == KT_CALL && event.correlation != KT_UNKNOWN64) {
            fill_unknowns(&event, &facts);
            if (mark_captured(staging, &event, ran, has_call) < 0)
                return -1;
            has_call = true;
        }
        ran |= kt_is_operation(&event);
        if (finish(importer, &event) < 0)
            return -1;
    }
    return status;
}

int kt_staging_add_name(struct kt_staging *staging, const char *text, size_t length,
                        uint32_t *index)
{
    *index = kt_catalog_add_name(staging->import->catalog, text, length);
    return *index == KT_UNKNOWN ? kt_fail_nomem(staging->err) : 0;
}

int kt_staging_keep_text(struct kt_staging *staging, const char *text, size_t length,
                         const char **copy)
{
    uint32_t index;
    if (length == 0)
        return 0;
    if (kt_staging_add_name(staging, text, length, &index) < 0)
        return -1;
    *copy = kt_catalog_borrow_trace(staging->import->catalog)->names[index];
    return 0;
}

int kt_staging_add_loss(struct kt_staging *staging, const char *kind, uint64_t count,
                        const char *what, const char *why, uint32_t process)
{
    struct kt_loss loss = kt_unknown_loss;
    loss.kind = kind;
    loss.count = count;
    loss.what = what;
    loss.why = why;
    loss.process = process;
    if (count == 0 || kt_catalog_add_loss(staging->import->catalog, &loss))
        return 0;
    return kt_fail_nomem(staging->err);
}

int kt_staging_report_skipped(struct kt_staging *staging, uint32_t process)
{
    return kt_staging_add_loss(staging, "skipped", staging->skipped, "records",
                               "their times, process or device are missing or impossible", process);
}
