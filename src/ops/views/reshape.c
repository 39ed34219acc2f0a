/** Views that keep the elements in their order and change the shape. */
#include "ops/ops.h"

/** A shape of `count` elements from sizes of which one may be -1. */
static bool infer_shape(wk_ctx *c, wk_ints sizes, int64_t count, wk_shape *shape) {
    if (!wk_check_ndim(c, sizes.count)) return false;
    int unknown = -1;
    int64_t known[WK_MAX_DIMS];
    for (int d = 0; d < (int)sizes.count; d++) {
        if (sizes.items[d] < -1 || (sizes.items[d] == -1 && unknown >= 0))
            return wk_fail(c, WK_ESHAPE, "shape %s is invalid: one size may be -1, and none lower",
                           wk_ints_text(sizes.items, sizes.count).chars);
        if (sizes.items[d] == -1) unknown = d;
        known[d] = sizes.items[d] == -1 ? 1 : sizes.items[d];
    }
    if (!wk_shape_from(c, shape, known, sizes.count)) return false;

    int64_t product = wk_product(shape->sizes, shape->ndim);
    if (unknown >= 0 && product == 0 && count == 0)
        return wk_fail(c, WK_ESHAPE,
                       "the -1 in shape %s could be any size, as there are no elements",
                       wk_ints_text(sizes.items, sizes.count).chars);
    if (unknown < 0 ? product != count : product == 0 || count % product)
        return wk_fail(c, WK_ESHAPE, "shape %s is invalid for %" PRId64 " elements",
                       wk_ints_text(sizes.items, sizes.count).chars, count);
    if (unknown >= 0) shape->sizes[unknown] = count / product;
    return true;
}

/** Strides that show self's elements, in order, in a shape of as many. False if there are none.
 *
 *  Neighbouring dimensions that continue one another form a run, which is evenly spaced. A run can
 *  be cut up in any way, but no new dimension can span two. */
static bool strides_for_view(const wk_tensor *self, const wk_shape *shape, int64_t *strides) {
    int next = shape->ndim - 1;
    for (int d = self->ndim - 1; d >= 0;) {
        int64_t spacing = self->strides[d], length = self->sizes[d];
        for (d--; d >= 0; d--) {
            if (self->sizes[d] != 1 && self->strides[d] != wk_scale_stride(spacing, length)) break;
            length *= self->sizes[d];
        }
        int64_t covered = 1;
        for (; next >= 0 && (covered < length || shape->sizes[next] == 1); next--) {
            strides[next] = wk_scale_stride(spacing, covered);
            covered *= shape->sizes[next];
        }
        if (covered != length) return false;
    }
    return true;
}

/** NULL with no error where the strides do not allow it. */
static wk_tensor *try_view(wk_ctx *c, wk_tensor *self, const wk_shape *shape) {
    int64_t strides[WK_MAX_DIMS];
    bool row_major = wk_is_row_major(self);
    if (!row_major && !strides_for_view(self, shape, strides)) return NULL;
    wk_tensor *view = wk_tensor_alias(c, self);
    if (view) wk_tensor_set_shape(view, shape, row_major ? NULL : strides);
    return view;
}

wk_tensor *wk_op_view(wk_ctx *c, wk_tensor *self, wk_ints size) {
    wk_shape shape;
    if (!infer_shape(c, size, wk_tensor_numel(self), &shape)) return NULL;
    wk_tensor *view = try_view(c, self, &shape);
    if (view || !wk_ready(c)) return view;
    return wk_fail(c, WK_ESHAPE,
                   "a tensor of shape %s and strides %s cannot be viewed as %s; use reshape",
                   wk_shape_text(self).chars, wk_ints_text(self->strides, (size_t)self->ndim).chars,
                   wk_ints_text(size.items, size.count).chars);
}

