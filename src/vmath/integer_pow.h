/** Integer powers by repeated squaring, exact but for wrapping around. */
#pragma once

#include "vmath/integer_lanes.h"

WK_INLINE bits power_with_one_exponent(bits x, unsigned_T n) {
    bits power = n & 1 ? x : splat_bits(1);
    while (n >>= 1) {
        x *= x;
        if (n & 1) power *= x;
    }
    return power;
}

/** A negative power is truncated, so only those of 1 and -1 are not zero. */
WK_INLINE vec vpow(vec x, vec y) {
    bits negative = signs_of(y), n = (bits)y & (~negative | 1);
    bits square = (bits)x, power = splat_bits(1);
    for (unsigned_T left = union_of_lanes(n); left; left >>= 1) {
        power *= ((square - 1) & -(n & 1)) + 1;
        square *= square;
        n >>= 1;
    }
    return (vec)(power & ~(negative & (bits)(magnitude_of(x) != 1)));
}
