#ifndef KT_STOP_H
#define KT_STOP_H

#include <sys/types.h>

/* Stopping one thread of another process by ptrace, unnoticed. If the thread that did so ends, as
 * when this command is killed, the kernel lets the stopped thread go on. */

enum kt_activity { KT_WAITING, KT_AT_LOCK, KT_RUNNING, KT_BEST_LEFT_ALONE };

/* Without stopping it. Where the kernel does not tell, a stop will. */
enum kt_activity kt_stop_peek(pid_t thread);

enum kt_stop_outcome { KT_STOPPED, KT_NOT_NOW, KT_FORBIDDEN, KT_STUCK };

/* In two steps, so that many threads can come to a stop at once. The second follows KT_STOPPED from
 * the first. A thread that is stuck is released only when the calling thread ends. */
enum kt_stop_outcome kt_stop_ask(pid_t thread);
enum kt_stop_outcome kt_stop_await(pid_t thread, int limit_ms);

void kt_stop_end(pid_t thread);

#endif /* KT_STOP_H */
