/* ktrace run: starts a command under the tracer, and then prints its summary. */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/array.h"
#include "base/fail.h"
#include "command/command.h"
#include "format/job.h"
#include "read/recognise.h"
#include "report/prose.h"
#include "report/terminal.h"
#include "settings.h"

enum { DELAY = 256, DURATION, CAPTURE, STANDBY, MAX_SIZE, MIN_FREE, GRAPHS, CUPTI, SAMPLE };

/* Each is the variable of its name: --max-size is KTRACE_MAX_SIZE. */
static const struct argp_option option_table[] = {
    {"output", 'o', "FILE", 0, "The trace, by default trace.bin; %h, %p and %q{VAR} are expanded",
     0},
    {"quiet", 'q', 0, 0, "Print nothing but warnings", 0},
    {"sample", SAMPLE, 0, 0, "Sample where the time goes inside kernels, for --view lines", 0},
    {"delay", DELAY, "TIME", 0, "Start recording this long after the command starts", 0},
    {"duration", DURATION, "TIME", 0, "Stop recording after this long; the command runs on", 0},
    {"capture", CAPTURE, "cuda-profiler", 0,
     "Record only between cudaProfilerStart and cudaProfilerStop", 0},
    {"standby", STANDBY, 0, 0, "Record nothing until `ktrace attach` asks", 0},
    {"max-size", MAX_SIZE, "SIZE", 0, "Keep only the newest SIZE of the trace, such as 500M", 0},
    {"min-free", MIN_FREE, "SIZE", 0, "Stop when the disk has only this much left", 0},
    {"graphs", GRAPHS, "whole", 0, "Time each CUDA graph as one kernel, which costs far less", 0},
    {"cupti", CUPTI, "FILE", 0, "The libcupti.so to use, if the command loads none", 0},
    {},
};

static void set_option(const struct argp_option *option, const char *value)
{
    char variable[64], *out = stpcpy(variable, "KTRACE_");
    for (const char *at = option->name; *at; at++)
        *out++ = (char)(*at == '-' ? '_' : *at - 'a' + 'A');
    *out = '\0';
    kt_must(setenv(variable, value ? value : "1", 1) == 0);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_ARG) { /* The rest is the command's, options too. */
        *(char ***)state->input = state->argv + state->next - 1;
        state->next = state->argc;
        return 0;
    }
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a command to trace");
    for (const struct argp_option *option = option_table; option->name; option++) {
        if (option->key == key) {
            set_option(option, text);
            return 0;
        }
    }
    return ARGP_ERR_UNKNOWN;
}

static int preload(struct kt_error *err)
{
    char library[PATH_MAX], *list;
    if (kt_command_find_library(library, err) < 0)
        return -1;
    if (strpbrk(library, " :"))
        return kt_fail(err, KT_ERR_IO,
                       "LD_PRELOAD cannot hold a path with a space or a colon: move %s", library);
    const char *others = getenv("LD_PRELOAD");
    bool has_others = others && *others;
    kt_must(asprintf(&list, "%s%s%s", has_others ? others : "", has_others ? ":" : "", library) >=
            0);
    kt_must(setenv("LD_PRELOAD", list, 1) == 0);
    free(list);
    return 0;
}

/* Returns the command's wait status, or -1. */
static int run_and_wait(char **command)
{
    sigset_t passed, before;
    sigfillset(&passed);
    const int left[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < KT_COUNT(left); i++)
        sigdelset(&passed, left[i]);
    sigprocmask(SIG_BLOCK, &passed, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* Ignoring it would lose the status. */

    pid_t child = fork();
    if (child == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, nullptr);
        execvp(command[0], command);
        int status = errno == ENOENT ? 127 : 126;
        kt_terminal_complain("%s: %s", command[0], strerror(errno));
        _exit(status);
    }

    int status = -1;
    for (siginfo_t info; child > 0 && waitpid(child, &status, WNOHANG) == 0;) {
        /* The terminal signals the command itself, and the command may signal its whole group. */
        if (sigwaitinfo(&passed, &info) > 0 && info.si_signo != SIGCHLD &&
            info.si_code <= SI_USER && info.si_pid != child)
            kill(child, info.si_signo);
        else if (info.si_signo == SIGHUP && info.si_code == SI_KERNEL && getsid(0) == getpid())
            kill(child, SIGHUP); /* A hang-up goes only to the session's leader. */
    }
    /* Signals meant for the command must not end the summary, but a new Ctrl-C may. */
    while (sigtimedwait(&passed, nullptr, &(struct timespec){}) > 0)
        continue;
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return status;
}

