/** x[...] and x[...] = value. */
#include "ops/ops.h"

/** Finds how many dimensions the ellipsis stands for, whether it is written or implied at the end.
 */
static bool check_subscripts(wk_ctx *c, const wk_tensor *self, wk_subscripts subscripts,
                             int *spare) {
    size_t counts[WK_SUBSCRIPT_ELLIPSIS + 1] = {0};
    for (size_t i = 0; i < subscripts.count; i++) {
        const wk_subscript *next = &subscripts.items[i];
        if (next->kind < WK_SUBSCRIPT_AT || next->kind > WK_SUBSCRIPT_ELLIPSIS)
            return wk_fail(c, WK_ETYPE, "subscript %zu is of the unknown kind %" PRId64, i,
                           next->kind);
        if (next->kind == WK_SUBSCRIPT_SLICE && next->step <= 0)
            return wk_fail(c, WK_EARGUMENT, "a slice's step must be positive, not %" PRId64,
                           next->step);
        counts[next->kind]++;
    }
    size_t used = counts[WK_SUBSCRIPT_AT] + counts[WK_SUBSCRIPT_SLICE], ndim = (size_t)self->ndim;
    if (used > ndim)
        return wk_fail(c, WK_EINDEX, "too many indices for shape %s: %zu",
                       wk_shape_text(self).chars, used);
    if (counts[WK_SUBSCRIPT_ELLIPSIS] > 1)
        return wk_fail(c, WK_EINDEX, "an index may have only one ellipsis");
    *spare = (int)(ndim - used);
    return wk_check_ndim(c, ndim - counts[WK_SUBSCRIPT_AT] + counts[WK_SUBSCRIPT_NEW_AXIS]);
}

/** A bound of a slice, by Python's rule: from the end if negative, and then kept in range. */
static int64_t clamp_bound(int64_t bound, int64_t size) {
    if (bound < 0) bound += size;
    return bound < 0 ? 0 : bound > size ? size : bound;
}

static int64_t count_steps(int64_t distance, int64_t step) {
    if (distance <= 0) return 0;
    return step == 1 ? distance
                     : (distance - 1) / step + 1; // dividing is the slowest part of a call
}

static void append_dim(wk_tensor *view, int64_t size, int64_t stride) {
    view->sizes[view->ndim] = size;
    view->strides[view->ndim++] = stride;
}

wk_tensor *wk_op_index(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts) {
    int spare = 0, dim = 0;
    wk_tensor *view =
        check_subscripts(c, self, subscripts, &spare) ? wk_tensor_alias(c, self) : NULL;
    if (!view) return NULL;
    view->ndim = 0;

    for (size_t i = 0; i < subscripts.count; i++) {
        wk_subscript next = subscripts.items[i];
        if (next.kind == WK_SUBSCRIPT_AT) {
            if (!wk_wrap_index(c, self, dim, &next.start)) return NULL;
            wk_advance(view, self->strides[dim++], next.start);
        } else if (next.kind == WK_SUBSCRIPT_SLICE) {
            int64_t size = self->sizes[dim], stride = self->strides[dim++];
            int64_t start = clamp_bound(next.start, size), stop = clamp_bound(next.stop, size);
            wk_advance(view, stride, start);
            append_dim(view, count_steps(stop - start, next.step),
                       wk_scale_stride(stride, next.step));
        } else if (next.kind == WK_SUBSCRIPT_NEW_AXIS) {
            append_dim(view, 1, wk_stride_before(self, dim));
        } else {
            for (; spare; spare--, dim++) append_dim(view, self->sizes[dim], self->strides[dim]);
        }
    }
    for (; dim < self->ndim; dim++) append_dim(view, self->sizes[dim], self->strides[dim]);
    return view;
}

wk_tensor *wk_op_assign_(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts, wk_tensor *value) {
    wk_tensor *part = wk_op_index(c, self, subscripts);
    if (!part) return NULL;
    if (value->ndim == 0) return wk_op_fill_(c, part, value) ? self : NULL;

    // As in NumPy, the value may have more dimensions if they are leading ones of size 1.
    wk_tensor *source = wk_tensor_alias(c, value);
    while (source && source->ndim > part->ndim && source->sizes[0] == 1) wk_remove_dim(source, 0);
    return source && wk_op_copy_(c, part, source, false) ? self : NULL;
}
