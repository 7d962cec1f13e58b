/* Interposes the ways of ending a process that run no exit handler. */

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "export.h"
#include "recorder.h"
#include "symbols.h"

static struct {
    typeof(_exit) *exit;
    typeof(execve) *execve, *execvpe;
    typeof(fexecve) *fexecve;
    int (*execveat)(int, const char *, char *const[], char *const[], int);
} next;

/* Ahead of time, since dlsym is safe neither in a signal handler nor after vfork. Only another
 * library's constructor can come earlier. */
[[gnu::constructor]] static void find_next(void)
{
    if (next.exit)
        return;
    next.execve = (typeof(next.execve))kt_find_symbol(RTLD_NEXT, "execve");
    next.execvpe = (typeof(next.execvpe))kt_find_symbol(RTLD_NEXT, "execvpe");
    next.fexecve = (typeof(next.fexecve))kt_find_symbol(RTLD_NEXT, "fexecve");
    next.execveat = (typeof(next.execveat))kt_find_symbol(RTLD_NEXT, "execveat");
    next.exit = (typeof(next.exit))kt_find_symbol(RTLD_NEXT, "_exit");
}

KT_EXPORT void _exit(int status)
{
    find_next();
    kt_recorder_end(false);
    next.exit(status);
    unreachable();
}

KT_EXPORT void _Exit(int status)
{
    _exit(status);
}

/* Programs search the PATH by trying each folder, and most tries are bound to fail. */
static bool before_exec(const char *path)
{
    find_next();
    return (!path || access(path, F_OK) == 0) && kt_recorder_before_exec();
}

static int after_exec(bool has_ended_trace, int result)
{
    if (has_ended_trace)
        kt_recorder_after_exec();
    return result;
}

KT_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    bool has_ended_trace = before_exec(path);
    return after_exec(has_ended_trace, next.execve(path, argv, envp));
}

KT_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    bool has_ended_trace = before_exec(strchr(file, '/') ? file : nullptr);
    return after_exec(has_ended_trace, next.execvpe(file, argv, envp));
}

KT_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    bool has_ended_trace = before_exec(nullptr);
    return after_exec(has_ended_trace, next.fexecve(fd, argv, envp));
}

#if __GLIBC_PREREQ(2, 34)
KT_EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    bool has_ended_trace = before_exec(nullptr);
    return after_exec(has_ended_trace, next.execveat(fd, path, argv, envp, flags));
}
#endif

KT_EXPORT int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

KT_EXPORT int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int exec_list(typeof(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char **argv = alloca(count * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LIST(name, exec, has_environment)                                              \
    KT_EXPORT int name(const char *path, const char *arg, ...)                                     \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        int result = exec_list(exec, path, arg, rest, has_environment);                            \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)
