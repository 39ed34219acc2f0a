/** Functions for ops/probability.toml. */
#include "ops/ops.h"

#include <math.h>
#include <wick/ops.h>

enum { MAX_ORDER = 1 << 24 }; // a kernel's number may be a float32

wk_tensor *wk_op_polygamma(wk_ctx *c, wk_tensor *self, int64_t n, wk_tensor *out) {
    if (n < 0 || n > MAX_ORDER)
        return wk_fail(c, WK_EVALUE, "n must be from 0 to %d, not %" PRId64, MAX_ORDER, n);
    if (!n) return wk_apply(c, &wk_kernel_digamma, &self, out);
    return wk_apply(c, &wk_kernel_higher_polygamma, (wk_tensor *[]){self, wk_int(c, n)}, out);
}

wk_tensor *wk_op_mvlgamma(wk_ctx *c, wk_tensor *self, int64_t p) {
    if (p < 1) return wk_fail(c, WK_EVALUE, "p must be at least 1, not %" PRId64, p);
    if (self->dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
    const wk_dtype dtype = wk_kernel_dtype(c, &wk_kernel_lgamma, &self);
    if (!dtype) return NULL;
    wk_tensor *x = wk_to_dtype(c, self, wk_widest_float(wk_backend_of(self))); // the terms cancel
    wk_tensor *steps = wk_arange(c, wk_int(c, 0), wk_int(c, p), WK_DTYPE(wk_dtype_of(x)),
                                 WK_DEVICE(wk_device_of(self)));
    wk_tensor *terms = wk_lgamma(c, wk_sub(c, wk_unsqueeze(c, x, -1), steps, WK_ALPHA(0.5)));
    const double constant = (double)p * (double)(p - 1) * log(acos(-1)) / 4;
    return wk_to_dtype(c, wk_add(c, wk_sum(c, terms, WK_DIM(-1)), wk_float(c, constant)), dtype);
}

wk_tensor *wk_op_mvlgamma_(wk_ctx *c, wk_tensor *self, int64_t p) {
    if (wk_category_of(self->dtype) < WK_FLOATING)
        return wk_fail(c, WK_EDTYPE, "cannot write floats to a tensor of %s",
                       wk_dtype_name(self->dtype));
    return wk_copy_(c, self, wk_op_mvlgamma(c, self, p));
}
