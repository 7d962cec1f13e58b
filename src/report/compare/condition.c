/* Reads a condition as people type it. */

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/fail.h"
#include "report/compare/gate.h"
#include "report/prose.h"

#define REFUSE(...) kt_fail(err, KT_ERR_FORMAT, __VA_ARGS__)

enum { LONGEST_WORD = 64 };

/* The second name is the key in the summary's JSON. */
static const char *const total_names[KT_TOTALS][2] = {
    [KT_TOTAL_RUN] = {"run", "run-ns"},
    [KT_TOTAL_DURATION] = {"duration", "duration-ns"},
    [KT_TOTAL_STARTUP] = {"startup", "startup-ns"},
    [KT_TOTAL_BUSY] = {"busy", "busy-ns"},
    [KT_TOTAL_IDLE] = {"idle"},
    [KT_TOTAL_ALL_IDLE] = {nullptr, "idle-ns"},
    [KT_TOTAL_KERNEL_TIME] = {"kernel-time", "kernel-ns"},
    [KT_TOTAL_BLOCKED] = {"blocked", "blocked-ns"},
    [KT_TOTAL_LAUNCH_API] = {"launch-api", "launch-api-ns"},
    [KT_TOTAL_DELAY] = {"delay", "delay-ns"},
    [KT_TOTAL_MAX_DELAY] = {"max-delay", "max-delay-ns"},
    [KT_TOTAL_KERNELS] = {"kernels"},
    [KT_TOTAL_MATCHED] = {"matched"},
    [KT_TOTAL_COPIES] = {"copies"},
    [KT_TOTAL_MEMSETS] = {"memsets"},
    [KT_TOTAL_CALLS] = {"calls"},
    [KT_TOTAL_MAX_DEPTH] = {"max-depth"},
    [KT_TOTAL_PROCESSES] = {"processes"},
    [KT_TOTAL_LOSSES] = {"losses"},
};

static const char *const account_names[KT_ACCOUNTS][2] = {
    [KT_ACCOUNT_COST] = {"cost-", "cost-by-cause-ns-"},
    [KT_ACCOUNT_IDLE] = {"idle-"},
    [KT_ACCOUNT_BLOCKED] = {"blocked-", "blocked-by-cause-ns-"},
    [KT_ACCOUNT_DELAY] = {"delay-", "delay-by-cause-ns-"},
    [KT_ACCOUNT_STARTUP] = {"startup-", "startup-idle-by-cause-ns-"},
};

/* In lower case, with one hyphen for each run of spaces and punctuation between words. */
static void normalise(char name[LONGEST_WORD], const char *text, const char *end)
{
    size_t length = 0;
    for (bool is_apart = false; text < end && length + 2 < LONGEST_WORD; text++) {
        if (strchr(" \t-_.:", *text)) {
            is_apart = length > 0;
            continue;
        }
        if (is_apart)
            name[length++] = '-';
        name[length++] = (char)tolower((unsigned char)*text);
        is_apart = false;
    }
    name[length] = '\0';
}

static bool take(const char **text, const char *prefix)
{
    bool is_there = prefix && strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static bool find_cause(struct kt_condition *condition, const char *name)
{
    condition->figure = KT_FIGURE_CAUSE;
    for (condition->cause = 0; condition->cause < KT_CAUSES; condition->cause++)
        if (strcmp(name, kt_cause_name(condition->cause)) == 0)
            return true;
    return false;
}

static bool find_figure(struct kt_condition *condition, const char *name)
{
    if (strcmp(name, "changes") == 0 || strcmp(name, "regressions") == 0) {
        condition->figure = *name == 'c' ? KT_FIGURE_CHANGES : KT_FIGURE_REGRESSIONS;
        condition->subject = KT_OF_AFTER;
        return condition->needs_diff = true;
    }
    take(&name, "totals-");
    for (condition->total = 0; condition->total < KT_TOTALS; condition->total++)
        for (int i = 0; i < 2; i++)
            if (total_names[condition->total][i] && !strcmp(name, total_names[condition->total][i]))
                return true;
    for (enum kt_account account = 0; account < KT_ACCOUNTS; account++) {
        for (int i = 0; i < 2; i++) {
            const char *rest = name;
            condition->account = account;
            if (take(&rest, account_names[account][i]) && find_cause(condition, rest))
                return true;
        }
    }
    condition->account = KT_ACCOUNT_COST;
    return find_cause(condition, name);
}

static int refuse_name(const char *name, struct kt_error *err)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "there is no \"%s\". Write a total (", name);
    for (enum kt_total total = 0; total < KT_TOTALS; total++)
        if (total_names[total][0])
            kt_prose_add(&prose, "%s%s", total ? ", " : "", total_names[total][0]);
    kt_prose_add(&prose, ") or a cause (");
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        kt_prose_add(&prose, "%s%s", cause ? ", " : "", kt_cause_name(cause));
    kt_prose_add(&prose, "), which may follow idle., blocked., delay. or startup. With --diff, "
                         "write diff.NAME, changes or regressions");
    int status = REFUSE("%s", kt_prose_end(&prose));
    free(prose.text);
    return status;
}

