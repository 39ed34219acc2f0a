/** An odd function as eight polynomials, each over one piece of |x|, for float32.
 *
 *  A piece is half a binade of 1 + stretch |x|, so together they reach 15 / stretch. The table has
 *  nine rows of eight: the centres, then the coefficients of each power of the distance from the
 *  centre. Centres are chosen so that the constant terms are all but exact. tools/fit/pieces.sollya
 *  makes such tables. */
#pragma once

#include "vmath/common.h"

/** The function at `size`, which is below 15 / stretch and not negative. */
WK_INLINE vec pieces_at(vec size, const T *table, T stretch) {
    const T *coefficients = table + 8;
    bits piece = (bits)vfma(size, splat(stretch), splat(1)) >> (FRACTION_BITS - 1);
    vec t = size - vlookup(table, 8, piece);

    vec curve = vlookup(coefficients + 8 * 7, 8, piece);
    WK_UNROLL
    for (int power = 6; power >= 2; power--)
        curve = vfma(curve, t, vlookup(coefficients + 8 * power, 8, piece));

    // Horner's rule would round the slope, which near zero costs half an ulp of the result.
    vec rise = vfma(vlookup(coefficients + 8, 8, piece), t, curve * (t * t));
    return vlookup(coefficients, 8, piece) + rise;
}
