/** Kernels for ops/slopes.toml. */
#include "cpu/pointwise/kernels/loops.h"
#include "vmath/exp.h"
#include "vmath/gelu.h"

WK_INLINE vec relu_backward_kernel(vec self, vec activation) {
    return vselect(vle(activation, splat(0)), splat(0), self);
}

/** Clamps x to where the slopes still change, so that no infinity is multiplied by a zero. */
WK_INLINE vec moderated(vec x) { return vclamp(x, splat(-1000), splat(1000)); }

WK_INLINE vec sigmoid_slope_kernel(vec self) {
    vec power = vexp(-vabs(self)), sum = power + 1;
    return power / (sum * sum);
}

WK_INLINE vec tanh_slope_kernel(vec self) { return 4 * sigmoid_slope_kernel(self + self); }

/** sigmoid(u) + factor * sigmoid_slope(u). */
WK_INLINE vec gate_slope(vec u, vec factor) {
    vec power = vexp(-vabs(u)), share = 1 / (power + 1), rest = power * share;
    return vfma(factor, share * rest, vselect(vlt(u, splat(0)), rest, share));
}

WK_INLINE vec silu_slope_kernel(vec self) { return gate_slope(self, moderated(self)); }

WK_INLINE vec gelu_slope_kernel(vec self) { return vgelu_slope(self); }

WK_INLINE vec gelu_tanh_slope_kernel(vec self) {
    const T a = (T)1.5957691216057307118, b = (T)0.071354816272600248776;
    vec x = moderated(self), square = x * x, u = x * vfma(square, splat(b), splat(a));
    return gate_slope(u, x * vfma(square, splat(3 * b), splat(a)));
}

WK_INLINE vec log_softmax_gradient_kernel(vec self, vec logs, vec total) {
    return vselect(veq(total, splat(0)), self, vfma(vexp(logs), -total, self));
}

#include "cpu/pointwise/kernels/generated/slopes.h"
