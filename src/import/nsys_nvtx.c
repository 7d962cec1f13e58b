#include "import/nsys_nvtx.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"

static const char *const columns[] = {"eventType", "globalTid", "domainId", "text",
                                      "textId",    "start",     "end",      nullptr};
enum { TYPE, GLOBAL_TID, DOMAIN_ID, TEXT, TEXT_ID, START, END };

/* By the export's ENUM_NSYS_EVENT_TYPE. */
enum { MARK = 34, THREAD_NAME = 39, PUSH_POP = 59, START_END = 60, DOMAIN_CREATE = 75 };

struct nvtx {
    struct kt_nsys_session *session;
    /* Of indexes among the catalog's names. */
    struct kt_map texts;   /* By id in StringIds. */
    struct kt_map domains; /* By process and id. */
};

static int remember(struct nvtx *nvtx, struct kt_map *map, uint64_t scope, int64_t id,
                    uint32_t name)
{
    uint32_t *known = kt_map_get(map, scope, (uint64_t)id);
    uint32_t *copy = known ? known : malloc(sizeof *copy);
    if (!known && (!copy || !kt_map_put(map, scope, (uint64_t)id, copy))) {
        free(copy);
        return kt_fail_nomem(nvtx->session->staging->err);
    }
    *copy = name;
    return 0;
}

/* A text is given in place, or else by its id. */
static int find_name(struct nvtx *nvtx, struct kt_word text, int64_t id, uint32_t *name)
{
    struct kt_staging *staging = nvtx->session->staging;
    if (text.length)
        return kt_staging_add_name(staging, text.text, text.length, name);
    const uint32_t *known = kt_map_get(&nvtx->texts, 0, (uint64_t)id);
    *name = known ? *known : KT_UNKNOWN;
    if (known)
        return 0;
    if (kt_database_look_up_text(nvtx->session->database, id, &text) < 0 ||
        (text.length && kt_staging_add_name(staging, text.text, text.length, name) < 0))
        return -1;
    return remember(nvtx, &nvtx->texts, 0, id, *name);
}

static int read_domain(void *context, const struct kt_row *row)
{
    struct nvtx *nvtx = context;
    const struct kt_nsys_process *process =
        kt_nsys_find_process(nvtx->session, row->numbers[GLOBAL_TID]);
    uint32_t name;
    if (!process || row->numbers[TYPE] != DOMAIN_CREATE)
        return 0;
    if (find_name(nvtx, row->texts[TEXT], row->numbers[TEXT_ID], &name) < 0)
        return -1;
    return remember(nvtx, &nvtx->domains, process->index, row->numbers[DOMAIN_ID], name);
}

/* A capture that starts in mid-run can lack a domain's name. */
static int find_domain(struct nvtx *nvtx, uint32_t process, int64_t id, uint32_t *name)
{
    const uint32_t *known = kt_map_get(&nvtx->domains, process, (uint64_t)id);
    *name = known ? *known : KT_UNKNOWN;
    if (known || id <= 0)
        return 0;
    char text[32];
    int length = snprintf(text, sizeof text, "domain %" PRId64, id);
    if (kt_staging_add_name(nvtx->session->staging, text, (size_t)length, name) < 0)
        return -1;
    return remember(nvtx, &nvtx->domains, process, id, *name);
}

static int read_event(void *context, const struct kt_row *row)
{
    struct nvtx *nvtx = context;
    const int64_t *numbers = row->numbers, type = numbers[TYPE];
    const struct kt_nsys_process *process =
        kt_nsys_find_process(nvtx->session, numbers[GLOBAL_TID]);
    if (!process || (type != MARK && type != THREAD_NAME && type != PUSH_POP && type != START_END))
        return 0;
    struct kt_event event = kt_unknown_event;
    event.kind = type == MARK ? KT_MARK : type == THREAD_NAME ? KT_LABEL : KT_RANGE;
    event.flags = type == START_END ? KT_UNNESTED : 0;
    event.process = process->index;
    event.tid = kt_nsys_tid(numbers[GLOBAL_TID]);
    event.start_ns = numbers[START];
    event.end_ns = event.kind == KT_RANGE ? numbers[END] : event.start_ns;
    if (!kt_staging_admit(nvtx->session->staging, &event))
        return 0;
    if (find_name(nvtx, row->texts[TEXT], numbers[TEXT_ID], &event.name) < 0 ||
        find_domain(nvtx, process->index, numbers[DOMAIN_ID], &event.detail) < 0)
        return -1;
    return kt_staging_emit(nvtx->session->staging, &event);
}

static int read_thread_name(void *context, const struct kt_row *row)
{
    struct nvtx *nvtx = context;
    const struct kt_nsys_process *process = kt_nsys_find_process(nvtx->session, row->numbers[0]);
    uint32_t name;
    if (!process)
        return 0;
    if (find_name(nvtx, (struct kt_word){}, row->numbers[1], &name) < 0)
        return -1;
    return kt_staging_emit_label(nvtx->session->staging, process->index,
                                 kt_nsys_tid(row->numbers[0]), name);
}

int kt_nsys_read_nvtx(struct kt_nsys_session *session)
{
    static const char *const thread_columns[] = {"globalTid", "nameId", nullptr};
    struct kt_database *database = session->database;
    struct nvtx nvtx = {.session = session};
    bool has_failed =
        kt_database_scan(database, "NVTX_EVENTS", columns, read_domain, &nvtx) < 0 ||
        kt_database_scan(database, "NVTX_EVENTS", columns, read_event, &nvtx) < 0 ||
        kt_database_scan(database, "ThreadNames", thread_columns, read_thread_name, &nvtx) < 0;
    kt_map_clear(&nvtx.texts, free);
    kt_map_clear(&nvtx.domains, free);
    return has_failed ? -1 : 0;
}
