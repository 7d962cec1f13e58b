#ifndef KT_PROTOCOL_H
#define KT_PROTOCOL_H

#include <limits.h>
#include <stdint.h>

/* How `ktrace` talks to a tracer.
 *
 * The tracer listens on a Unix socket whose name it has removed, and keeps a descriptor of that
 * name. So the only way to the socket is through /proc/PID/fd, which the kernel opens to the same
 * user and to root alone, and which leads into any namespace.
 *
 * Each request gets one answer. A recording lasts until the connection that started it is shut
 * down, as it is when `ktrace` dies. The tracer closes its own end once the trace is whole. */

#define KT_CONTROL_SOCKET_NAME "ktrace-control"
#define KT_CONTROL_SOCKET_LINK "/" KT_CONTROL_SOCKET_NAME " (deleted)"

/* `const char *(void)`: starts listening. Returns nullptr, or else what went wrong. */
#define KT_CONTROL_ENTRY "ktrace_listen"

/* Followed by a descriptor, the name under which an injected library is loaded. The loader goes by
 * names, so this is spelled as no program would spell it. */
#define KT_CONTROL_INJECTED_PREFIX "/proc/self/fd/./"

enum kt_control_type {
    /* Requests. */
    KT_CONTROL_PREPARE = 1, /* May bring a descriptor of a CUPTI. */
    KT_CONTROL_START,       /* Brings the trace's descriptor, with its path as `text`. */
    KT_CONTROL_LEAVE, /* The program's threads are held until the answer: stop, and let go of CUPTI.
                       */
    /* Answers. */
    KT_CONTROL_DONE,
    KT_CONTROL_REFUSED,     /* `text` says why. */
    KT_CONTROL_NEEDS_CUPTI, /* One that suits `driver_version`. */
    KT_CONTROL_BUSY,        /* It is recording already, into `text`. */
};

struct kt_control_message {
    uint32_t version; /* Filled in when sent. */
    uint32_t type;
    uint64_t job;
    uint64_t min_free_bytes;
    uint64_t driver_version;
    uint64_t times_whole_graphs;
    char text[PATH_MAX];
};

/* Whether a thread of this name is the program's own, and not the driver's or the tracer's. */
bool kt_is_programs_thread(const char *name);

/* `fd` goes along unless it is -1. Never waits, and raises no signal. On failure, sets errno. */
bool kt_control_send(int connection, struct kt_control_message *message, int fd);

/* *fd is the caller's to close, or -1. With no `fd`, none is accepted. On failure, errno is EPIPE
 * if the other side has hung up, and EPROTO if it is of another version. */
bool kt_control_receive(int connection, struct kt_control_message *message, int *fd);

#endif /* KT_PROTOCOL_H */
