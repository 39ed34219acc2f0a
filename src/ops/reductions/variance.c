/** Variance and standard deviation. */
#include "ops/reductions/reduce.h"

#include <wick/ops.h>

/** The variance of complex numbers is that of the real parts plus that of the imaginary parts. */
static wk_tensor *complex_var_or_std(wk_ctx *c, wk_tensor *self, wk_reduced over,
                                     wk_reduce_request request, wk_tensor **mean) {
    wk_tensor *real = wk_real(c, self), *imaginary = wk_imag(c, self), *means[2] = {NULL, NULL};
    real = wk_reduce(c, real, over, request, &means[0]);
    imaginary = wk_reduce(c, imaginary, over, request, &means[1]);
    if (mean) *mean = wk_make_complex(c, means[0], means[1]);
    return request.kind == WK_REDUCE_VAR ? wk_add_(c, real, imaginary)
                                         : wk_hypot_(c, real, imaginary);
}

static wk_tensor *var_or_std(wk_ctx *c, wk_reduce_kind kind, wk_tensor *self, const wk_ints *dim,
                             bool unbiased, bool keepdim, const wk_number *correction,
                             wk_tensor **mean, wk_tensor *dest) {
    wk_reduced over;
    if (!wk_check_inexact(c, self->dtype) || !wk_parse_reduced_dims(c, self, dim, keepdim, &over))
        return NULL;
    if (correction && !unbiased)
        return wk_fail(c, WK_ETYPE, "takes a correction or unbiased, not both");
    if (correction && !wk_check_number_fits(c, correction, WK_FLOAT64)) return NULL;

    wk_dtype dtype = wk_part_dtype(self->dtype);
    wk_reduce_request request = {kind,
                                 {dtype, mean ? dtype : WK_NO_DTYPE},
                                 correction ? wk_number_real(correction) : unbiased,
                                 {dtype == self->dtype ? dest : NULL}};
    if ((double)over.count <= request.correction)
        wk_warn(c, "there are no degrees of freedom: the correction is %g, for a count of %" PRId64,
                request.correction, over.count);
    return dtype == self->dtype ? wk_reduce(c, self, over, request, mean)
                                : complex_var_or_std(c, self, over, request, mean);
}

wk_tensor *wk_op_var(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool unbiased, bool keepdim,
                     const wk_number *correction, wk_tensor *dest) {
    return var_or_std(c, WK_REDUCE_VAR, self, dim, unbiased, keepdim, correction, NULL, dest);
}

wk_tensor *wk_op_std(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool unbiased, bool keepdim,
                     const wk_number *correction, wk_tensor *dest) {
    return var_or_std(c, WK_REDUCE_STD, self, dim, unbiased, keepdim, correction, NULL, dest);
}

wk_tensor *wk_op_var_mean(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool unbiased,
                          bool keepdim, const wk_number *correction, wk_tensor **mean) {
    return var_or_std(c, WK_REDUCE_VAR, self, dim, unbiased, keepdim, correction, mean, NULL);
}

wk_tensor *wk_op_std_mean(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool unbiased,
                          bool keepdim, const wk_number *correction, wk_tensor **mean) {
    return var_or_std(c, WK_REDUCE_STD, self, dim, unbiased, keepdim, correction, mean, NULL);
}
