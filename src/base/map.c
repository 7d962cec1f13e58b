#include "base/map.h"

#include <stdlib.h>
#include <sys/random.h>

uint64_t kt_map_seed;

[[gnu::constructor]] static void draw_seed(void)
{
    if (getrandom(&kt_map_seed, sizeof kt_map_seed, GRND_NONBLOCK) < 0)
        kt_map_seed = 0;
}

static bool grow(struct kt_map *map)
{
    struct kt_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *kt_map_probe(&grown, map->slots[i].scope, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool kt_map_put(struct kt_map *map, uint64_t scope, uint64_t key, void *value)
{
    if (2 * (map->count + 1) > map->capacity && !grow(map))
        return false;
    struct kt_map_slot *slot = kt_map_probe(map, scope, key);
    map->count += !slot->value;
    *slot = (struct kt_map_slot){scope, key, value};
    return true;
}

void kt_map_remove(struct kt_map *map, uint64_t scope, uint64_t key)
{
    struct kt_map_slot *slots = map->slots;
    size_t mask = map->capacity - 1;
    size_t hole = map->count ? (size_t)(kt_map_probe(map, scope, key) - slots) : 0;
    if (!map->count || !slots[hole].value)
        return;
    /* Later entries move up into the hole, unless that would put them before their home. */
    for (size_t at = (hole + 1) & mask; slots[at].value; at = (at + 1) & mask) {
        size_t home = kt_map_hash(slots[at].scope, slots[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].value = nullptr;
    map->count--;
}

void kt_map_clear(struct kt_map *map, void (*release)(void *value))
{
    for (size_t i = 0; release && i < map->capacity; i++)
        if (map->slots[i].value)
            release(map->slots[i].value);
    free(map->slots);
    *map = (struct kt_map){};
}
