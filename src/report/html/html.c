/* --format html: the page, with the timeline and the other views' JSON inside it. */

#include "analysis/must.h"
#include "report/html/section.h"
#include "report/html/timeline.h"

/* embed.py makes these. The data goes between them. */
extern const unsigned char kt_page_head[], kt_page_tail[];

enum { TABLE_BYTES = 600000, TEXT_BYTES = 2000 };

static const struct kt_view *const guest_views[] = {
    &kt_summary_view, &kt_kernels_view, &kt_calls_view, &kt_streams_view,
    &kt_ranges_view,  &kt_sites_view,   &kt_waves_view, &kt_processes_view,
};

/* A view that shares the report, with a state and an output of its own. */
struct guest {
    const struct kt_view *view;
    struct kt_section *section;
    struct kt_table_writer table;
    void *state;
};

struct page {
    struct kt_timeline timeline;
    KT_ARRAY(struct guest) guests;
    struct kt_output *output;
};

static void enter(struct kt_report *report, const struct guest *guest)
{
    report->state = guest->state;
    report->table = guest->table;
    report->output = guest->table.output;
}

static void leave(struct kt_report *report, struct guest *guest, struct page *page)
{
    guest->state = report->state;
    guest->table = report->table;
    report->state = page;
    report->output = page->output;
}

/* Calls this function of each guest that has it. The first argument is the report. */
#define TELL_GUESTS(function, ...)                                                                 \
    for (size_t i = 0; i < page->guests.count; i++) {                                              \
        struct guest *guest = &page->guests.items[i];                                              \
        if (guest->view->function) {                                                               \
            enter(report, guest);                                                                  \
            guest->view->function(__VA_ARGS__);                                                    \
            leave(report, guest, page);                                                            \
        }                                                                                          \
    }

static void begin_page(struct kt_report *report)
{
    struct page *page = report->state = KT_NEW(struct page);
    page->output = report->output;
    kt_timeline_init(&page->timeline, report);
    for (size_t i = 0; i < KT_COUNT(guest_views); i++) {
        if (kt_view_refuse(guest_views[i], &report->request->filter))
            continue;
        struct guest guest = {
            guest_views[i], kt_section_create(TABLE_BYTES, TEXT_BYTES), {}, nullptr};
        guest.table.output = kt_section_borrow_output(guest.section);
        kt_must(KT_PUSH(page->guests, guest));
    }
    TELL_GUESTS(begin, report)
}

static void add_event(struct kt_report *report, const struct kt_event *event)
{
    struct page *page = report->state;
    kt_timeline_add_event(&page->timeline, event);
    TELL_GUESTS(on_event, report, event)
}

static void add_operation(struct kt_report *report, const struct kt_operation *operation)
{
    struct page *page = report->state;
    kt_timeline_add_operation(&page->timeline, operation);
    TELL_GUESTS(on_operation, report, operation)
}

static void add_gap(struct kt_report *report, const struct kt_operation *ended_by)
{
    struct page *page = report->state;
    kt_timeline_add_gap(&page->timeline, ended_by);
    TELL_GUESTS(on_gap, report, ended_by)
}

static void add_call(struct kt_report *report, const struct kt_call *call,
                     const struct kt_operation *first)
{
    struct page *page = report->state;
    kt_timeline_add_call(&page->timeline, call, first);
    TELL_GUESTS(on_call, report, call, first)
}

static void add_range(struct kt_report *report, const struct kt_range *range)
{
    struct page *page = report->state;
    TELL_GUESTS(on_range, report, range)
}

static void add_unfinished(struct kt_report *report, const struct kt_unfinished *unfinished)
{
    struct page *page = report->state;
    const struct kt_span span = kt_timeline_span_of_unfinished(&page->timeline, unfinished);
    kt_detail_add(&page->timeline.detail, &span);
    TELL_GUESTS(on_unfinished, report, unfinished)
}

/* The page takes its heading and its verdict from the summary for people, a sentence a line. */
static void write_words(struct kt_report *report, struct page *page)
{
    struct kt_prose words;
    kt_prose_begin(&words);
    FILE *file = report->file;
    struct guest text = page->guests.items[0];
    text.table = (struct kt_table_writer){.output = kt_output_create_text(words.stream, 120)};
    report->file = words.stream;
    report->width = SIZE_MAX;
    report->request->format = KT_FORMAT_TEXT;
    enter(report, &text);
    kt_summary_view.end(report);
    leave(report, &text, page);
    text.table.output->finish(text.table.output);
    report->request->format = KT_FORMAT_HTML;
    report->file = file;

    struct kt_section *section = kt_section_create(0, TABLE_BYTES);
    struct kt_output *output = kt_section_borrow_output(section);
    const struct kt_cell cell = kt_text_cell("text", nullptr, kt_prose_end(&words));
    output->add_record(output, nullptr, &cell, 1);
    kt_section_write(section, "words", file);
    kt_section_destroy(section);
    free(words.text);
}

static void write_page(struct kt_report *report)
{
    struct page *page = report->state;
    TELL_GUESTS(end, report)
    if (report->has_failed)
        return;
    fputs((const char *)kt_page_head, report->file);
    for (size_t i = 0; i < page->guests.count; i++)
        kt_section_write(page->guests.items[i].section, page->guests.items[i].view->name,
                         report->file);
    write_words(report, page);
    kt_timeline_write(&page->timeline, report);
    fputs((const char *)kt_page_tail, report->file);
}

static void release_page(struct kt_report *report)
{
    struct page *page = report->state;
    TELL_GUESTS(release, report)
    for (size_t i = 0; i < page->guests.count; i++)
        kt_section_destroy(page->guests.items[i].section);
    free(page->guests.items);
    kt_timeline_release(&page->timeline);
    free(page);
}

const struct kt_view kt_html_view = {
    .name = "html",
    .needs = KT_NEEDS_CALL_TIMES,
    .estimates_gains = true,
    .begin = begin_page,
    .on_event = add_event,
    .on_operation = add_operation,
    .on_gap = add_gap,
    .on_call = add_call,
    .on_range = add_range,
    .on_unfinished = add_unfinished,
    .end = write_page,
    .release = release_page,
};
