#include "tensor/tensor.h"

#include "tensor/shape.h"

#include <string.h>

/** A chain of bases may be of any length, so it is released in a loop and not by recursion. */
void wk_destroy_tensor(wk_object *object) {
    for (wk_tensor *self = (wk_tensor *)object, *base; self; self = base) {
        wk_storage *storage = self->storage;
        wk_object *history = atomic_load_explicit(&self->history, memory_order_relaxed);
        base = self->base;
        if (WK_UNLIKELY(history)) wk_object_release(history);
        if (self->allocator) wk_free(self->allocator, self, sizeof *self);
        if (!base)
            wk_object_release(&storage->object);
        else if (atomic_fetch_sub_explicit(&base->object.references, 1, memory_order_acq_rel) > 1)
            break;
    }
}

WK_INLINE void init_tensor(wk_ctx *c, wk_tensor *self, wk_storage *storage, wk_dtype dtype) {
    wk_object_init(&self->object, wk_destroy_tensor);
    atomic_init(&self->history, NULL);
    atomic_init(&self->stamp, 0);
    self->storage = storage;
    self->base = NULL;
    self->allocator = NULL;
    self->dtype = dtype;
    self->is_number = self->follows_base = self->requires_grad = self->is_replaced = false;
    self->ndim = 0;
    self->offset = 0;
    wk_scope_push(c, &self->object);
}

/** Sets up the 0-d tensor in a new storage's block. The scope must have room for it. */
WK_INLINE wk_tensor *embedded_tensor_of(wk_ctx *c, wk_storage *storage, wk_dtype dtype) {
    if (!storage) return NULL;
    wk_tensor *self = (wk_tensor *)(storage + 1);
    init_tensor(c, self, storage, dtype);
    return self;
}

WK_INLINE void set_shape(wk_tensor *self, int ndim, const int64_t *sizes, const int64_t *strides) {
    self->ndim = ndim;
    int64_t row_major = 1;
    for (int d = ndim - 1; d >= 0; d--) {
        self->sizes[d] = sizes[d];
        self->strides[d] = strides ? strides[d] : row_major;
        row_major *= sizes[d] ? sizes[d] : 1;
    }
}

WK_INLINE bool count_bytes(wk_ctx *c, wk_dtype dtype, int ndim, const int64_t *sizes,
                           int64_t offset, int64_t *bytes) {
    int64_t count = wk_product(sizes, ndim);
    if (WK_LIKELY(!__builtin_add_overflow(count, count ? offset : 0, &count) &&
                  !__builtin_mul_overflow(count, wk_item_size(dtype), bytes)))
        return true;
    return wk_fail(c, WK_ESHAPE, "the size in bytes of shape %s in %s overflows",
                   wk_ints_text(sizes, (size_t)ndim).chars, wk_dtype_name(dtype));
}

wk_tensor *wk_tensor_new(wk_ctx *c, const wk_backend *backend, wk_dtype dtype, int ndim,
                         const int64_t *sizes, const int64_t *strides) {
    int64_t bytes = 0;
    if (!count_bytes(c, dtype, ndim, sizes, 0, &bytes) || !wk_scope_reserve(c, 1)) return NULL;
    wk_storage *storage = wk_storage_new(c, backend, (size_t)bytes, sizeof(wk_tensor));
    wk_tensor *self = embedded_tensor_of(c, storage, dtype);
    if (self) set_shape(self, ndim, sizes, strides);
    return self;
}

wk_tensor *wk_tensor_borrow(wk_ctx *c, const wk_backend *backend, wk_dtype dtype, void *data,
                            size_t size) {
    if (!wk_scope_reserve(c, 1)) return NULL;
    return embedded_tensor_of(c, wk_storage_borrow(c, backend, data, size, sizeof(wk_tensor)),
                              dtype);
}

WK_INLINE wk_tensor *new_header_on(wk_ctx *c, wk_storage *storage, wk_dtype dtype) {
    wk_tensor *self = wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *self) : NULL;
    if (!self) return NULL;
    init_tensor(c, self, storage, dtype);
    self->allocator = c->allocator;
    return self;
}

wk_tensor *wk_tensor_on(wk_ctx *c, wk_storage *storage, wk_dtype dtype) {
    wk_tensor *self = new_header_on(c, storage, dtype);
    if (self) wk_object_retain(&storage->object);
    return self;
}

void wk_set_base(wk_tensor *self, wk_tensor *base) {
    self->base = wk_retain(base);
    wk_object_release(&self->storage->object);
}

wk_tensor *wk_tensor_alias(wk_ctx *c, wk_tensor *self) {
    wk_tensor *view = new_header_on(c, self->storage, self->dtype);
    if (!view) return NULL;
    wk_tensor *base = wk_root_of(self);
    while (!c->is_grad_enabled && base->base) base = base->base;
    wk_object_retain(&base->object);
    view->base = base;
    view->follows_base = c->is_grad_enabled;
    view->ndim = self->ndim;
    view->offset = self->offset;
    memcpy(view->sizes, self->sizes, sizeof view->sizes);
    memcpy(view->strides, self->strides, sizeof view->strides);
    return view;
}

wk_tensor *wk_tensor_same(wk_ctx *c, wk_tensor *self) {
    if (!wk_scope_reserve(c, 1)) return NULL;
    wk_scope_push(c, wk_retain(self));
    return self;
}

void wk_tensor_set_shape(wk_tensor *self, const wk_shape *shape, const int64_t *strides) {
    set_shape(self, shape->ndim, shape->sizes, strides);
}

bool wk_tensor_reserve(wk_ctx *c, wk_tensor *self, const wk_shape *shape) {
    int64_t bytes = 0;
    return count_bytes(c, self->dtype, shape->ndim, shape->sizes, self->offset, &bytes) &&
           wk_storage_grow(c, self->storage, (size_t)bytes);
}

bool wk_tensor_resize(wk_ctx *c, wk_tensor *self, const wk_shape *shape, const int64_t *strides) {
    if (!wk_tensor_reserve(c, self, shape)) return false;
    wk_tensor_set_shape(self, shape, strides);
    return true;
}

bool wk_check_writable(wk_ctx *c, const wk_tensor *self) {
    if (WK_LIKELY(!self->storage->read_only)) return true;
    return wk_fail(c, WK_EVALUE, "cannot write to a read-only tensor; write to a clone of it");
}
