/* --view lines: where inside its kernels a sampled program's warps were. */

#include "report/lines/lines.h"

#include <string.h>

#include "analysis/must.h"
#include "base/fail.h"
#include "report/lines/source.h"
#include "report/lines/stall_words.h"
#include "report/prose.h"
#include "report/terminal.h"
#include "report/words.h"

/* Text shows the largest parts, down to a hundredth, or for the first few a fifth of that. */
enum { MOST_ROWS = 15, DETAILED_KERNELS = 5, LEAST_PART = 100, FEW_SAMPLES = 400 };
enum { FILE_NAME_BYTES = 32 };

struct lines {
    struct kt_profile profile;
    kt_sum samples, unnamed; /* Whatever --kernel says. The first includes the second. */
};

static void begin_lines(struct kt_report *report)
{
    report->state = KT_NEW(struct lines);
}

static void add_samples(struct kt_report *report, const struct kt_event *event)
{
    struct lines *lines = report->state;
    struct kt_filter *filter = &report->request->filter;
    if (event->samples == KT_UNKNOWN64 || !event->samples ||
        !kt_filter_takes_device(filter, event->device) ||
        !kt_filter_takes_process(filter, &report->trace->processes[event->process]))
        return;
    lines->samples += event->samples;
    if (event->name == KT_UNKNOWN) {
        lines->unnamed += event->samples;
        return;
    }
    struct kt_event kernel = *event;
    kernel.kind = KT_KERNEL;
    kernel.start_ns = kernel.end_ns = 0;
    if (!kt_filter_takes_operation(filter, &report->names,
                                   &(struct kt_operation){.event = &kernel}))
        return;
    report->taken++;
    if (!kt_profile_add(&lines->profile, event)) {
        report->has_failed = true;
        kt_fail(report->err, KT_ERR_FORMAT,
                "the samples have over %d pairs of a place and a stall reason: narrow them with "
                "--kernel",
                KT_MOST_COUNTS);
    }
}

static const struct kt_name *kernel_of(struct kt_report *report, const struct kt_place *place)
{
    return place->counts ? kt_names_borrow(&report->names, place->counts->kernel) : nullptr;
}

static const struct kt_name *function_of(struct kt_report *report, const struct kt_place *place)
{
    struct kt_profile *profile = &((struct lines *)report->state)->profile;
    return place->counts && place->detail.function != KT_UNKNOWN
               ? kt_names_borrow(&profile->names, place->detail.function)
               : kernel_of(report, place);
}

static struct kt_cell samples_cell(const char *key, const char *title, kt_sum samples)
{
    return kt_number_cell(key, title, KT_CELL_COUNT, true, samples);
}

