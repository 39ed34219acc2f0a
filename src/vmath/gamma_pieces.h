/** How lgamma and digamma divide the positive numbers: below 1/2 they step up to 1 + x, from there
 *  to 8 they have a polynomial for each half of a binade, and beyond that an asymptotic series.
 *  tools/fit/gamma.sollya makes the tables. */
#pragma once

#include "vmath/piecewise.h"

#define GAMMA_SERIES_START 8

typedef struct {
    mask is_stepped; // whether the argument is 1 + size, and not size
    vec less_one;    // the argument less 1, which is exact
    bits piece;
} gamma_argument;

WK_INLINE gamma_argument gamma_argument_of(vec size) {
    mask is_stepped = vlt(size, splat(0.5));
    vec less_one = vselect(is_stepped, size, size - 1);
    return (gamma_argument){is_stepped, less_one, (bits)(less_one + 1) >> (FRACTION_BITS - 1)};
}

/** A function's value at the centre of the piece, and what it gains from there. */
WK_INLINE twofold gamma_piece(gamma_argument at, const T *centres, const T *values, int terms,
                              const T poly[terms][8]) {
    vec t = at.less_one - vlookup(centres, 8, at.piece);
    return (twofold){vlookup(values, 8, at.piece), t * piecewise(t, terms, 8, poly, at.piece)};
}
