#ifndef KT_ROLE_H
#define KT_ROLE_H

#include <stdint.h>

/* What an API function does, as far as the analysis cares. A byte, since each call has one. */
enum kt_role : uint8_t {
    KT_ROLE_OTHER,
    KT_ROLE_LAUNCH,
    KT_ROLE_GRAPH_LAUNCH,
    KT_ROLE_ASYNC_COPY,
    KT_ROLE_BLOCKING_COPY,
    KT_ROLE_MEMSET,
    KT_ROLE_DEVICE_SYNC,
    KT_ROLE_STREAM_SYNC,
    KT_ROLE_EVENT_SYNC,
    KT_ROLE_EVENT_RECORD,
    KT_ROLE_EVENT_WAIT,
    KT_ROLE_HOST_FUNC,
    KT_ROLE_ALLOC,
    KT_ROLE_FREE,
    KT_ROLE_LOAD,
    KT_ROLE_COMPILE,
    KT_ROLE_INIT,
};

/* Knows the driver's, the runtime's and HIP's names, with any suffix. */
enum kt_role kt_role_of(const char *api);

static inline bool kt_role_enqueues_work(enum kt_role role)
{
    return role >= KT_ROLE_LAUNCH && role <= KT_ROLE_MEMSET;
}

static inline bool kt_role_launches(enum kt_role role)
{
    return role == KT_ROLE_LAUNCH || role == KT_ROLE_GRAPH_LAUNCH;
}

static inline bool kt_role_copies(enum kt_role role)
{
    return role == KT_ROLE_ASYNC_COPY || role == KT_ROLE_BLOCKING_COPY;
}

static inline bool kt_role_syncs(enum kt_role role)
{
    return role >= KT_ROLE_DEVICE_SYNC && role <= KT_ROLE_EVENT_SYNC;
}

/* Allocating, loading and the like: slow by nature, and under the driver's lock. */
static inline bool kt_role_is_heavy(enum kt_role role)
{
    return role >= KT_ROLE_ALLOC;
}

#endif /* KT_ROLE_H */
