/** ldexp and logaddexp2, which are composites. */
#include "iter/promote.h"
#include "ops/nn/nn.h"

#include <wick/ops.h>

#define LN_2 0.6931471805599453

wk_tensor *wk_op_ldexp(wk_ctx *c, wk_tensor *self, wk_tensor *other) {
    wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, other}, 2);
    if (wk_category_of(dtype) < WK_FLOATING) dtype = c->default_dtype;
    const wk_dtype wide = wk_compute_dtype(dtype), real = wk_part_dtype(wide);
    const bool is_whole = wk_category_of(other->dtype) < WK_FLOATING;
    self = wk_to_dtype(c, self, wide);
    other = wk_to_dtype(c, other, wk_dtype_is_complex(other->dtype) ? wide : real);
    if (!is_whole) return wk_to_dtype(c, wk_mul(c, self, wk_exp2(c, other)), dtype);

    // Three factors in range span every ratio of two numbers. Those of the greatest size come last,
    // so that a subnormal result is rounded only once.
    const int limit = real == WK_FLOAT64 ? 960 : 100;
    wk_tensor *exponents[3];
    for (int i = 0; i < 3; i++) {
        exponents[i] = wk_clamp(c, other, WK_MIN(-limit), WK_MAX(limit));
        other = wk_sub(c, other, exponents[i]);
    }
    for (int i = 3; i--;) self = wk_mul(c, self, wk_exp2(c, exponents[i]));
    return wk_to_dtype(c, self, dtype);
}

wk_tensor *wk_op_logaddexp2(wk_ctx *c, wk_tensor *self, wk_tensor *other) {
    const wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, other}, 2);
    if (!dtype || !wk_check_inexact(c, dtype)) return NULL;
    self = wk_to_dtype(c, self, wk_compute_dtype(dtype));
    other = wk_to_dtype(c, other, wk_compute_dtype(dtype));

    // Only the difference changes base, so its rounding is small beside the result.
    wk_tensor *shift =
        wk_maximum(c, wk_real(c, wk_detach(c, self)), wk_real(c, wk_detach(c, other)));
    wk_nan_to_num_(c, shift, WK_POSINF(0), WK_NEGINF(0));
    wk_tensor *base = wk_float(c, LN_2);
    wk_tensor *rest = wk_logaddexp(c, wk_mul(c, wk_sub(c, self, shift), base),
                                   wk_mul(c, wk_sub(c, other, shift), base));
    return wk_to_dtype(c, wk_add(c, wk_div(c, rest, base), shift), dtype);
}
