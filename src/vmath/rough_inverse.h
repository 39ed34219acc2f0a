/** A division for the price of one integer subtraction. */
#pragma once

#include "simd/vec.h"

/** scale / x to within 6%, by negating the exponent; finite for zero. `scale` is a power of two.
 *  That is close enough to turn a residual into a correction of the last bit. */
WK_INLINE vec rough_inverse(vec x, T scale) {
    return (vec)((bits)splat((T)0.95 * scale) + (bits)splat(1) - (bits)x);
}