enum kt_whole kt_condition_whole(const struct kt_condition *condition)
{
    static const enum kt_whole of_accounts[KT_ACCOUNTS] = {
        [KT_ACCOUNT_COST] = KT_WHOLE_RUN,
        [KT_ACCOUNT_IDLE] = KT_WHOLE_RUN,
        [KT_ACCOUNT_BLOCKED] = KT_WHOLE_TRACE,
        [KT_ACCOUNT_STARTUP] = KT_WHOLE_TRACE,
    };
    static const enum kt_whole of_totals[KT_TOTALS] = {
        [KT_TOTAL_STARTUP] = KT_WHOLE_TRACE,    [KT_TOTAL_BUSY] = KT_WHOLE_RUN,
        [KT_TOTAL_IDLE] = KT_WHOLE_RUN,         [KT_TOTAL_ALL_IDLE] = KT_WHOLE_TRACE,
        [KT_TOTAL_KERNEL_TIME] = KT_WHOLE_RUN,  [KT_TOTAL_BLOCKED] = KT_WHOLE_TRACE,
        [KT_TOTAL_LAUNCH_API] = KT_WHOLE_TRACE,
    };
    if (condition->figure == KT_FIGURE_CAUSE)
        return of_accounts[condition->account];
    return condition->figure == KT_FIGURE_TOTAL ? of_totals[condition->total] : KT_WHOLE_NONE;
}

/* In 0,250 or 1234,567 the comma is a decimal one. */
static bool parts_thousands(const char *number, const char *comma)
{
    static const char digits[] = "0123456789";
    const size_t first = strspn(number, digits);
    return first >= 1 && first <= 3 && *number != '0' && number[first] == ',' &&
           strspn(comma + 1, digits) == 3;
}

/* Digits with a point, and commas between thousands. Returns what follows, or nullptr. */
static const char *take_number(const char *text, long double *number)
{
    const char *const start = text;
    char digits[LONGEST_WORD], *end;
    size_t length = 0;
    for (; length + 1 < sizeof digits; text++) {
        if (isdigit((unsigned char)*text) || *text == '.')
            digits[length++] = *text;
        else if (*text != ',' || !parts_thousands(start, text))
            break;
    }
    digits[length] = '\0';
    *number = strtold(digits, &end);
    return length && !*end ? text + strspn(text, " \t") : nullptr;
}

static int parse_limit(struct kt_condition *condition, const char *name, const char *text,
                       struct kt_error *err)
{
    const bool is_time = kt_condition_is_of_time(condition);
    const bool takes_percent =
        condition->subject == KT_OF_CHANGE || kt_condition_whole(condition) != KT_WHOLE_NONE;
    const char *example =
        is_time ? takes_percent ? "a time or a share, such as 20ms or 10%" : "a time, such as 20ms"
        : takes_percent ? "a count or a share, such as 100 or 10%"
                        : "a count, such as 100";
    text += strspn(text, " \t");
    const char sign = (char)(*text == '+' || *text == '-' ? *text++ : 0);
    if (sign && condition->subject != KT_OF_CHANGE)
        return REFUSE("a sign suggests a change, which with --diff is written diff.%s", name);

    const char *unit = take_number(text + strspn(text, " \t"), &condition->limit);
    condition->is_percent = unit && *unit == '%' && !unit[1 + strspn(unit + 1, " \t")];
    if (!unit || (condition->is_percent ? !takes_percent : *unit && !is_time))
        return REFUSE("the limit must be %s", example);
    if (is_time && !*unit && condition->limit != 0 && !strstr(name, "-ns"))
        return REFUSE("the limit needs a unit: write %s", example);
    if (*unit && !condition->is_percent) {
        char one[LONGEST_WORD];
        int64_t unit_ns;
        snprintf(one, sizeof one, "1 %s", unit);
        if (kt_duration_parse(one, 0, &unit_ns))
            return REFUSE("the limit must be %s", example);
        condition->limit = roundl(condition->limit * unit_ns);
    }
    condition->limit *= sign == '-' ? -1 : 1;
    return 0;
}

int kt_condition_parse(struct kt_condition *condition, const char *text, struct kt_error *err)
{
    static const struct {
        const char *text;
        bool holds_if[3];
    } relations[] = {{">=", {0, 1, 1}}, {"<=", {1, 1, 0}}, {"==", {0, 1, 0}}, {"!=", {1, 0, 1}},
                     {">", {0, 0, 1}},  {"<", {1, 0, 0}},  {"=", {0, 1, 0}}};
    *condition = (struct kt_condition){.text = text};
    const char *rest = text + strcspn(text, "<>=!");
    char buffer[LONGEST_WORD] = "";
    normalise(buffer, text, rest);
    size_t i = 0;
    while (i < KT_COUNT(relations) && !take(&rest, relations[i].text))
        i++;
    if (i == KT_COUNT(relations))
        return REFUSE("expected a condition such as 'idle>10%%', in quotes so that the shell "
                      "leaves the > alone");
    memcpy(condition->holds_if, relations[i].holds_if, sizeof condition->holds_if);

    const char *name = buffer;
    condition->subject = take(&name, "diff-")     ? KT_OF_CHANGE
                         : take(&name, "before-") ? KT_OF_BEFORE
                                                  : KT_OF_AFTER;
    condition->needs_diff = name != buffer || take(&name, "after-");
    if (!find_figure(condition, name))
        return refuse_name(name, err);
    return parse_limit(condition, name, rest, err);
}
