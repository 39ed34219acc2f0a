/** Kernels for ops/arithmetic.toml. */
#include "cpu/pointwise/kernels/loops.h"

#if WK_T_BOOL
WK_INLINE vec add_kernel(vec self, vec other) { return self | other; }
WK_INLINE vec mul_kernel(vec self, vec other) { return self & other; }
WK_INLINE vec add_scaled_kernel(vec self, vec other, vec alpha) { return self | (other & alpha); }
#endif

#if WK_T_INT
// In unsigned lanes, where overflow wraps instead of being undefined.
WK_INLINE vec neg_kernel(vec self) { return (vec)(-(bits)self); }
WK_INLINE vec abs_kernel(vec self) { return vselect(vlt(self, splat(0)), neg_kernel(self), self); }
WK_INLINE vec add_kernel(vec self, vec other) { return (vec)((bits)self + (bits)other); }
WK_INLINE vec sub_kernel(vec self, vec other) { return (vec)((bits)self - (bits)other); }
WK_INLINE vec mul_kernel(vec self, vec other) { return (vec)((bits)self * (bits)other); }
#endif

#if WK_T_FLOAT
#define DEGREE 0.017453292519943295769 // pi / 180
#define RADIAN 57.295779513082320877

WK_INLINE vec abs_kernel(vec self) { return vabs(self); }
WK_INLINE vec neg_kernel(vec self) { return -self; }
WK_INLINE vec reciprocal_kernel(vec self) { return 1 / self; }
WK_INLINE vec deg2rad_kernel(vec self) { return self * (T)DEGREE; }
WK_INLINE vec rad2deg_kernel(vec self) { return self * (T)RADIAN; }
WK_INLINE vec add_kernel(vec self, vec other) { return self + other; }
WK_INLINE vec sub_kernel(vec self, vec other) { return self - other; }
WK_INLINE vec mul_kernel(vec self, vec other) { return self * other; }
WK_INLINE vec add_scaled_kernel(vec self, vec other, vec alpha) { return vfma(other, alpha, self); }

WK_INLINE vec addcdiv_kernel(vec self, vec tensor1, vec tensor2, vec value) {
    return vfma(tensor1 / tensor2, value, self);
}

WK_INLINE vec lerp_kernel(vec self, vec end, vec weight) {
    mask from_start = vlt(vabs(weight), splat(0.5F));
    vec part = vselect(from_start, weight, weight - 1), span = end - self;
    mask overflows = visinf(span); // half of it does not
    return vfma(vselect(overflows, part * 2, part), vselect(overflows, end / 2 - self / 2, span),
                vselect(from_start, self, end));
}
#endif

#if WK_T_COMPLEX
#include "vmath/complex/abs.h"
#include "vmath/complex/div.h"
#include "vmath/complex/mul.h"

WK_INLINE vec abs_kernel(cvec self) { return zabs(self); }
WK_INLINE cvec neg_kernel(cvec self) { return zneg(self); }
WK_INLINE cvec sgn_kernel(cvec self) { return zsgn(self); }
WK_INLINE cvec reciprocal_kernel(cvec self) { return zreciprocal(self); }
WK_INLINE cvec add_kernel(cvec self, cvec other) { return zadd(self, other); }
WK_INLINE cvec sub_kernel(cvec self, cvec other) { return zsub(self, other); }
WK_INLINE cvec mul_kernel(cvec self, cvec other) { return zproduct(self, other); }

WK_INLINE cvec addcdiv_kernel(cvec self, cvec tensor1, cvec tensor2, cvec value) {
    return zadd(self, zproduct(zdiv(tensor1, tensor2), value));
}

WK_INLINE cvec lerp_kernel(cvec self, cvec end, cvec weight) {
    mask from_start = vlt(weight.re * weight.re + weight.im * weight.im, splat(0.25F));
    weight.re = vselect(from_start, weight.re, weight.re - 1);
    vec scale = vselect(zis_infinite(zsub(end, self)), splat(0.5F), splat(1)); // keeps it finite
    cvec span = zsub(zscale(end, scale), zscale(self, scale));
    return zadd(zselect(from_start, self, end), zproduct(zscale(weight, 1 / scale), span));
}
#else
WK_INLINE vec sign_kernel(vec self) {
    vec zero = splat(0);
    return vselect(vgt(self, zero), splat(1), vselect(vlt(self, zero), splat((T)(-1)), zero));
}

WK_INLINE vec sgn_kernel(vec self) { return sign_kernel(self); }
#endif

#if WK_T_INT || WK_T_COMPLEX
WK_INLINE batch add_scaled_kernel(batch self, batch other, batch alpha) {
    return add_kernel(self, mul_kernel(other, alpha));
}
#endif

#if !WK_T_BOOL
WK_INLINE batch sub_scaled_kernel(batch self, batch other, batch alpha) {
    return add_scaled_kernel(self, other, neg_kernel(alpha));
}

WK_INLINE batch addcmul_kernel(batch self, batch tensor1, batch tensor2, batch value) {
    return add_scaled_kernel(self, mul_kernel(value, tensor1), tensor2);
}
#endif

#include "cpu/pointwise/kernels/generated/arithmetic.h"
