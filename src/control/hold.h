#ifndef KT_HOLD_H
#define KT_HOLD_H

#include <sys/types.h>

/* Stops all of a program's threads, each at a point where it is outside CUDA and has none of the C
 * library's locks, runs `action`, and lets them go on. The driver's and the tracer's threads run
 * on.
 *
 * False, with no action, if the program has only one thread or its threads cannot all be caught.
 * Call it on a thread that ends soon after, as control/stop.h asks. */
bool kt_hold_program(pid_t pid, void (*action)(void *context), void *context);

#endif /* KT_HOLD_H */