static void put_place(struct kt_report *report, const struct kt_place *place, kt_sum of_kernel)
{
    struct kt_stall_sums sums = kt_stalls_of(place, 1);
    char *stalls = kt_stalls_list(sums);
    const struct kt_cell cells[] = {
        kt_name_cell("kernel", nullptr, kernel_of(report, place)),
        kt_name_cell("function", nullptr, function_of(report, place)),
        kt_text_cell("file", nullptr, place->detail.file),
        kt_id_cell("line", nullptr, place->line),
        kt_id_cell("offset", nullptr, place->offset),
        samples_cell("samples", nullptr, place->samples),
        samples_cell("kernel_samples", nullptr, of_kernel),
        kt_share_cell("share", nullptr, place->samples, of_kernel),
        kt_text_cell("stall", nullptr, kt_stall_names[kt_stalls_largest(&sums)]),
        kt_text_cell("stalls", nullptr, stalls),
        kt_text_cell("source", nullptr, place->source),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
    free(stalls);
}

static void put_places(struct kt_report *report, const struct kt_profile *profile)
{
    put_place(report, &(struct kt_place){}, 0);
    for (size_t i = 0; i < profile->kernel_count; i++)
        for (size_t j = 0; j < profile->kernels[i].place_count; j++)
            put_place(report, &profile->kernels[i].places[j], profile->kernels[i].samples);
    kt_table_end(&report->table);
}

/* A row of any of the text's tables. */
struct row {
    struct kt_share share;
    const struct kt_name *name;
    struct kt_name source;
    struct kt_phrase stalls, where;
};

/* nullptr leaves a column out. */
struct titles {
    const char *noun, *where, *name, *source;
};

static void put_row(struct kt_report *report, const struct row *row, kt_sum whole,
                    struct titles titles)
{
    const struct kt_cell cells[] = {
        kt_share_cell(nullptr, "SHARE", row->share.samples, whole),
        samples_cell(nullptr, "SAMPLES", row->share.samples),
        kt_text_cell(nullptr, titles.where, row->where.text),
        kt_name_cell(nullptr, titles.name, row->name),
        kt_text_cell(nullptr, "WARPS' MAIN STATE", row->stalls.text),
        kt_name_cell(nullptr, titles.source, row->source.full ? &row->source : nullptr),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static bool is_shown(size_t index, kt_sum samples, kt_sum whole)
{
    kt_sum least_part = index < DETAILED_KERNELS ? 5 * LEAST_PART : LEAST_PART;
    return index == 0 || (index < MOST_ROWS && samples * least_part >= whole);
}

static size_t count_shown(const struct kt_share *shares, size_t count, kt_sum *samples)
{
    size_t shown = 0;
    *samples = 0;
    for (size_t i = 0; i < count; i++)
        *samples += shares[i].samples;
    while (shown < count && is_shown(shown, shares[shown].samples, *samples))
        shown++;
    return shown;
}

/* `rows` are the first `shown` of `count`, which have `samples` in all. */
static void print_rows(struct kt_report *report, struct row *rows, size_t shown, size_t count,
                       kt_sum samples, kt_sum whole, struct titles titles)
{
    fputc('\n', report->file);
    report->table.has_begun = false;
    put_row(report, &(struct row){}, 0, titles);
    for (struct row *row = rows; row < rows + shown; row++) {
        row->stalls = kt_stalls_describe(kt_stalls_of(row->share.places, row->share.place_count),
                                         row->share.samples, 1);
        put_row(report, row, whole, titles);
        samples -= row->share.samples;
    }
    kt_table_end(&report->table);
    if (shown < count)
        fprintf(report->file, "and %s with %s\n", KT_COUNTED(count - shown, titles.noun),
                KT_PERCENT(samples, whole));
}

static void print_shares(struct kt_report *report, const struct kt_share *shares, size_t count,
                         kt_sum whole, struct titles titles,
                         const struct kt_name *(*name_of)(struct kt_report *,
                                                          const struct kt_place *))
{
    struct row rows[MOST_ROWS];
    kt_sum samples;
    size_t shown = count_shown(shares, count, &samples);
    for (size_t i = 0; i < shown; i++)
        rows[i] = (struct row){shares[i], .name = name_of(report, shares[i].places)};
    print_rows(report, rows, shown, count, samples, whole, titles);
}

static struct kt_phrase describe_place(const struct kt_place *place)
{
    struct kt_phrase phrase = {"-"};
    const char *file = place->detail.file ? place->detail.file : "?", *slash = strrchr(file, '/');
    const char *name = slash ? slash + 1 : file, *cut = name;
    if (strlen(name) > FILE_NAME_BYTES) /* The end is kept, and the line with it. */
        for (cut += strlen(name) - FILE_NAME_BYTES + strlen("..."); (*cut & 0xc0) == 0x80;)
            cut++;
    if (place->line != KT_UNKNOWN)
        snprintf(phrase.text, sizeof phrase.text, "%s%s:%u", cut == name ? "" : "...", cut,
                 place->line);
    else if (place->offset != KT_UNKNOWN)
        snprintf(phrase.text, sizeof phrase.text, "+0x%04x", place->offset);
    return phrase;
}

static void print_places(struct kt_report *report, const struct kt_share *kernel)
{
    struct row rows[MOST_ROWS];
    struct titles titles = {.noun = "more place", .where = "OFFSET"};
    size_t shown = 0;
    for (; shown < kernel->place_count &&
           is_shown(shown, kernel->places[shown].samples, kernel->samples);
         shown++) {
        struct kt_place *place = &kernel->places[shown];
        rows[shown] = (struct row){{place->samples, place, 1},
                                   function_of(report, place),
                                   {(char *)place->source, (char *)place->source},
                                   .where = describe_place(place)};
        titles.where = place->line != KT_UNKNOWN ? "LINE" : titles.where;
        titles.source = place->source ? "SOURCE" : titles.source;
        titles.name =
            place->detail.function != KT_UNKNOWN && !place->source ? "FUNCTION" : titles.name;
    }
    print_rows(report, rows, shown, kernel->place_count, kernel->samples, kernel->samples, titles);
}

static bool has_lines(const struct kt_share *kernel)
{
    for (size_t i = 0; i < kernel->place_count; i++)
        if (kernel->places[i].line != KT_UNKNOWN)
            return true;
    return false;
}

static void print_kernel(struct kt_report *report, const struct kt_share *kernel)
{
    struct kt_stall_sums sums = kt_stalls_of(kernel->places, kernel->place_count);
    enum kt_stall_reason largest = kt_stalls_largest(&sums);
    struct kt_work work = {.kind = KT_KERNEL, .name = kernel->places->counts->kernel};
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s: %s%s. Its warps' states: %s. %s",
                 kt_names_describe(&report->names, &work).text,
                 KT_COUNTED(kernel->samples, "sample"),
                 kernel->samples < FEW_SAMPLES ? ", too few to trust to within 5 points" : "",
                 kt_stalls_describe(sums, kernel->samples, 4).text,
                 2 * sums.samples[largest] > kernel->samples ? kt_stall_meaning(largest) : "");
    fputc('\n', report->file);
    kt_prose_print(&prose, report->file, report->width, "");

    struct kt_place *places;
    size_t count;
    struct kt_share *functions = kt_share_by_function(kernel, &places, &count);
    if (count_shown(functions, count, &(kt_sum){}) > 1 ||
        functions->places->detail.function != KT_UNKNOWN)
        print_shares(report, functions, count, kernel->samples,
                     (struct titles){.noun = "more function", .name = "FUNCTION"}, function_of);
    print_places(report, kernel);
    free(functions);
    free(places);
}

static void print_profile(struct kt_report *report, const struct lines *lines)
{
    const struct kt_profile *profile = &lines->profile;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose,
                 "Shares of %s over the whole run. Each is one warp on a busy SM, running or "
                 "waiting; a wait counts for the instruction that it holds up.",
                 KT_COUNTED(lines->samples, "warp sample"));
    kt_prose_print(&prose, report->file, report->width, "");
    print_shares(report, profile->kernels, profile->kernel_count, lines->samples,
                 (struct titles){.noun = "more kernel", .name = "KERNEL"}, kernel_of);

    size_t detailed =
        (size_t)kt_min((int64_t)count_shown(profile->kernels, profile->kernel_count, &(kt_sum){}),
                       DETAILED_KERNELS);
    bool lacks_lines = false;
    for (size_t i = 0; i < detailed; i++) {
        print_kernel(report, &profile->kernels[i]);
        lacks_lines |= !has_lines(&profile->kernels[i]);
    }
    kt_prose_begin(&prose);
    if (lacks_lines)
        kt_prose_add(&prose, "For source lines in place of offsets, compile with -lineinfo. ");
    if (detailed < profile->kernel_count)
        kt_prose_add(&prose, "--kernel NAME shows another kernel. ");
    kt_prose_add(&prose, "--format csv lists every place.");
    fputc('\n', report->file);
    kt_prose_print(&prose, report->file, report->width, "");
}

static void write_lines(struct kt_report *report)
{
    struct lines *lines = report->state;
    kt_profile_finish(&lines->profile, report->trace);
    const char *changed = kt_source_fill(
        &lines->profile, (time_t)((report->trace->start_unix_ns + report->end_ns) / 1000000000));
    if (report->request->format != KT_FORMAT_TEXT)
        put_places(report, &lines->profile);
    else if (report->taken)
        print_profile(report, lines);
    else if (!lines->samples)
        fputs("No samples are in the trace. Record them with `ktrace run --sample` or "
              "KTRACE_SAMPLE=1.\n",
              report->file);
    fflush(report->file);
    if (lines->unnamed && lines->unnamed * LEAST_PART >= lines->samples)
        kt_terminal_complain("%s of the samples are in no kernel's share: CUPTI names no place in "
                             "its own code, the driver's, or a function that -rdc compiled apart",
                             KT_PERCENT(lines->unnamed, lines->samples));
    if (changed)
        kt_terminal_complain("%s is newer than the trace, so its text may not match", changed);
}

static void release_lines(struct kt_report *report)
{
    kt_profile_release(&((struct lines *)report->state)->profile);
    free(report->state);
}

void kt_lines_point_out(const struct kt_report *report)
{
    uint32_t flags = 0;
    for (size_t i = 0; i < report->trace->process_count; i++)
        flags |= report->trace->processes[i].flags;
    if (flags & KT_HAS_SAMPLES)
        fputs("\n--view lines shows where the time went inside the kernels.\n", report->file);
}

const struct kt_view kt_lines_view = {
    .name = "lines",
    .skips_analysis = true,
    .refuses = KT_BY_TIME | KT_BY_STREAM | KT_BY_RANGE,
    .begin = begin_lines,
    .on_samples = add_samples,
    .end = write_lines,
    .release = release_lines,
};
