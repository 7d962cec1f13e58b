/* The whole trace in the tables of Nsight Systems. docs/exports.md lists them. */

#include <string.h>

#include "analysis/must.h"
#include "report/export/nsys_facts.h"

/* By nsys's ENUM_NSYS_EVENT_CLASS and ENUM_NSYS_EVENT_TYPE. */
enum { RUNTIME_CLASS = 0, DRIVER_CLASS = 1, OVERHEAD_CLASS = 103 };
enum { MARK = 34, THREAD_NAME = 39, PUSH_POP = 59, START_END = 60, DOMAIN_CREATE = 75 };

enum { MOST_LEDGER_KEYS = 8 };

struct sqlite {
    struct kt_sheets *sheets;
    struct kt_nsys_facts facts;
    struct kt_export_backdrop backdrop;
    KT_ARRAY(uint8_t) roles; /* By name, plus 1; 0 until it has been looked at. */
};

static const char *const kinds[] = {
    [KT_CALL] = "call", [KT_KERNEL] = "kernel", [KT_COPY] = "copy", [KT_MEMSET] = "memset"};

static struct kt_nsys_facts *facts_of(const struct kt_report *report)
{
    return &((struct sqlite *)report->state)->facts;
}

static void begin(struct kt_report *report)
{
    struct sqlite *sqlite = report->state = KT_NEW(struct sqlite);
    sqlite->sheets = kt_sheets_create(report);
    sqlite->facts.report = report;
    kt_nsys_tables_create(sqlite->sheets, sqlite->facts.tables);
}

/* The keys end in the sum of the parts. */
static void put_ledger_row(struct kt_sheet *sheet, const union kt_field *keys, size_t count,
                           const struct kt_parts *parts)
{
    union kt_field fields[MOST_LEDGER_KEYS + 1 + KT_CAUSES] = {};
    memcpy(fields, keys, count * sizeof *keys);
    fields[count++].text = kt_cause_name(kt_parts_largest(parts));
    for (unsigned i = 0; i < parts->count; i++)
        fields[count + parts->causes[i]].number = parts->ns[i];
    kt_sheet_put(sheet, fields, count + KT_CAUSES);
}

#define NUMBER(value) {kt_sql_number(value)}
#define WIDE(value) {kt_sql_wide_number(value)}
#define XYZ(values) NUMBER((values)[0]), NUMBER((values)[1]), NUMBER((values)[2])
#define SPAN(event)                                                                                \
    {(event)->start_ns},                                                                           \
    {                                                                                              \
        (event)->end_ns                                                                            \
    }
#define PLACE(event, pid)                                                                          \
    NUMBER((event)->device), NUMBER((event)->context), NUMBER((event)->stream),                    \
        WIDE((event)->correlation),                                                                \
    {                                                                                              \
        pid                                                                                        \
    }

/* Returns its rowid. */
static int64_t put_work(struct kt_nsys_facts *facts, const struct kt_event *event, int64_t pid)
{
    if (event->kind == KT_COPY)
        return KT_SHEET_PUT(facts->tables[KT_NSYS_COPIES], SPAN(event), PLACE(event, pid),
                            WIDE(event->bytes), {kt_nsys_copy_kind(event->direction)},
                            {kt_nsys_memory_kind(event->source_memory)},
                            {kt_nsys_memory_kind(event->target_memory)}, WIDE(event->graph_node));
    if (event->kind == KT_MEMSET)
        return KT_SHEET_PUT(facts->tables[KT_NSYS_MEMSETS], SPAN(event), PLACE(event, pid),
                            WIDE(event->bytes), {kt_nsys_memory_kind(event->target_memory)},
                            WIDE(event->graph_node));
    struct kt_nsys_kernel_name name = kt_nsys_kernel_name(facts, event->name);
    return KT_SHEET_PUT(facts->tables[KT_NSYS_KERNELS], SPAN(event), PLACE(event, pid),
                        {name.demangled}, {name.bare}, {name.mangled}, NUMBER(event->registers),
                        XYZ(event->grid), XYZ(event->block), NUMBER(event->static_shared_bytes),
                        NUMBER(event->dynamic_shared_bytes), NUMBER(event->local_bytes_per_thread),
                        WIDE(event->local_bytes_total), WIDE(event->graph_node),
                        NUMBER(event->graph), XYZ(event->cluster));
}

