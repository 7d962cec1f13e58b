/* ktrace top: a live screen of a running process or a growing trace. */

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/array.h"
#include "base/file.h"
#include "command/attach.h"
#include "command/command.h"
#include "report/live.h"
#include "report/prose.h"
#include "report/terminal.h"

enum { FRAME_MS = 200, FRAMES_A_LINE = 5 };

static volatile sig_atomic_t is_interrupted, is_suspended;

static void note_signal(int number)
{
    *(number == SIGTSTP ? &is_suspended : &is_interrupted) = 1;
}

struct screen {
    bool is_terminal, reads_keys;
    struct termios before;
};

static void open_screen(struct screen *screen)
{
    const char *kind = getenv("TERM");
    screen->is_terminal = isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
    screen->reads_keys = screen->is_terminal && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
                         tcgetattr(STDIN_FILENO, &screen->before) == 0;
    if (screen->reads_keys) {
        struct termios keys = screen->before;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    if (screen->is_terminal) /* The alternate screen, with no cursor and no wrapping. */
        fputs("\033[?1049h\033[?25l\033[?7l", stdout);
}

static void close_screen(const struct screen *screen)
{
    if (screen->is_terminal)
        fputs("\033[?7h\033[?25h\033[?1049l", stdout);
    fflush(stdout);
    if (screen->reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->before);
}

static void draw(struct kt_live *live)
{
    struct winsize size = {};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    struct kt_prose frame;
    kt_prose_begin(&frame);
    kt_live_print_screen(live, frame.stream, kt_terminal_width(stdout));
    char *text = kt_prose_end(&frame), *rest = text;
    for (unsigned row = 1; rest && (row <= size.ws_row || !size.ws_row); row++)
        printf("\033[%uH\033[2K%s", row, strsep(&rest, "\n"));
    fputs("\033[J", stdout);
    free(text);
}

static void wait_for_frame(struct screen *screen)
{
    struct pollfd keys = {screen->reads_keys ? STDIN_FILENO : -1, POLLIN, 0};
    char key = 0;
    if (poll(&keys, 1, FRAME_MS) > 0 && (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q'))
        is_interrupted = 1;
    if (is_suspended) {
        is_suspended = 0;
        close_screen(screen);
        raise(SIGSTOP);
        open_screen(screen);
    }
}

static int watch(const char *path, struct kt_attachment *attachment, struct kt_error *err)
{
    struct kt_reader *reader = kt_reader_follow(path, err);
    if (!reader)
        return -1;
    struct kt_live *live = kt_live_create(reader);
    struct screen screen;
    open_screen(&screen);
    int status = 1;
    for (unsigned frame = 0; !is_interrupted && status > 0 && !ferror(stdout); frame++) {
        bool is_gone = attachment && !kt_attachment_is_recording(attachment);
        status = kt_live_update(live, err);
        status = is_gone && status > 0 ? 0 : status;
        if (screen.is_terminal && status >= 0)
            draw(live);
        else if (status == 0 || (status > 0 && frame % FRAMES_A_LINE == 0))
            kt_live_print_line(live, stdout);
        fflush(stdout);
        if (status > 0)
            wait_for_frame(&screen);
    }
    close_screen(&screen);
    if (screen.is_terminal && status == 0) /* So that the end does not flash by. */
        kt_live_print_screen(live, stdout, kt_terminal_width(stdout));
    kt_live_destroy(live);
    kt_reader_destroy(reader);
    return status < 0 ? -1 : 0;
}

/* The trace is only a means, so it goes into a folder of its own that is removed again. */
static int watch_process(pid_t pid, bool with_children, struct kt_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX + 16];
    if (kt_file_create_temporary_folder(folder, err) < 0)
        return -1;
    snprintf(path, sizeof path, "%s/trace.bin", folder);
    struct kt_attachment *attachment = kt_attachment_create(pid, with_children, path, err);
    int status = attachment ? watch(kt_attachment_borrow_path(attachment), attachment, err) : -1;
    kt_attachment_destroy(attachment);
    unlink(path);
    rmdir(folder);
    return status;
}

struct options {
    const char *target;
    bool with_children;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == 'c')
        options->with_children = true;
    else if (key == ARGP_KEY_ARG && !options->target)
        options->target = text;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a process id or a trace");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int kt_command_top(int argc, char **argv)
{
    static const struct argp_option option_table[] = {
        {"children", 'c', 0, 0, "Watch the process's descendants too", 0}, {}};
    static const struct argp parser = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "PID|TRACE",
        .doc = "Shows what a running process, or a growing trace, does on the GPU."
               "\vq or Ctrl-C quits. Into a pipe it prints a line a second. For a trace whose name "
               "is a number, write ./NAME.",
    };
    struct options options = {};
    argp_parse(&parser, argc, argv, 0, nullptr, &options);

    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGTSTP};
    for (size_t i = 0; i < KT_COUNT(numbers); i++)
        sigaction(numbers[i],
                  &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, nullptr);

    const char *target = options.target;
    long pid = target[strspn(target, "0123456789")] ? 0 : strtol(target, nullptr, 10);
    struct kt_error err;
    int status = pid > 0 && pid <= INT_MAX ? watch_process((pid_t)pid, options.with_children, &err)
                                           : watch(target, nullptr, &err);
    if (status < 0)
        kt_terminal_complain("%s", err.message);
    return status < 0 ? 2 : 0;
}
