#include "protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { VERSION = 1 };

union one_descriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool kt_control_send(int connection, struct kt_control_message *message, int fd)
{
    message->version = VERSION;
    union one_descriptor rights = {.bytes = {}};
    struct msghdr packet = {.msg_iov = &(struct iovec){message, sizeof *message}, .msg_iovlen = 1};
    if (fd >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.bytes + CMSG_LEN(0), &fd, sizeof fd);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    return sendmsg(connection, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof *message;
}

bool kt_control_receive(int connection, struct kt_control_message *message, int *fd)
{
    union one_descriptor rights = {.bytes = {}};
    struct msghdr packet = {
        .msg_iov = &(struct iovec){message, sizeof *message},
        .msg_iovlen = 1,
        .msg_control = fd ? &rights : nullptr,
        .msg_controllen = fd ? CMSG_LEN(sizeof *fd) : 0, /* The padding would admit a second. */
    };
    ssize_t length = recvmsg(connection, &packet, MSG_CMSG_CLOEXEC);
    bool has_failed = length < 0 && errno != ECONNRESET;
    int brought = -1;
    if (rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == CMSG_LEN(sizeof brought))
        memcpy(&brought, rights.bytes + CMSG_LEN(0), sizeof brought);

    bool is_sound = length == sizeof *message && message->version == VERSION;
    if (!is_sound && brought >= 0)
        close(brought);
    if (fd)
        *fd = is_sound ? brought : -1;
    if (is_sound)
        message->text[sizeof message->text - 1] = '\0';
    else if (!has_failed)
        errno = length > 0 ? EPROTO : EPIPE;
    return is_sound;
}

/* CUPTI's threads inherit their name from the tracer's. */
bool kt_is_programs_thread(const char *name)
{
    static const char *const others[] = {"ktrace", "cuda0", "cuda-EvtHandlr"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (strncmp(name, others[i], strlen(others[i])) == 0)
            return false;
    return true;
}
