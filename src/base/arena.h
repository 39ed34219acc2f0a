/** Memory for many small things that are all freed together. */
#pragma once

#include "base/context.h"

/** Starts as {0}. */
typedef struct {
    struct wk_arena_block *newest;
    size_t used; // of the newest block
} wk_arena;

// These give NULL while an error is pending.

/** `count` zeroed items, aligned for a pointer or a double. Not NULL for a count of 0. */
void *wk_arena_allocate(wk_ctx *c, wk_arena *arena, size_t count, size_t size);
void *wk_arena_copy(wk_ctx *c, wk_arena *arena, const void *items, size_t count, size_t size);
char *wk_arena_text(wk_ctx *c, wk_arena *arena, const char *text);
WK_PRINTF(3, 4) char *wk_arena_format(wk_ctx *c, wk_arena *arena, const char *format, ...);

void wk_arena_free(const wk_allocator *allocator, wk_arena *arena);
