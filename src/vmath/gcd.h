/** Greatest common divisors and least common multiples. Results out of range wrap. */
#pragma once

#include "vmath/quotient.h"

/** n / d, where a d of zero counts as 1. */
WK_INLINE bits quotient_or_dividend(bits n, bits d) {
    divisor by = {.size = d - (bits)(d == 0)};
#if WK_T_BITS == 64
    if (union_of_lanes(n | d) >> NARROW_BITS) return by_instruction(n, &by);
#endif
    return by_floats(n, &by);
}

/** Euclid's algorithm, until the last lane is done. A lane that is done keeps one zero. */
WK_INLINE bits gcd_of_magnitudes(bits a, bits b) {
    while (union_of_lanes((bits)(a != 0) & b)) {
        a -= quotient_or_dividend(a, b) * b;
        b -= quotient_or_dividend(b, a) * a;
    }
    return a | b;
}

WK_INLINE vec vgcd(vec x, vec y) {
    return (vec)gcd_of_magnitudes(magnitude_of(x), magnitude_of(y));
}

WK_INLINE vec vlcm(vec x, vec y) {
    bits a = magnitude_of(x), b = magnitude_of(y);
    return (vec)(quotient_or_dividend(a, gcd_of_magnitudes(a, b)) * b);
}
