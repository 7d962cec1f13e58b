#ifndef KT_SWEEP_H
#define KT_SWEEP_H

#include "analysis/state.h"

/* Takes the events in order of start. For a call, `call` is what kt_join_admit gave for it, whose
 * reference this takes over. For an operation it is its call, or nullptr. */
void kt_sweep_step(struct kt_state *state, const struct kt_event *event, struct kt_call_state *call,
                   bool has_false_start);

/* Takes an overhead ahead of its turn, while its call is under way. */
void kt_sweep_take_overhead(struct kt_state *state, const struct kt_event *event);

/* Ends all that is under way, and releases the state. */
void kt_sweep_finish(struct kt_state *state);

#endif /* KT_SWEEP_H */
