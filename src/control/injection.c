#include "injection.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fail.h"
#include "hijack.h"
#include "proc.h"
#include "protocol.h"
#include "refusals.h"
#include "stub.h"

#define STUB_FILE "/memfd:" KT_STUB_FILE_NAME

enum { TURN_MS = 5000, THREAD_MS = 5000, LOADING_MS = 20000, POLL_US = 500 };

/* Returns this command's descriptor of the stub's file, or -1. */
static int await_file(pid_t pid, int *number_there)
{
    struct kt_patience patience = {.limit_ms = THREAD_MS, .pause_us = POLL_US};
    do {
        char name[32];
        snprintf(name, sizeof name, "fd/%d", kt_proc_find_descriptor(pid, STUB_FILE));
        int file = kt_proc_open(pid, name, O_RDWR);
        if (file < 0)
            continue;
        if (pread(file, number_there, sizeof *number_there, 0) == sizeof *number_there)
            return file;
        close(file);
    } while (!kt_proc_has_ended(pid) && kt_patience_lasts(&patience));
    return -1;
}

static bool copy(int from, int to)
{
    ssize_t length;
    do
        length = sendfile(to, from, nullptr, KT_STUB_PATH_OFFSET);
    while (length > 0);
    return length == 0;
}

static int await_answer(pid_t pid, int file, struct kt_error *err)
{
    char answer[512] = "";
    struct kt_patience patience = {.limit_ms = LOADING_MS, .pause_us = POLL_US};
    while (pread(file, answer, sizeof answer - 1, KT_STUB_ANSWER_OFFSET) <= 0)
        if (kt_proc_has_ended(pid) || !kt_patience_lasts(&patience))
            return kt_fail(err, KT_ERR_IO,
                           "process %d has not loaded the tracer: it ended, or has long been "
                           "loading a library of its own. Try again",
                           pid);
    if (*answer)
        return kt_fail(err, KT_ERR_IO, "process %d cannot load the tracer: %s", pid, answer);
    return 0;
}

static int deliver(const struct kt_image *image, int library, struct kt_error *err)
{
    /* It has one already if it was forked from a traced process, or closed all its descriptors. */
    char path[PATH_MAX];
    bool is_loaded = kt_image_find_symbol(image, KT_CONTROL_ENTRY, path);
    if (kt_hijack(image, err) < 0)
        return -1;
    int number_there, file = await_file(image->pid, &number_there);
    if (file < 0)
        return kt_fail(err, KT_ERR_IO,
                       "process %d could not start a thread and open a file for the tracer. Check "
                       "its limits on both, or " KT_STANDBY_FIX,
                       image->pid);
    if (!is_loaded)
        snprintf(path, sizeof path, KT_CONTROL_INJECTED_PREFIX "%d", number_there);
    bool is_sent = (is_loaded || copy(library, file)) &&
                   pwrite(file, path, strlen(path) + 1, KT_STUB_PATH_OFFSET) > 0;
    int result = is_sent ? await_answer(image->pid, file, err)
                         : kt_fail_errno(err, "copying the tracer into the process");
    close(file);
    return result;
}

static int enter(pid_t pid, const char *library_path, struct kt_error *err)
{
    struct kt_image image;
    if (kt_refuse_injection(pid, err) < 0)
        return -1;
    if (!kt_image_open(&image, pid)) {
        if (errno == EACCES || errno == EPERM)
            return kt_refuse_for_permission(pid, err);
        return kt_fail(err, KT_ERR_FORMAT,
                       "process %d is only starting or ending, or its C library is not glibc", pid);
    }
    int library = open(library_path, O_RDONLY | O_CLOEXEC);
    int result = library < 0 ? kt_fail_errno(err, library_path) : deliver(&image, library, err);
    if (library >= 0)
        close(library);
    kt_image_close(&image);
    return result;
}

int kt_inject(pid_t pid, const char *library, struct kt_error *err)
{
    /* Two commands at once would load two copies, and so might one after another that was killed.
     * Anyone can hold this lock, so the wait for it is bounded. */
    int turn = kt_proc_open(pid, ".", O_RDONLY);
    struct kt_patience patience = {.limit_ms = TURN_MS, .pause_us = POLL_US};
    while (((flock(turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
            kt_proc_find_descriptor(pid, STUB_FILE) >= 0) &&
           kt_patience_lasts(&patience))
        continue;
    bool is_listening = kt_proc_find_descriptor(pid, KT_CONTROL_SOCKET_LINK) >= 0;
    int result = is_listening ? 0 : enter(pid, library, err);
    if (turn >= 0)
        close(turn);
    return result;
}
