/** Kernels for ops/division.toml. */
#include "cpu/kernels/loops.h"

#if WK_T_INT
WK_INLINE ints div_trunc_fault(vec other) { return (ints)(other == 0); }
WK_INLINE ints div_floor_fault(vec other) { return (ints)(other == 0); }
#endif

#if WK_T_SIGNED
/** -x in the lanes where `which` is all ones. */
WK_INLINE vec negate_where(vec which, vec x) { return (vec)((bits)(x ^ which) - (bits)which); }

WK_INLINE vec div_trunc_kernel(vec self, vec other) {
    // The lowest integer over -1 would trap, so those lanes divide by 1 and then negate.
    vec minus_one = (vec)(other == -1);
    return negate_where(minus_one, self / negate_where(minus_one, other));
}

WK_INLINE vec div_floor_kernel(vec self, vec other) {
    bits quotient = (bits)div_trunc_kernel(self, other);
    bits rounded_up = (bits)(quotient * (bits)other != (bits)self) & (bits)((self ^ other) < 0);
    return (vec)(quotient + rounded_up);
}
#elif WK_T_INT
WK_INLINE vec div_trunc_kernel(vec self, vec other) { return self / other; }
WK_INLINE vec div_floor_kernel(vec self, vec other) { return self / other; }
#endif

#if WK_T_FLOAT
WK_INLINE vec div_kernel(vec self, vec other) { return self / other; }
WK_INLINE vec div_trunc_kernel(vec self, vec other) { return vtrunc(self / other); }

WK_INLINE vec div_floor_kernel(vec self, vec other) {
    vec quotient = vfloor(self / other), zero = splat(0);
    // The division may have rounded up to a whole number; then the remainder has the wrong sign.
    vec remainder = vselect(veq(quotient, zero), self, vfma(-quotient, other, self));
    mask one_too_many = vlt(vxor(remainder, vsign_bit(other)), zero) &
                        vle(vabs(quotient), splat((T)((unsigned_T)2 << FRACTION_BITS)));
    quotient = vselect(one_too_many, quotient - 1, quotient);
    // As in Python, an infinity has no whole quotient; over zero it stays an infinity.
    vec unless_infinite = self - self;
    return vselect(visnan(unless_infinite) & ~veq(other, zero), unless_infinite, quotient);
}
#endif

#include "cpu/kernels/generated/division.h"
