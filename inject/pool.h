#ifndef KT_POOL_H
#define KT_POOL_H

#include <stddef.h>

#include "requests.h"

/* Takes one of a fixed number of things that the worker gives back, and wakes it once a quarter are
 * gone. It is the lowest free one, so most are never touched. Returns `count` if there is none. */
static inline size_t kt_pool_take(atomic_bool *is_taken, size_t count)
{
    size_t i = 0;
    while (i < count && (is_taken[i] || atomic_exchange(&is_taken[i], true)))
        i++;
    if (i >= count / 4)
        kt_wake_worker();
    return i;
}

#endif /* KT_POOL_H */
