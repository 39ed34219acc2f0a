/** Taking floats apart and putting them together. Part of simd/vec.h.
 *
 *  vscale(x, k)          x 2^k, rounded once, for whole k with |k| <= 3/2 EXPONENT_BIAS and x that
 *                        is zero, not finite or of a magnitude from 2^-30 to 2^30. A NaN k needs a
 *                        NaN x.
 *  vscale_eighths(x, k)  vscale(x, floor(k)), for k that is a multiple of 1/8
 *  vexponent(x)          floor(log2 x), for finite x > 0, subnormals included
 *  vmantissa(x)          x / 2^vexponent(x), in [1, 2), for the same x */
#pragma once

/** 2^n, for n in the range of normal exponents. */
WK_INLINE vec vpow2(ints n) { return (vec)(((bits)n + EXPONENT_BIAS) << FRACTION_BITS); }

#if !WK_ISA_AVX512 // which has an instruction for each

WK_INLINE vec vscale(vec x, vec k) {
    // Two factors, so that subnormal results round once and 2^k alone never overflows.
    bits biased = (bits)(k + (ROUNDER + 2 * EXPONENT_BIAS));
    bits half = biased >> 1;
    return x * (vec)(half << FRACTION_BITS) * (vec)((biased - half) << FRACTION_BITS);
}

WK_INLINE vec vscale_eighths(vec x, vec k) {
    // The factors' exponents are floor(k / 2) and floor(k / 2 + 1/2), which sum to floor(k).
    bits half = (bits)(k + (ROUNDER / 8 + 2 * EXPONENT_BIAS)) << (FRACTION_BITS - 4);
    bits other_half = half + ((unsigned_T)1 << (FRACTION_BITS - 1));
    unsigned_T exponent_field = (unsigned_T)(2 * EXPONENT_BIAS + 1) << FRACTION_BITS;
    return x * (vec)(half & exponent_field) * (vec)(other_half & exponent_field);
}

WK_INLINE mask is_subnormal(vec x) {
    return vlt(x, (vec)splat_bits((unsigned_T)1 << FRACTION_BITS));
}
WK_INLINE bits normalised(vec x) { return (bits)vselect(is_subnormal(x), x * (T)0x1p60, x); }

WK_INLINE vec vexponent(vec x) {
    vec biased = (vec)((normalised(x) >> FRACTION_BITS) + (bits)splat(ROUNDER));
    return (biased - ROUNDER) -
           vselect(is_subnormal(x), splat(EXPONENT_BIAS + 60), splat(EXPONENT_BIAS));
}

WK_INLINE vec vmantissa(vec x) {
    return (vec)((normalised(x) & (((unsigned_T)1 << FRACTION_BITS) - 1)) | (bits)splat(1));
}

#endif