static void put_operation(struct kt_report *report, const struct kt_operation *operation)
{
    struct kt_nsys_facts *facts = facts_of(report);
    const struct kt_event *event = operation->event;
    int64_t pid = kt_nsys_global_pid(facts, event->process);
    kt_nsys_note_place(facts, event);
    int64_t row = put_work(facts, event, pid);
    if (!operation->call)
        return;
    const union kt_field keys[] = {
        {.text = kinds[event->kind]},
        {row},
        {pid},
        WIDE(event->correlation),
        WIDE(kt_export_waited_for(operation)),
        {event->start_ns - operation->call->start_ns},
    };
    put_ledger_row(facts->tables[KT_OWN_DELAYS], keys, KT_COUNT(keys), &operation->delay);
}

static void put_gap(struct kt_report *report, const struct kt_operation *ended_by)
{
    struct kt_nsys_facts *facts = facts_of(report);
    const struct kt_event *event = ended_by->event;
    const union kt_field keys[] = {
        {event->start_ns - ended_by->idle_ns},
        {event->start_ns},
        {kt_nsys_global_pid(facts, event->process)},
        NUMBER(event->device),
        WIDE(event->correlation),
        WIDE(kt_export_correlation_of(&ended_by->idle.call)),
        {ended_by->ends_startup_gap},
        {ended_by->idle_ns},
    };
    put_ledger_row(facts->tables[KT_OWN_IDLE], keys, KT_COUNT(keys), &ended_by->idle.parts);
}

static void put_call(struct kt_report *report, const struct kt_call *call,
                     const struct kt_operation *)
{
    struct kt_nsys_facts *facts = facts_of(report);
    int64_t tid = kt_nsys_global_tid(facts, call->process, call->tid);
    const char *api = call->name == KT_UNKNOWN ? "" : report->trace->names[call->name];
    bool is_driver = strncmp(api, "cu", 2) == 0 && api[2] != 'd';
    int64_t row = KT_SHEET_PUT(
        facts->tables[KT_NSYS_CALLS], SPAN(call), {is_driver ? DRIVER_CLASS : RUNTIME_CLASS}, {tid},
        WIDE(call->correlation), {kt_nsys_name_id(facts, call->name)}, NUMBER(call->error));
    if (!call->blockage || call->is_nested)
        return;
    const union kt_field keys[] = {
        {row},
        {tid},
        WIDE(call->correlation),
        WIDE(kt_export_correlation_of(&call->blockage->lock_holder)),
        {kt_call_blocked_ns(call)},
    };
    put_ledger_row(facts->tables[KT_OWN_BLOCKED], keys, KT_COUNT(keys), &call->blockage->parts);
}

static enum kt_role role_of(struct kt_report *report, uint32_t name)
{
    struct sqlite *sqlite = report->state;
    kt_must(KT_RESERVE(sqlite->roles, name + (size_t)1));
    if (!sqlite->roles.items[name])
        sqlite->roles.items[name] = (uint8_t)(kt_role_of(report->trace->names[name]) + 1);
    return sqlite->roles.items[name] - 1;
}

/* nsys keeps the stream and the CUDA event of a call in further tables. */
static void put_ordering(struct kt_report *report, const struct kt_event *call)
{
    struct kt_nsys_facts *facts = facts_of(report);
    enum kt_role role = role_of(report, call->name);
    if (role < KT_ROLE_DEVICE_SYNC || role > KT_ROLE_EVENT_WAIT || call->flags & KT_CAPTURED)
        return;
    const struct kt_call as_call = {
        .start_ns = call->start_ns,
        .end_ns = call->end_ns,
        .correlation = call->correlation,
        .name = call->name,
        .process = call->process,
        .tid = call->tid,
        .stream = call->stream,
        .scope = &(struct kt_scope){.is_chosen = true}, /* The backdrop has seen to --range. */
    };
    if (!kt_filter_takes_call(&report->request->filter, &report->names, &as_call, nullptr))
        return;
    int64_t pid = kt_nsys_global_pid(facts, call->process);
    kt_nsys_note_place(facts, call);
    if (role == KT_ROLE_EVENT_RECORD)
        KT_SHEET_PUT(facts->tables[KT_NSYS_CUDA_EVENTS], PLACE(call, pid), WIDE(call->cuda_event));
    else
        KT_SHEET_PUT(facts->tables[KT_NSYS_SYNCS], SPAN(call), PLACE(call, pid),
                     {kt_nsys_sync_type(role)}, WIDE(call->cuda_event));
}

