/* Writes the timeline for data.js. What has texts goes through a section; spans and series, which
 * are many, are plain rows of numbers. */

#include "analysis/must.h"
#include "report/html/section.h"
#include "report/html/timeline.h"
#include "report/wording.h"
#include "report/words.h"

enum { NAMES_BYTES = 3 << 20, MOST_NAME_BYTES = 4096, MOST_TEXT_BYTES = 256 };

struct writer {
    struct kt_timeline *timeline;
    struct kt_report *report;
    KT_ARRAY(struct kt_span) places; /* They are written first, so a place is a span's index. */
    bool *uses_name;
    size_t used_names;
};

static void put_number(FILE *file, char before, int64_t number)
{
    char buffer[48], *end = buffer + sizeof buffer, *start = kt_digits_before(end, number);
    *--start = before;
    fwrite_unlocked(start, 1, (size_t)(end - start), file);
}

static void use_name(struct writer *writer, uint32_t name)
{
    if (name != KT_UNKNOWN && !writer->uses_name[name]) {
        writer->uses_name[name] = true;
        writer->used_names++;
    }
}

static void put_box(struct writer *writer, char before, enum kt_span_kind kind,
                    const struct kt_box *box, int64_t origin_ns)
{
    FILE *file = writer->report->file;
    if (kind != KT_SPAN_COPY)
        use_name(writer, box->name);
    put_number(file, before, kind);
    put_number(file, ',', box->lane);
    put_number(file, ',', box->name == KT_UNKNOWN ? -1 : (int64_t)box->name);
    put_number(file, ',', (int64_t)((uint64_t)box->start_ns - (uint64_t)origin_ns));
    put_number(file, ',', box->end_ns - box->start_ns);
}

/* The box, with its start from that of the span before; the correlation, bytes and depth; the
 * number of parts, and each one's cause and time; any partner, with its start from the box's. */
static void put_span(struct writer *writer, const struct kt_span *span, int64_t *previous_ns)
{
    FILE *file = writer->report->file;
    put_box(writer, '[', span->kind, &span->box, *previous_ns);
    *previous_ns = span->box.start_ns;
    put_number(file, ',', (int64_t)span->correlation);
    put_number(file, ',', (int64_t)span->bytes);
    put_number(file, ',', span->depth);
    put_number(file, ',', span->part_count);
    for (unsigned i = 0; i < span->part_count; i++) {
        put_number(file, ',', span->causes[i]);
        put_number(file, ',', (int64_t)(span->parts_ns[i] < 0x1p62 ? span->parts_ns[i] : 0x1p62));
    }
    if (span->has_partner)
        put_box(writer, ',', span->partner_kind, &span->partner, span->box.start_ns);
    fputs_unlocked("],", file);
}

static void put_spans(struct writer *writer)
{
    const struct kt_detail *detail = &writer->timeline->detail;
    int64_t previous_ns = 0;
    fprintf(writer->report->file, KT_SECTION_START "[", "spans");
    for (size_t i = 0; i < writer->places.count; i++)
        put_span(writer, &writer->places.items[i], &previous_ns);
    for (size_t i = 0; i < detail->spans.count; i++)
        put_span(writer, &detail->spans.items[i], &previous_ns);
    fputs("null]" KT_SECTION_END, writer->report->file);
}

/* The lane, the series, and then each bin's mean in thousandths. */
static void put_series(const struct kt_timeline *timeline, FILE *file)
{
    const struct kt_overview *overview = &timeline->overview;
    const double thousandth_ns = (double)((int64_t)1 << overview->shift) / 1000;
    fprintf(file, KT_SECTION_START "[", "series");
    for (size_t i = 0; i < timeline->lanes.all.count * KT_SERIES; i++) {
        const struct kt_lane *lane = timeline->lanes.all.items[i / KT_SERIES];
        const double *changes = lane->series[i % KT_SERIES].changes;
        if (!changes)
            continue;
        put_number(file, '[', lane->index);
        put_number(file, ',', (int64_t)(i % KT_SERIES));
        double covered_ns = 0;
        for (size_t bin = 0; bin < overview->used_bins; bin++) {
            covered_ns += changes[bin];
            put_number(file, ',', (int64_t)(covered_ns / thousandth_ns + 0.5));
        }
        fputs("],", file);
    }
    fputs("null]" KT_SECTION_END, file);
}

static struct kt_cell add_place(struct writer *writer, const struct kt_span *span)
{
    kt_must(!span || KT_PUSH(writer->places, *span));
    return kt_count_cell("span", nullptr, span ? writer->places.count - 1 : KT_UNKNOWN64);
}

static void put_findings(struct writer *writer, struct kt_output *output)
{
    struct kt_findings findings;
    kt_findings_make(&findings, &writer->report->stats, writer->report->trace);
    struct kt_table_writer table = kt_table_begin_list(output, "findings");
    for (size_t i = 0; i < findings.count; i++) {
        const struct kt_finding *finding = &findings.items[i];
        struct kt_advice advice = kt_advice_create(writer->report, &findings, i);
        const struct kt_span *worst = kt_spots_claim(
            &writer->timeline->spots, &writer->timeline->detail, finding, advice.instance);
        struct kt_span unfinished;
        if (finding->unfinished) {
            unfinished = kt_timeline_span_of_unfinished(writer->timeline, finding->unfinished);
            worst = &unfinished;
        }
        const struct kt_cell place = add_place(writer, worst);
        kt_table_put(&table, &place, 1);
        kt_advice_destroy(&advice);
    }
    kt_table_end(&table);
}

