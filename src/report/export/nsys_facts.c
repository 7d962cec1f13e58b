#include "report/export/nsys_facts.h"

#include <string.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analysis/must.h"
#include "report/losses.h"
#include "report/prose.h"

/* A global id is a machine's number, then 24 bits of pid, then 24 bits of tid. */
enum { VM_ID = 1, ID_BITS = 24, ID_MASK = (1 << ID_BITS) - 1, WARNING = 2 };
#define GLOBAL_VID ((int64_t)VM_ID << 2 * ID_BITS)

enum seen { STREAM, DEVICE, DOMAIN, GPU_ID };

/* Finds or adds a number, which starts as 0. */
static int64_t *number_at(struct kt_map *map, uint64_t scope, uint64_t key)
{
    int64_t *number = kt_map_get(map, scope, key);
    if (!number) {
        number = KT_NEW(int64_t);
        kt_must(kt_map_put(map, scope, key, number));
    }
    return number;
}

static int64_t *seen(struct kt_nsys_facts *facts, enum seen what, uint32_t process, uint32_t id)
{
    return number_at(&facts->seen, (uint64_t)what << 32 | process, id);
}

static int64_t add_text(struct kt_nsys_facts *facts, const char *text)
{
    KT_SHEET_PUT(facts->tables[KT_NSYS_STRINGS], {facts->text_count + 1}, {.text = text});
    return ++facts->text_count;
}

int64_t kt_nsys_text_id(struct kt_nsys_facts *facts, const char *text)
{
    int64_t *id = number_at(&facts->texts, 0, (uintptr_t)text);
    if (!*id)
        *id = add_text(facts, text);
    return *id;
}

int64_t kt_nsys_name_id(struct kt_nsys_facts *facts, uint32_t name)
{
    return name == KT_UNKNOWN ? KT_SQL_NULL
                              : kt_nsys_text_id(facts, facts->report->trace->names[name]);
}

/* Queries group by shortName, so all instances of a template must share its id. */
static int64_t bare_name_id(struct kt_nsys_facts *facts, const char *brief)
{
    size_t length = *brief == '<' ? strlen(brief) : strcspn(brief, "<");
    const char *start = brief;
    for (const char *colons; (colons = memmem(start, length - (size_t)(start - brief), "::", 2));)
        start = colons + 2;
    length -= (size_t)(start - brief);
    XXH128_hash_t hash = XXH3_128bits(start, length);
    int64_t *id = number_at(&facts->texts, hash.high64 | 1, hash.low64);
    if (!*id) {
        char *text = strndup(start, length);
        kt_must(text != nullptr);
        *id = add_text(facts, text);
        free(text);
    }
    return *id;
}

struct kt_nsys_kernel_name kt_nsys_kernel_name(struct kt_nsys_facts *facts, uint32_t name)
{
    if (name == KT_UNKNOWN)
        return (struct kt_nsys_kernel_name){KT_SQL_NULL, KT_SQL_NULL, KT_SQL_NULL};
    kt_must(KT_RESERVE(facts->kernel_names, name + (size_t)1));
    struct kt_nsys_kernel_name *ids = &facts->kernel_names.items[name];
    if (!ids->mangled) {
        const struct kt_name *texts = kt_names_borrow(&facts->report->names, name);
        bool is_plain = strcmp(texts->full, facts->report->trace->names[name]) == 0;
        ids->mangled = kt_nsys_name_id(facts, name);
        ids->demangled = is_plain ? ids->mangled : add_text(facts, texts->full);
        ids->bare = bare_name_id(facts, texts->brief);
    }
    return *ids;
}

static int64_t pid_in(int64_t global_pid)
{
    return global_pid >> ID_BITS & ID_MASK;
}

