/** Defines the types and functions that tensor/primitives/random_transforms.h uses, as SIMD
 * vectors. */
#pragma once

#include "simd/conversions.h"
#include "vmath/exp.h"
#include "vmath/log.h"
#include "vmath/sin.h"

#define FUNCTION WK_INLINE
#define REAL(x) splat((T)(x))
#define WORD(x) splat_bits(x)
#define POWER_OF_2(n) ((vec)splat_bits((unsigned_T)(EXPONENT_BIAS + (n)) << FRACTION_BITS))

enum { WORD_BITS = WK_T_BITS, DIGITS = FRACTION_BITS + 1 };

typedef vec real;
typedef bits word;
typedef struct {
    real x, y;
} pair;

FUNCTION pair pair_of(real x, real y) { return (pair){x, y}; }
FUNCTION real real_of(word w) { return vfrom_ints((ints)w); }
FUNCTION word bits_of(real x) { return (word)x; }
FUNCTION real from_bits(word w) { return (real)w; }

FUNCTION mask less(real a, real b) { return vlt(a, b); }
FUNCTION mask has_bit(word w, int n) { return vhas_bit(w, n); }
FUNCTION real pick(mask condition, real if_so, real if_not) {
    return vselect(condition, if_so, if_not);
}
FUNCTION real within(real x, real low, real high) { return vclamp(x, low, high); }

FUNCTION real floor_of(real x) { return vfloor(x); }
FUNCTION real sqrt_of(real x) { return vsqrt(x); }
FUNCTION real exp_of(real x) { return vexp(x); }
FUNCTION real log_of(real x, real rest) { return log_corrected(x, rest, LOG_NO_EXCESS); }

FUNCTION real sin_of(real x) {
    real square = x * x;
    return vfma(-x * square, horner(square, SIN_POLY, WK_COUNT_OF(SIN_POLY)), x);
}

FUNCTION real cos_of(real x) {
    real square = x * x;
    real slope = vfma(square, horner(square, COS_POLY, WK_COUNT_OF(COS_POLY)), splat(-0.5));
    return vfma(square, slope, splat(1));
}
