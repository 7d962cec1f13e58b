#ifndef KT_ARRAY_H
#define KT_ARRAY_H

#include <stddef.h>

#define KT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Negative, 0 or positive, as qsort wants. */
#define KT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A growing array. All zeros is an empty one; free `items` when done. Unlike utarray's, its
 * growth can fail without ending the program. */
#define KT_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items, zeroing new room. False if memory ran out. */
#define KT_RESERVE(array, wanted)                                                                  \
    ((wanted) <= (array).capacity ||                                                               \
     kt_array_grow(&(array).items, &(array).capacity, wanted, sizeof(typeof(*(array).items))))

#define KT_PUSH(array, ...)                                                                        \
    (KT_RESERVE(array, (array).count + 1) && ((array).items[(array).count++] = __VA_ARGS__, true))

bool kt_array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_bytes);

#endif /* KT_ARRAY_H */