int64_t kt_nsys_global_pid(struct kt_nsys_facts *facts, uint32_t process)
{
    kt_must(KT_RESERVE(facts->global_pids, process + (size_t)1));
    int64_t *id = &facts->global_pids.items[process];
    if (*id)
        return *id;
    const struct kt_process *known = &facts->report->trace->processes[process];
    uint32_t pid = kt_export_claim_id(&facts->pids, process, known->pid) & ID_MASK;
    *id = GLOBAL_VID | (int64_t)pid << ID_BITS;
    KT_SHEET_PUT(facts->tables[KT_NSYS_PROCESSES], {*id}, {pid}, {.text = known->command});
    KT_SHEET_PUT(facts->tables[KT_OWN_PROCESSES], {*id}, {kt_sql_number(known->pid)},
                 {kt_sql_number(known->rank)}, {.text = known->host}, {.text = known->ending});
    return *id;
}

int64_t kt_nsys_global_tid(struct kt_nsys_facts *facts, uint32_t process, uint32_t tid)
{
    return kt_nsys_global_pid(facts, process) | (tid == KT_UNKNOWN ? 0 : tid & ID_MASK);
}

int64_t kt_nsys_domain_id(struct kt_nsys_facts *facts, const struct kt_event *event, bool *is_new)
{
    *is_new = false;
    if (event->detail == KT_UNKNOWN)
        return 0;
    int64_t *id = seen(facts, DOMAIN, event->process, event->detail);
    *is_new = *id == 0;
    if (*is_new)
        *id = ++facts->domain_count;
    return *id;
}

/* nsys's own reports take a GPU's id for its device number, so that is the id where it can be. */
static int64_t gpu_id(struct kt_nsys_facts *facts, uint32_t index)
{
    kt_must(KT_RESERVE(facts->gpu_ids, index + (size_t)1));
    if (facts->gpu_ids.items[index])
        return facts->gpu_ids.items[index] - 1;
    const struct kt_gpu *gpu = &facts->report->trace->gpus[index];
    uint32_t id = gpu->device;
    while (id == KT_UNKNOWN || (*seen(facts, GPU_ID, 0, id))++)
        id = facts->spare_gpu_id++;
    facts->gpu_ids.items[index] = (int64_t)id + 1;
    bool has_warps =
        gpu->threads_per_sm != KT_UNKNOWN && gpu->warp_size != KT_UNKNOWN && gpu->warp_size;
    KT_SHEET_PUT(facts->tables[KT_NSYS_GPUS], {GLOBAL_VID}, {id}, {.text = gpu->name},
                 {.text = gpu->uuid}, {kt_sql_number(gpu->device)},
                 {kt_sql_wide_number(gpu->memory_bytes)}, {kt_sql_number(gpu->sm_count)},
                 {kt_sql_number(gpu->compute_major)}, {kt_sql_number(gpu->compute_minor)},
                 {kt_sql_number(gpu->warp_size)},
                 {kt_sql_number(has_warps ? gpu->threads_per_sm / gpu->warp_size : KT_UNKNOWN)},
                 {kt_sql_number(gpu->blocks_per_sm)}, {kt_sql_number(gpu->registers_per_sm)},
                 {kt_sql_number(gpu->shared_bytes_per_sm)}, {kt_sql_number(gpu->threads_per_block)},
                 {kt_sql_number(gpu->shared_bytes_per_block)});
    return id;
}

void kt_nsys_note_place(struct kt_nsys_facts *facts, const struct kt_event *event)
{
    int64_t pid = pid_in(kt_nsys_global_pid(facts, event->process));
    if (event->stream != KT_UNKNOWN && event->stream_kind &&
        !(*seen(facts, STREAM, event->process, event->stream))++)
        KT_SHEET_PUT(facts->tables[KT_NSYS_STREAMS], {event->stream}, {0}, {VM_ID}, {pid},
                     {kt_sql_number(event->context)}, {kt_nsys_stream_flag(event->stream_kind)});
    if (kt_is_operation(event) && !(*seen(facts, DEVICE, event->process, event->device))++) {
        const struct kt_gpu *gpu = &facts->report->trace->gpus[event->gpu];
        int64_t id = gpu_id(facts, event->gpu);
        KT_SHEET_PUT(facts->tables[KT_NSYS_DEVICES], {id}, {kt_sql_number(event->device)}, {pid},
                     {.text = gpu->uuid}, {kt_sql_number(gpu->sm_count)});
    }
}

