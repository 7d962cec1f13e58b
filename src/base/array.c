#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool kt_array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_bytes)
{
    size_t grown = *capacity + *capacity / 2 + 4;
    if (grown < wanted)
        grown = wanted;
    char *items;
    memcpy(&items, items_pointer, sizeof items);
    /* The tracer must load with a glibc that has no reallocarray. */
    items = grown <= SIZE_MAX / item_bytes ? realloc(items, grown * item_bytes) : nullptr;
    if (!items)
        return false;
    memset(items + *capacity * item_bytes, 0, (grown - *capacity) * item_bytes);
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}
