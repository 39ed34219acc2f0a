/** The composites that reduce all but some dimensions: sum_to_size, renorm and weight norm. */
#include "ops/nn/nn.h"

#include <wick/ops.h>

wk_tensor *wk_op_sum_to_size(wk_ctx *c, wk_tensor *self, wk_ints size) {
    int64_t dims[WK_MAX_DIMS];
    size_t count = 0;
    bool fits = size.count <= (size_t)self->ndim;
    for (int d = 0, leading = self->ndim - (int)size.count; fits && d < self->ndim; d++) {
        if (d >= leading && size.items[d - leading] == self->sizes[d]) continue;
        fits = d < leading || size.items[d - leading] == 1;
        dims[count++] = d;
    }
    if (!fits)
        return wk_fail(c, WK_ESHAPE, "shape %s does not broadcast to shape %s",
                       wk_ints_text(size.items, size.count).chars, wk_shape_text(self).chars);
    if (!size.count) return wk_sum(c, self);
    if (!count) return wk_tensor_same(c, self);
    return wk_reshape(c, wk_sum(c, self, WK_DIM_LIST(dims, count)), size.items, size.count);
}

/** The norm of each slice along `dim`, or of the whole for -1, in the compute dtype. Passes NULL
 *  on. */
static wk_tensor *slice_norms(wk_ctx *c, wk_tensor *self, double p, int64_t dim) {
    if (!self || (dim != -1 && !wk_wrap_dim(c, self->ndim, &dim))) return NULL;
    if (dim == -1) return wk_vector_norm(c, wk_widened(c, self), WK_ORD(p));
    int64_t dims[WK_MAX_DIMS];
    size_t count = 0;
    for (int d = 0; d < self->ndim; d++)
        if (d != dim) dims[count++] = d;
    self = wk_widened(c, self);
    return count ? wk_vector_norm(c, self, WK_ORD(p), WK_DIM_LIST(dims, count), WK_KEEPDIM)
                 : wk_vector_norm(c, wk_unsqueeze(c, self, -1), WK_ORD(p), WK_DIM(-1));
}

wk_tensor *wk_op_norm_except_dim(wk_ctx *c, wk_tensor *v, int64_t pow, int64_t dim) {
    return wk_to_dtype(c, slice_norms(c, v, (double)pow, dim), wk_part_dtype(v->dtype));
}

wk_tensor *wk_op_weight_norm(wk_ctx *c, wk_tensor *v, wk_tensor *g, int64_t dim) {
    wk_tensor *wide = wk_widened(c, v);
    return wk_to_dtype(c, wk_mul(c, wide, wk_div(c, g, slice_norms(c, wide, 2, dim))), v->dtype);
}

wk_tensor *wk_op_renorm(wk_ctx *c, wk_tensor *self, const wk_number *p, int64_t dim,
                        const wk_number *maxnorm) {
    if (!self || !wk_check_number_fits(c, p, WK_FLOAT64) ||
        !wk_check_number_fits(c, maxnorm, WK_FLOAT64))
        return NULL;
    const double order = wk_number_real(p), limit = wk_number_real(maxnorm);
    if (!(order > 0)) return wk_fail(c, WK_EVALUE, "p must be positive, not %g", order);
    if (!(limit >= 0)) return wk_fail(c, WK_EVALUE, "maxnorm must be 0 or more, not %g", limit);
    if (self->ndim < 2)
        return wk_fail(c, WK_ESHAPE, "needs at least two dimensions, not shape %s",
                       wk_shape_text(self).chars);
    if (!wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    wk_tensor *norms = slice_norms(c, self, order, dim), *most = wk_float(c, limit);
    wk_tensor *shrinking = wk_div(c, most, wk_add(c, norms, wk_float(c, 1e-7)));
    wk_tensor *factors = wk_where(c, wk_gt(c, norms, most), shrinking, wk_int(c, 1));
    return wk_to_dtype(c, wk_mul(c, self, factors), self->dtype);
}
