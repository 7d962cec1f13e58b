#include "analysis/false_starts.h"

#include <string.h>

#include "analysis/join.h"
#include "analysis/must.h"
#include "analysis/sweep.h"

enum { MOST_HELD = 1024, LEAST_FALSE_LEAD_NS = 10000000 };

/* Skewed clocks would move the end too. */
static bool starts_long_before(const struct kt_event *operation, const struct kt_call *call)
{
    return call->start_ns - operation->start_ns > LEAST_FALSE_LEAD_NS &&
           operation->end_ns > call->start_ns - KT_CLOCK_SLACK_NS;
}

/* Holding back a kernel whose call is merely lost would sweep it out of turn. So once a process has
 * run anything, only its graphs' nodes are suspected, as only they were seen to have this fault. */
static bool may_await_call(struct kt_state *state, const struct kt_event *operation)
{
    const struct kt_process_state *process = kt_state_process(state, operation->process);
    return operation->correlation > process->newest_correlation &&
           (operation->graph != KT_UNKNOWN || !process->devices.count);
}

bool kt_false_starts_hold(struct kt_state *state, const struct kt_event *operation,
                          const struct kt_call_state *call)
{
    if (operation->end_ns - operation->start_ns <= LEAST_FALSE_LEAD_NS)
        return false;
    const char *recorder = state->trace->processes[operation->process].recorder;
    bool is_suspect =
        call ? starts_long_before(operation, &call->call) : may_await_call(state, operation);
    if (!is_suspect || state->false_starts.entries.count == MOST_HELD || !recorder ||
        strcmp(recorder, "ktrace") != 0)
        return false;
    struct kt_event *copy = KT_NEW(struct kt_event);
    *copy = *operation;
    kt_must(kt_heap_push(&state->false_starts,
                         (struct kt_heap_entry){copy->end_ns, 0, copy->correlation, copy}));
    return true;
}

void kt_false_starts_release(struct kt_state *state, int64_t now_ns)
{
    for (const struct kt_heap_entry *top;
         (top = kt_heap_top(&state->false_starts)) && top->key <= now_ns;) {
        struct kt_event *operation = top->item;
        kt_heap_pop(&state->false_starts);
        struct kt_call_state *call = kt_join_find(state, operation);
        bool is_false = call && starts_long_before(operation, &call->call);
        if (is_false)
            operation->start_ns = operation->end_ns;
        kt_sweep_step(state, operation, call, is_false);
        free(operation);
    }
}