wk_tensor *wk_op_reshape(wk_ctx *c, wk_tensor *self, wk_ints shape) {
    wk_shape inferred;
    if (!infer_shape(c, shape, wk_tensor_numel(self), &inferred)) return NULL;
    wk_tensor *view = try_view(c, self, &inferred);
    if (view || !wk_ready(c)) return view;
    wk_tensor *copy = wk_op_clone(c, self, WK_CONTIGUOUS_FORMAT);
    if (copy) wk_tensor_set_shape(copy, &inferred, NULL);
    return copy;
}

wk_tensor *wk_op_flatten(wk_ctx *c, wk_tensor *self, int64_t start_dim, int64_t end_dim) {
    if (!wk_wrap_dim(c, self->ndim, &start_dim) || !wk_wrap_dim(c, self->ndim, &end_dim))
        return NULL;
    if (start_dim > end_dim)
        return wk_fail(c, WK_EVALUE, "start_dim %" PRId64 " comes after end_dim %" PRId64,
                       start_dim, end_dim);
    if (self->ndim == 0) return wk_op_reshape(c, self, (wk_ints){WK_LIST(1)});
    if (start_dim == end_dim) return wk_tensor_same(c, self);

    int64_t sizes[WK_MAX_DIMS] = {0};
    size_t count = 0;
    for (int d = 0; d < self->ndim; d++) {
        if (d > start_dim && d <= end_dim)
            sizes[count - 1] *= self->sizes[d];
        else
            sizes[count++] = self->sizes[d];
    }
    return wk_op_reshape(c, self, (wk_ints){sizes, count});
}

wk_tensor *wk_op_unflatten(wk_ctx *c, wk_tensor *self, int64_t dim, wk_ints sizes) {
    if (!sizes.count) return wk_fail(c, WK_ESHAPE, "the list of sizes is empty");
    if (!wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    if (!self->ndim) return wk_fail(c, WK_ESHAPE, "a 0-d tensor has no dimension to split");
    wk_shape parts;
    if (!infer_shape(c, sizes, self->sizes[dim], &parts)) return NULL;

    int64_t all[2 * WK_MAX_DIMS];
    size_t count = 0;
    for (int d = 0; d < self->ndim; d++) {
        if (d != dim) all[count++] = self->sizes[d];
        for (int i = 0; d == dim && i < parts.ndim; i++) all[count++] = parts.sizes[i];
    }
    return wk_op_view(c, self, (wk_ints){all, count});
}

wk_tensor *wk_op_ravel(wk_ctx *c, wk_tensor *self) {
    wk_tensor *dense = wk_op_contiguous(c, self, WK_CONTIGUOUS_FORMAT);
    return dense ? wk_op_view(c, dense, (wk_ints){WK_LIST(wk_tensor_numel(self))}) : NULL;
}

wk_tensor *wk_op_squeeze(wk_ctx *c, wk_tensor *self, const wk_ints *dim) {
    uint32_t chosen = UINT32_MAX;
    if (dim && !wk_wrap_dims(c, self->ndim, *dim, NULL, &chosen)) return NULL;
    wk_tensor *view = wk_tensor_alias(c, self);
    for (int d = self->ndim - 1; view && d >= 0; d--)
        if (self->sizes[d] == 1 && chosen >> d & 1) wk_remove_dim(view, d);
    return view;
}

wk_tensor *wk_op_unsqueeze(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (!wk_wrap_dim(c, self->ndim + 1, &dim) || !wk_check_ndim(c, (size_t)self->ndim + 1))
        return NULL;
    wk_tensor *view = wk_tensor_alias(c, self);
    if (view) wk_insert_dim(view, (int)dim, 1, wk_stride_before(self, (int)dim));
    return view;
}

wk_tensor *wk_op_become(wk_ctx *c, wk_tensor *self, const wk_tensor *view) {
    if (!view) return NULL;
    if (self->is_number) return wk_fail(c, WK_EVALUE, "a number's shape cannot change");
    wk_shape shape = wk_shape_of(view);
    wk_tensor_set_shape(self, &shape, view->strides);
    self->offset = view->offset;
    return self;
}
