/** Polynomials whose coefficients differ from one piece of a function's domain to the next. */
#pragma once

#include "vmath/common.h"

/** table[0][piece] + table[1][piece] t + ..., for `terms` rows of `pieces` entries. A long
 *  polynomial runs as two chains in t^2, which halves the latency. */
WK_INLINE vec piecewise(vec t, int terms, int pieces, const T table[terms][pieces], bits piece) {
    if (terms <= 8) {
        vec sum = vlookup(table[terms - 1], pieces, piece);
        WK_UNROLL
        for (int i = terms - 2; i >= 0; i--) sum = vfma(sum, t, vlookup(table[i], pieces, piece));
        return sum;
    }
    vec square = t * t, chains[2];
    chains[(terms - 1) % 2] = vlookup(table[terms - 1], pieces, piece);
    chains[terms % 2] = vlookup(table[terms - 2], pieces, piece);
    WK_UNROLL
    for (int i = terms - 3; i >= 1; i--)
        chains[i % 2] = vfma(chains[i % 2], square, vlookup(table[i], pieces, piece));
    // The largest term comes last, so that only one rounding is of the sum's own size.
    return vfma(vfma(chains[0], t, chains[1]), t, vlookup(table[0], pieces, piece));
}
