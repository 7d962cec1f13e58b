#include "message.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 100 };

static struct stat first_stderr;
static atomic_bool is_muted;

void kt_message_remember_stderr(void)
{
    static atomic_flag is_known = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_known))
        (void)fstat(STDERR_FILENO, &first_stderr);
}

void kt_message_mute(bool on)
{
    is_muted = on;
}

static bool stderr_takes_a_line(void)
{
    struct stat now;
    if (is_muted || fstat(STDERR_FILENO, &now) != 0)
        return false;
    bool is_same = now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino;
    struct pollfd request = {.fd = STDERR_FILENO, .events = POLLOUT};
    return (is_same || isatty(STDERR_FILENO)) && poll(&request, 1, PATIENCE_MS) == 1 &&
           request.revents == POLLOUT;
}

static void write_without_signals(const char *line, size_t length)
{
    sigset_t all, before, raised;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG)) {
        sigemptyset(&raised);
        sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, nullptr, &(struct timespec){});
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

[[gnu::format(printf, 2, 0)]] static void print(const char *prefix, const char *format,
                                                va_list arguments)
{
    char line[PIPE_BUF]; /* So that the lines of several processes do not mix. */
    char *text = stpcpy(line, prefix);
    vsnprintf(text, sizeof line - (size_t)(text - line), format, arguments);
    size_t length = strlen(line);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[length++] = '\n';

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (stderr_takes_a_line())
        write_without_signals(line, length);
    pthread_setcancelstate(cancel_state, nullptr);
}

void kt_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print("ktrace: ", format, arguments);
    va_end(arguments);
}

void kt_warn(const char *format, ...)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_warned))
        return;
    va_list arguments;
    va_start(arguments, format);
    print("ktrace: warning: ", format, arguments);
    va_end(arguments);
}