static void put_setting(struct kt_nsys_facts *facts, enum kt_nsys_table table, const char *name,
                        const char *value)
{
    if (value)
        KT_SHEET_PUT(facts->tables[table], {.text = name}, {.text = value});
}

/* nsys states these once, for the process that it started. */
static void put_settings(struct kt_nsys_facts *facts, const struct kt_process *process)
{
    char version[16];
    snprintf(version, sizeof version, "%u", process->driver_version);
    put_setting(facts, KT_NSYS_SYSTEM, "Hostname", process->host);
    put_setting(facts, KT_NSYS_SYSTEM, "CudaDriverVersion",
                process->driver_version == KT_UNKNOWN ? nullptr : version);
    char *lines = strdup(process->environment ? process->environment : ""), *rest;
    kt_must(lines != nullptr);
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest))
        put_setting(facts, KT_NSYS_CAPTURE, "PROCESS_0:ENVIRONMENT_VARIABLE", line);
    free(lines);
}

/* Also in nsys's words, so that whoever reads this file as one of nsys's is warned. */
static void put_loss(struct kt_nsys_facts *facts, size_t index, uint32_t first_process)
{
    const struct kt_loss *loss = &facts->report->losses.items[index];
    uint32_t process = loss->process == KT_UNKNOWN ? first_process : loss->process;
    int64_t pid = process == KT_UNKNOWN ? KT_SQL_NULL : kt_nsys_global_pid(facts, process);
    KT_SHEET_PUT(facts->tables[KT_OWN_LOSSES], {loss->from_ns}, {loss->to_ns},
                 {loss->process == KT_UNKNOWN ? KT_SQL_NULL : pid}, {.text = loss->kind},
                 {kt_sql_wide_number(loss->count)}, {.text = loss->what}, {.text = loss->why});
    char *description = kt_losses_describe(facts->report, index);
    struct kt_prose text;
    kt_prose_begin(&text);
    kt_prose_add(&text, "Not all CUDA events might have been collected: %s", description);
    const char *warning = kt_prose_end(&text);
    KT_SHEET_PUT(facts->tables[KT_NSYS_DIAGNOSTICS], {kt_max(loss->from_ns, 0)}, {WARNING},
                 {.text = warning}, {pid});
    free(text.text);
    free(description);
}

void kt_nsys_facts_finish(struct kt_nsys_facts *facts)
{
    const struct kt_report *report = facts->report;
    uint32_t first = KT_UNKNOWN;
    for (size_t i = facts->global_pids.capacity; i-- > 0;)
        if (facts->global_pids.items[i])
            first = (uint32_t)i;
    if (first != KT_UNKNOWN)
        put_settings(facts, &report->trace->processes[first]);
    for (size_t i = 0; i < report->losses.count; i++)
        put_loss(facts, i, first);

    char when[32];
    struct tm parts;
    time_t seconds = report->trace->start_unix_ns / 1000000000;
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    KT_SHEET_PUT(facts->tables[KT_NSYS_START_TIME], {report->trace->start_unix_ns}, {.text = when});
    KT_SHEET_PUT(facts->tables[KT_NSYS_DETAILS], {GLOBAL_VID}, {report->end_ns}, {0},
                 {report->end_ns});
    put_setting(facts, KT_NSYS_EXPORT, "EXPORT_PRODUCT_NAME", "ktrace");
    put_setting(facts, KT_NSYS_EXPORT, "EXPORT_PRODUCT_VERSION", KT_VERSION);
}

void kt_nsys_facts_release(struct kt_nsys_facts *facts)
{
    kt_map_clear(&facts->texts, free);
    kt_map_clear(&facts->seen, free);
    kt_map_clear(&facts->pids.owners, free);
    free(facts->kernel_names.items);
    free(facts->global_pids.items);
    free(facts->gpu_ids.items);
}
