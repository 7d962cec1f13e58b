#ifndef KT_LISTENER_H
#define KT_LISTENER_H

/* The tracer's end of control/protocol.h. */

/* Starts the thread that lets `ktrace attach` in, unless it is running. It sleeps until then, and
 * makes no CUDA or CUPTI call. Returns nullptr, or else what went wrong. */
const char *ktrace_listen(void);

/* Whether `ktrace attach` loaded this library, into a program whose environment is not to change.
 */
bool kt_was_injected(void);

#endif /* KT_LISTENER_H */