static void put_overhead(struct kt_report *report, const struct kt_event *event, int64_t tid)
{
    struct kt_nsys_facts *facts = facts_of(report);
    int64_t name = kt_nsys_text_id(facts, kt_export_overhead_title(report, event));
    if (event->overhead == KT_OVERHEAD_PROFILER)
        KT_SHEET_PUT(facts->tables[KT_NSYS_PROFILER_OVERHEADS], SPAN(event), {tid}, {name});
    else
        KT_SHEET_PUT(facts->tables[KT_NSYS_OVERHEADS], SPAN(event), {OVERHEAD_CLASS}, {tid},
                     WIDE(event->correlation), {name}, {kt_nsys_overhead_type(event->overhead)});
}

/* Queries look for the name in `text`, or in StringIds, or in either. */
static void put_nvtx(struct kt_report *report, const struct kt_event *event, int type,
                     uint32_t name, int64_t domain)
{
    struct kt_nsys_facts *facts = facts_of(report);
    int64_t tid = kt_nsys_global_tid(facts, event->process, event->tid);
    KT_SHEET_PUT(facts->tables[KT_NSYS_NVTX], {event->start_ns},
                 {type == PUSH_POP || type == START_END ? event->end_ns : KT_SQL_NULL}, {type},
                 {.text = name == KT_UNKNOWN ? nullptr : report->trace->names[name]}, {tid},
                 {kt_nsys_name_id(facts, name)}, {domain});
}

static void put_remark(struct kt_report *report, const struct kt_event *event)
{
    bool is_new;
    int64_t domain = kt_nsys_domain_id(facts_of(report), event, &is_new);
    if (is_new)
        put_nvtx(report, event, DOMAIN_CREATE, event->detail, domain);
    int type = event->kind == KT_MARK ? MARK : event->flags & KT_UNNESTED ? START_END : PUSH_POP;
    put_nvtx(report, event, type, event->name, domain);
}

static void put_label(struct kt_report *report, const struct kt_event *label)
{
    struct kt_nsys_facts *facts = facts_of(report);
    if (label->name == KT_UNKNOWN ||
        !kt_filter_takes_process(&report->request->filter,
                                 &report->trace->processes[label->process]))
        return;
    int64_t name = kt_nsys_name_id(facts, label->name);
    if (label->stream != KT_UNKNOWN) {
        KT_SHEET_PUT(facts->tables[KT_OWN_STREAM_NAMES],
                     {kt_nsys_global_pid(facts, label->process)}, {label->stream}, {name});
        return;
    }
    KT_SHEET_PUT(facts->tables[KT_NSYS_THREAD_NAMES], {name},
                 {kt_nsys_global_tid(facts, label->process, label->tid)});
    put_nvtx(report, label, THREAD_NAME, label->name, 0);
}

static void take_event(struct kt_report *report, const struct kt_event *event)
{
    struct sqlite *sqlite = report->state;
    if (event->kind == KT_LABEL)
        put_label(report, event);
    else if (kt_is_operation(event) || !kt_export_takes(report, &sqlite->backdrop, event))
        return;
    else if (event->kind == KT_OVERHEAD)
        put_overhead(report, event,
                     kt_nsys_global_tid(facts_of(report), event->process, event->tid));
    else if (event->kind != KT_CALL)
        put_remark(report, event);
    else if (event->name != KT_UNKNOWN && event->end_ns != KT_NO_TIME)
        put_ordering(report, event);
}

static void put_unfinished(struct kt_report *report, const struct kt_unfinished *unfinished)
{
    struct kt_nsys_facts *facts = facts_of(report);
    const struct kt_work *work = &unfinished->work;
    const struct kt_name *name = kt_names_borrow(&report->names, work->name);
    KT_SHEET_PUT(facts->tables[KT_OWN_UNFINISHED], {.text = kinds[work->kind]},
                 {.text = name ? name->full : nullptr}, {kt_nsys_global_pid(facts, work->process)},
                 WIDE(work->correlation), NUMBER(unfinished->device), NUMBER(unfinished->stream),
                 {unfinished->call_start_ns}, {unfinished->last_seen_ns});
}

static void end(struct kt_report *report)
{
    struct sqlite *sqlite = report->state;
    kt_nsys_facts_finish(&sqlite->facts);
    kt_sheets_finish(sqlite->sheets);
}

static void release(struct kt_report *report)
{
    struct sqlite *sqlite = report->state;
    kt_nsys_facts_release(&sqlite->facts);
    kt_sheets_destroy(sqlite->sheets);
    free(sqlite->backdrop.chosen_until_ns.items);
    free(sqlite->roles.items);
    free(sqlite);
}

const struct kt_view kt_sqlite_view = {
    .name = "sqlite",
    .begin = begin,
    .on_event = take_event,
    .on_operation = put_operation,
    .on_gap = put_gap,
    .on_call = put_call,
    .on_unfinished = put_unfinished,
    .end = end,
    .release = release,
};
