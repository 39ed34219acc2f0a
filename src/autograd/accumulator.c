#include "autograd/accumulator.h"

#include "autograd/history.h"
#include "base/threads.h"

#include <wick/ops.h>

struct wk_accumulator {
    wk_object object;
    const wk_allocator *allocator;
    wk_mutex adding;
    wk_spinlock lock; // guards the fields below
    bool is_open;
    wk_tensor *grad;
};

static void destroy(wk_object *object) {
    wk_accumulator *accumulator = (wk_accumulator *)object;
    wk_mutex_destroy(&accumulator->adding);
    wk_release(accumulator->grad);
    wk_free(accumulator->allocator, accumulator, sizeof *accumulator);
}

wk_accumulator *wk_accumulator_new(wk_ctx *c) {
    wk_accumulator *accumulator = wk_allocate(c, sizeof *accumulator);
    if (!accumulator) return NULL;
    *accumulator = (wk_accumulator){.allocator = c->allocator, .adding = WK_MUTEX_INITIALIZER};
    wk_object_init(&accumulator->object, destroy);
    return accumulator;
}

void wk_accumulator_open(wk_accumulator *accumulator, bool is_open) {
    wk_lock(&accumulator->lock);
    accumulator->is_open = is_open;
    wk_unlock(&accumulator->lock);
}

wk_tensor *wk_accumulator_get(wk_ctx *c, wk_accumulator *accumulator) {
    if (!wk_scope_reserve(c, 1)) return NULL;
    wk_lock(&accumulator->lock);
    wk_tensor *grad = wk_retain(accumulator->grad);
    wk_unlock(&accumulator->lock);
    if (grad) wk_scope_push(c, &grad->object);
    return grad;
}

wk_tensor *wk_accumulator_peek(const wk_accumulator *accumulator) { return accumulator->grad; }

static void replace(wk_accumulator *accumulator, wk_tensor *grad, bool only_if_open) {
    wk_tensor *former = NULL;
    wk_lock(&accumulator->lock);
    if (accumulator->is_open || !only_if_open) {
        former = accumulator->grad;
        accumulator->grad = wk_retain(grad);
    }
    wk_unlock(&accumulator->lock);
    wk_release(former);
}

void wk_accumulator_set(wk_accumulator *accumulator, wk_tensor *grad) {
    replace(accumulator, grad, false);
}

static bool fills_own_memory(const wk_tensor *self) {
    const wk_storage *storage = self->storage;
    return wk_references_to(&self->object) == 1 && wk_references_to(&storage->object) == 1 &&
           !storage->read_only && storage->origin != WK_DATA_BORROWED && wk_is_dense(self) &&
           storage->size == (size_t)(wk_tensor_numel(self) * wk_item_size(self->dtype));
}

bool wk_is_unshared(const wk_tensor *self) {
    const wk_tensor *base = self->base;
    if (base && (wk_references_to(&base->object) > 1 || base->base || base->requires_grad))
        return false;
    return !self->requires_grad && fills_own_memory(self);
}

bool wk_may_overwrite(const wk_ctx *c, const wk_tensor *self) {
    if (!c->records) return wk_is_unshared(self);
    const wk_history *history = wk_history_of(self);
    if (self->base || (history && (wk_references_to(&history->object) > 1 || wk_is_leaf(self))))
        return false;
    return fills_own_memory(self);
}

/** As in PyTorch, a gradient gets its tensor's strides if those are dense, which keeps an
 *  optimiser's steps fast. */
static wk_tensor *first_gradient(wk_ctx *c, const wk_tensor_meta *meta, wk_tensor *grad,
                                 bool may_take) {
    wk_tensor layout;
    wk_shape shape = wk_shape_of(grad);
    wk_tensor_set_shape(&layout, &shape, meta->strides);
    if (!wk_is_dense(&layout)) wk_tensor_set_shape(&layout, &shape, NULL);
    for (int d = 0; d < shape.ndim; d++)
        may_take &= shape.sizes[d] == 1 || grad->strides[d] == layout.strides[d];
    if (!may_take)
        return wk_copy_(
            c,
            wk_tensor_new(c, meta->backend, meta->dtype, shape.ndim, shape.sizes, layout.strides),
            grad);
    wk_tensor *taken = wk_op_detach(c, grad);
    if (taken) wk_tensor_set_shape(taken, &shape, layout.strides);
    return taken;
}

bool wk_accumulator_add(wk_ctx *c, wk_accumulator *accumulator, const wk_tensor_meta *meta,
                        wk_tensor *grad, bool may_take) {
    // Wait as long work, which releases Python's GIL: the thread that holds the mutex may need that
    // to finish.
    if (!wk_mutex_try_lock(&accumulator->adding)) {
        wk_long_work_begin(c);
        wk_mutex_lock(&accumulator->adding);
        wk_long_work_end(c);
    }
    wk_lock(&accumulator->lock);
    const bool is_open = accumulator->is_open;
    wk_unlock(&accumulator->lock);

    wk_tensor *total = is_open ? wk_accumulator_get(c, accumulator) : NULL, *made = NULL;
    if (total && !wk_is_like(total, meta))
        wk_report(c, WK_ESHAPE,
                  "backward: a tensor's gradient so far, of shape %s in %s, no longer suits it",
                  wk_shape_text(total).chars, wk_dtype_name(total->dtype));
    else if (total && !c->records)
        wk_add_(c, total, grad);
    else if (is_open && wk_ready(c))
        made = total ? wk_add(c, total, grad) : first_gradient(c, meta, grad, may_take);
    if (made) replace(accumulator, made, true);
    wk_mutex_unlock(&accumulator->adding);
    return wk_ready(c);
}
