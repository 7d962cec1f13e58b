/* The lines of code whose calls blocked, by what they cost. */

#include "analysis/must.h"
#include "report/places/cells.h"
#include "report/terminal.h"
#include "report/view.h"
#include "report/words.h"

enum { MOST_HINTS = 3 };

/* One site or, for calls with no stack, one API. */
struct row {
    const struct kt_site *site;
    size_t serial;
    uint64_t calls;
    kt_sum judged_ns, startup_ns, blocked_ns;
    double estimated_ns, estimated_blocked_ns;
    struct kt_ledger idle, blocked;
    const struct kt_cost *main, *longest;
};

struct rows {
    KT_ARRAY(struct row *) list;
    bool has_estimates; /* That differ from what was measured. */
};

static void put_row(struct kt_report *report, const struct row *row, bool has_estimates)
{
    const struct kt_site *site = row->site;
    const struct kt_work *longest = &row->longest->longest;
    const kt_sum idle_ns = kt_ledger_total(&row->idle);
    const enum kt_cause cause = kt_ledger_largest(idle_ns ? &row->idle : &row->blocked);
    struct kt_cell cells[] = {
        KT_SITE_CELLS("SITE", site),
        kt_text_cell("module", nullptr, site ? site->frame.module : nullptr),
        kt_duration_cell("cost_ns", "GPU IDLE", row->judged_ns),
        kt_duration_cell("estimated_cost_ns", has_estimates ? "ESTIMATED" : nullptr,
                         (kt_sum)(row->estimated_ns + 0.5)),
        kt_duration_cell("idle_ns", nullptr, idle_ns),
        kt_duration_cell("startup_idle_ns", nullptr, row->startup_ns),
        kt_duration_cell("blocked_ns", "BLOCKED", row->blocked_ns),
        kt_count_cell("calls", "CALLS", row->calls),
        kt_text_cell("cause", "CAUSE", kt_cause_name(cause)),
        kt_name_cell("api", "CALL", kt_names_borrow(&report->names, row->main->caller.api)),
        kt_id_cell("pid", kt_report_pid_title(report),
                   kt_report_pid(report, longest->kind ? longest->process : KT_UNKNOWN)),
        kt_wide_id_cell("longest_call", "LONGEST",
                        longest->kind ? longest->correlation : KT_UNKNOWN64),
        kt_ledger_cell("idle_parts", &row->idle),
        kt_ledger_cell("blocked_parts", &row->blocked),
    };
    cells[3].title = "FUNCTION";
    if (!site && report->request->format == KT_FORMAT_TEXT)
        cells[0] = kt_text_cell(nullptr, "SITE", "(no stack)");
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static void add_cost(struct row *row, const struct kt_cost *cost, enum kt_measure judged)
{
    row->calls += cost->calls;
    row->judged_ns += kt_cost_measure(cost, judged);
    row->startup_ns += cost->idle_ns[1];
    row->blocked_ns += cost->blocked_ns;
    row->idle.ns[cost->cause] += kt_cost_measure(cost, KT_ALL_IDLE);
    row->blocked.ns[cost->cause] += cost->blocked_ns;
    if (!row->main || cost->blocked_ns > row->main->blocked_ns)
        row->main = cost;
    if (!row->longest || cost->longest_ns > row->longest->longest_ns)
        row->longest = cost;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->estimated_ns != b->estimated_ns)
        return a->estimated_ns > b->estimated_ns ? -1 : 1;
    if (a->estimated_blocked_ns != b->estimated_blocked_ns)
        return a->estimated_blocked_ns > b->estimated_blocked_ns ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static struct rows rank_sites(struct kt_report *report)
{
    const enum kt_measure judged =
        kt_verdict_of_trace(&report->stats).includes_startup ? KT_ALL_IDLE : KT_STEADY_IDLE;
    struct kt_sites *sites = &report->sites;
    double *idle_ns = kt_sites_estimate(sites, judged);
    double *blocked_ns = kt_sites_estimate(sites, KT_BLOCKED);
    struct kt_map index = {};
    struct rows rows = {};
    for (size_t i = 0; i < sites->costs.count; i++) {
        const struct kt_cost *cost = sites->costs.items[i];
        const struct kt_site *site =
            kt_stacks_site(&sites->stacks, report->trace, cost->caller.stack);
        const uint64_t key = site ? 0 : cost->caller.api;
        struct row *row = kt_map_get(&index, (uintptr_t)site, key);
        if (!row) {
            row = KT_NEW(struct row);
            row->site = site;
            row->serial = i;
            kt_must(kt_map_put(&index, (uintptr_t)site, key, row) && KT_PUSH(rows.list, row));
        }
        add_cost(row, cost, judged);
        row->estimated_ns += idle_ns[i];
        row->estimated_blocked_ns += blocked_ns[i];
        rows.has_estimates |= idle_ns[i] != (double)kt_cost_measure(cost, judged);
    }
    free(idle_ns);
    free(blocked_ns);
    kt_map_clear(&index, nullptr);
    if (rows.list.count)
        qsort((void *)rows.list.items, rows.list.count, sizeof(void *), compare_rows);
    return rows;
}

static void say_what_is_missing(const struct kt_report *report, const struct rows *rows)
{
    struct kt_map modules = {};
    uint64_t calls = 0, without_stack = 0;
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct kt_site *site = rows->list.items[i]->site;
        calls += rows->list.items[i]->calls;
        without_stack += site ? 0 : rows->list.items[i]->calls;
        if (!site || !site->frame.lacks || modules.count == MOST_HINTS ||
            kt_map_get(&modules, 0, (uintptr_t)site->frame.module))
            continue;
        kt_must(kt_map_put(&modules, 0, (uintptr_t)site->frame.module, &modules));
        struct kt_prose prose;
        kt_prose_begin(&prose);
        kt_site_advise(site, &prose);
        kt_terminal_complain("for lines, %s", kt_prose_end(&prose));
        free(prose.text);
    }
    kt_map_clear(&modules, nullptr);
    /* With no stack at all, a page has no table of sites to explain. */
    if (without_stack && (without_stack < calls || report->view == &kt_sites_view))
        kt_terminal_complain("no stack for %s of %s: %s", KT_COUNT_OF(without_stack),
                             KT_COUNTED(calls, "blocked call"),
                             without_stack < calls
                                 ? "the tracer takes a sample, which the ranking allows for"
                                 : "their recorder took none");
}

static void write_sites(struct kt_report *report)
{
    static const struct kt_cost blank = {.caller.api = KT_UNKNOWN};
    struct rows rows = rank_sites(report);
    put_row(report, &(struct row){.main = &blank, .longest = &blank}, rows.has_estimates);
    for (size_t i = 0; i < rows.list.count; i++)
        put_row(report, rows.list.items[i], rows.has_estimates);
    kt_table_end(&report->table);
    fflush(report->file);
    say_what_is_missing(report, &rows);
    for (size_t i = 0; i < rows.list.count; i++)
        free(rows.list.items[i]);
    free((void *)rows.list.items);
}

const struct kt_view kt_sites_view = {"sites", KT_NEEDS_STATS, .end = write_sites};
