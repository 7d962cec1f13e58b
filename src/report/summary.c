/* The summary for machines. */

#include "report/summary.h"

#include "report/advice.h"
#include "report/compare/estimate.h"
#include "report/places/cells.h"

static void put_totals(struct kt_report *report, const struct kt_findings *findings)
{
    const struct kt_stats *stats = &report->stats;
    struct kt_ledger idle = {}, startup = {};
    kt_sum busy_ns = 0;
    for (size_t i = 0; i < stats->gpus.count; i++) {
        const struct kt_gpu_stats *gpu = stats->gpus.items[i];
        busy_ns += gpu ? gpu->busy.total_ns : 0;
        for (int cause = 0; gpu && cause < KT_CAUSES; cause++) {
            idle.ns[cause] += gpu->idle.ns[cause];
            startup.ns[cause] += gpu->startup_idle.ns[cause];
        }
    }

    const struct kt_cell answers[] = {
        kt_text_cell("verdict", nullptr, kt_bottleneck_name(findings->verdict.bottleneck)),
        kt_flag_cell("verdict_includes_startup", nullptr, findings->verdict.includes_startup),
        kt_flag_cell("complete", nullptr, report->losses.count == 0),
        kt_instant_cell("start_unix_ns", nullptr, report->trace->start_unix_ns),
        kt_duration_cell("duration_ns", nullptr, report->end_ns),
    };
    const struct kt_cell totals[] = {
        kt_count_cell("kernels", nullptr, stats->kernels),
        kt_duration_cell("kernel_ns", nullptr, stats->kernel_ns),
        kt_count_cell("matched", nullptr, stats->matched),
        kt_duration_cell("delay_ns", nullptr, stats->delay_ns),
        kt_duration_cell("max_delay_ns", nullptr, stats->max_delay_ns),
        kt_duration_cell("launch_api_ns", nullptr, stats->launch_api_ns),
        kt_duration_cell("busy_ns", nullptr, busy_ns),
        kt_count_cell("max_depth", nullptr, stats->max_depth),
        kt_duration_cell("idle_ns", nullptr, kt_ledger_total(&idle)),
        kt_duration_cell("blocked_ns", nullptr, kt_ledger_total(&stats->blocked)),
        kt_count_cell("copies", nullptr, stats->copies),
        kt_count_cell("memsets", nullptr, stats->memsets),
        kt_count_cell("calls", nullptr, stats->calls),
        kt_count_cell("processes", nullptr, report->trace->process_count),
    };
    const struct kt_cell in_flight[] = {
        kt_count_cell("at_start", nullptr, report->in_flight_at_start),
        kt_count_cell("at_end", nullptr, report->in_flight_at_end),
    };
    const struct kt_cell ledgers[] = {
        kt_ledger_cell("delay_by_cause_ns", &stats->delay),
        kt_ledger_cell("blocked_by_cause_ns", &stats->blocked),
        kt_ledger_cell("idle_by_cause_ns", &idle),
        kt_ledger_cell("startup_idle_by_cause_ns", &startup),
    };
    report->output->add_record(report->output, nullptr, answers, KT_COUNT(answers));
    report->output->add_record(report->output, "totals", totals, KT_COUNT(totals));
    report->output->add_record(report->output, "in_flight", in_flight, KT_COUNT(in_flight));
    report->output->add_record(report->output, nullptr, ledgers, KT_COUNT(ledgers));
}

