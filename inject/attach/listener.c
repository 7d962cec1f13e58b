#include "listener.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "answers.h"
#include "clock.h"
#include "control/protocol.h"
#include "preload/export.h"
#include "recorder.h"
#include "text.h"
#include "worker.h"

enum { MOST_CONNECTIONS = 8, HIGH_DESCRIPTOR = 810, WATCH_MS = 100, IDLE_WATCH_MS = 1000 };
enum { NAME, SOCKET, FIRST_CONNECTION, SLOTS = FIRST_CONNECTION + MOST_CONNECTIONS, NOBODY = -1 };

/* The program may close any descriptor, and get its number back for a file of its own. Atomic for
 * the sake of a forked child, and of a later call of ktrace_listen. */
static struct slot {
    atomic_int fd;
    _Atomic uint64_t device, inode; /* The inode is 0 while the slot is free. */
} slots[SLOTS];

static _Atomic pid_t listening_pid; /* Whose thread is running. */

static bool is_held(const struct slot *slot)
{
    struct stat status;
    return slot->inode && fstat(slot->fd, &status) == 0 && status.st_dev == slot->device &&
           status.st_ino == slot->inode;
}

static bool is_reachable(void)
{
    return is_held(&slots[SOCKET]) && is_held(&slots[NAME]);
}

static void release(struct slot *slot)
{
    if (is_held(slot))
        close(slot->fd);
    slot->inode = 0;
}

/* Out of the way of the numbers that the program is given, and of a standard stream it has closed.
 */
static int move_up(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (moved < 0)
        moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd >= 0)
        close(fd);
    return moved;
}

static bool hold(struct slot *slot, int fd)
{
    struct stat status;
    slot->fd = move_up(fd);
    if (slot->fd < 0 || fstat(slot->fd, &status) != 0)
        return false;
    slot->device = status.st_dev;
    slot->inode = status.st_ino;
    return true;
}

static void release_all(void)
{
    for (int i = 0; i < SLOTS; i++)
        release(&slots[i]);
}

/* The folder keeps others away for the moment in which the socket has a name. */
static bool open_socket_in(const char *parent)
{
    char folder[64];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!KT_FORMAT(folder, "%s/ktrace-XXXXXX", parent) || !mkdtemp(folder))
        return false;
    KT_FORMAT(address.sun_path, "%s/" KT_CONTROL_SOCKET_NAME, folder);
    bool is_open =
        hold(&slots[SOCKET], socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) &&
        bind(slots[SOCKET].fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(address.sun_path, S_IRUSR | S_IWUSR) == 0 &&
        listen(slots[SOCKET].fd, MOST_CONNECTIONS) == 0 &&
        hold(&slots[NAME], open(address.sun_path, O_PATH | O_CLOEXEC));
    unlink(address.sun_path);
    rmdir(folder);
    if (!is_open)
        release_all();
    return is_open;
}

static bool open_socket(void)
{
    return open_socket_in("/dev/shm") || open_socket_in("/tmp") || open_socket_in(".");
}

static void admit(void)
{
    int connection = accept4(slots[SOCKET].fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0) {
        kt_pause(WATCH_MS * KT_MILLISECOND); /* It stays pending if descriptors have run out. */
        return;
    }
    for (int i = FIRST_CONNECTION; i < SLOTS; i++) {
        if (!slots[i].inode) {
            hold(&slots[i], connection);
            return;
        }
    }
    close(connection);
}

/* Returns whether the connection goes on. */
static bool converse(int index, int *owner)
{
    struct kt_control_message message;
    int fd;
    if (!is_held(&slots[index]))
        return false;
    if (!kt_control_receive(slots[index].fd, &message, &fd)) {
        if (errno != EPROTO)
            return errno == EAGAIN;
        message.type = 0;
    }
    if (kt_answer(&message, move_up(fd)))
        *owner = index;
    return kt_control_send(slots[index].fd, &message, -1);
}

static void leave_if_asked(const struct slot *connection)
{
    struct kt_control_message message;
    if (!is_held(connection) || !kt_control_receive(connection->fd, &message, nullptr) ||
        message.type != KT_CONTROL_LEAVE)
        return;
    kt_recorder_leave();
    message.type = KT_CONTROL_DONE;
    kt_control_send(connection->fd, &message, -1);
}

/* The command takes the end of its connection to mean that the trace is whole. */
static void detach(void)
{
    char path[PATH_MAX];
    for (kt_recorder_detach(); kt_recorder_is_recording(path);)
        kt_pause(KT_MILLISECOND);
}

static void serve(void)
{
    int owner = NOBODY; /* The connection that started the recording. */
    while (is_reachable()) {
        struct pollfd watched[SLOTS];
        for (int i = 0; i < SLOTS; i++)
            watched[i] = (struct pollfd){i != NAME && slots[i].inode ? slots[i].fd : -1, POLLIN, 0};
        poll(watched, SLOTS, owner == NOBODY ? IDLE_WATCH_MS : WATCH_MS);

        char path[PATH_MAX];
        if (owner != NOBODY && (watched[owner].revents || !kt_recorder_is_recording(path))) {
            leave_if_asked(&slots[owner]);
            detach();
            release(&slots[owner]);
            owner = NOBODY;
        }
        for (int i = FIRST_CONNECTION; i < SLOTS; i++)
            if (watched[i].revents && !converse(i, &owner) && i != owner)
                release(&slots[i]);
        if (watched[SOCKET].revents && is_held(&slots[SOCKET]))
            admit();
    }
    if (owner != NOBODY)
        detach();
    release_all();
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "ktrace-control");
    serve();
    listening_pid = 0;
    return unused;
}

static void prepare_for_forks(void)
{
    pthread_atfork(nullptr, nullptr, release_all);
}

static const char *start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    if (!open_socket())
        return "cannot make a socket in /dev/shm, /tmp or the working folder";
    if (kt_start_thread(run, nullptr))
        return nullptr;
    release_all();
    return "cannot start a thread";
}

KT_EXPORT const char *ktrace_listen(void)
{
    int saved_errno = errno;
    /* If the program has closed the descriptors, the thread soon sees so and ends. */
    while (listening_pid == getpid() && !is_reachable())
        kt_pause(KT_MILLISECOND);
    const char *trouble = atomic_exchange(&listening_pid, getpid()) == getpid() ? nullptr : start();
    if (trouble)
        listening_pid = 0;
    errno = saved_errno;
    return trouble;
}

bool kt_was_injected(void)
{
    Dl_info self;
    return dladdr(slots, &self) && kt_starts_with(self.dli_fname, KT_CONTROL_INJECTED_PREFIX);
}
