#include "command/attach_link.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fail.h"
#include "command/command.h"
#include "control/hold.h"
#include "control/injection.h"
#include "control/proc.h"
#include "control/protocol.h"
#include "control/refusals.h"
#include "text.h"

#ifndef KT_CUPTI_FOLDER /* Built without CUDA. */
#define KT_CUPTI_FOLDER "/usr/lib"
#endif

enum { ANSWER_MS = 30000, STOP_MS = 10000, LEAVE_MS = 3000, OLDEST_CUPTI = 12, NEWEST_CUPTI = 13 };

#define FAIL(...) (link->state = KT_LINK_FAILED, kt_fail(&link->err, KT_ERR_IO, __VA_ARGS__))

static int find_or_bring_tracer(pid_t pid, struct kt_error *err)
{
    char library[PATH_MAX];
    if (kt_refuse_unreachable(pid, err) < 0)
        return -1;
    int name = kt_proc_find_descriptor(pid, KT_CONTROL_SOCKET_LINK);
    if (name >= 0)
        return name;
    if (kt_refuse_without_cuda(pid, err) < 0 || kt_command_find_library(library, err) < 0 ||
        kt_inject(pid, library, err) < 0)
        return -1;
    name = kt_proc_find_descriptor(pid, KT_CONTROL_SOCKET_LINK);
    return name >= 0 ? name : kt_fail(err, KT_ERR_IO, "process %d has ended", pid);
}

static int connect_to_tracer(struct kt_link *link)
{
    int name = find_or_bring_tracer(link->pid, &link->err);
    if (name < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    KT_FORMAT(address.sun_path, "/proc/%d/fd/%d", link->pid, name);
    link->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link->connection >= 0 &&
        connect(link->connection, (struct sockaddr *)&address, sizeof address) == 0)
        return 0;
    if (errno == EACCES)
        return kt_refuse_for_permission(link->pid, &link->err);
    return FAIL("cannot reach the tracer in process %d: %s", link->pid, strerror(errno));
}

