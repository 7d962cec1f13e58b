#ifndef KT_NESTING_H
#define KT_NESTING_H

#include "analysis/scope.h"
#include "base/heap.h"
#include "base/map.h"

/* Which ranges are open on each thread and in each process, and how long the GPU idles in them.
 * Start with only `trace` and the observer set. */
struct kt_nesting {
    const struct kt_trace *trace;
    struct kt_scopes scopes;
    struct kt_map threads, processes;
    KT_ARRAY(struct kt_nesting_thread *) all_threads; /* A map's order differs from run to run. */
    struct kt_heap closings; /* Of open ranges, as far as events have been admitted. */
    struct kt_heap edges;    /* The starts and ends that the sweep has yet to pass. */
    uint64_t serial;
    size_t open_count;
    bool ran_out_of_scopes;
};

/* These two take events in order of start. The first takes ranges, marks and labels. The second
 * takes a call, and the caller owns a reference to the result, which is nullptr outside all ranges.
 */
void kt_nesting_admit(struct kt_nesting *nesting, const struct kt_event *event);
struct kt_scope *kt_nesting_place(struct kt_nesting *nesting, const struct kt_call *call);

/* Takes every event again, some time after the above. */
void kt_nesting_sweep(struct kt_nesting *nesting, const struct kt_event *event);

/* For when all calls have been released. */
void kt_nesting_finish(struct kt_nesting *nesting);

#endif /* KT_NESTING_H */
