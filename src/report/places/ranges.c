/* Where the time went, by NVTX range, and the instances that were slow. */

#include "analysis/must.h"
#include "report/places/cells.h"
#include "report/places/slow.h"
#include "report/view.h"
#include "report/words.h"

enum { MOST_SLOW_IN_TEXT = 10 };

static void begin_ranges(struct kt_report *report)
{
    struct kt_groups *groups = report->state = KT_NEW(struct kt_groups);
    groups->trace = report->trace;
}

static void count_operation(struct kt_report *, const struct kt_operation *operation)
{
    kt_scope_count_operation(operation);
}

static void count_call(struct kt_report *, const struct kt_call *call, const struct kt_operation *)
{
    kt_scope_count_call(call);
}

static void add_range(struct kt_report *report, const struct kt_range *range)
{
    kt_groups_add(report->state, range);
}

static void release_ranges(struct kt_report *report)
{
    kt_groups_release(report->state);
    free(report->state);
}

static const char *text_of(const struct kt_report *report, uint32_t name)
{
    return name == KT_UNKNOWN ? nullptr : report->trace->names[name];
}

/* A group, or one of its slow instances. To people, these are two tables. */
struct row {
    struct kt_group *group;
    const struct kt_slow *slow;
    bool shows_domain, shows_unclosed, shows_site;
};

/* The row's own figures. */
static struct kt_group figures_of(const struct row *row)
{
    if (!row->slow)
        return *row->group;
    const struct kt_instance *instance = row->slow->instance;
    const struct kt_range *range = &instance->range;
    struct kt_group one = {
        .count = 1,
        .unclosed = range->is_unclosed,
        .kernels = range->tally.kernels,
        .transfers = range->tally.transfers,
        .first_ns = range->start_ns,
        .host.total = range->end_ns - range->start_ns,
        .gpu.total = range->tally.gpu_ns,
        .idle_ns = range->idle_ns,
    };
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        one.blocked.ns[cause] = instance->blocking.ns[cause];
    return one;
}

