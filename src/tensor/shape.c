#include "tensor/shape.h"

#include "base/assume.h"

bool wk_check_ndim(wk_ctx *c, size_t ndim) {
    if (ndim <= WK_MAX_DIMS) return true;
    return wk_fail(c, WK_ESHAPE, "a tensor has at most %d dimensions, not %zu", WK_MAX_DIMS, ndim);
}

bool wk_shape_from(wk_ctx *c, wk_shape *shape, const int64_t *sizes, size_t count) {
    if (!wk_check_ndim(c, count)) return false;
    if (count && !sizes) return wk_fail(c, WK_ETYPE, "the list of %zu sizes is NULL", count);
    int64_t product = 1;
    for (size_t d = 0; d < count; d++) {
        if (sizes[d] < 0)
            return wk_fail(c, WK_ESHAPE, "shape %s has a negative size",
                           wk_ints_text(sizes, count).chars);
        if (sizes[d] && __builtin_mul_overflow(product, sizes[d], &product))
            return wk_fail(c, WK_ESHAPE, "the number of elements of shape %s overflows",
                           wk_ints_text(sizes, count).chars);
        shape->sizes[d] = sizes[d];
    }
    shape->ndim = (int)count;
    return true;
}

bool wk_broadcast_batches(wk_ctx *c, const wk_tensor *a, const wk_tensor *b, int64_t rows,
                          int64_t columns, wk_shape *shape) {
    const int ndim = a->ndim > b->ndim ? a->ndim : b->ndim;
    wk_assume(ndim >= 2);
    int64_t sizes[WK_MAX_DIMS];
    sizes[ndim - 1] = columns;
    sizes[ndim - 2] = rows;
    for (int back = 3; back <= ndim; back++) {
        sizes[ndim - back] = wk_size_from_end(a, back);
        if (!wk_broadcast_size(&sizes[ndim - back], wk_size_from_end(b, back)))
            return wk_fail(c, WK_ESHAPE, "the batches of shapes %s and %s do not broadcast",
                           wk_shape_text(a).chars, wk_shape_text(b).chars);
    }
    return wk_shape_from(c, shape, sizes, (size_t)ndim);
}

bool wk_wrap_dim(wk_ctx *c, int ndim, int64_t *dim) {
    int count = ndim ? ndim : 1;
    if (*dim < -count || *dim >= count)
        return wk_fail(c, WK_EINDEX, "dimension %" PRId64 " is out of range: expected %d to %d",
                       *dim, -count, count - 1);
    if (*dim < 0) *dim += count;
    return true;
}

bool wk_wrap_dims(wk_ctx *c, int ndim, wk_ints dims, int *wrapped, uint32_t *chosen) {
    *chosen = 0;
    for (size_t i = 0; i < dims.count; i++) {
        int64_t dim = dims.items[i];
        if (!wk_wrap_dim(c, ndim, &dim)) return false;
        if (*chosen >> dim & 1)
            return wk_fail(c, WK_EVALUE, "dimension %" PRId64 " comes twice in %s", dim,
                           wk_ints_text(dims.items, dims.count).chars);
        *chosen |= 1U << dim;
        if (wrapped) wrapped[i] = (int)dim;
    }
    return true;
}

bool wk_wrap_index(wk_ctx *c, const wk_tensor *self, int dim, int64_t *index) {
    int64_t size = self->sizes[dim];
    if (*index < -size || *index >= size)
        return wk_fail(c, WK_EINDEX, "index %" PRId64 " is outside dimension %d of shape %s",
                       *index, dim, wk_shape_text(self).chars);
    if (*index < 0) *index += size;
    return true;
}

bool wk_shape_with_strides(wk_ctx *c, wk_shape *shape, wk_ints sizes, wk_ints strides) {
    if (!wk_shape_from(c, shape, sizes.items, sizes.count)) return false;
    bool valid = strides.count == sizes.count;
    for (size_t d = 0; valid && d < strides.count; d++) valid = strides.items[d] >= 0;
    if (valid) return true;
    return wk_fail(c, WK_ESHAPE, "shape %s needs one stride of 0 or more for each size, not %s",
                   wk_ints_text(sizes.items, sizes.count).chars,
                   wk_ints_text(strides.items, strides.count).chars);
}

bool wk_strided_bytes(wk_ctx *c, const wk_shape *shape, const int64_t *strides, int64_t offset,
                      wk_dtype dtype, int64_t *bytes) {
    int64_t extent = wk_extent(shape->ndim, shape->sizes, strides);
    if (extent >= 0 && !__builtin_add_overflow(extent, extent ? offset : 0, &extent) &&
        !__builtin_mul_overflow(extent, wk_item_size(dtype), bytes))
        return true;
    return wk_fail(c, WK_ESHAPE, "the size in bytes of shape %s with strides %s overflows",
                   wk_ints_text(shape->sizes, (size_t)shape->ndim).chars,
                   wk_ints_text(strides, (size_t)shape->ndim).chars);
}

