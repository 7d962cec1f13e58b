#ifndef KT_RESERVATION_H
#define KT_RESERVATION_H

#include <stdint.h>
#include <sys/types.h>

/* A GPU has one sampling unit. If a second context asks for it, CUPTI shuts itself down, which ends
 * the tracing and can crash the program. So ktrace's processes agree on whose turn it is. */

struct kt_reservation {
    int socket;
    ino_t inode; /* 0 unless the socket is held. */
};

/* False if another has the GPU. It is given up with the process, however that ends. */
bool kt_reservation_take(struct kt_reservation *reservation, uint32_t device);

/* Safe in a forked child. */
void kt_reservation_release(struct kt_reservation *reservation);

#endif /* KT_RESERVATION_H */
