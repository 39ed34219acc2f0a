/** Taking floats apart and putting them together. Part of simd/vec.h.
 *
 *  vscale(x, k)          x 2^k, rounded once, for whole k with |k| <= 3/2 EXPONENT_BIAS and x that
 *                        is zero, not finite or of a magnitude from 2^-30 to 2^30. A NaN k needs a
 *                        NaN x.
 *  vscale_eighths(x, k)  vscale(x, floor(k)), for x in [1/2, 2) or NaN, and a multiple of 1/8 from
 *                        -(EXPONENT_BIAS + FRACTION_BITS + 3) to EXPONENT_BIAS + 16. The lowest two
 *                        binades give zero without a product that underflows, which is slow.
 *  vexponent(x)          floor(log2 x), for finite x > 0, subnormals included
 *  vmantissa(x)          x / 2^vexponent(x), in [1, 2), for the same x */
#pragma once

#if !WK_ISA_AVX512 // which has an instruction for each

WK_INLINE vec vscale(vec x, vec k) {
    // Two factors, so that subnormal results round once and 2^k alone never overflows.
    bits biased = (bits)(k + (ROUNDER + 2 * EXPONENT_BIAS));
    bits half = biased >> 1;
    return x * (vec)(half << FRACTION_BITS) * (vec)((biased - half) << FRACTION_BITS);
}

WK_INLINE vec vscale_eighths(vec x, vec k) {
    // Each factor takes half of k. They are offset so that the last one is zero at the lowest k.
    enum { DEPTH = EXPONENT_BIAS + FRACTION_BITS + 3 };
    const unsigned_T unit = (unsigned_T)1 << FRACTION_BITS, field = (2 * EXPONENT_BIAS + 1) * unit;
    bits last = (bits)(k + (ROUNDER / 8 + DEPTH)) << (FRACTION_BITS - 4);
    bits first = last + (unit / 2 + (2 * EXPONENT_BIAS - DEPTH) * unit);
    return x * (vec)(first & field) * (vec)(last & field);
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
