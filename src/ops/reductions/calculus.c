/** Functions for ops/calculus.toml. */
#include "iter/promote.h"
#include "ops/calls.h"
#include "tensor/list.h"

#include <wick/ops.h>

/** Elements `first` to `end` - 1 of a dimension. Both may count from the end, and 0 ends at it. */
static wk_tensor *part(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t first, int64_t end) {
    return wk_slice(c, self, dim, first, end ? end : INT64_MAX, 1);
}

/** A vector that broadcasts along `dim`, which counts from the end. */
static wk_tensor *along(wk_ctx *c, wk_tensor *vector, int64_t dim) {
    for (; dim < -1; dim++) vector = wk_unsqueeze(c, vector, -1);
    return vector;
}

static bool check_points(wk_ctx *c, const wk_tensor *points, int64_t length) {
    if (wk_has_sizes(points, 1, &length)) return true;
    return wk_fail(c, WK_ESHAPE, "%" PRId64 " samples need as many points, not shape %s", length,
                   wk_shape_text(points).chars);
}

/** The dtype of a quotient. */
static wk_dtype inexact(const wk_ctx *c, wk_dtype dtype) {
    return wk_category_of(dtype) >= WK_FLOATING ? dtype : c->default_dtype;
}

wk_tensor *wk_op_integrate(wk_ctx *c, wk_tensor *y, wk_tensor *x, const wk_number *dx, int64_t dim,
                           bool is_cumulative) {
    if (!y->ndim) return wk_fail(c, WK_EINDEX, "needs at least one dimension");
    if (y->dtype == WK_BOOL || (x && x->dtype == WK_BOOL))
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
    if (!wk_wrap_dim(c, y->ndim, &dim) || (x && x->ndim <= 1 && !check_points(c, x, y->sizes[dim])))
        return NULL;
    dim -= y->ndim;
    wk_tensor *steps = x ? x : wk_number_tensor(c, dx);
    if (!steps) return NULL;
    const wk_dtype dtype = inexact(c, wk_common_dtype(c, (wk_tensor *[]){y, steps}, 2));
    if (x) {
        x = wk_widened(c, x->ndim == 1 ? along(c, x, dim) : x);
        steps = wk_sub(c, part(c, x, dim, 1, 0), part(c, x, dim, 0, -1));
    }
    y = x ? wk_widened(c, y) : wk_to_dtype(c, y, wk_compute_dtype(dtype));
    wk_tensor *areas = wk_mul(c, wk_add(c, part(c, y, dim, 0, -1), part(c, y, dim, 1, 0)), steps);
    areas = is_cumulative ? wk_cumsum(c, areas, dim) : wk_sum(c, areas, WK_DIM(dim));
    return wk_to_dtype(c, wk_div(c, areas, wk_int(c, 2)), dtype);
}

/** The slopes of the parabolas through each three neighbouring samples. `steps` is one number, or
 *  the distances between the samples. */
static wk_tensor *derivative(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *steps,
                             int64_t edge_order) {
    wk_tensor *slopes =
        wk_div(c, wk_sub(c, part(c, self, dim, 1, 0), part(c, self, dim, 0, -1)), steps);
    if (!slopes) return NULL;
    wk_tensor *before = part(c, slopes, dim, 0, -1), *after = part(c, slopes, dim, 1, 0);
    wk_tensor *first = part(c, slopes, dim, 0, 1), *last = part(c, slopes, dim, -1, 0);

    // The share that the earlier step has of each two.
    wk_tensor *share = wk_float(c, 0.5), *middle;
    if (steps->ndim) {
        wk_tensor *earlier = part(c, steps, dim, 0, -1);
        share = wk_div(c, earlier, wk_add(c, earlier, part(c, steps, dim, 1, 0)));
        middle = wk_addcmul(c, wk_mul(c, after, share), before, wk_rsub(c, share, wk_int(c, 1)));
    } else {
        middle = wk_sub(c, part(c, self, dim, 2, 0), part(c, self, dim, 0, -2));
        middle = wk_mul(c, wk_div(c, middle, steps), share);
    }
    if (edge_order == 2) {
        wk_tensor *bends = wk_sub(c, after, before), *shifts = wk_mul(c, bends, share);
        first = wk_sub(c, first, part(c, shifts, dim, 0, 1));
        last = wk_add(c, last, wk_sub(c, part(c, bends, dim, -1, 0), part(c, shifts, dim, -1, 0)));
    }
    return wk_cat(c, WK_TENSORS(first, middle, last), WK_DIM(dim));
}

