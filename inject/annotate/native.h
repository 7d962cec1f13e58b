#ifndef KT_NATIVE_H
#define KT_NATIVE_H

#include "pen.h"

/* The calling thread's native frames, found through .eh_frame, so with no frame pointers. */

enum { KT_MAX_NATIVE_FRAMES = 64, KT_REMEMBERED_WALKS = 16 };

/* Unwinding is slow, and a loop blocks in the same few places. So a thread remembers where on its
 * stack each return address lay, and next time only checks that they are all there again. */
struct kt_walks {
    unsigned count;
    struct kt_walk {
        const char *base;
        uintptr_t last_function;
        uint32_t depth;
        uint32_t places[KT_MAX_NATIVE_FRAMES]; /* From `base`. */
        uintptr_t addresses[KT_MAX_NATIVE_FRAMES];
    } recent[KT_REMEMBERED_WALKS];
};

/* Writes whole lines of the trace's stack text, as far as a frame of `last_function`, which may be
 * 0. `walks` is this thread's, and starts as zeros. */
void kt_native_frames(struct kt_walks *walks, uintptr_t last_function, struct kt_pen *pen);

#endif /* KT_NATIVE_H */
