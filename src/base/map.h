#ifndef KT_MAP_H
#define KT_MAP_H

#include <stddef.h>
#include <stdint.h>

/* A hash map from a pair of numbers to a pointer that is not nullptr. It is flat, because the
 * analysis looks up a thread, a stream and more for every kernel. All zeros is an empty one. */
struct kt_map_slot {
    uint64_t scope, key;
    void *value;
};

struct kt_map {
    struct kt_map_slot *slots;
    size_t count, capacity;
};

/* Drawn at start-up, so that no file can be made to collide. */
extern uint64_t kt_map_seed;

static inline size_t kt_map_hash(uint64_t scope, uint64_t key)
{
    uint64_t hash = (key ^ kt_map_seed) * 0x9e3779b97f4a7c15U;
    return (hash ^ (hash >> 32) ^ scope) * 0xd6e8feb86659fd93U >> 32;
}

/* The slot that holds the key, or else the free one that would. */
static inline struct kt_map_slot *kt_map_probe(const struct kt_map *map, uint64_t scope,
                                               uint64_t key)
{
    size_t at = kt_map_hash(scope, key) & (map->capacity - 1);
    while (map->slots[at].value && (map->slots[at].key != key || map->slots[at].scope != scope))
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static inline void *kt_map_get(const struct kt_map *map, uint64_t scope, uint64_t key)
{
    return map->count ? kt_map_probe(map, scope, key)->value : nullptr;
}

/* Adds or replaces. False if memory ran out. */
bool kt_map_put(struct kt_map *map, uint64_t scope, uint64_t key, void *value);

void kt_map_remove(struct kt_map *map, uint64_t scope, uint64_t key);

/* Empties the map. `release`, which may be nullptr, gets each value, in no set order. */
void kt_map_clear(struct kt_map *map, void (*release)(void *value));

#endif /* KT_MAP_H */