static void put_findings(struct kt_report *report, const struct kt_findings *findings)
{
    struct kt_table_writer table = kt_table_begin_list(report->output, "findings");
    for (size_t i = 0; i < findings->count; i++) {
        const struct kt_finding *finding = &findings->items[i];
        struct kt_advice advice = kt_advice_create(report, findings, i);
        uint32_t process = finding->topic == KT_TOPIC_STRAGGLER ? finding->straggler.process
                           : finding->unfinished                ? finding->unfinished->work.process
                                                                : KT_UNKNOWN;
        const struct kt_estimate estimate = kt_estimate_of(report, findings, i);
        const struct kt_cell cells[] = {
            kt_text_cell("cause", nullptr, kt_finding_name(finding)),
            kt_duration_cell("cost_ns", nullptr, finding->cost_ns),
            kt_flag_cell("harmless", nullptr, finding->is_harmless),
            kt_text_cell("title", nullptr, advice.title),
            kt_text_cell("evidence", nullptr, advice.evidence),
            kt_text_cell("fix", nullptr, advice.fix),
            kt_text_cell("estimate", nullptr, *estimate.text ? estimate.text : nullptr),
            kt_duration_cell("estimated_gain_ns", nullptr, estimate.gain_ns),
            kt_duration_cell("estimated_duration_ns", nullptr, estimate.duration_ns),
            kt_id_cell("pid", nullptr, kt_report_pid(report, process)),
            KT_SITE_CELLS(nullptr, advice.site),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
        kt_advice_destroy(&advice);
    }
    kt_table_end(&table);
}

static void put_gpus(struct kt_report *report, const struct kt_findings *findings)
{
    struct kt_table_writer table = kt_table_begin_list(report->output, "gpus");
    for (uint32_t i = 0; i < report->stats.gpus.count; i++) {
        const struct kt_gpu_stats *gpu = report->stats.gpus.items[i];
        if (!gpu)
            continue;
        struct kt_verdict verdict = kt_verdict_of_gpu(gpu, findings->verdict.includes_startup);
        const struct kt_cell cells[] = {
            kt_id_cell("gpu", nullptr, i),
            kt_text_cell("name", nullptr, report->trace->gpus[i].name),
            kt_text_cell("uuid", nullptr, report->trace->gpus[i].uuid),
            kt_text_cell("verdict", nullptr, kt_bottleneck_name(verdict.bottleneck)),
            kt_instant_cell("first_ns", nullptr, gpu->operations ? gpu->first_ns : KT_NO_TIME),
            kt_instant_cell("last_ns", nullptr, gpu->operations ? gpu->busy.until_ns : KT_NO_TIME),
            kt_duration_cell("busy_ns", nullptr, gpu->busy.total_ns),
            kt_duration_cell("computing_ns", nullptr, gpu->computing.total_ns),
            kt_duration_cell("copying_ns", nullptr, gpu->copies.total_ns),
            kt_duration_cell("communicating_ns", nullptr, gpu->communication.total_ns),
            kt_duration_cell("idle_ns", nullptr, kt_ledger_total(&gpu->idle)),
            kt_duration_cell("startup_idle_ns", nullptr, verdict.startup_ns),
            kt_ledger_cell("idle_by_cause_ns", &gpu->idle),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
}

static void put_losses(struct kt_report *report)
{
    struct kt_table_writer table = kt_table_begin_list(report->output, "losses");
    for (size_t i = 0; i < report->losses.count; i++) {
        const struct kt_loss *loss = &report->losses.items[i];
        const struct kt_cell cells[] = {
            kt_text_cell("kind", nullptr, loss->kind),
            kt_text_cell("what", nullptr, loss->what),
            kt_count_cell("count", nullptr, loss->count),
            kt_text_cell("why", nullptr, loss->why),
            kt_instant_cell("from_ns", nullptr, loss->from_ns),
            kt_instant_cell("to_ns", nullptr, loss->to_ns),
            kt_id_cell("pid", nullptr, kt_report_pid(report, loss->process)),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
}

static void put_unfinished(struct kt_report *report, const char *key, enum kt_event_kind kind)
{
    struct kt_table_writer table = kt_table_begin_list(report->output, key);
    for (size_t i = 0; i < report->stats.unfinished.count; i++) {
        const struct kt_unfinished *open = &report->stats.unfinished.items[i];
        if (open->work.kind != kind)
            continue;
        const struct kt_cell cells[] = {
            kt_name_cell("name", nullptr, kt_names_borrow(&report->names, open->work.name)),
            kt_id_cell("pid", nullptr, kt_report_pid(report, open->work.process)),
            kt_id_cell("tid", nullptr, open->tid),
            kt_id_cell("stream", nullptr, open->stream),
            kt_wide_id_cell("correlation", nullptr, open->work.correlation),
            kt_name_cell("api", nullptr, kt_names_borrow(&report->names, open->api)),
            kt_instant_cell(kind == KT_CALL ? "start_ns" : "api_start_ns", nullptr,
                            open->call_start_ns),
            kt_instant_cell("last_seen_ns", nullptr, open->last_seen_ns),
        };
        size_t skipped = kind == KT_CALL; /* A call's name is its API's. */
        kt_table_put(&table, cells + skipped, KT_COUNT(cells) - skipped);
    }
    kt_table_end(&table);
}

static void write_summary(struct kt_report *report)
{
    struct kt_findings findings;
    kt_findings_make(&findings, &report->stats, report->trace);
    if (report->request->format == KT_FORMAT_TEXT) {
        kt_summary_print(report, &findings);
        return;
    }
    put_totals(report, &findings);
    put_findings(report, &findings);
    put_gpus(report, &findings);
    put_losses(report);
    put_unfinished(report, "unfinished", KT_KERNEL);
    put_unfinished(report, "stuck_calls", KT_CALL);
}

const struct kt_view kt_summary_view = {"summary", KT_NEEDS_STATS, .estimates_gains = true,
                                        .end = write_summary};
