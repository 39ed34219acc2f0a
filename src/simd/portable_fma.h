/** A correctly rounded fused multiply-add on two doubles or four floats, for simd/portable.h.
 *
 *  x86-64 without AVX2 may lack the instruction, and libm's stand-in switches rounding modes for
 *  every element. There the exact sum is rounded to odd instead, which keeps enough of it for
 *  the last rounding to be right. */
#pragma once

#include "simd/types.h"

#include <math.h>

typedef float floats __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE wide fma_by_libm(wide a, wide b, wide c) {
    return (wide){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
}

#if !defined(__x86_64__) || defined(__FMA__)

WK_INLINE wide fma_doubles(wide a, wide b, wide c) { return fma_by_libm(a, b, c); }

WK_INLINE floats fma_floats(floats a, floats b, floats c) {
    for (int i = 0; i < 4; i++) c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

#else

typedef uint64_t wide_bits __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE wide wide_abs(wide x) { return (wide)((wide_bits)x & INT64_MAX); }

WK_INLINE wide sum_error(wide a, wide b, wide sum) {
    wide b_part = sum - a;
    return (a - (sum - b_part)) + (b - b_part);
}

/** a + b if that is exact, else whichever neighbour of it has an odd last bit. */
WK_INLINE wide add_to_odd(wide a, wide b) {
    wide sum = a + b, error = sum_error(a, b, sum);
    wide_bits inexact = (wide_bits)(wide_abs(error) > 0) & 1;
    wide_bits overshot = (((wide_bits)sum ^ (wide_bits)error) >> 63) & inexact;
    return (wide)(((wide_bits)sum - overshot) | inexact);
}

WK_INLINE wide upper_half(wide x) {
    wide spread = x * (0x1p27 + 1);
    return spread - (spread - x);
}

static WK_NOINLINE __attribute__((unused)) wide fma_doubles(wide a, wide b, wide c) {
    wide a_high = upper_half(a), a_low = a - a_high, b_high = upper_half(b), b_low = b - b_high;
    wide product = a * b;
    wide lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
    wide sum = product + c;
    wide result = sum + add_to_odd(sum_error(product, c, sum), lost);

    // Splitting is exact only away from overflow and underflow, and loses the sign of a zero.
    wide_bits safe =
        (wide_bits)(wide_abs(product) > 0x1p-900) & (wide_bits)(wide_abs(result) < 0x1p1000);
    if (WK_LIKELY(safe[0] & safe[1])) return result;
    return fma_by_libm(a, b, c);
}

static WK_NOINLINE __attribute__((unused)) floats fma_floats(floats a, floats b, floats c) {
    wide low = add_to_odd((wide){a[0], a[1]} * (wide){b[0], b[1]}, (wide){c[0], c[1]});
    wide high = add_to_odd((wide){a[2], a[3]} * (wide){b[2], b[3]}, (wide){c[2], c[3]});
    return (floats){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

#endif
