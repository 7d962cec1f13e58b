#ifndef KT_QUIET_H
#define KT_QUIET_H

#include <stdint.h>

/* CUPTI does not guard all its state against other threads' driver calls. With threads launching,
 * enabling records can spoil a launch, disabling them can hang the program, and a forced flush,
 * unsubscribing or cuptiFinalize can crash it. From 13.0, so can any flush. */

/* For the callbacks of a driver call. Between begin and end, it holds the thread back, and then
 * returns since when. Otherwise it returns 0. */
int64_t kt_quiet_pass(bool is_exit, bool is_sync);

/* Forgets calls whose end was not seen. */
void kt_quiet_restart(void);

/* Gives the calls under way 300 ms to finish, but syncs, which make no record, only 15. Threads go
 * on 300 ms after it returns, even if the end comes later. A held thread is inside CUPTI, so this
 * is no cover for cuptiFinalize, which frees what it will use next. */
void kt_quiet_begin(void);

/* The same, with 15 ms for all but syncs, which it does not wait for. */
void kt_quiet_begin_briefly(void);

/* The same, with 5 s for each. False if a call has not finished by then. */
bool kt_quiet_begin_wholly(void);

/* Threads go on only after 5 s, for a step that waits for the GPU. */
void kt_quiet_prolong(void);

void kt_quiet_end(void);

/* Threads that were held all launch at once. This waits until that rush has passed. */
void kt_quiet_await_calm(void);

/* Whether the program has only one thread, beside the driver's and the tracer's. */
bool kt_program_has_one_thread(void);

#endif /* KT_QUIET_H */
