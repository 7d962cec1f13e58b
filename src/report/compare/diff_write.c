#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "report/compare/diff.h"
#include "report/prose.h"
#include "report/table.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "report/words.h"

enum { MOST_ROWS = 20, MOST_NAMED = 3, NAME_WIDTH = 40 };

static const char *const side_names[KT_SIDES] = {"before", "after"};
static const char *const kind_names[] = {"total", "cause", "kernel", "copy"};
static const char *const status_names[] = {"noise", "gone", "less", "more", "new"};

static void put_change(struct kt_table_writer *table, const struct kt_diff *diff,
                       const struct kt_change *change)
{
    const struct kt_cell cells[] = {
        kt_text_cell("kind", "KIND", kind_names[change->kind]),
        kt_name_cell("name", "NAME", &change->name),
        kt_text_cell("status", "STATUS", status_names[change->status]),
        kt_duration_cell("change_ns", diff->work_ratio == 1 ? "CHANGE" : "CHANGE*",
                         change->change_ns),
        kt_duration_cell("before_ns", "BEFORE", change->ns[KT_BEFORE]),
        kt_duration_cell("after_ns", "AFTER", change->ns[KT_AFTER]),
        kt_duration_cell("noise_ns", nullptr, change->noise_ns),
        kt_count_cell("before_count", "N BEFORE", change->counts[KT_BEFORE]),
        kt_count_cell("after_count", "N AFTER", change->counts[KT_AFTER]),
    };
    kt_table_put(table, cells, KT_COUNT(cells));
}

static void put_changes(struct kt_output *output, const char *key, const struct kt_diff *diff,
                        size_t from, size_t to)
{
    struct kt_table_writer table = {.output = output, .key = key};
    put_change(&table, diff, &diff->run);
    for (size_t i = from; i < to; i++)
        put_change(&table, diff, &diff->changes.items[i]);
    kt_table_end(&table);
}

static void add_run_time(struct kt_prose *prose, const struct kt_diff *diff)
{
    const struct kt_change *run = &diff->run;
    const kt_sum after_ns = run->ns[KT_AFTER], before_ns = after_ns - run->change_ns;
    if (diff->work_ratio != 1)
        kt_prose_add(
            prose,
            "AFTER holds %.3g times as much of the same work, so BEFORE is scaled to match. ",
            diff->work_ratio);
    if (!diff->real_count)
        kt_prose_add(prose, "No change beyond noise. The run took ");
    else if (run->status == KT_STATUS_NOISE)
        kt_prose_add(prose, "The run time is the same within noise, ");
    else if (!before_ns || !after_ns)
        kt_prose_add(prose, "Nothing ran in one of the two. The run took ");
    else
        kt_prose_add(prose, "The run took %s %s time, ",
                     KT_PERCENT(kt_abs(run->change_ns), before_ns),
                     run->change_ns < 0 ? "less" : "more");
    kt_prose_add(prose, "%s against %s. ", KT_DURATION(after_ns), KT_DURATION(before_ns));
}

static void add_reasons(struct kt_prose *prose, const struct kt_diff *diff)
{
    static const char *const verbs[] = {
        [KT_STATUS_GONE] = "went away, and had cost",
        [KT_STATUS_LESS] = "fell by",
        [KT_STATUS_MORE] = "rose by",
        [KT_STATUS_NEW] = "is new, and costs",
    };
    size_t named = 0, kernels = 0;
    for (size_t i = 0; i < diff->real_count; i++) {
        const struct kt_change *change = &diff->changes.items[i];
        kernels += change->kind == KT_CHANGE_KERNEL;
        if (change->kind == KT_CHANGE_TOTAL || named++ >= MOST_NAMED)
            continue;
        kt_prose_add(prose, change->kind == KT_CHANGE_CAUSE    ? "The cause "
                            : change->kind == KT_CHANGE_KERNEL ? "The kernel "
                                                               : "The time in ");
        kt_terminal_put(prose->stream, change->name.brief, NAME_WIDTH);
        kt_prose_add(prose, " %s %s", verbs[change->status],
                     KT_DURATION(kt_abs(change->change_ns)));
        const char *title =
            change->kind == KT_CHANGE_CAUSE ? kt_wording_of(change->cause)->title : nullptr;
        if (title && named == 1)
            kt_prose_add(prose, " (%c%s)", tolower(*title), title + 1);
        kt_prose_add(prose, ". ");
    }
    if (diff->real_count && !kernels)
        kt_prose_add(prose, "No single kernel changed.");
}

/* The caller frees the result. */
static char *conclude(const struct kt_diff *diff)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    add_run_time(&prose, diff);
    add_reasons(&prose, diff);
    return kt_prose_end(&prose);
}

static void print_side(const struct kt_digest *digest, const char *path, const char *lead,
                       FILE *file, size_t width)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s: %s", strcmp(path, "-") == 0 ? "standard input" : path,
                 KT_COUNTED(digest->totals[KT_TOTAL_KERNELS], "kernel"));
    if (digest->gpus)
        kt_prose_add(&prose, " in %s on %s, idle %s, %s", KT_DURATION(digest->totals[KT_TOTAL_RUN]),
                     KT_COUNTED(digest->gpus, "GPU"),
                     KT_PERCENT(digest->totals[KT_TOTAL_IDLE], digest->verdict.judged_ns),
                     kt_bottleneck_name(digest->verdict.bottleneck));
    kt_prose_print(&prose, file, width, lead);
    if (digest->first_loss) {
        kt_prose_begin(&prose);
        kt_prose_add(&prose, "incomplete: %s", digest->first_loss);
        kt_prose_print(&prose, file, width, "      ! ");
    }
}

