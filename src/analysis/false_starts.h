#ifndef KT_FALSE_STARTS_H
#define KT_FALSE_STARTS_H

#include "analysis/state.h"

/* Now and then CUPTI misses an operation's start, and gives in its place the time of its own
 * start-up, or one that is seconds old. Such an operation would keep the GPU busy for that long. */

/* Keeps back a copy of an operation that seems to start before its launch, and then returns true.
 * `call` may be nullptr. */
bool kt_false_starts_hold(struct kt_state *state, const struct kt_event *operation,
                          const struct kt_call_state *call);

/* Sweeps those that have ended by now, whose calls tell whether the start was false. */
void kt_false_starts_release(struct kt_state *state, int64_t now_ns);

#endif /* KT_FALSE_STARTS_H */
