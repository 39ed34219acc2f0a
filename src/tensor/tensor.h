/** Tensors as the library sees them. Every function that makes one leaves it in the scope. */
#pragma once

#include "base/context.h"
#include "base/dtype.h"
#include "tensor/recorder.h"
#include "tensor/storage.h"

#include <wick/tensor.h>

/** Sizes are at least 0, and the product of those that are not 0 fits in an int64_t. */
typedef struct {
    int ndim;
    int64_t sizes[WK_MAX_DIMS];
} wk_shape;

struct wk_tensor {
    wk_object object;
    wk_storage *storage;           // retained, unless the tensor has a base, which keeps it
    wk_tensor *base;               // for a view: the tensor that its chain starts from, retained
    const wk_allocator *allocator; // NULL if this struct lies in its storage's block
    wk_object *_Atomic history;    // what autograd knows of it, retained; NULL for most
    wk_dtype dtype;
    bool is_number;         // made by wk_int or its kin, and so promotes as a Python number
    bool follows_base;      // a view whose gradient is a part of its base's
    bool requires_grad;     // unless it follows its base, which then says
    bool is_replaced;       // wk_with_data has made a tensor to take its place
    _Atomic uint32_t stamp; // 0 until a capture needs to know it again; its replacement inherits it
    int ndim;
    int64_t offset; // in elements, like the strides; none is negative
    int64_t sizes[WK_MAX_DIMS];
    int64_t strides[WK_MAX_DIMS];
};

void wk_destroy_tensor(wk_object *object);

/** An uninitialised tensor of a valid shape. `strides` has no gaps; NULL means row-major. */
wk_tensor *wk_tensor_new(wk_ctx *c, const wk_backend *backend, wk_dtype dtype, int ndim,
                         const int64_t *sizes, const int64_t *strides);

/** A 0-d tensor at the start of borrowed memory, for the caller to give a shape and a deleter. */
wk_tensor *wk_tensor_borrow(wk_ctx *c, const wk_backend *backend, wk_dtype dtype, void *data,
                            size_t size);

/** Gives a tensor that has no base one, on the same storage. */
void wk_set_base(wk_tensor *self, wk_tensor *base);

/** A view with the same sizes, strides and offset, for the caller to change. */
wk_tensor *wk_tensor_alias(wk_ctx *c, wk_tensor *self);

/** A 0-d tensor at the start of a storage, and a view of no other, for the caller to change. */
wk_tensor *wk_tensor_on(wk_ctx *c, wk_storage *storage, wk_dtype dtype);

/** The tensor that a write to this one changes the history of: its base, or else itself. */
WK_INLINE wk_tensor *wk_root_of(const wk_tensor *self) {
    bool follows =
        self->follows_base && wk_part_dtype(self->dtype) == wk_part_dtype(self->base->dtype);
    return follows ? self->base : (wk_tensor *)self;
}

/** Whether an operator that is given this tensor now would be recorded. It may be NULL. */
WK_INLINE bool wk_is_recorded(const wk_ctx *c, const wk_tensor *self) {
    return self && wk_root_of(self)->requires_grad && c->records;
}

/** `self` as a result: the scope gains a reference to it. */
wk_tensor *wk_tensor_same(wk_ctx *c, wk_tensor *self);

/** Gives a new tensor or view another shape that its memory holds. NULL strides are row-major. */
void wk_tensor_set_shape(wk_tensor *self, const wk_shape *shape, const int64_t *strides);

/** Grows a tensor's memory, if need be, so that wk_tensor_resize to that shape cannot fail. */
bool wk_tensor_reserve(wk_ctx *c, wk_tensor *self, const wk_shape *shape);

/** Gives a tensor another shape, with strides as for wk_tensor_new, and grows its memory to fit.
 *  Changes nothing on failure. */
bool wk_tensor_resize(wk_ctx *c, wk_tensor *self, const wk_shape *shape, const int64_t *strides);

/** Fails unless a public function can go on with this tensor. */
WK_INLINE bool wk_check_handle(wk_ctx *c, const wk_tensor *self, const char *caller) {
    if (!wk_ready(c)) return false;
    if (!self) wk_report(c, WK_ETYPE, "%s: the tensor is NULL", caller);
    return self != NULL;
}

/** How a public function that is no operator starts, unless it asks only for the layout. */
WK_INLINE bool wk_check_tensor(wk_ctx *c, const wk_tensor *self, const char *caller) {
    if (wk_ready(c)) wk_note_unrecorded_work(c);
    return wk_check_handle(c, self, caller);
}

/** Fails unless operators may write to it. */
bool wk_check_writable(wk_ctx *c, const wk_tensor *self);

WK_INLINE char *wk_tensor_data(const wk_tensor *self) {
    // In integers, because the offset of a tensor with no elements may lie anywhere.
    uintptr_t bytes = (uintptr_t)self->offset * (uintptr_t)wk_item_size(self->dtype);
    return (char *)((uintptr_t)self->storage->data + bytes);
}

WK_INLINE const wk_backend *wk_backend_of(const wk_tensor *self) { return self->storage->backend; }

WK_INLINE int64_t wk_product(const int64_t *sizes, int ndim) {
    int64_t product = 1;
    for (int d = 0; d < ndim; d++) product *= sizes[d];
    return product;
}

WK_INLINE int64_t wk_tensor_numel(const wk_tensor *self) {
    return wk_product(self->sizes, self->ndim);
}

WK_INLINE wk_text wk_shape_text(const wk_tensor *self) {
    return wk_ints_text(self->sizes, (size_t)self->ndim);
}
