/** The references that a context holds on behalf of its caller. */
#include "base/context.h"

#include <stdalign.h>
#include <string.h>

bool wk_scope_grow(wk_ctx *c, size_t count) {
    if (count > SIZE_MAX / (4 * sizeof(wk_object *)) - c->scope_count)
        return wk_fail(c, WK_ENOMEM, "out of memory: cannot hold %zu more results", count);
    size_t capacity = 2 * (c->scope_count + count);
    wk_object **grown = wk_allocate(c, capacity * sizeof(wk_object *));
    if (!grown) return false;

    memcpy(grown, c->scope, c->scope_count * sizeof(wk_object *));
    if (c->scope != c->first_scope)
        wk_free(c->allocator, c->scope, c->scope_capacity * sizeof(wk_object *));
    c->scope = grown;
    c->scope_capacity = capacity;
    return true;
}

void wk_scope_drop(wk_ctx *c, size_t mark) {
    // Each entry leaves before it is released, in case a deleter comes back to this context.
    while (c->scope_count > mark) {
        wk_object *object = c->scope[--c->scope_count];
        if (object) wk_object_release(object);
    }
}

/** Moves the newest reference to `object` from `mark` on out of the scope, if there is one. */
static bool remove_reference(wk_ctx *c, size_t mark, const wk_object *object) {
    for (size_t i = c->scope_count; i > mark; i--) {
        if (c->scope[i - 1] != object) continue;
        c->scope[i - 1] = NULL;
        return true;
    }
    return false;
}

void wk_scope_keep(wk_ctx *c, size_t mark, void *const *kept, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (kept[i] && remove_reference(c, mark, kept[i])) {
            // Removing it left a hole. The entry at `mark` moves there, to make room.
            size_t hole = mark;
            while (c->scope[hole]) hole++;
            c->scope[hole] = c->scope[mark];
            c->scope[mark++] = kept[i];
        }
    wk_scope_drop(c, mark);
}

void *wk_scope_drop_but(wk_ctx *c, size_t mark, void *kept) {
    wk_scope_keep(c, mark, &kept, 1);
    return kept;
}

size_t wk_mark(wk_ctx *c) {
    if (!c) return 0;
    c->highest_mark = c->scope_count;
    return c->scope_count;
}

void wk_unwind(wk_ctx *c, size_t mark, void *const *keep, size_t keep_count) {
    if (!c || mark > c->scope_count) return;
    if (keep_count && !keep) {
        wk_report(c, WK_ETYPE, "wk_unwind: the list of %zu handles to keep is NULL", keep_count);
        return;
    }
    size_t dropped = c->scope_count - mark;
    if (keep_count > dropped && !wk_scope_reserve(c, keep_count - dropped)) return;

    // A kept handle may live only through a dropped one, such as a list, so it gets its own count.
    for (size_t i = 0; i < keep_count; i++) wk_retain(keep[i]);
    wk_scope_drop(c, mark);
    c->highest_mark = mark;
    for (size_t i = 0; i < keep_count; i++)
        if (keep[i]) wk_scope_push(c, keep[i]);
}

void *wk_claim(wk_ctx *c, void *handle) {
    if (!handle) return NULL;
    if (!c || !remove_reference(c, 0, handle)) return wk_retain(handle);
    while (c->scope_count > c->highest_mark && !c->scope[c->scope_count - 1]) c->scope_count--;
    return handle;
}

void *wk_retain(void *handle) {
    if (handle) wk_object_retain(handle);
    return handle;
}

void wk_release(void *handle) {
    if (handle) wk_object_release(handle);
}

typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    size_t size;
    alignas(max_align_t) char bytes[];
} scratch;

static void free_scratch(wk_object *object) {
    scratch *block = (scratch *)object;
    wk_free(block->allocator, block, block->size);
}

void *wk_scratch(wk_ctx *c, size_t size) {
    if (size > PTRDIFF_MAX)
        return wk_fail(c, WK_ENOMEM, "out of memory: cannot allocate %zu bytes", size);
    scratch *block = wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *block + size) : NULL;
    if (!block) return NULL;
    wk_object_init(&block->object, free_scratch);
    block->allocator = c->allocator;
    block->size = sizeof *block + size;
    wk_scope_push(c, &block->object);
    return block->bytes;
}
