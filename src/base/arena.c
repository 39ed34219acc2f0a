#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Blocks double from the least size to the greatest, so little is wasted at any scale.
enum { ALIGNMENT = 8, MIN_BLOCK_BYTES = 2 << 10, MAX_BLOCK_BYTES = 256 << 10 };

struct wk_arena_block {
    struct wk_arena_block *older;
    size_t capacity;
    char bytes[];
};

static bool add_block(wk_ctx *c, wk_arena *arena, size_t bytes) {
    size_t capacity = arena->newest ? 2 * arena->newest->capacity : MIN_BLOCK_BYTES;
    if (capacity > MAX_BLOCK_BYTES) capacity = MAX_BLOCK_BYTES;
    if (capacity < bytes) capacity = bytes;
    struct wk_arena_block *block = wk_allocate(c, sizeof *block + capacity);
    if (!block) return false;
    *block = (struct wk_arena_block){arena->newest, capacity};
    *arena = (wk_arena){block, 0};
    return true;
}

void *wk_arena_allocate(wk_ctx *c, wk_arena *arena, size_t count, size_t size) {
    if (!wk_ready(c)) return NULL;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        return wk_fail(c, WK_ENOMEM, "out of memory: cannot allocate %zu items", count);
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    const bool fits = arena->newest && bytes <= arena->newest->capacity - arena->used;
    if (!fits && !add_block(c, arena, bytes)) return NULL;
    void *items = arena->newest->bytes + arena->used;
    arena->used += bytes;
    return memset(items, 0, bytes);
}

void *wk_arena_copy(wk_ctx *c, wk_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = wk_arena_allocate(c, arena, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *wk_arena_text(wk_ctx *c, wk_arena *arena, const char *text) {
    return wk_ready(c) ? wk_arena_copy(c, arena, text, strlen(text) + 1, 1) : NULL;
}

char *wk_arena_format(wk_ctx *c, wk_arena *arena, const char *format, ...) {
    if (!wk_ready(c)) return NULL;
    va_list args;
    va_start(args, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = wk_arena_allocate(c, arena, size, 1);
    va_start(args, format);
    if (text) vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void wk_arena_free(const wk_allocator *allocator, wk_arena *arena) {
    while (arena->newest) {
        struct wk_arena_block *block = arena->newest;
        arena->newest = block->older;
        wk_free(allocator, block, sizeof *block + block->capacity);
    }
}
