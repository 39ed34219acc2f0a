/** Kernels for ops/activations.toml. */
#include "cpu/pointwise/kernels/loops.h"
#include "vmath/expm1.h"
#include "vmath/gelu.h"
#include "vmath/silu.h"
#include "vmath/softplus.h"

WK_INLINE vec relu_kernel(vec self) { return vselect(vlt(self, splat(0)), splat(0), self); }

WK_INLINE vec leaky_relu_kernel(vec self, vec negative_slope) {
    return vselect(vgt(self, splat(0)), self, self * negative_slope);
}

WK_INLINE vec scale_negatives_kernel(vec self, vec weight) {
    return leaky_relu_kernel(self, weight);
}

WK_INLINE vec elu_kernel(vec self, vec alpha) {
    vec dip = expm1_moderate(vclamp(self, splat(EXPM1_LOWEST), splat(1)));
    return vselect(vgt(self, splat(0)), self, vcopysign(dip, self) * alpha);
}

WK_INLINE vec hardsigmoid_kernel(vec self) { return vclamp(self + 3, splat(0), splat(6)) / 6; }
WK_INLINE vec hardswish_kernel(vec self) {
    return vmax(splat(-3), self) * hardsigmoid_kernel(self);
}

WK_INLINE vec gelu_tanh_kernel(vec self) { return vgelu_tanh(self); }
WK_INLINE vec silu_kernel(vec self) { return vsilu(self); }
WK_INLINE vec mish_kernel(vec self) { return vmish(self); }
WK_INLINE vec logsigmoid_kernel(vec self) { return -vsoftplus(-self); }

WK_INLINE vec softplus_kernel(vec self, vec beta, vec threshold) {
    vec scaled = self * beta;
    return vselect(vgt(scaled, threshold), self, vsoftplus(scaled) / beta);
}

/** Does the next vector's division early, so that the polynomial need not wait for it. */
static bool gelu_loop(char *const *operands, int64_t count, WK_UNUSED unsigned repeated) {
    void *out = operands[0];
    const void *self = operands[1];
    vec x = get(self, 0), ratio = gelu_ratio(x);
    for (int64_t i = 0; i < count; i += LANES) {
        vec next = get(self, wk_imin(i + LANES, count - LANES)), next_ratio = gelu_ratio(next);
        put(out, i, vgelu(x, ratio));
        x = next;
        ratio = next_ratio;
    }
    return true;
}

#include "cpu/pointwise/kernels/generated/activations.h"