static void print_rest(const struct kt_diff *diff, FILE *file, size_t width)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    size_t named = 0;
    for (size_t i = diff->real_count; i < diff->changes.count && named < MOST_NAMED; i++) {
        const struct kt_change *change = &diff->changes.items[i];
        if (change->kind == KT_CHANGE_TOTAL || !change->change_ns)
            continue;
        kt_prose_add(&prose, named++ ? ", " : "the largest are ");
        kt_terminal_put(prose.stream, change->name.brief, NAME_WIDTH);
        kt_prose_add(&prose, " (%c%s)", change->change_ns < 0 ? '-' : '+',
                     KT_DURATION(kt_abs(change->change_ns)));
    }
    kt_prose_add(&prose, named ? "." : "no differences.");
    kt_prose_print(&prose, file, width, "Noise: ");

    kt_prose_begin(&prose);
    for (int side = 0; side < KT_SIDES; side++) {
        const struct kt_digest *digest = &diff->sides[side];
        const struct kt_ledger *gaps = &digest->accounts[KT_ACCOUNT_STARTUP];
        const kt_sum all_ns = digest->totals[KT_TOTAL_STARTUP];
        const enum kt_cause cause = kt_ledger_largest(gaps);
        kt_prose_add(&prose, "%s %s %s", side ? " and" : "start-up and exit,", KT_DURATION(all_ns),
                     side_names[side]);
        if (cause != KT_CAUSES && !digest->verdict.includes_startup &&
            gaps->ns[cause] * 10 > all_ns)
            kt_prose_add(&prose, " (%s %s)", kt_cause_name(cause), KT_DURATION(gaps->ns[cause]));
    }
    kt_prose_add(&prose, ".");
    kt_prose_print(&prose, file, width, "Not judged: ");
}

static void print_text(const struct kt_diff *diff, const struct kt_request *request, FILE *file)
{
    const size_t width = kt_terminal_width(file);
    for (int side = 0; side < KT_SIDES; side++)
        print_side(&diff->sides[side], request->paths[side], side ? "AFTER:  " : "BEFORE: ", file,
                   width);
    struct kt_prose prose;
    kt_prose_begin(&prose);
    add_run_time(&prose, diff);
    add_reasons(&prose, diff);
    fputc('\n', file);
    kt_prose_print(&prose, file, width, "");
    fputc('\n', file);

    if (diff->real_count) {
        struct kt_output *output = kt_output_create_text(file, width);
        put_changes(output, nullptr, diff, 0,
                    diff->real_count < MOST_ROWS ? diff->real_count : MOST_ROWS);
        output->finish(output);
        if (diff->real_count > MOST_ROWS)
            fprintf(file, "--format csv has all %zu changes.\n", diff->real_count);
        if (diff->work_ratio != 1)
            fputs("* For equal work; the row named work is the rest of the difference.\n", file);
        if (diff->sides[KT_BEFORE].gpus > 1 || diff->sides[KT_AFTER].gpus > 1)
            fputs("All times but the run's are summed over the GPUs.\n", file);
        fputc('\n', file);
    }
    print_rest(diff, file, width);
}

static void put_document(struct kt_output *output, const struct kt_diff *diff)
{
    char *conclusion = conclude(diff);
    const struct kt_cell answers[] = {
        kt_flag_cell("changed", nullptr, diff->real_count),
        kt_text_cell("conclusion", nullptr, conclusion),
        kt_count_cell("regressions", nullptr, diff->regressions),
        {"work_ratio", nullptr, KT_CELL_SHARE, .share = diff->work_ratio},
    };
    output->add_record(output, nullptr, answers, KT_COUNT(answers));
    free(conclusion);
    for (int side = 0; side < KT_SIDES; side++) {
        const struct kt_digest *digest = &diff->sides[side];
        const struct kt_cell cells[] = {
            kt_text_cell("verdict", nullptr, kt_bottleneck_name(digest->verdict.bottleneck)),
            kt_flag_cell("complete", nullptr, !digest->first_loss),
            kt_count_cell("kernels", nullptr, (uint64_t)digest->totals[KT_TOTAL_KERNELS]),
            kt_duration_cell("run_ns", nullptr, digest->totals[KT_TOTAL_RUN]),
            kt_duration_cell("startup_ns", nullptr, digest->totals[KT_TOTAL_STARTUP]),
            kt_ledger_cell("cost_by_cause_ns", &digest->accounts[KT_ACCOUNT_COST]),
            kt_ledger_cell("blocked_by_cause_ns", &digest->accounts[KT_ACCOUNT_BLOCKED]),
            kt_ledger_cell("startup_idle_by_cause_ns", &digest->accounts[KT_ACCOUNT_STARTUP]),
        };
        output->add_record(output, side_names[side], cells, KT_COUNT(cells));
    }
    put_changes(output, "changes", diff, 0, diff->real_count);
    put_changes(output, "noise", diff, diff->real_count, diff->changes.count);
}

void kt_diff_write(const struct kt_diff *diff, const struct kt_request *request, FILE *file)
{
    if (request->format == KT_FORMAT_TEXT) {
        print_text(diff, request, file);
        return;
    }
    const bool is_json = request->format == KT_FORMAT_JSON;
    struct kt_output *output = is_json ? kt_output_create_json(file) : kt_output_create_csv(file);
    if (is_json)
        put_document(output, diff);
    else
        put_changes(output, nullptr, diff, 0, diff->changes.count);
    output->finish(output);
    for (int side = 0; side < KT_SIDES && !is_json; side++)
        if (diff->sides[side].first_loss)
            kt_terminal_complain("%s is incomplete: %s", request->paths[side],
                                 diff->sides[side].first_loss);
}
