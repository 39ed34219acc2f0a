/** Copies of a tensor in which one view of it holds other values. */
#include "ops/generated/internal.h"
#include "ops/ops.h"

#include <wick/ops.h>

/** Writes to a view of `copy`, and returns `copy`. Passes NULL on. */
static wk_tensor *embed(wk_ctx *c, wk_tensor *copy, wk_tensor *view, wk_tensor *src) {
    if (!view) return NULL;
    if (!wk_has_sizes(src, view->ndim, view->sizes))
        return wk_fail(c, WK_ESHAPE, "src has shape %s, and the part that it replaces %s",
                       wk_shape_text(src).chars, wk_shape_text(view).chars);
    return wk_copy_(c, view, src) ? copy : NULL;
}

wk_tensor *wk_op_slice_scatter(wk_ctx *c, wk_tensor *self, wk_tensor *src, int64_t dim,
                               int64_t start, int64_t end, int64_t step) {
    wk_tensor *copy = wk_clone(c, self);
    return embed(c, copy, wk_slice(c, copy, dim, start, end, step), src);
}

wk_tensor *wk_op_select_scatter(wk_ctx *c, wk_tensor *self, wk_tensor *src, int64_t dim,
                                int64_t index) {
    wk_tensor *copy = wk_clone(c, self);
    return embed(c, copy, wk_select(c, copy, dim, index), src);
}

wk_tensor *wk_op_diagonal_scatter(wk_ctx *c, wk_tensor *self, wk_tensor *src, int64_t offset,
                                  int64_t dim1, int64_t dim2) {
    wk_tensor *copy = wk_clone(c, self);
    return embed(c, copy, wk_diagonal(c, copy, WK_OFFSET(offset), WK_DIM1(dim1), WK_DIM2(dim2)),
                 src);
}

/** The number of elements of memory that a view reaches into, from the start of its storage. */
static int64_t reach_of(wk_ctx *c, const wk_tensor *view) {
    const wk_shape shape = wk_shape_of(view);
    int64_t bytes = 0;
    wk_strided_bytes(c, &shape, view->strides, view->offset, view->dtype, &bytes);
    return bytes / wk_item_size(view->dtype);
}

static wk_tensor *laid_out_like(wk_ctx *c, wk_tensor *memory, const wk_tensor *model) {
    const size_t ndim = (size_t)model->ndim;
    return wk_as_strided(c, memory, model->sizes, ndim, model->strides, ndim,
                         WK_STORAGE_OFFSET(model->offset));
}

wk_tensor *wk_op_as_strided_scatter(wk_ctx *c, wk_tensor *self, wk_tensor *src, wk_ints size,
                                    wk_ints stride, const int64_t *storage_offset) {
    // An expanded tensor cannot be written to, so its copy is dense, as in PyTorch.
    for (int d = 0; self && d < self->ndim; d++)
        if (self->sizes[d] > 1 && !self->strides[d]) self = wk_clone(c, self);
    const wk_tensor *part = self ? wk_op_as_strided(c, self, size, stride, storage_offset) : NULL;
    if (!part) return NULL;
    wk_tensor *memory =
        wk_new_zeros(c, self, WK_LIST(wk_imax(reach_of(c, self), reach_of(c, part))));
    wk_copy_(c, laid_out_like(c, memory, self), self);
    return embed(c, memory, laid_out_like(c, memory, part), src) ? laid_out_like(c, memory, self)
                                                                 : NULL;
}
