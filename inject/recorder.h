#ifndef KT_RECORDER_H
#define KT_RECORDER_H

#include "settings.h"

/* Records this process: one recording at a time, any number of times. It does not care how it got
 * into the process. All functions may be called from any thread, and leave errno alone. */

/* Call it once, as the driver starts. Records now, or in the windows that the settings ask for.
 * Trouble never reaches the caller: the recorder warns and stops. */
void kt_recorder_start(const struct kt_settings *settings);

/* Starts a recording of a program that has used CUDA already, and that is told nothing of it.
 * Returns 0 once CUPTI is on, and then owns settings->output_fd. Or returns -1 with *err filled,
 * having written nothing. */
int kt_recorder_attach(const struct kt_settings *settings, struct kt_error *err);

/* Ends the recording. This and the functions below wait for less than 2 s. */
void kt_recorder_detach(void);

/* The same, while the program's threads are held outside CUDA. Returns as soon as they may go on.
 */
void kt_recorder_leave(void);

/* Also true while it waits for a window. Fills `path` with the trace's. */
bool kt_recorder_is_recording(char path[PATH_MAX]);

/* The process is about to end. Safe in a signal handler. */
void kt_recorder_end(bool runs_exit_handlers);

/* Ends the trace in case an exec succeeds. If this returns true and the exec fails, call the
 * second. Both are safe in a signal handler, and after vfork. */
bool kt_recorder_before_exec(void);
void kt_recorder_after_exec(void);

/* Leaves CUPTI to another profiler, for good. `why` is copied. */
void kt_recorder_step_aside(const char *why);

#endif /* KT_RECORDER_H */
