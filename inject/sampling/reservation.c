#include "reservation.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "../cuda_library.h"
#include "../text.h"

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* An abstract socket's name is the lock: it needs no file, and nobody listens there. */
bool kt_reservation_take(struct kt_reservation *reservation, uint32_t device)
{
    CUuuid uuid = {};
    uint64_t halves[2];
    kt_cuda.cuDeviceGetUuid_v2(&uuid, (CUdevice)device);
    memcpy(halves, &uuid, sizeof halves);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    kt_format(address.sun_path + 1, sizeof address.sun_path - 1,
              "ktrace-sampling-%016" PRIx64 "%016" PRIx64, halves[0], halves[1]);

    reservation->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    reservation->inode = 0;
    if (reservation->socket < 0)
        return true;
    reservation->inode = inode_of(reservation->socket);
    if (bind(reservation->socket, (struct sockaddr *)&address, sizeof address) == 0 ||
        errno != EADDRINUSE)
        return true;
    kt_reservation_release(reservation);
    return false;
}

void kt_reservation_release(struct kt_reservation *reservation)
{
    /* The program may have closed it, and have the number for a file of its own. */
    if (reservation->inode && reservation->inode == inode_of(reservation->socket))
        close(reservation->socket);
    reservation->inode = 0;
}
