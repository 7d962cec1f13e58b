/* What each process has allocated on each device: over time, at its peak, and in the largest
 * pieces. */

#include "analysis/memory.h"
#include "analysis/must.h"
#include "report/prose.h"
#include "report/terminal.h"
#include "report/view.h"
#include "report/words.h"

struct row {
    const char *kind;
    const struct kt_memory_use *use;
    int64_t start_ns, end_ns;
    kt_sum bytes;
    const struct kt_allocation *allocation;
};

static void put_row(struct kt_report *report, struct row row)
{
    const struct kt_allocation *allocation = row.allocation;
    const struct kt_cell cells[] = {
        kt_text_cell("kind", nullptr, row.kind),
        kt_id_cell("pid", nullptr, row.use ? kt_report_pid(report, row.use->process) : KT_UNKNOWN),
        kt_id_cell("device", nullptr, row.use ? row.use->device : KT_UNKNOWN),
        kt_bytes_cell("bytes", "LARGEST", row.bytes),
        kt_instant_cell("start_ns", "ALLOCATED", row.start_ns),
        kt_instant_cell("end_ns", "FREED", row.end_ns),
        kt_wide_id_cell("correlation", "ID", allocation ? allocation->correlation : KT_UNKNOWN64),
        kt_name_cell("api", "CALL",
                     kt_names_borrow(&report->names, allocation ? allocation->api : KT_UNKNOWN)),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static void put_largest(struct kt_report *report, const struct kt_memory_use *use)
{
    for (const struct kt_allocation *each = use->largest; each < use->largest + use->largest_count;
         each++)
        put_row(report,
                (struct row){"allocation", use, each->made_ns, each->freed_ns, each->bytes, each});
}

static void put_use(struct kt_report *report, const struct kt_memory_use *use)
{
    put_row(report, (struct row){"peak", use, use->peak_ns, KT_NO_TIME, use->peak_bytes, nullptr});
    put_row(report, (struct row){"end", use, KT_NO_TIME, KT_NO_TIME, use->end_bytes, nullptr});
    for (size_t i = 0; i < use->step_count; i++) {
        int64_t start_ns = report->request->filter.from_ns + (int64_t)i * use->step_ns;
        put_row(report, (struct row){"step", use, start_ns, start_ns + use->step_ns, use->steps[i],
                                     nullptr});
    }
    put_largest(report, use);
}

static void print_chart(struct kt_report *report, const struct kt_memory_use *use)
{
    enum { LINES = 4 };
    for (int line = LINES; line > 0; line--) {
        fprintf(report->file, "%8s |", line == LINES ? KT_BYTES(use->peak_bytes) : "");
        for (size_t i = 0; i < use->step_count; i++) {
            /* In half lines, rounded up so that any use shows. */
            kt_sum height = (use->steps[i] * 2 * LINES + use->peak_bytes - 1) / use->peak_bytes;
            fputc(height >= 2 * line ? '#' : height == 2 * line - 1 ? '.' : ' ', report->file);
        }
        fputc('\n', report->file);
    }
    fprintf(report->file, "%8s  %s to %s, %s a column\n", "",
            KT_DURATION(report->request->filter.from_ns),
            KT_DURATION(report->request->filter.from_ns + (kt_sum)use->step_count * use->step_ns),
            KT_DURATION(use->step_ns));
}

static void print_use(struct kt_report *report, const struct kt_memory_use *use)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s", kt_names_describe_process(&report->names, use->process).text);
    if (use->device != KT_UNKNOWN)
        kt_prose_add(&prose, ", device %u", use->device);
    kt_prose_add(&prose, ": peak %s at %s, %s at the end, %s", KT_BYTES(use->peak_bytes),
                 KT_DURATION(use->peak_ns), KT_BYTES(use->end_bytes),
                 KT_COUNTED(use->allocations, "allocation"));
    fputs(report->taken > 1 ? "\n" : "", report->file);
    kt_prose_print(&prose, report->file, report->width, "");
    if (use->peak_bytes)
        print_chart(report, use);
    if (!use->largest_count)
        return;
    fputc('\n', report->file);
    report->table.has_begun = false;
    put_row(report, (struct row){});
    put_largest(report, use);
    kt_table_end(&report->table);
}

static void begin_memory(struct kt_report *report)
{
    struct kt_memory *memory = report->state = KT_NEW(struct kt_memory);
    memory->from_ns = report->request->filter.from_ns;
    memory->to_ns = report->request->filter.to_ns;
}

static void add_event(struct kt_report *report, const struct kt_event *event)
{
    kt_memory_add(report->state, report->trace, event);
}

static void release_memory(struct kt_report *report)
{
    kt_memory_release(report->state);
    free(report->state);
}

static void write_memory(struct kt_report *report)
{
    const struct kt_filter *filter = &report->request->filter;
    const bool is_text = report->request->format == KT_FORMAT_TEXT;
    struct kt_memory *memory = report->state;
    kt_memory_finish(memory, report->trace);
    if (!is_text)
        put_row(report, (struct row){});
    for (size_t i = 0; i < memory->uses.count; i++) {
        const struct kt_memory_use *use = memory->uses.items[i];
        if (use->step_count && kt_filter_takes_device(filter, use->device) &&
            kt_filter_takes_process(filter, &report->trace->processes[use->process])) {
            report->taken++;
            (is_text ? print_use : put_use)(report, use);
        }
    }
    if (!is_text)
        kt_table_end(&report->table);
    else if (!report->taken)
        fputs("No allocation of a known size is in the trace.\n", report->file);

    for (size_t i = 0; i < report->trace->process_count; i++) {
        if (report->trace->processes[i].flags & KT_STARTED_LATE) {
            fflush(report->file);
            kt_terminal_complain(
                "the recording began in mid-run, so earlier allocations are not counted");
            return;
        }
    }
}

const struct kt_view kt_memory_view = {
    .name = "memory",
    .skips_analysis = true,
    .refuses = KT_BY_KERNEL | KT_BY_STREAM | KT_BY_RANGE,
    .begin = begin_memory,
    .on_event = add_event,
    .end = write_memory,
    .release = release_memory,
};