wk_list *wk_op_gradient_at(wk_ctx *c, wk_tensor *self, wk_tensors spacing, const wk_ints *dim,
                           int64_t edge_order) {
    const size_t count = dim ? dim->count : (size_t)self->ndim;
    int dims[WK_MAX_DIMS];
    uint32_t chosen;
    for (int d = 0; d < self->ndim; d++) dims[d] = d;
    if (dim && !wk_wrap_dims(c, self->ndim, *dim, dims, &chosen)) return NULL;
    if (edge_order != 1 && edge_order != 2)
        return wk_fail(c, WK_EVALUE, "edge_order must be 1 or 2, not %" PRId64, edge_order);
    if (spacing.count != count)
        return wk_fail(c, WK_EVALUE, "%zu dimensions need as many spacings, not %zu", count,
                       spacing.count);
    if (self->dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");

    wk_list *results = wk_list_new(c, (int64_t)count);
    for (size_t i = 0; results && i < count; i++) {
        const int64_t length = self->ndim ? self->sizes[dims[i]] : 1, back = dims[i] - self->ndim;
        if (length <= edge_order)
            return wk_fail(c, WK_ESHAPE, "dimension %d of shape %s is too short for edge_order %d",
                           dims[i], wk_shape_text(self).chars, (int)edge_order);
        wk_tensor *steps = spacing.items[i];
        const wk_dtype dtype = inexact(c, wk_common_dtype(c, (wk_tensor *[]){self, steps}, 2));
        if (steps->ndim) {
            if (!check_points(c, steps, length)) return NULL;
            if (steps->dtype != WK_INT64) steps = wk_to_dtype(c, steps, wk_compute_dtype(dtype));
            steps = along(c, wk_to_dtype(c, wk_diff(c, steps), wk_compute_dtype(dtype)), back);
        }
        wk_tensor *wide = wk_to_dtype(c, self, wk_compute_dtype(dtype));
        wk_tensor *result = wk_to_dtype(c, derivative(c, wide, back, steps, edge_order), dtype);
        if (!wk_list_append(results, result)) return NULL;
    }
    return results;
}

wk_list *wk_op_gradient_by_steps(wk_ctx *c, wk_tensor *self, wk_floats spacing, const wk_ints *dim,
                                 int64_t edge_order) {
    wk_tensor *steps[WK_MAX_DIMS];
    if (!wk_check_ndim(c, spacing.count)) return NULL;
    for (size_t i = 0; i < spacing.count; i++)
        if (!(steps[i] = wk_float(c, spacing.items[i]))) return NULL;
    return wk_op_gradient_at(c, self, (wk_tensors){steps, spacing.count}, dim, edge_order);
}

wk_list *wk_op_gradient(wk_ctx *c, wk_tensor *self, const wk_number *spacing, const wk_ints *dim,
                        int64_t edge_order) {
    wk_tensor *steps[WK_MAX_DIMS], *step = wk_number_tensor(c, spacing ? spacing : &wk_one);
    const size_t count = dim ? dim->count : (size_t)self->ndim;
    if (!step || !wk_check_ndim(c, count)) return NULL;
    for (size_t i = 0; i < count; i++) steps[i] = step;
    return wk_op_gradient_at(c, self, (wk_tensors){steps, count}, dim, edge_order);
}
