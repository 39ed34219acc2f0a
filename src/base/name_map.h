/** A hash table from names to numbers, in an arena. */
#pragma once

#include "base/arena.h"

/** Starts as {0}. */
typedef struct {
    struct wk_name_slot *slots;
    size_t count, capacity;
} wk_name_map;

/** The number under a name, or -1. */
int64_t wk_name_map_find(const wk_name_map *map, const char *name);

/** Adds a name, which is not copied, or replaces its number. Numbers are at least 0. */
bool wk_name_map_set(wk_ctx *c, wk_arena *arena, wk_name_map *map, const char *name,
                     int64_t number);
