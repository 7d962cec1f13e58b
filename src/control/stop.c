#include "stop.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "frame.h"
#include "proc.h"

enum kt_activity kt_stop_peek(pid_t thread)
{
    struct kt_proc_stat stat;
    char text[256], *cursor;
    if (!kt_proc_read_stat(thread, &stat) || (stat.state != 'R' && stat.state != 'S'))
        return KT_BEST_LEFT_ALONE;
    if (stat.state == 'R' || !kt_proc_find(thread, "syscall", "", text, sizeof text))
        return stat.state == 'R' ? KT_RUNNING : KT_WAITING;
    long call = strtol(text, &cursor, 10);
    if (cursor == text)
        return KT_RUNNING;
    (void)strtoull(cursor, &cursor, 16);
    if (kt_frame_is_known_wait(call, strtoull(cursor, nullptr, 16)))
        return KT_WAITING;
    return call == SYS_futex ? KT_AT_LOCK : KT_BEST_LEFT_ALONE;
}

enum kt_stop_outcome kt_stop_ask(pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0)
        return errno == ESRCH || kt_proc_has_ended(thread) ? KT_NOT_NOW : KT_FORBIDDEN;
    ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
    return KT_STOPPED;
}

enum kt_stop_outcome kt_stop_await(pid_t thread, int limit_ms)
{
    int status = 0;
    pid_t stopped;
    struct kt_patience patience = {.limit_ms = limit_ms, .pause_us = 20};
    while ((stopped = waitpid(thread, &status, __WALL | WNOHANG)) == 0)
        if (!kt_patience_lasts(&patience))
            return KT_STUCK;
    if (stopped < 0 || !WIFSTOPPED(status))
        return KT_NOT_NOW;

    /* A signal of the program's own may have come first, and must be passed on. */
    bool is_event = status >> 16 == PTRACE_EVENT_STOP;
    struct user_regs_struct registers;
    if (!is_event || WSTOPSIG(status) != SIGTRAP ||
        ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) {
        ptrace(PTRACE_DETACH, thread, nullptr, (uintptr_t)(is_event ? 0 : WSTOPSIG(status)));
        return KT_NOT_NOW;
    }
    kt_frame_hide_stop(thread, &registers);
    return KT_STOPPED;
}

void kt_stop_end(pid_t thread)
{
    ptrace(PTRACE_DETACH, thread, nullptr, nullptr);
}
