/** Views of the same bytes as another dtype. */
#include "ops/ops.h"

static bool check_last_dim(wk_ctx *c, const wk_tensor *self, wk_dtype dtype) {
    if (self->ndim && (self->strides[self->ndim - 1] == 1 || self->sizes[self->ndim - 1] <= 1))
        return true;
    return wk_fail(c, WK_ESHAPE, "viewing %s as %s needs a last dimension with a stride of 1",
                   wk_dtype_name(self->dtype), wk_dtype_name(dtype));
}

static wk_tensor *view_narrower(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    int64_t ratio = wk_item_size(self->dtype) / wk_item_size(dtype);
    int last = self->ndim - 1;
    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;
    for (int d = 0; d < last; d++) view->strides[d] = wk_scale_stride(self->strides[d], ratio);
    view->strides[last] = 1;
    view->offset = wk_scale_stride(self->offset, ratio);
    view->dtype = dtype;

    wk_shape shape;
    if (__builtin_mul_overflow(self->sizes[last], ratio, &view->sizes[last]))
        return wk_fail(c, WK_ESHAPE, "the size of the last dimension overflows");
    return wk_shape_from(c, &shape, view->sizes, (size_t)view->ndim) ? view : NULL;
}

static wk_tensor *view_wider(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    int64_t ratio = wk_item_size(dtype) / wk_item_size(self->dtype);
    int last = self->ndim - 1;
    bool divides = self->sizes[last] % ratio == 0 && self->offset % ratio == 0;
    for (int d = 0; d < last; d++) divides &= self->sizes[d] <= 1 || self->strides[d] % ratio == 0;
    if (!divides)
        return wk_fail(c, WK_ESHAPE,
                       "viewing %s as %s needs the last size, the other strides and the offset to "
                       "be multiples of %" PRId64 ", but they are %s, %s and %" PRId64,
                       wk_dtype_name(self->dtype), wk_dtype_name(dtype), ratio,
                       wk_shape_text(self).chars,
                       wk_ints_text(self->strides, (size_t)self->ndim).chars, self->offset);

    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;
    for (int d = 0; d < last; d++) view->strides[d] /= ratio;
    view->strides[last] = 1;
    view->sizes[last] /= ratio;
    view->offset /= ratio;
    view->dtype = dtype;
    return view;
}

wk_tensor *wk_op_view_dtype(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    if ((uintptr_t)self->storage->data % (uintptr_t)wk_item_size(wk_part_dtype(dtype)))
        return wk_fail(c, WK_EVALUE, "the memory is not aligned for %s; view a clone of it",
                       wk_dtype_name(dtype));
    if (wk_item_size(dtype) == wk_item_size(self->dtype)) {
        wk_tensor *view = wk_tensor_alias(c, self);
        if (view) view->dtype = dtype;
        return view;
    }
    if (!check_last_dim(c, self, dtype)) return NULL;
    return wk_item_size(dtype) > wk_item_size(self->dtype) ? view_wider(c, self, dtype)
                                                           : view_narrower(c, self, dtype);
}

static bool check_complex(wk_ctx *c, const wk_tensor *self) {
    if (wk_category_of(self->dtype) == WK_COMPLEX) return true;
    return wk_fail(c, WK_EDTYPE, "needs a complex tensor, not one of %s",
                   wk_dtype_name(self->dtype));
}

/** Part 0 is the real one, and 1 the imaginary. */
static wk_tensor *view_of_part(wk_ctx *c, wk_tensor *self, int part) {
    wk_tensor *view = check_complex(c, self) ? wk_tensor_alias(c, self) : NULL;
    if (!view) return NULL;
    for (int d = 0; d < self->ndim; d++) view->strides[d] = wk_scale_stride(self->strides[d], 2);
    view->offset = self->offset < INT64_MAX / 2 ? 2 * self->offset + part : 0;
    view->dtype = wk_part_dtype(self->dtype);
    return view;
}

wk_tensor *wk_op_real(wk_ctx *c, wk_tensor *self) {
    return wk_category_of(self->dtype) == WK_COMPLEX ? view_of_part(c, self, 0)
                                                     : wk_tensor_same(c, self);
}

wk_tensor *wk_op_imag(wk_ctx *c, wk_tensor *self) { return view_of_part(c, self, 1); }

wk_tensor *wk_op_view_as_real(wk_ctx *c, wk_tensor *self) {
    wk_tensor *column = check_complex(c, self) ? wk_op_unsqueeze(c, self, -1) : NULL;
    return column ? view_narrower(c, column, wk_part_dtype(self->dtype)) : NULL;
}

wk_tensor *wk_op_view_as_complex(wk_ctx *c, wk_tensor *self) {
    if (self->dtype != WK_FLOAT32 && self->dtype != WK_FLOAT64)
        return wk_fail(c, WK_EDTYPE, "needs float32 or float64, not %s",
                       wk_dtype_name(self->dtype));
    if (!self->ndim || self->sizes[self->ndim - 1] != 2)
        return wk_fail(c, WK_ESHAPE, "the last size of shape %s must be 2",
                       wk_shape_text(self).chars);
    wk_tensor *view = wk_op_view_dtype(c, self, wk_complex_dtype(self->dtype));
    if (view) wk_remove_dim(view, view->ndim - 1);
    return view;
}
