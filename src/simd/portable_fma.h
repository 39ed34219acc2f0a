/** A correctly rounded fused multiply-add on two doubles or four floats, for simd/portable.h.
 *
 *  x86-64 without AVX2 may lack the instruction, and libm's stand-in switches rounding modes for
 *  every element. There the exact sum is rounded to odd instead, which keeps enough of it for
 *  the last rounding to be right. */
#pragma once

#include "simd/types.h"

#include <math.h>

typedef float floats __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE doubles fma_by_libm(doubles a, doubles b, doubles c) {
    return (doubles){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
}

#if !defined(__x86_64__) || defined(__FMA__)

WK_INLINE doubles fma_doubles(doubles a, doubles b, doubles c) { return fma_by_libm(a, b, c); }

WK_INLINE floats fma_floats(floats a, floats b, floats c) {
    for (int i = 0; i < 4; i++) c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

#else

typedef uint64_t double_bits __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE doubles abs_doubles(doubles x) { return (doubles)((double_bits)x & INT64_MAX); }

WK_INLINE doubles sum_error(doubles a, doubles b, doubles sum) {
    doubles b_part = sum - a;
    return (a - (sum - b_part)) + (b - b_part);
}

/** a + b if that is exact, else whichever neighbour of it has an odd last bit. */
WK_INLINE doubles add_to_odd(doubles a, doubles b) {
    doubles sum = a + b, error = sum_error(a, b, sum);
    double_bits inexact = (double_bits)(abs_doubles(error) > 0) & 1;
    double_bits overshot = (((double_bits)sum ^ (double_bits)error) >> 63) & inexact;
    return (doubles)(((double_bits)sum - overshot) | inexact);
}

WK_INLINE doubles upper_half(doubles x) {
    doubles spread = x * (0x1p27 + 1);
    return spread - (spread - x);
}

static WK_NOINLINE __attribute__((unused)) doubles fma_doubles(doubles a, doubles b, doubles c) {
    doubles a_high = upper_half(a), a_low = a - a_high, b_high = upper_half(b), b_low = b - b_high;
    doubles product = a * b;
    doubles lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
    doubles sum = product + c;
    doubles result = sum + add_to_odd(sum_error(product, c, sum), lost);

    // Splitting is exact only away from overflow and underflow, and loses the sign of a zero.
    double_bits safe = (double_bits)(abs_doubles(product) > 0x1p-900) &
                       (double_bits)(abs_doubles(result) < 0x1p1000);
    if (WK_LIKELY(safe[0] & safe[1])) return result;
    return fma_by_libm(a, b, c);
}

static WK_NOINLINE __attribute__((unused)) floats fma_floats(floats a, floats b, floats c) {
    doubles low = add_to_odd((doubles){a[0], a[1]} * (doubles){b[0], b[1]}, (doubles){c[0], c[1]});
    doubles high = add_to_odd((doubles){a[2], a[3]} * (doubles){b[2], b[3]}, (doubles){c[2], c[3]});
    return (floats){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

#endif
