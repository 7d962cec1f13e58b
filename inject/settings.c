#include "settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/fail.h"
#include "clock.h"
#include "identity.h"
#include "ktrace/event.h"
#include "text.h"

#define DEFAULT_NAME "trace.bin"
#define SMALLEST_MAX_BYTES (64 << 10)

/* Expands the placeholder or the plain character at *cursor, and moves past it. */
static int expand_piece(const char **cursor, char piece[PATH_MAX], struct kt_error *err)
{
    const char *at = *cursor;
    *cursor = at + 2;
    if (kt_starts_with(at, "%h")) {
        kt_format(piece, PATH_MAX, "%s", kt_host_name(&(struct utsname){}));
    } else if (kt_starts_with(at, "%p")) {
        kt_format(piece, PATH_MAX, "%d", getpid());
    } else if (kt_starts_with(at, "%q{")) {
        const char *end = strchr(at, '}');
        if (!end)
            return kt_fail(err, KT_ERR_FORMAT, KT_OUTPUT_VARIABLE " has a %%q{ with no }");
        kt_format(piece, PATH_MAX, "%.*s", (int)(end - at - 3), at + 3);
        const char *value = secure_getenv(piece);
        if (!value)
            return kt_fail(err, KT_ERR_FORMAT, KT_OUTPUT_VARIABLE " uses %s, which is not set",
                           piece);
        kt_format(piece, PATH_MAX, "%s", value);
        *cursor = end + 1;
    } else {
        kt_format(piece, PATH_MAX, "%c", *at);
        *cursor = at + (kt_starts_with(at, "%%") ? 2 : 1);
    }
    return 0;
}

static int expand(const char *pattern, char path[PATH_MAX], struct kt_error *err)
{
    path[0] = '\0';
    for (size_t length = 0; *pattern; length += strlen(path + length)) {
        char piece[PATH_MAX];
        if (expand_piece(&pattern, piece, err) < 0)
            return -1;
        if (!kt_format(path + length, PATH_MAX - length, "%s", piece))
            return kt_fail_errno(err, KT_OUTPUT_VARIABLE);
    }
    return 0;
}

bool kt_settings_anchor_output(char pattern[PATH_MAX])
{
    const char *given = kt_variable(KT_OUTPUT_VARIABLE);
    given = given ? given : DEFAULT_NAME;

    char text[PATH_MAX] = "";
    if (expand_piece(&(const char *){given}, text, &(struct kt_error){}) == 0 && text[0] == '/')
        return kt_format(pattern, PATH_MAX, "%s", given);

    if (!getcwd(text, sizeof text))
        return false;
    size_t length = 0;
    for (const char *at = text; *at && length < PATH_MAX - 2; at++) {
        if (*at == '%')
            pattern[length++] = '%';
        pattern[length++] = *at;
    }
    return kt_format(pattern + length, PATH_MAX - length, "%s%s", length > 1 ? "/" : "", given);
}

static int read_output(char path[PATH_MAX], struct kt_error *err)
{
    char pattern[PATH_MAX];
    if (!kt_settings_anchor_output(pattern))
        return kt_fail_errno(err, KT_OUTPUT_VARIABLE " or the current folder");
    if (expand(pattern, path, err) < 0)
        return -1;
    struct stat status;
    size_t length = strlen(path);
    const char *slash = path[length - 1] == '/' ? "" : "/";
    if ((!*slash || (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))) &&
        !kt_format(path + length, PATH_MAX - length, "%s" DEFAULT_NAME, slash))
        return kt_fail_errno(err, KT_OUTPUT_VARIABLE);
    return 0;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* As in coreutils, 1K and 1KiB are 1024 and 1KB is 1000. Not strtod, which follows the locale. */
static bool parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kKmMgGtT";
    const char *at = skip_blanks(text);
    if (!isdigit((unsigned char)*at))
        return false;
    double value = 0, place = 1;
    for (; isdigit((unsigned char)*at); at++)
        value = value * 10 + (*at - '0');
    if (*at == '.')
        for (at++; isdigit((unsigned char)*at); at++)
            value += (*at - '0') * (place /= 10);

    at = skip_blanks(at);
    const char *prefix = *at ? strchr(prefixes, *at) : nullptr;
    if (prefix) {
        double unit = at[1] == 'B' || at[1] == 'b' ? 1000 : 1024;
        for (ptrdiff_t power = 0; power <= (prefix - prefixes) / 2; power++)
            value *= unit;
        at += at[1] == 'i' || at[1] == 'I' ? 2 : 1;
    }
    at += *at == 'B' || *at == 'b';
    if (*skip_blanks(at) || value >= (double)INT64_MAX)
        return false;
    *bytes = (uint64_t)(value + 0.5);
    return true;
}

