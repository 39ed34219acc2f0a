/** x log y. */
#pragma once

#include "vmath/log.h"

/** Zero where x is, unless y is NaN. The logarithm is not rounded before the product.
 *  float32: 1.00 ulp is the worst found, for a subnormal result.
 *  float64: 0.77 ulp is the worst found, likewise. */
WK_INLINE vec vxlogy(vec x, vec y) {
    log_parts parts = log_split_any(y);
    vec square = parts.z * parts.z;
    vec curve = estrin(parts.z, square, LOG_POLY, WK_COUNT_OF(LOG_POLY));
    twofold leading = exact_sum_ordered(
        vfma(parts.e, splat(LOG_OF_2[0]), vlookup(LOG_HIGHS, 8, parts.piece)), parts.z);
    vec product =
        vfma(x, leading.high, x * (leading.low + vfma(square, curve, log_low_part(parts))));
    product = vselect(visnan(product), x * leading.high, product); // infinities leave no low part
    return vselect(veq(x, splat(0)) & ~visnan(y), splat(0), product);
}
