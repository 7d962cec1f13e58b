#ifndef KT_HISTORY_H
#define KT_HISTORY_H

#include "analysis/state.h"

/* What each thread has been doing, for as far back as an idle gap is open. */

/* Takes over the reference to `slow_call`, which may be nullptr. */
void kt_history_add(struct kt_state *state, struct kt_thread_state *thread, int64_t start_ns,
                    int64_t end_ns, enum kt_cause cause, struct kt_call_state *slow_call);

/* Notes that the thread's latest call has turned out to be slow. */
void kt_history_mark_slow(struct kt_thread_state *thread, struct kt_call_state *call);

/* Fills in an empty `idle` with what the thread did from the start of the GPU's open gap until
 * `until_ns`. */
void kt_history_account(struct kt_state *state, struct kt_thread_state *thread,
                        struct kt_device_state *device, int64_t until_ns, struct kt_idleness *idle);

/* If the call waited for the GPU until that gap began, it threw away the host's lead over it. */
void kt_history_note_drain(struct kt_device_state *device, const struct kt_call *call);

#endif /* KT_HISTORY_H */
