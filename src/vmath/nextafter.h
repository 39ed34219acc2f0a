/** The neighbour of a number in the format that it is stored in. */
#pragma once

#include "simd/vec.h"

#if WK_T_HALF
WK_INLINE bits stored_pattern(vec x) {
    stored elements[LANES];
    vwrite(elements, x);
    return vload_u16(elements);
}

WK_INLINE vec stored_value(bits pattern) {
    stored elements[LANES];
    vstore_u16(elements, pattern);
    return vread(elements);
}
#else
WK_INLINE bits stored_pattern(vec x) { return (bits)x; }
WK_INLINE vec stored_value(bits pattern) { return (vec)pattern; }
#endif

WK_INLINE vec vnextafter(vec x, vec target) {
    // A single number arrives in float32 even where the format has 16 bits.
    x = stored_value(stored_pattern(x));
    target = stored_value(stored_pattern(target));

    vec start = vselect(veq(x, splat(0)), vcopysign(x, target), x);
    mask outward = vlt(vabs(start), vxor(target, vsign_bit(start)));
    bits step = (bits)vselect(outward, (vec)splat_bits(1), (vec)~splat_bits(0));
    bits pattern =
        (stored_pattern(start) + step) & (unsigned_T)-1 >> (WK_T_BITS - 8 * sizeof(stored));
    vec next = vselect(veq(x, target), target, stored_value(pattern));
    return vselect(visnan(x) | visnan(target), x + target, next);
}
