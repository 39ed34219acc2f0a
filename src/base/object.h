/** The counted header that every handle starts with. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <wick/context.h>

typedef struct wk_object wk_object;

struct wk_object {
    atomic_size_t references;
    void (*destroy)(wk_object *object);
};

WK_INLINE void wk_object_init(wk_object *object, void (*destroy)(wk_object *)) {
    atomic_init(&object->references, 1);
    object->destroy = destroy;
}

WK_INLINE size_t wk_references_to(const wk_object *object) {
    return atomic_load_explicit(&object->references, memory_order_acquire);
}

WK_INLINE void wk_object_retain(wk_object *object) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

WK_INLINE void wk_object_release(wk_object *object) {
    // A sole owner races with no one, and skips the locked instruction.
    if (atomic_load_explicit(&object->references, memory_order_acquire) == 1 ||
        atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1)
        object->destroy(object);
}
