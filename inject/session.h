#ifndef KT_SESSION_H
#define KT_SESSION_H

/* ktrace's tenancy of CUPTI, which kt_cuda must hold. One session is open at a time. */

/* Starts CUPTI for a later recording. Unless it is nullptr, `on_window` is called when the program
 * calls cudaProfilerStart or cudaProfilerStop. Returns nullptr, or else why not. */
const char *kt_session_prepare(void (*on_window)(bool is_open));

/* `is_late` if the program has used CUDA already. On failure, requests a stop and leaves CUPTI as
 * it found it. */
void kt_session_open(bool is_late, bool times_whole_graphs);

/* The next five do nothing unless a session is open. */

/* Has CUPTI return the buffers whose operations have all finished; or, if it hoards them, all. */
void kt_session_flush(void);

/* Flushes only where that is safe, or else memory would grow. Operations in a buffer that is not
 * full may have no times yet. */
void kt_session_keep_up(void);

/* Has CUPTI return every buffer, which costs unfinished operations their times for good. */
void kt_session_force_flush(void);

/* Stops new records. Operations under way still get their times. */
void kt_session_disable(void);

/* Has CUPTI return every buffer, by force if need be. Any thread may call it. */
void kt_session_close(void);

/* Closes any session, and gives up the subscription that ktrace may keep between two. */
void kt_session_hand_over(void);

/* Whether a detach can shut CUPTI down, which alone ends its cost. If so, do not disable first. */
bool kt_session_can_shut_down(void);

/* Follows a close. Unless the session was disabled, shuts CUPTI down at the program's next call.
 * Otherwise ktrace stays subscribed, with its callbacks on: under other threads' calls,
 * unsubscribing can crash the program, and turning callbacks off leaves those threads with stale
 * ids for good. */
void kt_session_detach(void);

/* For when the program's threads are held outside CUDA. Shuts CUPTI down if it can, which closes
 * the session; or else disables it, and gives up the subscription. */
void kt_session_leave(bool is_gpu_idle);

/* False where CUPTI is known to give graph nodes the wrong correlation id. */
bool kt_session_joins_graph_nodes(void);

/* The handle of the copy of CUPTI that ktrace has attached to the driver, even if the session is
 * closed; or nullptr. Not even cuptiFinalize lets another copy attach. */
void *kt_session_attached_cupti(void);

#endif /* KT_SESSION_H */
