/** Kernels for ops/arithmetic.toml. */
#include "cpu/kernels/loops.h"

#if WK_T_BOOL
// Imported memory may hold any byte for true.
WK_INLINE vec add_kernel(vec self, vec other) { return (vec)((self | other) != 0) & 1; }
WK_INLINE vec mul_kernel(vec self, vec other) { return (vec)((self != 0) & (other != 0)) & 1; }

WK_INLINE vec add_scaled_kernel(vec self, vec other, vec alpha) {
    return add_kernel(self, mul_kernel(other, alpha));
}
#endif

#if WK_T_INT
// In unsigned lanes, where overflow wraps instead of being undefined.
WK_INLINE vec neg_kernel(vec self) { return (vec)(-(bits)self); }
WK_INLINE vec add_kernel(vec self, vec other) { return (vec)((bits)self + (bits)other); }
WK_INLINE vec sub_kernel(vec self, vec other) { return (vec)((bits)self - (bits)other); }
WK_INLINE vec mul_kernel(vec self, vec other) { return (vec)((bits)self * (bits)other); }

WK_INLINE vec add_scaled_kernel(vec self, vec other, vec alpha) {
    return add_kernel(self, mul_kernel(other, alpha));
}

WK_INLINE vec sub_scaled_kernel(vec self, vec other, vec alpha) {
    return sub_kernel(self, mul_kernel(other, alpha));
}
#endif

#if WK_T_SIGNED
/** -x in the lanes where `which` is all ones. */
WK_INLINE vec negate_where(vec which, vec x) { return sub_kernel(x ^ which, which); }

WK_INLINE vec abs_kernel(vec self) { return negate_where((vec)(self < 0), self); }
#elif WK_T_INT
WK_INLINE vec abs_kernel(vec self) { return self; }
#endif

#if WK_T_FLOAT
WK_INLINE vec abs_kernel(vec self) { return vabs(self); }
WK_INLINE vec neg_kernel(vec self) { return -self; }
WK_INLINE vec reciprocal_kernel(vec self) { return 1 / self; }
WK_INLINE vec add_kernel(vec self, vec other) { return self + other; }
WK_INLINE vec sub_kernel(vec self, vec other) { return self - other; }
WK_INLINE vec mul_kernel(vec self, vec other) { return self * other; }
WK_INLINE vec add_scaled_kernel(vec self, vec other, vec alpha) { return vfma(other, alpha, self); }
WK_INLINE vec sub_scaled_kernel(vec self, vec other, vec alpha) {
    return vfma(other, -alpha, self);
}
#endif

#include "cpu/kernels/generated/arithmetic.h"
