/** Kernels for ops/losses.toml. */
#include "cpu/pointwise/kernels/loops.h"
#include "vmath/softplus.h"

WK_INLINE vec weighted_kernel(vec self, vec weight) {
    return vselect(veq(weight, splat(0)), splat(0), self * weight);
}

WK_INLINE vec squared_error_kernel(vec self, vec target) {
    return (self - target) * (self - target);
}

/** hit softplus(-x) + miss softplus(x). No term is negative, so a small loss keeps its digits, and
 *  one of weight 0 is 0 even for an infinite x. */
WK_INLINE vec logistic_loss_kernel(vec self, vec target, vec pos_weight) {
    vec hit = target * pos_weight, miss = 1 - target;
    vec slope = vselect(vlt(self, splat(0)), hit, miss);
    return vfma(hit + miss, softplus_excess(self), weighted_kernel(vabs(self), slope));
}

#include "cpu/pointwise/kernels/generated/losses.h"
