#include "report/compare/gate.h"

#include <stdlib.h>

#include "report/prose.h"
#include "report/terminal.h"
#include "report/words.h"

static kt_sum figure_in(const struct kt_condition *condition, const struct kt_digest *digest)
{
    if (condition->figure == KT_FIGURE_TOTAL)
        return digest->totals[condition->total];
    /* As in the findings, where the largest of the host's causes speaks for all three. */
    kt_sum ns = 0;
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        if (condition->account == KT_ACCOUNT_COST ? kt_cause_speaks_for(condition->cause, cause)
                                                  : cause == condition->cause)
            ns += digest->accounts[condition->account].ns[cause];
    return ns;
}

struct reading {
    kt_sum value, whole;
    const char *whole_name;
};

static struct reading share_in(const struct kt_condition *condition, const struct kt_digest *digest)
{
    const kt_sum value = figure_in(condition, digest);
    if (kt_condition_whole(condition) == KT_WHOLE_RUN)
        return (struct reading){value, digest->verdict.judged_ns, "the run"};
    const bool is_sum =
        condition->figure != KT_FIGURE_TOTAL || condition->total != KT_TOTAL_STARTUP;
    return (struct reading){value, digest->totals[KT_TOTAL_DURATION] * (is_sum ? digest->gpus : 1),
                            "the trace"};
}

static struct reading read_figure(const struct kt_condition *condition,
                                  const struct kt_digest *digests, const struct kt_diff *diff)
{
    if (diff && condition->figure >= KT_FIGURE_CHANGES)
        return (struct reading){
            .value = condition->figure == KT_FIGURE_CHANGES ? diff->real_count : diff->regressions};
    if (condition->subject != KT_OF_CHANGE)
        return share_in(condition, &digests[diff && condition->subject == KT_OF_AFTER]);

    /* Waste may have been next to nothing, so its growth is measured against the whole. */
    struct reading before = share_in(condition, &digests[KT_BEFORE]);
    const kt_sum change = figure_in(condition, &digests[KT_AFTER]) - before.value;
    const bool is_waste = condition->figure == KT_FIGURE_CAUSE ||
                          condition->total == KT_TOTAL_IDLE ||
                          condition->total == KT_TOTAL_ALL_IDLE;
    if (is_waste && kt_condition_whole(condition) != KT_WHOLE_NONE)
        return (struct reading){change, before.whole,
                                kt_condition_whole(condition) == KT_WHOLE_RUN ? "BEFORE's run"
                                                                              : "BEFORE's trace"};
    return (struct reading){change, kt_abs(before.value), "what it was"};
}

static bool holds(const struct kt_condition *condition, struct reading reading)
{
    long double value = (long double)reading.value, limit = condition->limit;
    if (condition->is_percent) {
        value *= 100;
        limit *= reading.value || reading.whole ? (long double)reading.whole : 1;
    }
    return condition->holds_if[1 + KT_COMPARE(value, limit)];
}

static void tell(const struct kt_condition *condition, struct reading reading, bool is_diff)
{
    const kt_sum size = kt_abs(reading.value);
    const bool is_change = condition->subject == KT_OF_CHANGE;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s ",
                 !is_change          ? "it is"
                 : reading.value < 0 ? "it fell by"
                                     : "it rose by");
    kt_prose_add(&prose, "%s",
                 kt_condition_is_of_time(condition) ? KT_DURATION(is_change ? size : reading.value)
                                                    : KT_COUNT_OF(size));
    if (reading.whole && (is_change || kt_condition_whole(condition) != KT_WHOLE_NONE))
        kt_prose_add(&prose, ", %s of %s", KT_PERCENT(size, reading.whole), reading.whole_name);
    if (is_diff && !is_change && condition->figure < KT_FIGURE_CHANGES)
        kt_prose_add(&prose, ", in %s", condition->subject == KT_OF_AFTER ? "AFTER" : "BEFORE");
    kt_terminal_complain("--fail-if '%s' holds: %s", condition->text, kt_prose_end(&prose));
    free(prose.text);
}

/* A job that crashed or did nothing has little idle time, and must not pass for that. */
static bool can_vouch_for(const struct kt_digest *digest, const char *name, bool allows_losses)
{
    if (!digest->gpus)
        kt_terminal_complain("--fail-if fails: %s has no GPU work to judge", name);
    else if (digest->first_loss && !allows_losses)
        kt_terminal_complain("--fail-if fails: %s is incomplete (%s); to judge it all the same, "
                             "add --fail-if 'losses>%s'",
                             name, digest->first_loss,
                             KT_COUNT_OF(digest->totals[KT_TOTAL_LOSSES]));
    return digest->gpus && (!digest->first_loss || allows_losses);
}

bool kt_gate_passes(const struct kt_condition *conditions, size_t count,
                    const struct kt_digest *digests, const struct kt_diff *diff)
{
    bool passes = true, allows_losses = false;
    for (size_t i = 0; i < count; i++) {
        const struct kt_condition *condition = &conditions[i];
        const struct reading reading = read_figure(condition, digests, diff);
        allows_losses |=
            condition->figure == KT_FIGURE_TOTAL && condition->total == KT_TOTAL_LOSSES;
        if (holds(condition, reading)) {
            tell(condition, reading, diff != nullptr);
            passes = false;
        }
    }
    for (int side = 0; count && side < (diff ? KT_SIDES : 1); side++)
        passes &= can_vouch_for(&digests[side],
                                !diff  ? "the trace"
                                : side ? "AFTER"
                                       : "BEFORE",
                                allows_losses);
    return passes;
}
