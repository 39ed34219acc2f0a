/** Making and freeing a context, its memory and its settings. */
#include "base/context.h"

#include "base/allocator.h"
#include "base/dtype.h"
#include "base/pool.h"

#include <stdalign.h>
#include <stdlib.h>
#include <wick/runtime.h>

const char *wk_version(void) { return WK_VERSION; }

wk_ctx *wk_ctx_new(const wk_allocator *allocator) {
    if (!allocator) allocator = &wk_caching_allocator;
    if (!allocator->allocate || !allocator->release) return NULL;
    wk_ctx *c = allocator->allocate(allocator->state, sizeof *c, alignof(max_align_t));
    if (!c) return NULL;

    *c = (wk_ctx){.allocator = allocator,
                  .scope = c->first_scope,
                  .scope_capacity = WK_FIRST_SCOPE_CAPACITY,
                  .is_grad_enabled = true,
                  .records = true,
                  .threads = wk_pool_default_threads(),
                  .default_dtype = WK_FLOAT32};
    return c;
}

void wk_ctx_free(wk_ctx *c) {
    if (!c) return;
    wk_scope_drop(c, 0);
    wk_release(c->default_generator);
    wk_release(c->profiler);
    if (c->scope != c->first_scope)
        wk_free(c->allocator, c->scope, c->scope_capacity * sizeof(wk_object *));
    wk_free(c->allocator, c, sizeof *c);
}

static void *allocate(wk_ctx *c, size_t size, size_t alignment) {
    void *block = c->allocator->allocate(c->allocator->state, size ? size : 1, alignment);
    if (WK_LIKELY(block)) return block;
    return wk_fail(c, WK_ENOMEM, "out of memory: cannot allocate %zu bytes", size);
}

static void release(const wk_allocator *allocator, void *block, size_t size, size_t alignment) {
    if (block) allocator->release(allocator->state, block, size ? size : 1, alignment);
}

/** Whether the allocator would only pass it on to malloc, as it does a small result's one block. */
WK_INLINE bool is_for_malloc(const wk_allocator *allocator, size_t size) {
    return allocator == &wk_caching_allocator && size <= WK_MAX_UNCACHED_BYTES;
}

void *wk_allocate(wk_ctx *c, size_t size) {
    void *block = is_for_malloc(c->allocator, size) ? malloc(size) : NULL;
    return block ? block : allocate(c, size, alignof(max_align_t));
}

void wk_free(const wk_allocator *allocator, void *block, size_t size) {
    if (is_for_malloc(allocator, size))
        free(block);
    else
        release(allocator, block, size, alignof(max_align_t));
}

void *wk_allocate_aligned(wk_ctx *c, size_t size) { return allocate(c, size, WK_CACHE_LINE); }

void wk_free_aligned(const wk_allocator *allocator, void *block, size_t size) {
    release(allocator, block, size, WK_CACHE_LINE);
}

void wk_set_threads(wk_ctx *c, int64_t threads) {
    if (!wk_ready(c)) return;
    if (threads >= 1 && threads <= WK_MAX_THREADS)
        c->threads = (int32_t)threads;
    else
        wk_report(c, WK_EVALUE, "the number of threads must be from 1 to %d, not %" PRId64,
                  WK_MAX_THREADS, threads);
}

int32_t wk_threads(const wk_ctx *c) { return c ? c->threads : 0; }

void wk_set_default_dtype(wk_ctx *c, wk_dtype dtype) {
    if (!wk_ready(c)) return;
    if (wk_dtype_is_float(dtype))
        c->default_dtype = dtype;
    else
        wk_report(c, WK_ETYPE, "the default dtype must be a floating-point one, not %s",
                  wk_is_dtype(dtype) ? wk_dtype_name(dtype) : "an unknown value");
}

wk_dtype wk_default_dtype(const wk_ctx *c) { return c ? c->default_dtype : WK_NO_DTYPE; }

/** Taking a callback away works under an error too, since its state may be about to be freed. */
static bool may_set(const wk_ctx *c, bool has_callback) {
    return has_callback ? wk_ready(c) : c != NULL;
}

void wk_set_warning_handler(wk_ctx *c, void (*handler)(void *state, const char *message),
                            void *state) {
    if (!may_set(c, handler != NULL)) return;
    c->warn = handler;
    c->warn_state = state;
}

void wk_set_long_work_hooks(wk_ctx *c, void (*before)(void *state), void (*after)(void *state),
                            void *state) {
    if (!may_set(c, before || after)) return;
    if (!before != !after) {
        wk_report(c, WK_ETYPE, "long work needs both hooks or neither");
        return;
    }
    c->before_long_work = before;
    c->after_long_work = after;
    c->long_work_state = state;
}
