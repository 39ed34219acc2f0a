/** Arithmetic on sizes and strides. */
#pragma once

#include "tensor/tensor.h"

/** Checks a caller's sizes, and copies them to `shape`. */
bool wk_shape_from(wk_ctx *c, wk_shape *shape, const int64_t *sizes, size_t count);

/** Fails if `ndim` is more dimensions than a tensor may have. */
bool wk_check_ndim(wk_ctx *c, size_t ndim);

/** Turns *dim into an index from 0 to ndim - 1. A 0-d tensor counts as having one dimension. */
bool wk_wrap_dim(wk_ctx *c, int ndim, int64_t *dim);

/** The same for a list of dimensions, which must all differ. Sets a bit of *chosen for each, and
 * writes them to `wrapped` unless that is NULL. */
bool wk_wrap_dims(wk_ctx *c, int ndim, wk_ints dims, int *wrapped, uint32_t *chosen);

/** Turns *index into a position of a dimension that the tensor has. */
bool wk_wrap_index(wk_ctx *c, const wk_tensor *self, int dim, int64_t *index);

/** wk_shape_from, with a check that there is a stride for each size and that none is negative. */
bool wk_shape_with_strides(wk_ctx *c, wk_shape *shape, wk_ints sizes, wk_ints strides);

/** The bytes of storage that this layout needs. Fails if that number overflows. */
bool wk_strided_bytes(wk_ctx *c, const wk_shape *shape, const int64_t *strides, int64_t offset,
                      wk_dtype dtype, int64_t *bytes);

WK_INLINE wk_shape wk_shape_of(const wk_tensor *self) {
    wk_shape shape;
    shape.ndim = self->ndim;
    for (int d = 0; d < self->ndim; d++) shape.sizes[d] = self->sizes[d];
    return shape;
}

WK_INLINE bool wk_has_sizes(const wk_tensor *self, int ndim, const int64_t *sizes) {
    if (self->ndim != ndim) return false;
    for (int d = 0; d < ndim; d++)
        if (self->sizes[d] != sizes[d]) return false;
    return true;
}

/** A tensor's size in the dimension `back` from the end, where 1 is the last. As in broadcasting, a
 *  dimension that it lacks has size 1. */
WK_INLINE int64_t wk_size_from_end(const wk_tensor *self, int back) {
    return back <= self->ndim ? self->sizes[self->ndim - back] : 1;
}

/** Its stride there once it is broadcast: 0 where its size is 1. */
WK_INLINE int64_t wk_stride_from_end(const wk_tensor *self, int back) {
    return wk_size_from_end(self, back) == 1 ? 0 : self->strides[self->ndim - back];
}

/** Sets *size to what it and `other` broadcast to. Returns false if they are incompatible. */
WK_INLINE bool wk_broadcast_size(int64_t *size, int64_t other) {
    if (*size == 1) *size = other;
    return other == 1 || other == *size;
}

/** Broadcasts the batches of two tensors of matrices, which are all but their last two dimensions.
 *  The shape ends with `rows` and `columns`. */
bool wk_broadcast_batches(wk_ctx *c, const wk_tensor *a, const wk_tensor *b, int64_t rows,
                          int64_t columns, wk_shape *shape);

/** Whether an outer dimension steps exactly over an inner one, so that the two can be merged. */
WK_INLINE bool wk_can_coalesce(int64_t inner_size, int64_t inner_stride, int64_t outer_stride) {
    return (uint64_t)outer_stride == (uint64_t)inner_size * (uint64_t)inner_stride;
}

/** The strides of dimensions of size 1 do not count, and an empty tensor is always row-major. */
WK_INLINE bool wk_is_row_major(const wk_tensor *self) {
    int64_t expected = 1;
    bool in_order = true;
    for (int d = self->ndim - 1; d >= 0; d--) {
        in_order &= self->sizes[d] == 1 || self->strides[d] == expected;
        expected *= self->sizes[d];
    }
    return in_order || expected == 0;
}

/** Dimensions from the innermost in memory to the outermost. */
typedef struct {
    uint8_t dims[WK_MAX_DIMS];
} wk_order;

/** The order of a memory format other than WK_PRESERVE_FORMAT; false if it has none for `ndim`. */
bool wk_order_of_format(wk_memory_format format, int ndim, wk_order *order);

/** Sorts a shape's dimensions by `count` sets of strides, as PyTorch does. For each pair of
 *  dimensions, the first set in which their strides differ decides. Strides of 0 are ignored. */
wk_order wk_order_of_strides(const wk_shape *shape, const int64_t (*strides)[WK_MAX_DIMS],
                             int count);

/** Strides that lay a shape out in that order with no gaps. */
void wk_strides_in_order(const wk_shape *shape, const wk_order *order, int64_t *strides);

/** Whether the elements fill a block of memory, once each, in some order. */
bool wk_is_dense(const wk_tensor *self);

/** How many elements lie from the first to the last, both included; 0 if there are none, and -1
 *  if the count overflows. */
int64_t wk_extent(int ndim, const int64_t *sizes, const int64_t *strides);

/** These change a new view. To insert, it must have fewer than WK_MAX_DIMS dimensions. */
void wk_insert_dim(wk_tensor *view, int dim, int64_t size, int64_t stride);
void wk_remove_dim(wk_tensor *view, int dim);
