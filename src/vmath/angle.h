/** Reduces an angle by multiples of pi/2, for sin, cos and tan. */
#pragma once

#include "vmath/common.h"

// From tools/fit/angle.sollya.
#if WK_T_BITS == 32
static const T ANGLE_TWO_OVER_PI = 0x1.45f306p-1f;
static const T ANGLE_HALF_PI[] = {0x1.921fb4p0f, 0x1.4442d2p-24f, -0x1.ee59dap-50f};
#else
static const T ANGLE_TWO_OVER_PI = 0x1.45f306dc9c883p-1;
static const T ANGLE_HALF_PI[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                  -0x1.f1976b7ed8fbcp-110};
#endif

#if WK_T_FLOAT16
enum { ANGLES_ARE_SMALL = true }; // float16 ends at 65504
#else
enum { ANGLES_ARE_SMALL = false };
#endif

/** `result`, with scalar(x) in the finite lanes past 2^20 (2^40 in float64), which are too large
 *  for reduce_angle. */
WK_INLINE vec patch_large_angles(vec result, vec x, T (*scalar)(T)) {
    if (ANGLES_ARE_SMALL) return result;
    // -|x|, with a low bit that turns an infinity into a NaN and so keeps it on the vector path.
    vec depth = (vec)((bits)x | SIGN_BIT | 1);
    mask large = vlt(depth, splat(WK_T_BITS == 32 ? -0x1.001p20 : -0x1.001p40));
    return WK_UNLIKELY(vany(large)) ? patch_lanes(result, x, vlanes(large), scalar) : result;
}

/** The angle quadrant pi/2 + rest - excess. */
typedef struct {
    bits quadrant; // in the two lowest bits
    vec rest;      // within pi/4 of zero, or a little more for large angles; NaN if not finite
    vec excess;    // what rounding added to rest. It is subtracted, which keeps the sign of -0.
} reduced_angle;

/** Reduces x + quarter_turns pi/2. */
WK_INLINE reduced_angle reduce_angle(vec x, int quarter_turns) {
    vec rounded = vfma(x, splat(ANGLE_TWO_OVER_PI), splat(ROUNDER + (T)quarter_turns));
    vec k = rounded - (ROUNDER + (T)quarter_turns);
    vec coarse = vfma(k, splat(-ANGLE_HALF_PI[0]), x); // exact

    // Fusing this product would be no gain: because it is rounded first, `taken` is exact.
    vec rest = coarse - k * ANGLE_HALF_PI[1];
    vec taken = coarse - rest;
    vec excess = vfma(k, splat(ANGLE_HALF_PI[2]), vfma(k, splat(ANGLE_HALF_PI[1]), -taken));
    return (reduced_angle){(bits)rounded, rest, excess};
}
