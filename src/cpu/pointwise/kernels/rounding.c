/** Kernels for ops/rounding.toml. */
#include "cpu/pointwise/kernels/loops.h"

#if WK_T_INT
WK_INLINE vec ceil_kernel(vec self) { return self; }
WK_INLINE vec floor_kernel(vec self) { return self; }
WK_INLINE vec trunc_kernel(vec self) { return self; }
WK_INLINE vec round_kernel(vec self) { return self; }
#endif

#if WK_T_FLOAT
WK_INLINE vec ceil_kernel(vec self) { return vceil(self); }
WK_INLINE vec floor_kernel(vec self) { return vfloor(self); }
WK_INLINE vec trunc_kernel(vec self) { return vtrunc(self); }
WK_INLINE vec round_kernel(vec self) { return vround(self); }
WK_INLINE vec frac_kernel(vec self) { return self - vtrunc(self); }

WK_INLINE vec round_right_kernel(vec self, vec scale) {
    // A number with no digits that far right stays as it is, where scaling it could overflow.
    vec scaled = self * scale;
    mask has_fraction = vlt(vabs(scaled), splat((T)((unsigned_T)1 << FRACTION_BITS)));
    return vselect(has_fraction, vround(scaled) / scale, self);
}

WK_INLINE vec round_left_kernel(vec self, vec scale) {
    vec count = vround(self / scale); // zero, if the scale is infinite
    return vselect(veq(count, splat(0)), count, vselect(visnan(count), self, count * scale));
}

WK_INLINE mask is_finite_and_not_zero(vec x) { return visfinite(x) & ~veq(x, splat(0)); }

WK_INLINE vec frexp_mantissa_kernel(vec self) {
    return vselect(is_finite_and_not_zero(self), vcopysign(vmantissa(vabs(self)) / 2, self), self);
}

WK_INLINE vec frexp_exponent_kernel(vec self) {
    return vselect(is_finite_and_not_zero(self), vexponent(vabs(self)) + 1, splat(0));
}
#endif

#include "cpu/pointwise/kernels/generated/rounding.h"
