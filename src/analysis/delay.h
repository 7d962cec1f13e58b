#ifndef KT_DELAY_H
#define KT_DELAY_H

#include "analysis/state.h"

/* The ledger of delay: cuts the time from an operation's call to its start into causes. It fills in
 * the operation's delay and holds, and its idle time from the call on. `footprint` may be nullptr.
 */
void kt_delay_explain(struct kt_state *state, struct kt_call_state *call,
                      struct kt_stream_state *stream, const struct kt_footprint *footprint,
                      struct kt_operation *operation);

/* Makes later operations wait for this one. `call` may be nullptr. */
void kt_delay_occupy(struct kt_state *state, const struct kt_call_state *call,
                     struct kt_stream_state *stream, const struct kt_operation *operation);

#endif /* KT_DELAY_H */
