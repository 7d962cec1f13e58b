/* ktrace attach: records a running process for a while, and then prints its summary. */

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#include "clock.h"
#include "command/attach_job.h"
#include "command/command.h"
#include "report/terminal.h"
#include "text.h"

constexpr int64_t WATCH_NS = 20 * KT_MILLISECOND;

enum { DURATION = 256 };

static const struct argp_option option_table[] = {
    {"output", 'o', "FILE", 0, "The trace, by default trace.bin; %h, %p and %q{VAR} are expanded",
     0},
    {"duration", DURATION, "TIME", 0, "Detach after this long, such as 10s or 500ms", 0},
    {"children", 'c', 0, 0, "Record all descendants that use CUDA too, into the same trace", 0},
    {},
};

struct options {
    pid_t pid;
    const char *output;
    int64_t duration_ns;
    bool with_children;
};

static pid_t parse_pid(const char *text, struct argp_state *state)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (end == text || *end || pid <= 0 || pid > INT_MAX)
        argp_error(state, "'%s' is not a process id", text);
    return (pid_t)pid;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == 'o')
        options->output = text;
    else if (key == 'c')
        options->with_children = true;
    else if (key == DURATION &&
             (options->duration_ns = kt_command_parse_time("duration", text)) <= 0)
        argp_error(state, "--duration must be more than 0");
    else if (key == ARGP_KEY_ARG && options->pid)
        argp_error(state, "give one process id; for a job, its launcher's and --children");
    else if (key == ARGP_KEY_ARG)
        options->pid = parse_pid(text, state);
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give the id of a process");
    else if (key != DURATION)
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Before and after this, a signal just ends the command, which is safe at any point. */
static void record(struct kt_attachment *attachment, int64_t duration_ns)
{
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, &before);
    int64_t start_ns = kt_now();
    size_t count = kt_attachment_count_recording(attachment);
    kt_terminal_complain("recording %zu process%s into %s; Ctrl-C detaches", count,
                         count == 1 ? "" : "es", kt_attachment_borrow_path(attachment));
    for (int64_t left_ns; (left_ns = duration_ns - (kt_now() - start_ns)) > 0;) {
        struct timespec wait = kt_to_timespec(MIN(left_ns, WATCH_NS));
        if (sigtimedwait(&endings, nullptr, &wait) > 0 || !kt_attachment_is_recording(attachment))
            break;
    }
    /* timeout(1) signals both the command and its group. */
    while (sigtimedwait(&endings, nullptr, &(struct timespec){.tv_nsec = KT_MILLISECOND}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, nullptr);
}

int kt_command_attach(int argc, char **argv)
{
    static const struct argp parser = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "PID",
        .doc = "Records a running CUDA program until Ctrl-C, the duration or its end, and prints "
               "the summary. The program runs on.",
    };
    struct options options = {.duration_ns = INT64_MAX};
    argp_parse(&parser, argc, argv, 0, nullptr, &options);

    struct kt_error err;
    struct kt_attachment *attachment =
        kt_attachment_create_own(options.pid, options.with_children, options.output, &err);
    if (attachment) {
        char path[PATH_MAX];
        KT_FORMAT(path, "%s", kt_attachment_borrow_path(attachment));
        record(attachment, options.duration_ns);
        kt_attachment_destroy(attachment);
        if (kt_command_summarise((const char *[]){path}, 1, stdout, &err) == 0)
            return 0;
    }
    kt_terminal_complain("%s", err.message);
    return 2;
}
