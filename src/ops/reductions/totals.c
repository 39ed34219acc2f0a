/** Sums, products, means and counts. */
#include "ops/reductions/reduce.h"

#include <math.h>
#include <wick/ops.h>

/** Converts the elements for `dtype=`, unless the back end can do that as it reads them: within a
 *  category, or to a higher real one. */
static wk_tensor *convert_if_needed(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    wk_category from = wk_category_of(self->dtype), to = wk_category_of(dtype);
    return from == to || (from < to && to != WK_COMPLEX) ? self : wk_to_dtype(c, self, dtype);
}

static wk_tensor *reduce_in_dtype(wk_ctx *c, wk_reduce_kind kind, wk_tensor *self,
                                  const wk_ints *dim, bool keepdim, wk_dtype dtype,
                                  wk_tensor *dest) {
    wk_reduced over;
    if (!wk_parse_reduced_dims(c, self, dim, keepdim, &over)) return NULL;
    return wk_reduce_into(c, convert_if_needed(c, self, dtype), over, kind, dtype, dest);
}

wk_tensor *wk_op_sum(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim, wk_dtype dtype,
                     wk_tensor *dest) {
    return reduce_in_dtype(c, WK_REDUCE_SUM, self, dim, keepdim, wk_sum_dtype(self, dtype), dest);
}

wk_tensor *wk_op_nansum(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                        wk_dtype dtype, wk_tensor *dest) {
    dtype = wk_sum_dtype(self, dtype);
    wk_category category = wk_category_of(self->dtype);
    if (category == WK_FLOATING && wk_category_of(dtype) == WK_FLOATING)
        return reduce_in_dtype(c, WK_REDUCE_NANSUM, self, dim, keepdim, dtype, dest);
    if (category >= WK_FLOATING) self = wk_masked_fill(c, self, wk_isnan(c, self), wk_int(c, 0));
    return self ? reduce_in_dtype(c, WK_REDUCE_SUM, self, dim, keepdim, dtype, dest) : NULL;
}

wk_tensor *wk_op_prod(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim, wk_dtype dtype,
                      wk_tensor *dest) {
    dtype = wk_sum_dtype(self, dtype);
    if (wk_category_of(dtype) != WK_COMPLEX)
        return reduce_in_dtype(c, WK_REDUCE_PRODUCT, self, dim, keepdim, dtype, dest);

    wk_reduced over;
    if (!wk_parse_reduced_dims(c, self, dim, keepdim, &over) ||
        !(self = convert_if_needed(c, self, dtype)))
        return NULL;
    wk_reduce_request parts = {
        WK_REDUCE_PRODUCT, {wk_part_dtype(dtype), wk_part_dtype(dtype)}, 0, {NULL}};
    wk_tensor *imaginary = NULL, *real = wk_reduce(c, self, over, parts, &imaginary);
    return wk_make_complex(c, real, imaginary, WK_OUT(dest));
}

wk_tensor *wk_op_mean(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim, wk_dtype dtype,
                      wk_tensor *dest) {
    if (!dtype) dtype = self->dtype;
    return wk_check_inexact(c, dtype)
               ? reduce_in_dtype(c, WK_REDUCE_MEAN, self, dim, keepdim, dtype, dest)
               : NULL;
}

wk_tensor *wk_op_nanmean(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                         wk_dtype dtype, wk_tensor *dest) {
    if (!dtype) dtype = self->dtype;
    if (!wk_check_inexact(c, self->dtype) || !wk_check_inexact(c, dtype)) return NULL;
    if (wk_category_of(self->dtype) == WK_COMPLEX) // so that both parts leave out the same elements
        self = wk_masked_fill(c, self, wk_isnan(c, self), wk_complex(c, NAN, NAN));
    return self ? reduce_in_dtype(c, WK_REDUCE_NANMEAN, self, dim, keepdim, dtype, dest) : NULL;
}

wk_tensor *wk_op_count_nonzero(wk_ctx *c, wk_tensor *self, const wk_ints *dim) {
    wk_reduced over;
    if (!wk_parse_reduced_dims(c, self, dim, false, &over)) return NULL;
    return wk_reduce_to(c, wk_nonzero_mask(c, self), over, WK_REDUCE_SUM, WK_INT64);
}

wk_tensor *wk_op_trace(wk_ctx *c, wk_tensor *self) {
    if (self->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "needs a matrix, not shape %s", wk_shape_text(self).chars);
    return wk_sum(c, wk_diagonal(c, self));
}

static wk_tensor *complex_logsumexp(wk_ctx *c, wk_tensor *self, wk_reduced over) {
    wk_reduced kept = {over.dims, true, over.count};
    wk_dtype part = wk_part_dtype(self->dtype);
    wk_tensor *max = over.count ? wk_reduce_to(c, wk_real(c, self), kept, WK_REDUCE_MAX, part)
                                : wk_reduce_to(c, wk_real(c, self), kept, WK_REDUCE_SUM, part);
    wk_masked_fill_(c, max, wk_isinf(c, max), wk_int(c, 0));
    wk_tensor *sum =
        wk_reduce_to(c, wk_exp_(c, wk_sub(c, self, max)), over, WK_REDUCE_SUM, self->dtype);
    return wk_add_(c, wk_log_(c, sum), wk_reshape_as(c, max, sum));
}

wk_tensor *wk_op_logsumexp(wk_ctx *c, wk_tensor *self, wk_ints dim, bool keepdim, wk_tensor *dest) {
    wk_reduced over;
    if (!wk_parse_reduced_dims(c, self, &dim, keepdim, &over)) return NULL;
    wk_category category = wk_category_of(self->dtype);
    if (category == WK_COMPLEX) return complex_logsumexp(c, self, over);
    return wk_reduce_into(c, self, over, WK_REDUCE_LOGSUMEXP,
                          category == WK_FLOATING ? self->dtype : c->default_dtype, dest);
}
