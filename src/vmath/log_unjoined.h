/** A logarithm before its last addition, for functions that go on to compute with it. */
#pragma once

#include "vmath/log.h"

/** log x = high + low, where high is a multiple of 2^-16 (2^-42 in float64) and |low| < 1/16.
 *  The error is about 1/20 ulp of 1. */
WK_INLINE twofold log_unjoined(log_parts parts) {
    vec high = vfma(parts.e, splat(LOG_OF_2[0]), vlookup(LOG_HIGHS, 8, parts.piece));
    vec square = parts.z * parts.z;
    vec curve = estrin(parts.z, square, LOG_POLY, WK_COUNT_OF(LOG_POLY));
    return (twofold){high, parts.z + vfma(square, curve, log_low_part(parts))};
}
