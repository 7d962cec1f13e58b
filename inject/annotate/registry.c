#include "registry.h"

#include <stdatomic.h>
#include <string.h>

#include "text.h"

enum { TEXT_BYTES = 8 << 20, PLACES = 1 << 19, MOST_PROBES = 64 };

static const char no_room[] = "(too many registered names)";

static char texts[TEXT_BYTES];
static _Atomic size_t used;
static _Atomic uint32_t places[PLACES]; /* A hash table of 1 more than offsets into `texts`. */

/* Returns what to put in a place, or 0 if there is no room. */
static uint32_t copy(const char *text)
{
    size_t size = strlen(text) + 1, offset = atomic_fetch_add(&used, size);
    if (offset + size > TEXT_BYTES)
        return 0;
    memcpy(texts + offset, text, size);
    return (uint32_t)offset + 1;
}

const char *kt_registry_add(const char *text)
{
    uint64_t hash = kt_hash_text(text, 0);
    uint32_t own = 0;
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        _Atomic uint32_t *place = &places[(hash + probe) % PLACES];
        uint32_t found = *place;
        if (!found && !own && !(own = copy(text)))
            break;
        if (!found && atomic_compare_exchange_strong(place, &found, own))
            return texts + own - 1;
        if (strcmp(texts + found - 1, text) == 0)
            return texts + found - 1;
    }
    return no_room;
}

bool kt_registry_has(const void *handle)
{
    return (uintptr_t)handle - (uintptr_t)texts < TEXT_BYTES || handle == no_room;
}