static int read_size(const char *name, uint64_t least, uint64_t *bytes, struct kt_error *err)
{
    const char *text = kt_variable(name);
    *bytes = KT_UNKNOWN64;
    if (text && !parse_size(text, bytes))
        return kt_fail(err, KT_ERR_FORMAT, "%s=%s is not a size such as 500M or 2G", name, text);
    if (*bytes < least)
        return kt_fail(err, KT_ERR_FORMAT, "%s=%s is too small: give at least %uK", name, text,
                       (unsigned)(least >> 10));
    return 0;
}

static bool read_switch(const char *name)
{
    const char *text = kt_variable(name);
    return text && strcmp(text, "0") != 0 && strcasecmp(text, "no") != 0 &&
           strcasecmp(text, "false") != 0 && strcasecmp(text, "off") != 0;
}

static int read_time(const char *name, int64_t *ns, struct kt_error *err)
{
    const char *text = kt_variable(name);
    const char *problem = text ? kt_duration_parse(text, KT_SECOND, ns) : nullptr;
    if (!problem && *ns < 0)
        problem = "it is negative";
    *ns = MIN(*ns, INT64_MAX / 2);
    return problem ? kt_fail(err, KT_ERR_FORMAT, "%s=%s: %s", name, text, problem) : 0;
}

static int read_window(struct kt_settings *settings, struct kt_error *err)
{
    const char *capture = kt_variable("KTRACE_CAPTURE");
    settings->follows_cuda_profiler = capture != nullptr;
    settings->stands_by = read_switch("KTRACE_STANDBY");
    if (capture && strcasecmp(capture, "cuda-profiler") != 0 &&
        strcasecmp(capture, "cudaProfilerApi") != 0) /* As nsys calls it. */
        return kt_fail(err, KT_ERR_FORMAT, "KTRACE_CAPTURE=%s is unknown: use cuda-profiler",
                       capture);
    if (read_time("KTRACE_DELAY", &settings->start_at_ns, err) < 0 ||
        read_time("KTRACE_DURATION", &settings->duration_ns, err) < 0)
        return -1;
    if (settings->samples && settings->stands_by)
        return kt_fail(err, KT_ERR_FORMAT,
                       "KTRACE_SAMPLE cannot go with KTRACE_STANDBY, since CUPTI must see modules "
                       "being loaded: use KTRACE_CAPTURE or KTRACE_DELAY");
    if (settings->stands_by + settings->follows_cuda_profiler + (settings->start_at_ns > 0) > 1)
        return kt_fail(
            err, KT_ERR_FORMAT,
            "only one of KTRACE_DELAY, KTRACE_CAPTURE and KTRACE_STANDBY can say when to start");
    return 0;
}

static int read_graphs(struct kt_settings *settings, struct kt_error *err)
{
    const char *text = kt_variable("KTRACE_GRAPHS");
    /* The second of each pair is as nsys calls it. */
    settings->times_whole_graphs =
        text && (!strcasecmp(text, "whole") || !strcasecmp(text, "graph"));
    if (text && !settings->times_whole_graphs && strcasecmp(text, "nodes") != 0 &&
        strcasecmp(text, "node") != 0)
        return kt_fail(err, KT_ERR_FORMAT, "KTRACE_GRAPHS=%s is unknown: use nodes or whole", text);
    return 0;
}

int kt_settings_read(struct kt_settings *settings, struct kt_error *err)
{
    *settings = (struct kt_settings){};
    char job[KT_JOB_NAME_BYTES];
    kt_job_name(job);
    const char *cupti = kt_variable("KTRACE_CUPTI");
    settings->job = kt_job_id(job);
    settings->samples = read_switch("KTRACE_SAMPLE");
    settings->quiet = read_switch("KTRACE_QUIET");
    if (!KT_FORMAT(settings->cupti, "%s", cupti ? cupti : ""))
        return kt_fail_errno(err, "KTRACE_CUPTI");
    if (read_size("KTRACE_MAX_SIZE", SMALLEST_MAX_BYTES, &settings->max_bytes, err) < 0 ||
        read_size("KTRACE_MIN_FREE", 0, &settings->min_free_bytes, err) < 0 ||
        read_graphs(settings, err) < 0 || read_window(settings, err) < 0)
        return -1;
    return read_output(settings->output, err);
}
