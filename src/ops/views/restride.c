/** Views that reorder, repeat or re-lay dimensions. */
#include "ops/ops.h"

wk_tensor *wk_op_as_strided(wk_ctx *c, wk_tensor *self, wk_ints size, wk_ints stride,
                            const int64_t *storage_offset) {
    int64_t offset = storage_offset ? *storage_offset : self->offset, bytes;
    if (offset < 0)
        return wk_fail(c, WK_EVALUE, "the storage offset is negative: %" PRId64, offset);
    wk_shape shape;
    if (!wk_shape_with_strides(c, &shape, size, stride) ||
        !wk_strided_bytes(c, &shape, stride.items, offset, self->dtype, &bytes))
        return NULL;
    if ((size_t)bytes > self->storage->size)
        return wk_fail(c, WK_EVALUE,
                       "shape %s with strides %s and offset %" PRId64 " needs %" PRId64
                       " bytes, but the storage has %zu",
                       wk_ints_text(size.items, size.count).chars,
                       wk_ints_text(stride.items, stride.count).chars, offset, bytes,
                       self->storage->size);

    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;
    wk_tensor_set_shape(view, &shape, stride.items);
    view->offset = offset;
    return view;
}

wk_tensor *wk_op_expand(wk_ctx *c, wk_tensor *self, wk_ints size) {
    if (!wk_check_ndim(c, size.count)) return NULL;
    int added = (int)size.count - self->ndim;
    int64_t sizes[WK_MAX_DIMS], strides[WK_MAX_DIMS];
    bool fits = added >= 0;
    for (int d = (int)size.count - 1; fits && d >= 0; d--) {
        int64_t had = d >= added ? self->sizes[d - added] : 1;
        sizes[d] = d >= added && size.items[d] == -1 ? had : size.items[d];
        fits = sizes[d] == had || (had == 1 && sizes[d] >= 0);
        strides[d] = d >= added && sizes[d] == had ? self->strides[d - added] : 0;
    }
    if (!fits)
        return wk_fail(c, WK_ESHAPE, "shape %s cannot be expanded to %s", wk_shape_text(self).chars,
                       wk_ints_text(size.items, size.count).chars);

    wk_shape shape;
    wk_tensor *view = wk_shape_from(c, &shape, sizes, size.count) ? wk_tensor_alias(c, self) : NULL;
    if (view) wk_tensor_set_shape(view, &shape, strides);
    return view;
}

/** Dimension d of the result is dimension sources[d] of self. */
static wk_tensor *reordered(wk_ctx *c, wk_tensor *self, const int *sources) {
    wk_tensor *view = wk_tensor_alias(c, self);
    for (int d = 0; view && d < self->ndim; d++) {
        view->sizes[d] = self->sizes[sources[d]];
        view->strides[d] = self->strides[sources[d]];
    }
    return view;
}

wk_tensor *wk_op_permute(wk_ctx *c, wk_tensor *self, wk_ints dims) {
    if (dims.count != (size_t)self->ndim)
        return wk_fail(c, WK_ESHAPE, "%s is no order of the %d dimensions of shape %s",
                       wk_ints_text(dims.items, dims.count).chars, self->ndim,
                       wk_shape_text(self).chars);
    int sources[WK_MAX_DIMS] = {0};
    uint32_t seen;
    return wk_wrap_dims(c, self->ndim, dims, sources, &seen) ? reordered(c, self, sources) : NULL;
}

wk_tensor *wk_op_movedim(wk_ctx *c, wk_tensor *self, wk_ints source, wk_ints destination) {
    if (source.count != destination.count)
        return wk_fail(c, WK_EVALUE, "source %s and destination %s differ in length",
                       wk_ints_text(source.items, source.count).chars,
                       wk_ints_text(destination.items, destination.count).chars);
    int from[WK_MAX_DIMS], to[WK_MAX_DIMS], sources[WK_MAX_DIMS] = {0};
    uint32_t moved, taken;
    if (!wk_wrap_dims(c, self->ndim, source, from, &moved) ||
        !wk_wrap_dims(c, self->ndim, destination, to, &taken))
        return NULL;

    for (size_t i = 0; i < source.count; i++) sources[to[i]] = from[i];
    for (int d = 0, rest = 0; d < self->ndim; d++) {
        if (taken >> d & 1) continue;
        while (moved >> rest & 1) rest++;
        sources[d] = rest++;
    }
    return reordered(c, self, sources);
}