static bool has_news(const struct kt_link *link, int patience_ms)
{
    int ready;
    do
        ready = poll(&(struct pollfd){link->connection, POLLIN, 0}, 1, patience_ms);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

/* The tracer knows the file by its name in its own mount namespace, unless another `ktrace` gave
 * it one. */
static void note_busy(struct kt_link *link, const char *path)
{
    struct stat there, here;
    link->state = KT_LINK_BUSY;
    if (!KT_FORMAT(link->path, "/proc/%d/root%s", link->pid, path) ||
        stat(link->path, &there) != 0 ||
        (stat(path, &here) == 0 && here.st_dev == there.st_dev && here.st_ino == there.st_ino))
        KT_FORMAT(link->path, "%s", path);
    kt_fail(&link->err, KT_ERR_IO,
            "process %d is being recorded already, into %s. Read that with ktrace-report, or watch "
            "it with ktrace top",
            link->pid, link->path);
}

/* Returns the answer's type, or 0 if none came. */
static uint32_t take_answer(struct kt_link *link, struct kt_control_message *answer)
{
    if (!has_news(link, ANSWER_MS)) {
        FAIL("the tracer in process %d has not answered in %d s. CUPTI starts only once the GPU "
             "has finished its queued work, so a kernel may be hung. To trace a hang, start the "
             "program under `ktrace run`",
             link->pid, ANSWER_MS / 1000);
        return 0;
    }
    if (!kt_control_receive(link->connection, answer, nullptr)) {
        FAIL(errno == EPROTO ? "process %d has a tracer of another version. Use its ktrace command"
                             : "process %d has ended, or its tracer has too many connections",
             link->pid);
        return 0;
    }
    if (answer->type == KT_CONTROL_BUSY)
        note_busy(link, answer->text);
    else if (answer->type != KT_CONTROL_DONE)
        FAIL("cannot trace process %d: %s", link->pid, answer->text);
    return answer->type;
}

/* The process has looked where it can see. A CUPTI works with a newer driver, but not with one of
 * an older major version. */
static int open_cupti_here(uint64_t driver_version)
{
    const char *cuda_home = kt_variable("CUDA_HOME");
    int fd = -1;
    for (unsigned major = NEWEST_CUPTI; major >= OLDEST_CUPTI && fd < 0; major--) {
        char pattern[2 * PATH_MAX];
        glob_t found;
        if (major > driver_version / 1000 ||
            !KT_FORMAT(pattern,
                       "{%s,/usr/local/cuda*,/usr,%s}/{lib64,lib,lib/*-linux-gnu,"
                       "extras/CUPTI/lib64,.}/libcupti.so.%u",
                       cuda_home ? cuda_home : "/usr/local/cuda", KT_CUPTI_FOLDER, major) ||
            glob(pattern, GLOB_BRACE, nullptr, &found) != 0)
            continue;
        fd = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
        globfree(&found);
    }
    return fd;
}

static uint32_t ask_to_prepare(struct kt_link *link, int cupti, struct kt_control_message *message)
{
    *message = (struct kt_control_message){.type = KT_CONTROL_PREPARE};
    kt_control_send(link->connection, message, cupti); /* The answer tells of any failure. */
    if (cupti >= 0)
        close(cupti);
    return take_answer(link, message);
}

void kt_link_prepare(struct kt_link *link)
{
    link->connection = -1;
    link->state = KT_LINK_FAILED;
    const char *chosen = kt_variable("KTRACE_CUPTI");
    int cupti = chosen ? open(chosen, O_RDONLY | O_CLOEXEC) : -1;
    if (chosen && cupti < 0) {
        FAIL("KTRACE_CUPTI: %s: %s", chosen, strerror(errno));
        return;
    }
    if (connect_to_tracer(link) < 0) {
        if (cupti >= 0)
            close(cupti);
        return;
    }
    struct kt_control_message message;
    uint32_t answer = ask_to_prepare(link, cupti, &message);
    if (answer == KT_CONTROL_NEEDS_CUPTI) {
        unsigned driver = (unsigned)message.driver_version;
        cupti = open_cupti_here(driver);
        if (cupti >= 0)
            answer = ask_to_prepare(link, cupti, &message);
        else
            FAIL("no CUPTI: neither process %d nor this command has one for a CUDA %u.%u driver. "
                 "Set KTRACE_CUPTI to a libcupti.so of CUDA 12.1 or later",
                 link->pid, driver / 1000, driver % 1000 / 10);
    }
    if (answer == KT_CONTROL_DONE)
        link->state = KT_LINK_READY;
}

void kt_link_ask_to_start(struct kt_link *link, const struct kt_settings *settings, int trace)
{
    struct kt_control_message message = {
        .type = KT_CONTROL_START,
        .job = settings->job,
        .min_free_bytes = settings->min_free_bytes,
        .times_whole_graphs = settings->times_whole_graphs,
    };
    KT_FORMAT(message.text, "%s", settings->output);
    if (link->state == KT_LINK_READY)
        kt_control_send(link->connection, &message, trace);
}

void kt_link_await_start(struct kt_link *link)
{
    struct kt_control_message answer;
    if (link->state == KT_LINK_READY && take_answer(link, &answer) == KT_CONTROL_DONE)
        link->state = KT_LINK_RECORDING;
}

bool kt_link_is_recording(struct kt_link *link)
{
    bool is_on = link->state == KT_LINK_RECORDING || link->state == KT_LINK_BUSY;
    if (is_on && has_news(link, 0))
        link->state = KT_LINK_ENDED;
    return is_on && link->state != KT_LINK_ENDED;
}

static void ask_to_leave(void *context)
{
    struct kt_link *link = context;
    struct kt_control_message message = {.type = KT_CONTROL_LEAVE};
    if (kt_control_send(link->connection, &message, -1) && has_news(link, LEAVE_MS))
        kt_control_receive(link->connection, &message, nullptr);
}

void kt_link_ask_to_stop(struct kt_link *link)
{
    if (link->state == KT_LINK_RECORDING && !has_news(link, 0))
        kt_hold_program(link->pid, ask_to_leave, link);
    if (link->connection >= 0)
        shutdown(link->connection, SHUT_WR);
}

bool kt_link_await_stop(struct kt_link *link)
{
    bool has_stopped = link->state != KT_LINK_RECORDING || has_news(link, STOP_MS);
    if (link->connection >= 0)
        close(link->connection);
    link->connection = -1;
    return has_stopped;
}
