/** Views of part of a dimension, one or a list of them. */
#include "ops/ops.h"
#include "tensor/list.h"

/** Wraps a dimension that the tensor really has. */
static bool wrap_real_dim(wk_ctx *c, const wk_tensor *self, int64_t *dim, wk_code if_0d) {
    if (self->ndim) return wk_wrap_dim(c, self->ndim, dim);
    return wk_fail(c, if_0d, "a 0-d tensor has no dimension to take a part of");
}

static wk_tensor *part_of(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t start, int64_t length) {
    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;
    view->sizes[dim] = length;
    wk_advance(view, view->strides[dim], start);
    return view;
}

wk_tensor *wk_op_narrow(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t start, int64_t length) {
    if (length < 0) return wk_fail(c, WK_EVALUE, "the length is negative: %" PRId64, length);
    if (!wrap_real_dim(c, self, &dim, WK_ESHAPE)) return NULL;
    int64_t size = self->sizes[dim];
    if (start < -size || start > size)
        return wk_fail(c, WK_EINDEX,
                       "start %" PRId64 " is outside dimension %" PRId64 " of shape %s", start, dim,
                       wk_shape_text(self).chars);
    if (start < 0) start += size;
    if (length > size - start) // start + length could overflow
        return wk_fail(c, WK_EVALUE,
                       "cannot take %" PRId64 " elements from index %" PRId64
                       " in dimension %" PRId64 " of shape %s",
                       length, start, dim, wk_shape_text(self).chars);
    return part_of(c, self, dim, start, length);
}

wk_tensor *wk_op_select(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t index) {
    if (!wrap_real_dim(c, self, &dim, WK_EINDEX) || !wk_wrap_index(c, self, (int)dim, &index))
        return NULL;
    wk_tensor *view = part_of(c, self, dim, index, 1);
    if (view) wk_remove_dim(view, (int)dim);
    return view;
}

static wk_list *split_evenly(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t size, int64_t count) {
    wk_list *pieces = wk_list_new(c, count);
    for (int64_t i = 0; pieces && i < count; i++) {
        int64_t left = self->sizes[dim] - i * size;
        if (!wk_list_append(pieces, part_of(c, self, dim, i * size, left < size ? left : size)))
            return NULL;
    }
    return pieces;
}

static int64_t divide_up(int64_t a, int64_t b) {
    wk_assume(b > 0);
    return a / b + (a % b != 0);
}

wk_list *wk_op_split(wk_ctx *c, wk_tensor *self, int64_t split_size, int64_t dim) {
    if (split_size < 0)
        return wk_fail(c, WK_EVALUE, "split_size is negative: %" PRId64, split_size);
    if (!wrap_real_dim(c, self, &dim, WK_ESHAPE)) return NULL;
    int64_t size = self->sizes[dim];
    if (split_size == 0 && size > 0)
        return wk_fail(c, WK_EVALUE, "cannot split a size of %" PRId64 " into pieces of %" PRId64,
                       size, split_size);
    return split_evenly(c, self, dim, split_size, size ? divide_up(size, split_size) : 1);
}

wk_list *wk_op_chunk(wk_ctx *c, wk_tensor *self, int64_t chunks, int64_t dim) {
    if (chunks <= 0) return wk_fail(c, WK_EVALUE, "chunks must be positive, not %" PRId64, chunks);
    if (!wrap_real_dim(c, self, &dim, WK_ESHAPE)) return NULL;
    int64_t size = self->sizes[dim], each = divide_up(size, chunks);
    return split_evenly(c, self, dim, each, size ? divide_up(size, each) : chunks);
}

wk_list *wk_op_split_with_sizes(wk_ctx *c, wk_tensor *self, wk_ints split_sizes, int64_t dim) {
    if (!wrap_real_dim(c, self, &dim, WK_ESHAPE)) return NULL;
    int64_t left = self->sizes[dim];
    for (size_t i = 0; left >= 0 && i < split_sizes.count; i++)
        left = split_sizes.items[i] < 0 ? -1 : left - split_sizes.items[i];
    if (left)
        return wk_fail(c, WK_EVALUE, "%s are not sizes that add up to %" PRId64,
                       wk_ints_text(split_sizes.items, split_sizes.count).chars, self->sizes[dim]);

    wk_list *pieces = wk_list_new(c, (int64_t)split_sizes.count);
    int64_t start = 0;
    for (size_t i = 0; pieces && i < split_sizes.count; start += split_sizes.items[i++])
        if (!wk_list_append(pieces, part_of(c, self, dim, start, split_sizes.items[i])))
            return NULL;
    return pieces;
}

wk_list *wk_op_unbind(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (!wrap_real_dim(c, self, &dim, WK_EINDEX)) return NULL;
    wk_list *pieces = split_evenly(c, self, dim, 1, self->sizes[dim]);
    for (size_t i = 0; pieces && i < pieces->count; i++) wk_remove_dim(pieces->items[i], (int)dim);
    return pieces;
}
