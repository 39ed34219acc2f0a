/** logcumsumexp, as a composite of logaddexp. */
#include "ops/nn/nn.h"

#include <float.h>
#include <math.h>
#include <wick/ops.h>

/** Scans the sums of pairs, and fills in the positions between: linear work in log n steps. */
static wk_tensor *by_pairs(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (!self || self->sizes[dim] < 2) return self;
    const int64_t n = self->sizes[dim];
    wk_tensor *odds = by_pairs(
        c, wk_logaddexp(c, wk_slice(c, self, dim, 0, n - 1, 2), wk_slice(c, self, dim, 1, n, 2)),
        dim);
    wk_tensor *evens =
        wk_logaddexp(c, wk_narrow(c, odds, dim, 0, (n - 1) / 2), wk_slice(c, self, dim, 2, n, 2));
    wk_tensor *result = wk_clone(c, self);
    wk_copy_(c, wk_slice(c, result, dim, 1, n, 2), odds);
    return wk_copy_(c, wk_slice(c, result, dim, 2, n, 2), evens) ? result : NULL;
}

/** For complex numbers, the order decides which branch of the logarithm each result lies on. */
static wk_tensor *in_order(wk_ctx *c, wk_tensor *self, int64_t dim) {
    const int64_t n = self->sizes[dim];
    wk_tensor *result = wk_empty_like(c, self), *sum = NULL;
    for (int64_t i = 0; i < n && wk_ready(c); i++) {
        wk_tensor *term = wk_select(c, self, dim, i);
        sum = i ? wk_logaddexp(c, sum, term) : term;
        wk_copy_(c, wk_select(c, result, dim, i), sum);
    }
    return result;
}

wk_tensor *wk_op_logcumsumexp(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (!wk_check_inexact(c, self->dtype) || !wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    if (!self->ndim || !wk_tensor_numel(self)) return wk_clone(c, self);
    if (wk_dtype_is_complex(self->dtype)) return in_order(c, self, dim);

    // The sum of two terms of -inf would have NaN for its gradient, so they become finite.
    wk_tensor *is_absent = wk_isneginf(c, self);
    wk_tensor *lowest = wk_float(c, self->dtype == WK_FLOAT64 ? -DBL_MAX : -FLT_MAX);
    wk_tensor *sums = by_pairs(c, wk_masked_fill(c, wk_widened(c, self), is_absent, lowest), dim);
    wk_tensor *has_no_term = wk_logical_not(c, wk_cumsum(c, wk_logical_not(c, is_absent), dim));
    return wk_to_dtype(c, wk_masked_fill(c, sums, has_no_term, wk_float(c, -INFINITY)),
                       self->dtype);
}