static void put_row(struct kt_report *report, const struct row *row)
{
    static const struct kt_instance nowhere = {
        .range = {.name = KT_UNKNOWN, .process = KT_UNKNOWN, .tid = KT_UNKNOWN}};
    struct kt_group *group = row->group;
    const struct kt_slow *slow = row->slow;
    const struct kt_group own = figures_of(row);
    const struct kt_range *range = &(slow ? slow->instance : &nowhere)->range;
    const struct kt_work *work = slow && slow->work.kind ? &slow->work : nullptr;
    const struct kt_site *site =
        kt_stacks_site(&report->sites.stacks, report->trace, slow ? slow->stack : KT_UNKNOWN);
    const bool is_timed = !group->is_mark;
#define TIME(key, title, ns) kt_number_cell(key, title, KT_CELL_DURATION, is_timed, ns)
#define OF_GROUP(title) (slow ? nullptr : (title))
#define OF_SLOW(title) (slow ? (title) : nullptr)
    const struct kt_cell cells[] = {
        kt_text_cell("kind", nullptr,
                     slow       ? "slow"
                     : is_timed ? "range"
                                : "mark"),
        kt_text_cell("domain", row->shows_domain ? "DOMAIN" : nullptr,
                     text_of(report, group->domain)),
        kt_name_cell("name", OF_GROUP("RANGE"), group->name.full ? &group->name : nullptr),
        kt_text_cell("instance", OF_SLOW("SLOW RANGE"), text_of(report, range->name)),
        kt_id_cell("pid", OF_SLOW(kt_report_pid_title(report)),
                   kt_report_pid(report, range->process)),
        kt_id_cell("tid", nullptr, range->tid),
        kt_text_cell("thread_name", nullptr,
                     kt_names_of_thread(&report->names, range->process, range->tid)),
        kt_instant_cell("start_ns", OF_SLOW("START"), own.first_ns),
        kt_count_cell("count", OF_GROUP("COUNT"), own.count),
        kt_count_cell("unclosed", row->shows_unclosed ? "UNCLOSED" : nullptr, own.unclosed),
        TIME("host_ns", "HOST", own.host.total),
        kt_duration_cell("host_p50_ns", slow ? "USUAL" : "p50",
                         kt_histogram_percentile(&group->host, 50)),
        kt_duration_cell("host_p99_ns", OF_GROUP("p99"), kt_histogram_percentile(&group->host, 99)),
        kt_duration_cell("host_max_ns", OF_GROUP("MAX"),
                         kt_histogram_percentile(&group->host, 100)),
        TIME("gpu_ns", "GPU", own.gpu.total),
        kt_duration_cell("gpu_p50_ns", OF_SLOW("USUAL"), kt_histogram_percentile(&group->gpu, 50)),
        kt_duration_cell("gpu_p99_ns", nullptr, kt_histogram_percentile(&group->gpu, 99)),
        kt_duration_cell("gpu_max_ns", nullptr, kt_histogram_percentile(&group->gpu, 100)),
        TIME("idle_ns", OF_GROUP("GPU IDLE"), own.idle_ns),
        TIME("blocked_ns", OF_GROUP("BLOCKED"), kt_ledger_total(&own.blocked)),
        kt_ledger_cell("parts", &own.blocked),
        kt_count_cell("kernels", OF_GROUP("KERNELS"), is_timed ? own.kernels : KT_UNKNOWN64),
        kt_count_cell("transfers", nullptr, is_timed ? own.transfers : KT_UNKNOWN64),
        kt_duration_cell("excess_ns", nullptr, slow ? slow->excess_ns : KT_NO_TIME),
        kt_text_cell("cause", OF_SLOW("CAUSE"), slow ? slow->cause : nullptr),
        kt_name_cell("longest", OF_SLOW("LONGEST"),
                     kt_names_borrow(&report->names, work ? work->name : KT_UNKNOWN)),
        kt_wide_id_cell("correlation", OF_SLOW("ID"), work ? work->correlation : KT_UNKNOWN64),
        KT_SITE_CELLS(OF_SLOW(row->shows_site ? "SITE" : nullptr), site),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static int compare_groups(const void *left, const void *right)
{
    const struct kt_group *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->is_mark != b->is_mark)
        return a->is_mark - b->is_mark;
    if (a->host.total != b->host.total)
        return a->host.total > b->host.total ? -1 : 1;
    if (a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static int compare_slow(const void *left, const void *right)
{
    const struct kt_slow *a = left, *b = right;
    if (a->excess_ns != b->excess_ns)
        return a->excess_ns > b->excess_ns ? -1 : 1;
    if (a->group != b->group)
        return compare_groups((const void *)&a->group, (const void *)&b->group);
    const int64_t a_ns = a->instance->range.start_ns, b_ns = b->instance->range.start_ns;
    return KT_COMPARE(a_ns, b_ns);
}

static void put_slow(struct kt_report *report, struct kt_slow *slow, size_t count)
{
    const bool is_text = report->request->format == KT_FORMAT_TEXT;
    const size_t shown = is_text && count > MOST_SLOW_IN_TEXT ? MOST_SLOW_IN_TEXT : count;
    qsort(slow, count, sizeof *slow, compare_slow);
    struct row row = {slow->group, slow, .shows_site = false};
    for (size_t i = 0; i < shown; i++)
        row.shows_site |= slow[i].stack != KT_UNKNOWN;
    if (is_text) {
        kt_table_end(&report->table);
        fputc('\n', report->file);
        report->table.has_begun = false;
        put_row(report, &row);
    }
    for (size_t i = 0; i < shown; i++) {
        row.group = slow[i].group;
        row.slow = &slow[i];
        put_row(report, &row);
    }
    kt_table_end(&report->table);
    if (shown < count)
        fprintf(report->file, "--format json has %s more.\n", KT_COUNT_OF(count - shown));
}

static void write_ranges(struct kt_report *report)
{
    struct kt_groups *groups = report->state;
    if (!groups->list.count && report->request->format == KT_FORMAT_TEXT) {
        fprintf(report->file, "No NVTX range or mark %s.\n",
                report->is_filtered ? "passes the filters" : "is in the trace");
        return;
    }
    if (groups->list.count)
        qsort((void *)groups->list.items, groups->list.count, sizeof(void *), compare_groups);
    struct row row = {.group = &(struct kt_group){.domain = KT_UNKNOWN}};
    for (size_t i = 0; i < groups->list.count; i++) {
        row.shows_domain |= groups->list.items[i]->domain != KT_UNKNOWN;
        row.shows_unclosed |= groups->list.items[i]->unclosed != 0;
    }
    put_row(report, &row);
    struct kt_slow_list slow = {};
    for (size_t i = 0; i < groups->list.count; i++) {
        row.group = groups->list.items[i];
        if (kt_group_is_shown(row.group, report->trace->process_count)) {
            put_row(report, &row);
            kt_slow_find(&slow, row.group);
        }
    }
    if (slow.list.count)
        put_slow(report, slow.list.items, slow.list.count);
    else
        kt_table_end(&report->table);
    free(slow.list.items);
}

const struct kt_view kt_ranges_view = {
    .name = "ranges",
    .begin = begin_ranges,
    .on_operation = count_operation,
    .on_call = count_call,
    .on_range = add_range,
    .end = write_ranges,
    .release = release_ranges,
};
