#include "base/name_map.h"

#include <string.h>

enum { FIRST_CAPACITY = 16 };

struct wk_name_slot {
    const char *name;
    int64_t number;
};

/** The slot that holds the name, or the empty one where it belongs. */
static struct wk_name_slot *slot_for(const wk_name_map *map, const char *name) {
    // The table's address is the seed, so a file cannot hold names that always collide.
    uint64_t hash = (uintptr_t)map->slots;
    for (const char *at = name; *at; at++) {
        hash = (hash ^ (unsigned char)*at) * 0x9e3779b97f4a7c15; // 2^64 over the golden ratio
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        struct wk_name_slot *slot = &map->slots[hash & (map->capacity - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0) return slot;
    }
}

int64_t wk_name_map_find(const wk_name_map *map, const char *name) {
    const struct wk_name_slot *slot = map->count ? slot_for(map, name) : NULL;
    return slot && slot->name ? slot->number : -1;
}

static bool grow(wk_ctx *c, wk_arena *arena, wk_name_map *map) {
    wk_name_map grown = {NULL, map->count, map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    grown.slots = wk_arena_allocate(c, arena, grown.capacity, sizeof *grown.slots);
    if (!grown.slots) return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].name) *slot_for(&grown, map->slots[i].name) = map->slots[i];
    *map = grown;
    return true;
}

bool wk_name_map_set(wk_ctx *c, wk_arena *arena, wk_name_map *map, const char *name,
                     int64_t number) {
    if (!wk_ready(c) || (2 * map->count >= map->capacity && !grow(c, arena, map))) return false;
    struct wk_name_slot *slot = slot_for(map, name);
    map->count += !slot->name;
    *slot = (struct wk_name_slot){name, number};
    return true;
}
