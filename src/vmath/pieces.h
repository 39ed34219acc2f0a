/** Polynomials whose coefficients differ from one piece of a function's domain to the next. */
#pragma once

#include "vmath/common.h"

/** table[0][piece] + table[1][piece] t + ..., for `terms` rows of `pieces` entries. The last step
 *  alone decides the accuracy; the others run as two chains in t^2, which halves the latency. */
#define piecewise(t, table, piece) \
    piecewise_rows(t, (const T *)(table), WK_COUNT_OF(table), WK_COUNT_OF((table)[0]), piece)

WK_INLINE vec piecewise_rows(vec t, const T *table, int terms, int pieces, bits piece) {
    vec sum = vlookup(table + (terms - 1) * pieces, pieces, piece);
#pragma GCC unroll 32
    for (int i = terms - 2; i >= 0; i--)
        sum = vfma(sum, t, vlookup(table + i * pieces, pieces, piece));
    return sum;
}
