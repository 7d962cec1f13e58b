/* The views with a row for each kernel, slow call or gap. Their rows stream. */

#include "report/places/cells.h"
#include "report/view.h"

static void end_list(struct kt_report *report)
{
    kt_table_end(&report->table);
}

static void put_launch(struct kt_report *report, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    const struct kt_call *call = operation->call;
    if (event->kind != KT_KERNEL && report->table.has_begun)
        return;
    enum kt_cause cause = kt_parts_largest(&operation->delay);
    const struct kt_work *awaited = cause == KT_CAUSES ? nullptr : &operation->waited_for[cause];
    const struct kt_cell cells[] = {
        kt_id_cell("pid", kt_report_pid_title(report), kt_report_pid(report, event->process)),
        kt_id_cell("tid", nullptr, call ? call->tid : KT_UNKNOWN),
        kt_id_cell("device", kt_report_device_title(report), event->device),
        kt_id_cell("stream", "STREAM", event->stream),
        kt_wide_id_cell("correlation", "ID", event->correlation),
        kt_name_cell("name", "KERNEL", kt_names_borrow(&report->names, event->name)),
        kt_name_cell("api", nullptr,
                     kt_names_borrow(&report->names, call ? call->name : KT_UNKNOWN)),
        kt_instant_cell("api_start_ns", nullptr, call ? call->start_ns : KT_NO_TIME),
        kt_instant_cell("api_end_ns", nullptr, call ? call->end_ns : KT_NO_TIME),
        kt_instant_cell("gpu_start_ns", "START", event->start_ns),
        kt_instant_cell("gpu_end_ns", nullptr, event->end_ns),
        kt_duration_cell("run_ns", "RUN", event->end_ns - event->start_ns),
        kt_duration_cell("delay_ns", "DELAY", call ? event->start_ns - call->start_ns : KT_NO_TIME),
        kt_text_cell("cause", "CAUSE", kt_cause_name(cause)),
        kt_wide_id_cell("waited_for", "WAITED FOR",
                        awaited && awaited->kind ? awaited->correlation : KT_UNKNOWN64),
        kt_parts_cell("parts", call ? &operation->delay : nullptr),
        kt_text_cell("resource", nullptr, kt_resource_name(operation->resource)),
        kt_count_cell("depth", nullptr, call ? operation->depth : KT_UNKNOWN64),
        kt_id_cell("context", nullptr, event->context),
        kt_id_cell("channel", nullptr, event->channel),
        kt_id_cell("graph", nullptr, event->graph),
        kt_id_cell("grid_x", nullptr, event->grid[0]),
        kt_id_cell("grid_y", nullptr, event->grid[1]),
        kt_id_cell("grid_z", nullptr, event->grid[2]),
        kt_id_cell("block_x", nullptr, event->block[0]),
        kt_id_cell("block_y", nullptr, event->block[1]),
        kt_id_cell("block_z", nullptr, event->block[2]),
        kt_id_cell("registers", nullptr, event->registers),
        kt_id_cell("static_shared_bytes", nullptr, event->static_shared_bytes),
        kt_id_cell("dynamic_shared_bytes", nullptr, event->dynamic_shared_bytes),
        kt_id_cell("local_bytes_per_thread", nullptr, event->local_bytes_per_thread),
        kt_wide_id_cell("local_bytes_total", nullptr, event->local_bytes_total),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static void begin_launches(struct kt_report *report)
{
    put_launch(report, &(struct kt_operation){.event = &kt_unknown_event});
}

const struct kt_view kt_launches_view = {
    .name = "launches",
    .begin = begin_launches,
    .on_operation = put_launch,
    .end = end_list,
};

static void put_blocked_call(struct kt_report *report, const struct kt_call *call,
                             const struct kt_operation *)
{
    const struct kt_blockage *blockage = call->blockage;
    if (!blockage || call->is_nested)
        return;
    const struct kt_site *site = kt_stacks_site(&report->sites.stacks, report->trace, call->stack);
    const struct kt_cell cells[] = {
        kt_id_cell("pid", kt_report_pid_title(report), kt_report_pid(report, call->process)),
        kt_id_cell("tid", "THREAD", call->tid),
        kt_id_cell("stream", "STREAM", call->stream),
        kt_wide_id_cell("correlation", "ID", call->correlation),
        kt_name_cell("api", "CALL", kt_names_borrow(&report->names, call->name)),
        kt_instant_cell("start_ns", "START", call->start_ns),
        kt_instant_cell("end_ns", nullptr, call->end_ns),
        kt_duration_cell("blocked_ns", "BLOCKED", kt_call_blocked_ns(call)),
        kt_text_cell("cause", "CAUSE", kt_cause_name(kt_parts_largest(&blockage->parts))),
        kt_wide_id_cell("waited_for", "WAITED FOR",
                        blockage->lock_holder.kind ? blockage->lock_holder.correlation
                                                   : KT_UNKNOWN64),
        kt_parts_cell("parts", &blockage->parts),
        kt_text_cell("thread_name", nullptr,
                     kt_names_of_thread(&report->names, call->process, call->tid)),
        KT_SITE_CELLS("SITE", site),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static void begin_blocked(struct kt_report *report)
{
    static const struct kt_blockage blank;
    put_blocked_call(
        report,
        &(struct kt_call){
            .name = KT_UNKNOWN, .process = KT_UNKNOWN, .stack = KT_UNKNOWN, .blockage = &blank},
        nullptr);
}

const struct kt_view kt_blocked_view = {
    .name = "blocked",
    .begin = begin_blocked,
    .on_call = put_blocked_call,
    .end = end_list,
};

static void put_gap(struct kt_report *report, const struct kt_operation *ended_by)
{
    static const struct kt_name copy = {"(copy)", "(copy)"}, memset = {"(memset)", "(memset)"};
    const struct kt_event *event = ended_by->event;
    const struct kt_work *call = &ended_by->idle.call;
    const struct kt_name *name = event->kind == KT_COPY ? &copy
                                 : event->kind == KT_MEMSET
                                     ? &memset
                                     : kt_names_borrow(&report->names, event->name);
    const struct kt_cell cells[] = {
        kt_id_cell("gpu", report->trace->gpu_count > 1 ? "GPU" : nullptr, event->gpu),
        kt_id_cell("pid", kt_report_pid_title(report), kt_report_pid(report, event->process)),
        kt_id_cell("tid", nullptr, ended_by->call ? ended_by->call->tid : KT_UNKNOWN),
        kt_id_cell("device", nullptr, event->device),
        kt_instant_cell("start_ns", "START", event->start_ns - ended_by->idle_ns),
        kt_instant_cell("end_ns", nullptr, event->start_ns),
        kt_duration_cell("idle_ns", "IDLE", ended_by->idle_ns),
        kt_text_cell("cause", "CAUSE", kt_cause_name(kt_parts_largest(&ended_by->idle.parts))),
        kt_parts_cell("parts", &ended_by->idle.parts),
        kt_name_cell("slow_api", nullptr,
                     kt_names_borrow(&report->names, call->kind ? call->name : KT_UNKNOWN)),
        kt_wide_id_cell("slow_call", "SLOW CALL", call->kind ? call->correlation : KT_UNKNOWN64),
        kt_flag_cell("startup", "START-UP", ended_by->ends_startup_gap),
        kt_wide_id_cell("ended_by", "ID", event->correlation),
        kt_name_cell("name", "ENDED BY", name),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static void begin_idle(struct kt_report *report)
{
    put_gap(report, &(struct kt_operation){.event = &kt_unknown_event});
}

const struct kt_view kt_idle_view = {
    .name = "idle",
    .begin = begin_idle,
    .on_gap = put_gap,
    .end = end_list,
};
