/** Primitives of simd/vec.h for integers and for the 128-bit tiers, in plain vector extensions. */
#pragma once

#include "simd/types.h"

typedef ints mask;

WK_INLINE mask vlt(vec a, vec b) { return (mask)(a < b); }
WK_INLINE mask vle(vec a, vec b) { return (mask)(a <= b); }
WK_INLINE mask veq(vec a, vec b) { return (mask)(a == b); }
WK_INLINE mask vlt_ints(ints a, ints b) { return (mask)(a < b); }
WK_INLINE mask vhas_bit(bits x, int n) { return (mask)((x & splat_bits((unsigned_T)1 << n)) != 0); }
WK_INLINE vec vselect(mask m, vec a, vec b) { return (vec)((m & (ints)a) | (~m & (ints)b)); }

#if WK_T_INEXACT
WK_INLINE unsigned vlanes(mask m) {
    unsigned lanes = 0;
    for (int i = 0; i < LANES; i++) lanes |= (unsigned)(m[i] & 1) << i;
    return lanes;
}

WK_INLINE vec lookup_by_lane(const T *table, int size, bits index) {
    vec found = {0};
    for (int i = 0; i < LANES; i++) found[i] = table[index[i] & (unsigned_T)(size - 1)];
    return found;
}
#endif