/* A glob pattern for every file in the folders that KTRACE_OUTPUT can stand for. */
static char *pattern_of_outputs(void)
{
    const char *output = kt_variable(KT_OUTPUT_VARIABLE);
    struct stat status;
    struct kt_prose pattern;
    kt_prose_begin(&pattern);
    for (const char *at = output ? output : ""; *at; at++) {
        const char *close = strchr(at, '}');
        if (strncmp(at, "%q{", 3) == 0 && close) {
            char *name = strndup(at + 3, (size_t)(close - at - 3));
            const char *value = name ? getenv(name) : nullptr;
            kt_prose_add(&pattern, "%s", value && strchr(value, '/') ? value : "*");
            free(name);
            at = close;
        } else if (at[0] == '%' && at[1] && strchr("hp%", at[1])) {
            fputc(*++at == '%' ? '%' : '*', pattern.stream);
        } else {
            kt_prose_add(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        }
    }
    bool is_folder = output && stat(output, &status) == 0 && S_ISDIR(status.st_mode);
    kt_prose_add(&pattern, "%s*", is_folder && output[strlen(output) - 1] != '/' ? "/" : "");
    char *text = kt_prose_end(&pattern), *slash = strrchr(text, '/');
    memcpy(slash ? slash + 1 : text, "*", 2);
    return text;
}

static bool is_of_job(const char *path, uint64_t job, time_t since)
{
    enum { CLOCK_SLACK_SECONDS = 3600 }; /* A file server keeps its own time. */
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_mtime < since - CLOCK_SLACK_SECONDS)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct kt_recognition found = kt_recognise(fd);
    close(fd);
    return found.has_job && found.job == job;
}

static void summarise(uint64_t job, time_t since, bool expects_none)
{
    char *pattern = pattern_of_outputs();
    glob_t files = {};
    glob(pattern, GLOB_PERIOD, nullptr, &files);
    KT_ARRAY(const char *) paths = {};
    for (size_t i = 0; i < files.gl_pathc; i++)
        if (!strstr(files.gl_pathv[i], ".part-") && is_of_job(files.gl_pathv[i], job, since))
            kt_must(KT_PUSH(paths, files.gl_pathv[i]));

    struct kt_error err;
    if (paths.count == 0 && !expects_none)
        kt_terminal_complain("no summary: the command recorded no CUDA work in a file");
    else if (paths.count && kt_command_summarise(paths.items, paths.count, stderr, &err) < 0)
        kt_terminal_complain("%s", err.message);
    free((void *)paths.items);
    globfree(&files);
    free(pattern);
}

static int end_as(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0); /* A core of ours would replace the command's. */
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

int kt_command_run(int argc, char **argv)
{
    static const struct argp parser = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "-- COMMAND [ARGUMENT...]",
        .doc = "Traces a command and its children, and prints the summary on standard error."
               "\vEach option sets one variable, such as KTRACE_MAX_SIZE for --max-size, so "
               "LD_PRELOAD=libktrace.so can do the same. Signals and the exit status are passed "
               "on.\n\n"
               "Example:\n  ktrace run --delay 30s --duration 10s -- python train.py",
    };
    char **command = nullptr;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, nullptr, (void *)&command);

    char job[KT_JOB_NAME_BYTES];
    kt_job_name(job);
    kt_must(setenv(KT_JOB_VARIABLE, job, 1) == 0);
    /* Here a slip can still be mended; the tracer could only warn, and let the job run untraced. */
    struct kt_settings settings;
    struct kt_error err;
    if (kt_settings_read(&settings, &err) < 0 || preload(&err) < 0) {
        kt_terminal_complain("%s", err.message);
        return 2;
    }

    time_t start = time(nullptr);
    int status = run_and_wait(command);
    if (status == -1) {
        kt_terminal_complain("cannot start %s: %s", command[0], strerror(errno));
        return 126;
    }
    bool has_not_run =
        WIFEXITED(status) && WEXITSTATUS(status) >= 126 && WEXITSTATUS(status) <= 127;
    if (!settings.quiet)
        summarise(settings.job, start, has_not_run);
    return end_as(status);
}
