#ifndef KT_JOIN_H
#define KT_JOIN_H

#include "analysis/state.h"

/* Keeps calls until their operations have come, within a bound. */

/* The caller owns a reference to the result. nullptr if the event only repeats an enclosing call.
 */
struct kt_call_state *kt_join_admit(struct kt_state *state, const struct kt_event *event);

struct kt_call_state *kt_join_find(const struct kt_state *state, const struct kt_event *event);

/* Starts to bring into the cache what an operation will need of its call: the first step for one
 * event, and each further step for one that had the step before a while ago. */
void kt_join_fetch(const struct kt_state *state, const struct kt_event *first,
                   const struct kt_event *second, const struct kt_event *third);

/* Notes that the call's work has come. */
void kt_join_match(struct kt_state *state, struct kt_call_state *call);

/* Notes a call or an operation that the tracer declared open. */
void kt_join_declare_open(struct kt_state *state, const struct kt_event *event);

/* Reports what never ended, and lets go of all calls. */
void kt_join_finish(struct kt_state *state);

/* Whether a call that began before this time has not had its first operation yet. */
bool kt_join_awaits_work_from_before(const struct kt_state *state, int64_t time_ns);

#endif /* KT_JOIN_H */
