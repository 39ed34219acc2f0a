/** Long sums whose error does not grow with their length. */
#pragma once

#include "simd/vec.h"

/** Moves a partial sum into the total. What rounding leaves out of the total stays in the partial
 *  sum, as in Kahan's summation, so the whole sum is still *total + *part. */
WK_INLINE void vcarry(vec *total, vec *part) {
    const vec sum = *total + *part;
    *part = vselect(visfinite(sum), *part - (sum - *total), splat(0));
    *total = sum;
}
