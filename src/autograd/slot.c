#include "autograd/slot.h"

#include "autograd/history.h"

#include <pthread.h>
#include <wick/ops.h>

struct wk_slot {
    wk_object object;
    const wk_allocator *allocator;
    pthread_mutex_t adding;
    wk_spinlock lock; // for what follows
    bool is_open;
    wk_tensor *grad;
};

static void destroy(wk_object *object) {
    wk_slot *slot = (wk_slot *)object;
    pthread_mutex_destroy(&slot->adding);
    wk_release(slot->grad);
    wk_free(slot->allocator, slot, sizeof *slot);
}

wk_slot *wk_slot_new(wk_ctx *c) {
    wk_slot *slot = wk_allocate(c, sizeof *slot);
    if (!slot) return NULL;
    *slot = (wk_slot){.allocator = c->allocator, .adding = PTHREAD_MUTEX_INITIALIZER};
    wk_object_init(&slot->object, destroy);
    return slot;
}

void wk_slot_open(wk_slot *slot, bool is_open) {
    wk_lock(&slot->lock);
    slot->is_open = is_open;
    wk_unlock(&slot->lock);
}

wk_tensor *wk_slot_get(wk_ctx *c, wk_slot *slot) {
    if (!wk_scope_reserve(c, 1)) return NULL;
    wk_lock(&slot->lock);
    wk_tensor *grad = wk_retain(slot->grad);
    wk_unlock(&slot->lock);
    if (grad) wk_scope_push(c, &grad->object);
    return grad;
}

wk_tensor *wk_slot_peek(const wk_slot *slot) { return slot->grad; }

static void replace(wk_slot *slot, wk_tensor *grad, bool only_if_open) {
    wk_tensor *former = NULL;
    wk_lock(&slot->lock);
    if (slot->is_open || !only_if_open) {
        former = slot->grad;
        slot->grad = wk_retain(grad);
    }
    wk_unlock(&slot->lock);
    wk_release(former);
}

void wk_slot_set(wk_slot *slot, wk_tensor *grad) { replace(slot, grad, false); }

static bool fills_own_memory(const wk_tensor *self) {
    const wk_storage *storage = self->storage;
    return wk_references_to(&self->object) == 1 &&
           wk_references_to(&storage->object) == (self->base ? 2 : 1) && !storage->read_only &&
           storage->origin != WK_DATA_BORROWED && wk_is_dense(self) &&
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

/** As in PyTorch, a gradient lies as its tensor does, if that is dense, so that steps are fast. */
static wk_tensor *first_gradient(wk_ctx *c, const wk_form *form, wk_tensor *grad, bool may_take) {
    wk_tensor layout;
    wk_shape shape = wk_shape_of(grad);
    wk_tensor_set_shape(&layout, &shape, form->strides);
    if (!wk_is_dense(&layout)) wk_tensor_set_shape(&layout, &shape, NULL);
    for (int d = 0; d < shape.ndim; d++)
        may_take &= shape.sizes[d] == 1 || grad->strides[d] == layout.strides[d];
    if (!may_take)
        return wk_copy_(
            c,
            wk_tensor_new(c, form->backend, form->dtype, shape.ndim, shape.sizes, layout.strides),
            grad);
    wk_tensor *taken = wk_op_detach(c, grad);
    if (taken) wk_tensor_set_shape(taken, &shape, layout.strides);
    return taken;
}

bool wk_slot_add(wk_ctx *c, wk_slot *slot, const wk_form *form, wk_tensor *grad, bool may_take) {
    // The thread that is adding may need an interpreter's lock, which this one holds, to finish.
    if (pthread_mutex_trylock(&slot->adding)) {
        wk_long_work_begin(c);
        pthread_mutex_lock(&slot->adding);
        wk_long_work_end(c);
    }
    wk_lock(&slot->lock);
    const bool is_open = slot->is_open;
    wk_unlock(&slot->lock);

    wk_tensor *total = is_open ? wk_slot_get(c, slot) : NULL, *made = NULL;
    if (total && !wk_is_like(total, form))
        wk_report(c, WK_ESHAPE,
                  "backward: a tensor's gradient so far, of shape %s in %s, no longer suits it",
                  wk_shape_text(total).chars, wk_dtype_name(total->dtype));
    else if (total && !c->records)
        wk_add_(c, total, grad);
    else if (is_open && wk_ready(c))
        made = total ? wk_add(c, total, grad) : first_gradient(c, form, grad, may_take);
    if (made) replace(slot, made, true);
    pthread_mutex_unlock(&slot->adding);
    return wk_ready(c);
}
