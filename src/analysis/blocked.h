#ifndef KT_BLOCKED_H
#define KT_BLOCKED_H

#include "analysis/state.h"

/* The ledger of blocked time: which calls were slow, and why. */

/* Learns what the API ordinarily costs from a call that is over. */
void kt_blocked_learn(struct kt_state *state, const struct kt_call_state *call);

bool kt_blocked_is_slow(struct kt_state *state, const struct kt_call_state *call);

/* Starts to collect evidence on a call. `before` is its thread's call before it, or nullptr. */
void kt_blocked_suspect(struct kt_state *state, struct kt_call_state *call,
                        struct kt_call_state *before);

/* Notes an overhead of that kind in a suspected call. */
void kt_blocked_note_overhead(struct kt_call_state *call, enum kt_overhead_kind kind,
                              int64_t start_ns, int64_t end_ns);

/* For when the sweep reaches the end of a suspected call. */
void kt_blocked_witness_end(struct kt_state *state, struct kt_call_state *call);

/* Decides what blocked a call, if that is still open, and tells the observer. `first` is its first
 * operation, with its depth but not yet its delay, or nullptr if there is none so far. */
void kt_blocked_settle(struct kt_state *state, struct kt_call_state *call,
                       const struct kt_operation *first);

/* Takes every operation, after its call is settled. */
void kt_blocked_note_local_memory(struct kt_device_state *device,
                                  const struct kt_operation *kernel);

/* The cause that an overhead event is evidence for; KT_CAUSES if none. */
enum kt_cause kt_blocked_cause_of(uint32_t overhead);

#endif /* KT_BLOCKED_H */