wk_tensor *wk_op_transpose(wk_ctx *c, wk_tensor *self, int64_t dim0, int64_t dim1) {
    if (!wk_wrap_dim(c, self->ndim, &dim0) || !wk_wrap_dim(c, self->ndim, &dim1)) return NULL;
    int sources[WK_MAX_DIMS] = {0};
    for (int d = 0; d < self->ndim; d++)
        sources[d] = (int)(d == dim0 ? dim1 : d == dim1 ? dim0 : d);
    return reordered(c, self, sources);
}

wk_tensor *wk_op_T(wk_ctx *c, wk_tensor *self) {
    int sources[WK_MAX_DIMS] = {0};
    for (int d = 0; d < self->ndim; d++) sources[d] = self->ndim - 1 - d;
    return reordered(c, self, sources);
}

wk_tensor *wk_op_t(wk_ctx *c, wk_tensor *self) {
    if (self->ndim <= 2) return wk_op_T(c, self);
    return wk_fail(c, WK_ESHAPE, "shape %s has more than 2 dimensions", wk_shape_text(self).chars);
}

wk_tensor *wk_op_mT(wk_ctx *c, wk_tensor *self) {
    if (self->ndim == 0) return wk_tensor_same(c, self);
    if (self->ndim > 1) return wk_op_transpose(c, self, -2, -1);
    return wk_fail(c, WK_ESHAPE, "shape %s is no matrix or batch of them",
                   wk_shape_text(self).chars);
}

wk_tensor *wk_op_diagonal(wk_ctx *c, wk_tensor *self, int64_t offset, int64_t dim1, int64_t dim2) {
    if (!wk_wrap_dim(c, self->ndim, &dim1) || !wk_wrap_dim(c, self->ndim, &dim2)) return NULL;
    if (dim1 == dim2) return wk_fail(c, WK_EVALUE, "dim1 and dim2 are both %" PRId64, dim1);
    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;

    int64_t rows = self->sizes[dim1] + (offset < 0 ? offset : 0);
    int64_t columns = self->sizes[dim2] - (offset > 0 ? offset : 0);
    int64_t length = rows < columns ? rows : columns, stride;
    if (length > 0)
        wk_advance(view, self->strides[offset > 0 ? dim2 : dim1], offset > 0 ? offset : -offset);
    if (__builtin_add_overflow(self->strides[dim1], self->strides[dim2], &stride)) stride = 1;
    wk_remove_dim(view, (int)(dim1 > dim2 ? dim1 : dim2));
    wk_remove_dim(view, (int)(dim1 > dim2 ? dim2 : dim1));
    wk_insert_dim(view, view->ndim, length > 0 ? length : 0, stride);
    return view;
}

wk_tensor *wk_op_unfold(wk_ctx *c, wk_tensor *self, int64_t dimension, int64_t size, int64_t step) {
    if (!wk_wrap_dim(c, self->ndim, &dimension) || !wk_check_ndim(c, (size_t)self->ndim + 1))
        return NULL;
    int64_t length = self->ndim ? self->sizes[dimension] : 1;
    int64_t stride = self->ndim ? self->strides[dimension] : 1;
    if (size < 0 || size > length)
        return wk_fail(c, WK_EVALUE, "a window of %" PRId64 " does not fit in a size of %" PRId64,
                       size, length);
    if (step <= 0) return wk_fail(c, WK_EVALUE, "the step must be positive, not %" PRId64, step);
    if ((length - size) / step == INT64_MAX)
        return wk_fail(c, WK_ESHAPE, "the number of windows overflows");

    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;
    view->sizes[dimension] = (length - size) / step + 1;
    view->strides[dimension] = wk_scale_stride(stride, step);
    wk_insert_dim(view, view->ndim, size, stride);
    wk_shape shape;
    return wk_shape_from(c, &shape, view->sizes, (size_t)view->ndim) ? view : NULL;
}

wk_tensor *wk_op_detach(wk_ctx *c, wk_tensor *self) {
    wk_tensor *result = wk_tensor_on(c, self->storage, self->dtype);
    if (!result) return NULL;
    const wk_shape shape = wk_shape_of(self);
    wk_tensor_set_shape(result, &shape, self->strides);
    result->offset = self->offset;
    return result;
}