static void put_places(struct writer *writer, struct kt_output *output)
{
    struct kt_table_writer table = kt_table_begin_list(output, "places");
    for (size_t i = 0; i < KT_SPOTS; i++) {
        struct kt_spot *spot = &writer->timeline->spots.items[i];
        if (i == KT_SPOT_NEXT_STEADY)
            *spot = (struct kt_spot){};
        if (!spot->score || !kt_spots_title(i))
            continue;
        const struct kt_cell cells[] = {kt_text_cell("title", nullptr, kt_spots_title(i)),
                                        add_place(writer, &spot->span)};
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
}

static const char *label_of(const struct kt_report *report, const struct kt_lane *lane)
{
    if (lane->id == KT_UNKNOWN)
        return nullptr;
    if (lane->kind == KT_LANE_GPU)
        return report->trace->gpus[lane->id].name;
    return lane->kind == KT_LANE_THREAD
               ? kt_names_of_thread(&report->names, lane->process, lane->id)
               : kt_names_of_stream(&report->names, lane->process, lane->id);
}

static void put_lanes(struct writer *writer, struct kt_output *output)
{
    static const char *const kinds[] = {"thread", "stream", "gpu"};
    const struct kt_trace *trace = writer->report->trace;
    struct kt_table_writer table = kt_table_begin_list(output, "lanes");
    for (size_t i = 0; i < writer->timeline->lanes.all.count; i++) {
        const struct kt_lane *lane = writer->timeline->lanes.all.items[i];
        const struct kt_process *process =
            lane->process == KT_UNKNOWN ? &kt_unknown_process : &trace->processes[lane->process];
        const struct kt_cell cells[] = {
            kt_text_cell("kind", nullptr, kinds[lane->kind]),
            kt_id_cell("id", nullptr, lane->id),
            kt_id_cell("process", nullptr, lane->process),
            kt_id_cell("pid", nullptr, process->pid),
            kt_id_cell("rank", nullptr, process->rank),
            kt_id_cell("gpu", nullptr, lane->gpu),
            kt_flag_cell("overflow", nullptr, lane->is_overflow),
            kt_text_cell("label", nullptr, label_of(writer->report, lane)),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
}

static void put_causes(struct kt_output *output)
{
    struct kt_table_writer table = kt_table_begin_list(output, "causes");
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++) {
        const struct kt_cell cells[] = {
            kt_text_cell("name", nullptr, kt_cause_name(cause)),
            kt_text_cell("waited_for", nullptr, kt_wording_of(cause)->waited_for),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
}

static void put_extent(const struct writer *writer, struct kt_output *output)
{
    const struct kt_overview *overview = &writer->timeline->overview;
    const struct kt_detail *detail = &writer->timeline->detail;
    const struct kt_cell extent[] = {
        kt_instant_cell("from_ns", nullptr, overview->from_ns),
        kt_instant_cell("to_ns", nullptr, kt_min(overview->to_ns, writer->report->end_ns)),
        kt_duration_cell("bin_ns", nullptr, (int64_t)1 << overview->shift),
        kt_flag_cell("thinned", nullptr, detail->is_thinned),
        kt_instant_cell("horizon_ns", nullptr, kt_max(detail->horizon_ns, 0)),
        kt_duration_cell("long_ns", nullptr, detail->long_ns),
    };
    output->add_record(output, nullptr, extent, KT_COUNT(extent));
    struct kt_table_writer table = kt_table_begin_list(output, "windows");
    for (size_t i = 0; i < detail->windows.count; i++) {
        const struct kt_cell cells[] = {
            kt_instant_cell("from_ns", nullptr, kt_max(detail->windows.items[i].from_ns, 0)),
            kt_instant_cell("to_ns", nullptr, detail->windows.items[i].to_ns),
            kt_id_cell("process", nullptr, detail->windows.items[i].process),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
}

/* The more names there are, the sooner each is cut. */
static void put_names(struct writer *writer)
{
    struct kt_report *report = writer->report;
    size_t share = NAMES_BYTES / (2 * writer->used_names + 1);
    struct kt_section *section =
        kt_section_create(SIZE_MAX, share < MOST_NAME_BYTES ? share : MOST_NAME_BYTES);
    struct kt_table_writer table = kt_table_begin_list(kt_section_borrow_output(section), "names");
    for (uint32_t name = 0; name < report->trace->name_count; name++) {
        if (!writer->uses_name[name])
            continue;
        const struct kt_cell cells[] = {
            kt_id_cell("id", nullptr, name),
            kt_name_cell("name", nullptr, kt_names_borrow(&report->names, name)),
        };
        kt_table_put(&table, cells, KT_COUNT(cells));
    }
    kt_table_end(&table);
    kt_section_write(section, "names", report->file);
    kt_section_destroy(section);
}

void kt_timeline_write(struct kt_timeline *timeline, struct kt_report *report)
{
    struct writer writer = {timeline, report,
                            .uses_name = kt_allocate(report->trace->name_count + 1)};
    struct kt_section *section = kt_section_create(SIZE_MAX, MOST_TEXT_BYTES);
    struct kt_output *output = kt_section_borrow_output(section);
    put_findings(&writer, output);
    put_places(&writer, output);
    kt_detail_finish(&timeline->detail);
    put_extent(&writer, output);
    put_lanes(&writer, output);
    put_causes(output);
    kt_section_write(section, "timeline", report->file);
    kt_section_destroy(section);

    put_series(timeline, report->file);
    put_spans(&writer);
    put_names(&writer);
    free(writer.places.items);
    free(writer.uses_name);
}
