#include "report/options.h"

#include <argp.h>
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "analysis/must.h"
#include "base/duration.h"
#include "report/prose.h"
#include "report/terminal.h"

#define REFUSE(...) (kt_terminal_complain(__VA_ARGS__), exit(2))

enum { VIEW = 256, FORMAT, EXPLAIN, DIFF, FAIL_IF, FROM, TO, KERNEL, STREAM, DEVICE, PID, RANGE };

static const struct argp_option option_table[] = {
    {"view", VIEW, "VIEW", 0,
     "summary (default), kernels, launches, calls, blocked, streams, idle, processes, memory, "
     "ranges, sites, waves or lines",
     1},
    {"explain", EXPLAIN, "ID", 0, "Tell the story of the launch with this correlation id", 1},
    {"format", FORMAT, "FORMAT", 0,
     "text (default), json or csv for a view; html, perfetto or sqlite for the whole trace", 1},
    {"diff", DIFF, 0, 0, "Compare two traces, BEFORE and AFTER, by kernel and by cause", 1},
    {"fail-if", FAIL_IF, "CONDITION", 0,
     "Exit with status 1 if a total or a cause passes a limit; may be repeated", 1},
    {"output", 'o', "FILE", 0, "Write to FILE, not to standard output", 1},
    {0, 0, 0, 0, "Filters, which apply after causes are found:", 2},
    {"from", FROM, "TIME", 0, "Only from this time on, such as 1.5s or 200ms", 2},
    {"to", TO, "TIME", 0, "Only up to this time", 2},
    {"kernel", KERNEL, "TEXT", 0, "Only kernels whose name holds TEXT; may be repeated", 2},
    {"stream", STREAM, "LIST", 0, "Only these streams, such as 7 or 7,13", 2},
    {"device", DEVICE, "LIST", 0, "Only these devices", 2},
    {"pid", PID, "LIST", 0, "Only these processes", 2},
    {"range", RANGE, "NAME", 0, "Only work launched in this NVTX range; may be repeated", 2},
    {},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

static int64_t parse_time(const char *option, const char *text)
{
    int64_t ns = 0;
    const char *problem = kt_duration_parse(text, 0, &ns);
    if (problem)
        REFUSE("--%s %s: %s", option, text, problem);
    return ns;
}

/* False unless *text starts with a number below `limit`. Moves *text past it and any spaces. */
static bool take_number(const char **text, uint64_t limit, uint64_t *number)
{
    char *end;
    const char *start = skip_spaces(*text);
    *number = strtoull(start, &end, 10);
    *text = skip_spaces(end);
    return isdigit((unsigned char)*start) && *number < limit;
}

static void parse_ids(const char *option, const char *text, struct kt_id_set *set)
{
    const char *rest = text;
    do {
        uint64_t id;
        if (!take_number(&rest, KT_UNKNOWN, &id) || (*rest && *rest != ','))
            REFUSE("--%s %s: expected numbers with commas between them", option, text);
        kt_must(KT_PUSH(set->ids, (uint32_t)id));
    } while (*rest++);
}

static enum kt_format parse_format(const char *text)
{
    static const char *const names[] = {"text", "json", "csv", "html", "perfetto", "sqlite"};
    for (enum kt_format format = 0; format < KT_COUNT(names); format++)
        if (strcasecmp(text, names[format]) == 0)
            return format;
    REFUSE("--format %s: the formats are text, json, csv, html, perfetto and sqlite", text);
}

static const struct kt_view *parse_view(const char *text)
{
    const struct kt_view *view = kt_view_find(text);
    if (view)
        return view;
    struct kt_prose names;
    kt_prose_begin(&names);
    for (size_t i = 0; kt_view_name(i); i++)
        kt_prose_add(&names, "%s%s",
                     !i                    ? ""
                     : kt_view_name(i + 1) ? ", "
                                           : " and ",
                     kt_view_name(i));
    kt_terminal_complain("--view %s: the views are %s", text, kt_prose_end(&names));
    free(names.text);
    exit(2);
}

static void parse_condition(struct kt_options *options, const char *text)
{
    struct kt_condition condition;
    struct kt_error err;
    if (kt_condition_parse(&condition, text, &err) < 0)
        REFUSE("--fail-if '%s': %s", text, err.message);
    kt_must(KT_PUSH(options->conditions, condition));
}

static void check_comparison(const struct kt_options *options)
{
    const struct kt_request *request = &options->request;
    const bool explains = request->explain != KT_UNKNOWN64;
    if (options->conditions.count && explains)
        REFUSE("--fail-if judges a whole run, so it cannot go with --explain");
    for (size_t i = 0; i < options->conditions.count; i++)
        if (options->conditions.items[i].needs_diff && !options->is_diff)
            REFUSE("--fail-if '%s' needs --diff BEFORE AFTER", options->conditions.items[i].text);
    if (!options->is_diff)
        return;
    if (request->path_count != 2)
        REFUSE("--diff takes two traces, BEFORE and AFTER; for a run of several files, give "
               "their folder");
    if (strcmp(request->paths[0], "-") == 0 && strcmp(request->paths[1], "-") == 0)
        REFUSE("--diff can read only one of its traces from standard input");
    if (options->has_view || explains)
        REFUSE("--diff is a view of its own, so it cannot go with --view or --explain");
    if (request->format >= KT_FORMAT_HTML)
        REFUSE("--diff writes text, json or csv");
}

static void check(const struct kt_options *options)
{
    const struct kt_request *request = &options->request;
    check_comparison(options);
    if (request->filter.from_ns >= request->filter.to_ns)
        REFUSE("--from must be before --to");
    if (request->explain != KT_UNKNOWN64 && options->has_view)
        REFUSE("--explain is a view of its own, so it cannot go with --view");
    if (request->explain != KT_UNKNOWN64 && kt_filter_narrows_work(&request->filter))
        REFUSE("--explain tells of one launch, so it takes no filter but --pid");

    if (request->format >= KT_FORMAT_HTML &&
        (options->has_view || request->explain != KT_UNKNOWN64))
        REFUSE("this format holds the whole trace, so it cannot go with --view or --explain");

    const char *refused = kt_view_refuse(kt_request_view(request), &request->filter);
    if (refused)
        REFUSE("%s does not apply to this view", refused);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct kt_options *options = state->input;
    struct kt_request *request = &options->request;
    const char *rest = text;
    switch (key) {
    case VIEW:
        request->view = parse_view(text);
        options->has_view = true;
        return 0;
    case FORMAT:
        request->format = parse_format(text);
        return 0;
    case EXPLAIN:
        if (!take_number(&rest, KT_UNKNOWN64, &request->explain) || *rest)
            REFUSE("--explain %s: expected a correlation id, as --view launches shows them", text);
        return 0;
    case DIFF:
        options->is_diff = true;
        return 0;
    case FAIL_IF:
        parse_condition(options, text);
        return 0;
    case 'o':
        options->output = strcmp(text, "-") == 0 ? nullptr : text;
        return 0;
    case FROM:
        request->filter.from_ns = parse_time("from", text);
        return 0;
    case TO:
        request->filter.to_ns = parse_time("to", text);
        return 0;
    case KERNEL:
        kt_must(KT_PUSH(request->filter.kernels, text));
        return 0;
    case STREAM:
        parse_ids("stream", text, &request->filter.streams);
        return 0;
    case DEVICE:
        parse_ids("device", text, &request->filter.devices);
        return 0;
    case PID:
        parse_ids("pid", text, &request->filter.pids);
        return 0;
    case RANGE:
        kt_must(KT_PUSH(request->filter.ranges, text));
        return 0;
    case ARGP_KEY_ARGS:
        request->paths = (const char *const *)state->argv + state->next;
        request->path_count = (size_t)(state->argc - state->next);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void kt_options_parse(struct kt_options *options, int argc, char **argv)
{
    static const char *const default_path = "trace.bin";
    static const struct argp parser = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[TRACE...]\n--diff BEFORE AFTER",
        .doc =
            "Says when each CUDA kernel really ran, and why not sooner."
            "\vA TRACE is a ktrace file (by default trace.bin), an Nsight Systems SQLite export, "
            "a PyTorch JSON trace, a folder of them, or - for standard input.\n\n"
            "A CONDITION compares a total (idle, busy, run, kernels, kernel-time, ...) or the "
            "cost of a cause (sync, free, ...) with a time, a count or a share of the run. With "
            "--diff, diff.NAME is its growth, and regressions counts real changes for the "
            "worse. An incomplete trace fails.\n\n"
            "Examples:\n"
            "  LD_PRELOAD=libktrace.so ./app && ktrace-report\n"
            "  ktrace-report --view launches --kernel gemm --format csv -o gemm.csv\n"
            "  ktrace-report --explain 1022\n"
            "  ktrace-report --view idle --from 1.5s --to 2s --device 0\n"
            "  ktrace-report --view kernels --pid 4242 --stream 7,13\n"
            "  ktrace-report --view sites --range backward\n"
            "  ktrace-report --format html -o report.html profile.sqlite\n"
            "  ktrace-report --diff before.bin after.bin\n"
            "  ktrace-report --fail-if 'idle>10%' --fail-if 'sync>20ms'\n"
            "  ktrace-report --diff main.bin new.bin --fail-if 'regressions>0'\n"
            "  ktrace-report --diff main.bin new.bin --fail-if 'diff.kernel-time>5%'\n\n"
            "The exit status is 0 for a report, also of a trace that was cut short, 1 for a "
            "failed --fail-if, and 2 for bad usage or a file that cannot be read.",
    };
    *options = (struct kt_options){.request = kt_request_for(&default_path, 1)};
    argp_err_exit_status = 2;
    argp_program_version = "ktrace-report " KT_VERSION;
    argp_parse(&parser, argc, argv, 0, nullptr, options);
    check(options);
}
