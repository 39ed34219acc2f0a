/** Exact integer division. No vector unit has it, so it is done in floating point, or by a
 *  multiplication where one divisor serves many elements. No divisor may be zero. */
#pragma once

#include "vmath/integer_lanes.h"

typedef struct {
    bits signs, size;
    // The rest is for an invariant divisor alone.
    unsigned_T multiplier;
    int shift;
    double inverse;
} divisor;

/** A way to find n / d->size, rounded down. */
typedef bits (*division_method)(bits n, const divisor *d);

WK_INLINE divisor divisor_of(vec x) {
    return (divisor){.signs = signs_of(x), .size = magnitude_of(x)};
}

// By floating-point division

#if WK_T_BITS <= 16
typedef int32_t fields __attribute__((vector_size(WK_VECTOR_BYTES)));
typedef uint32_t unsigned_fields __attribute__((vector_size(WK_VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(WK_VECTOR_BYTES)));

/** The element that starts at that bit of each 32. Shifts and masks cost less than shuffles. */
WK_INLINE floats field_as_float(bits x, int start) {
    return __builtin_convertvector((fields)x >> start & ((1 << WK_T_BITS) - 1), floats);
}

static inline bits by_floats(bits n, const divisor *d) {
    unsigned_fields all = {0};
    for (int start = 0; start < 32; start += WK_T_BITS) {
        floats quotient = field_as_float(n, start) / field_as_float(d->size, start);
        all |= (unsigned_fields) __builtin_convertvector(quotient, fields) << start;
    }
    return (bits)all;
}

#else
/** Numbers up to 2^this are narrow: doubles divide them exactly. */
enum { NARROW_BITS = 50 };

WK_INLINE doubles narrow_to_double(words x) {
    return (doubles)(x | (words)splat_doubles(0x1p52)) - 0x1p52;
}
WK_INLINE words nearest_integer(doubles x) {
    return (words)(x + 0x1.8p52) - (words)splat_doubles(0x1.8p52);
}

/** n - (d - 1) / 2. Over d that is nearest to floor(n / d), by a margin that no rounding crosses.
 */
WK_INLINE doubles centred(words n, doubles d) { return narrow_to_double(n) - (d - 1) * 0.5; }

WK_INLINE words divide_narrow(words n, words d) {
    doubles size = narrow_to_double(d);
    return nearest_integer(centred(n, size) / size);
}
#endif

#if WK_T_BITS == 32
static inline bits by_floats(bits n, const divisor *d) {
    words dividends = (words)n, sizes = (words)d->size;
    return (bits)(divide_narrow(dividends & UINT32_MAX, sizes & UINT32_MAX) |
                  divide_narrow(dividends >> 32, sizes >> 32) << 32);
}

#elif WK_T_BITS == 64
/** For narrow operands only. */
static inline bits by_floats(bits n, const divisor *d) { return divide_narrow(n, d->size); }

/** For narrow operands and an invariant divisor. */
static inline bits by_inverse(bits n, const divisor *d) {
    return nearest_integer(centred(n, narrow_to_double(d->size)) * d->inverse);
}

/** For any operands, one lane after another. */
static inline bits by_instruction(bits n, const divisor *d) { return n / d->size; }
#endif

// By multiplication (Granlund and Montgomery's method)

#if WK_T_BITS == 8
typedef uint16_t doubled_T;
#elif WK_T_BITS == 16
typedef uint32_t doubled_T;
#elif WK_T_BITS == 32
typedef uint64_t doubled_T;
#else
__extension__ typedef unsigned __int128 doubled_T;
#endif

#if WK_T_BITS == 8 || WK_T_BITS == 32
WK_INLINE bits high_product(bits x, unsigned_T factor) {
    typedef doubled_T pairs __attribute__((vector_size(WK_VECTOR_BYTES)));
    const doubled_T low_half = (unsigned_T)-1;
    pairs even = ((pairs)x & low_half) * factor, odd = ((pairs)x >> WK_T_BITS) * factor;
    return (bits)(even >> WK_T_BITS | (odd & ~((pairs){0} + low_half)));
}
#else // the compiler finds the instruction for 16 bits, and there is none for 64
WK_INLINE bits high_product(bits x, unsigned_T factor) {
    bits high = {0};
    for (int i = 0; i < LANES; i++) high[i] = (unsigned_T)((doubled_T)x[i] * factor >> WK_T_BITS);
    return high;
}
#endif

// The multiplier is 2^(PRECISION + shift + 1) / size, rounded up. An unsigned dividend has one bit
// more than a signed one, and so has its multiplier, whose top bit is then implied.
#if WK_T_SIGNED
enum { MULTIPLIER_PRECISION = WK_T_BITS - 1 };

static inline bits by_multiplier(bits n, const divisor *d) {
    return high_product(n, d->multiplier) >> d->shift;
}
#else
enum { MULTIPLIER_PRECISION = WK_T_BITS };

static inline bits by_multiplier(bits n, const divisor *d) {
    bits part = high_product(n, d->multiplier);
    return (((n - part) >> 1) + part) >> d->shift;
}
#endif

/** For a divisor of magnitude 2 or more, the same in every lane. */
WK_INLINE divisor invariant_divisor_of(vec x) {
    divisor d = divisor_of(x);
    unsigned_T size = d.size[0];
    d.shift = 63 - __builtin_clzll(size - 1);
    doubled_T power = (doubled_T)1 << (MULTIPLIER_PRECISION + d.shift);
    d.multiplier = (unsigned_T)((power - 1 + power) / size + 1);
    d.inverse = 1 / (double)size;
    return d;
}

// Signs. The lowest integer over -1 wraps.

WK_INLINE vec truncated_quotient(vec x, const divisor *d, division_method divide) {
    return (vec)negate_where(signs_of(x) ^ d->signs, divide(magnitude_of(x), d));
}

WK_INLINE vec floored_quotient(vec x, const divisor *d, division_method divide) {
    // Rounding down, ~x / n is ~(x / n), and x / -n is ~((x - 1) / n).
    bits lowered = (bits)x + d->signs, flips = signs_of(x | (vec)lowered);
    return (vec)(divide(lowered ^ flips, d) ^ flips ^ d->signs);
}

WK_INLINE vec truncated_remainder(vec x, const divisor *d, division_method divide) {
    bits size = magnitude_of(x);
    return (vec)negate_where(signs_of(x), size - divide(size, d) * d->size);
}

WK_INLINE vec floored_remainder(vec x, const divisor *d, division_method divide) {
    return (vec)((bits)x - (bits)floored_quotient(x, d, divide) * negate_where(d->signs, d->size));
}