bool wk_order_of_format(wk_memory_format format, int ndim, wk_order *order) {
    if (format == WK_CHANNELS_LAST && ndim == 4) {
        *order = (wk_order){{1, 3, 2, 0}};
    } else if (format == WK_CHANNELS_LAST_3D && ndim == 5) {
        *order = (wk_order){{1, 4, 3, 2, 0}};
    } else if (format == WK_CONTIGUOUS_FORMAT) {
        for (int i = 0; i < ndim; i++) order->dims[i] = (uint8_t)(ndim - 1 - i);
    } else {
        return false;
    }
    return true;
}

/** Above 0 if dimension a belongs outside b, below 0 if inside, and 0 if the strides do not say. */
static int compare_dims(const wk_shape *shape, const int64_t (*strides)[WK_MAX_DIMS], int count,
                        int a, int b) {
    for (int i = 0; i < count; i++) {
        if (!strides[i][a] || !strides[i][b]) continue;
        if (strides[i][a] != strides[i][b]) return strides[i][a] > strides[i][b] ? 1 : -1;
        if (shape->sizes[a] > shape->sizes[b]) return 1;
    }
    return 0;
}

wk_order wk_order_of_strides(const wk_shape *shape, const int64_t (*strides)[WK_MAX_DIMS],
                             int count) {
    wk_order order = {{0}};
    wk_order_of_format(WK_CONTIGUOUS_FORMAT, shape->ndim, &order);
    // An insertion sort that steps over undecided pairs, so those keep their row-major order.
    for (int i = 1; i < shape->ndim; i++) {
        for (int moving = i, other = i - 1; other >= 0; other--) {
            uint8_t inner = order.dims[other], outer = order.dims[moving];
            int comparison = compare_dims(shape, strides, count, inner, outer);
            if (comparison < 0) break;
            if (comparison == 0) continue;
            order.dims[other] = outer;
            order.dims[moving] = inner;
            moving = other;
        }
    }
    return order;
}

void wk_strides_in_order(const wk_shape *shape, const wk_order *order, int64_t *strides) {
    int64_t stride = 1;
    for (int i = 0; i < shape->ndim; i++) {
        int d = order->dims[i];
        strides[d] = stride;
        stride *= shape->sizes[d] ? shape->sizes[d] : 1;
    }
}

static bool is_dense_in_order(const wk_tensor *self, const wk_order *order) {
    int64_t expected = 1;
    for (int i = 0; i < self->ndim; i++) {
        int d = order->dims[i];
        if (self->sizes[d] != 1 && self->strides[d] != expected) return false;
        expected *= self->sizes[d];
    }
    return true;
}

bool wk_is_contiguous(const wk_tensor *tensor, wk_memory_format format) {
    if (!tensor) return false;
    if (format == WK_CONTIGUOUS_FORMAT || format == WK_PRESERVE_FORMAT)
        return wk_is_row_major(tensor);
    wk_order order;
    return wk_order_of_format(format, tensor->ndim, &order) && is_dense_in_order(tensor, &order);
}

bool wk_is_dense(const wk_tensor *self) {
    if (wk_is_row_major(self)) return true;
    wk_shape shape = wk_shape_of(self);
    wk_order order = wk_order_of_strides(&shape, &self->strides, 1);
    return is_dense_in_order(self, &order);
}

int64_t wk_extent(int ndim, const int64_t *sizes, const int64_t *strides) {
    if (wk_product(sizes, ndim) == 0) return 0;
    int64_t extent = 1;
    for (int d = 0; d < ndim; d++) {
        int64_t reach;
        if (__builtin_mul_overflow(sizes[d] - 1, strides[d], &reach) ||
            __builtin_add_overflow(extent, reach, &extent))
            return -1;
    }
    return extent;
}

void wk_insert_dim(wk_tensor *view, int dim, int64_t size, int64_t stride) {
    for (int d = view->ndim++; d > dim; d--) {
        view->sizes[d] = view->sizes[d - 1];
        view->strides[d] = view->strides[d - 1];
    }
    view->sizes[dim] = size;
    view->strides[dim] = stride;
}

void wk_remove_dim(wk_tensor *view, int dim) {
    view->ndim--;
    for (int d = dim; d < view->ndim; d++) {
        view->sizes[d] = view->sizes[d + 1];
        view->strides[d] = view->strides[d + 1];
    }
}
