/** Reduces an angle by multiples of pi/2, for sin, cos and tan. */
#pragma once

#include "vmath/common.h"
#include "vmath/large_angle.h"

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

/** The angle quadrant pi/2 + rest - excess. */
typedef struct {
    bits quadrant; // in the two lowest bits
    vec rest;      // within pi/4 of zero, or a little more for large angles; NaN if not finite
    vec excess;    // what rounding added to rest. It is subtracted, which keeps the sign of -0.
} reduced_angle;

/** Reduces x + quarter_turns pi/2, for x up to 2^20 (2^40 in float64) or not finite. */
WK_INLINE reduced_angle reduce_angle(vec x, int quarter_turns) {
    vec rounded = vfma(x, splat(ANGLE_TWO_OVER_PI), splat(ROUNDER + (T)quarter_turns));
    vec k = rounded - (ROUNDER + (T)quarter_turns);
    vec coarse = vfma(k, splat(-ANGLE_HALF_PI[0]), x); // exact

    // Not fused: `taken` is exact only because the product is rounded first.
    vec rest = coarse - k * ANGLE_HALF_PI[1];
    vec taken = coarse - rest;
    vec excess = vfma(k, splat(ANGLE_HALF_PI[2]), vfma(k, splat(ANGLE_HALF_PI[1]), -taken));
    return (reduced_angle){(bits)rounded, rest, excess};
}

/** The same for the lanes named in `lanes`, one by one. The others come out as zero. */
static WK_COLD __attribute__((unused)) reduced_angle reduce_large_angles(vec x, int quarter_turns,
                                                                         unsigned lanes) {
    reduced_angle angle = {{0}, {0}, {0}};
    for (int i = 0; i < LANES; i++) {
        if (!(lanes >> i & 1)) continue;
        reduced_lane lane = reduce_large_angle(x[i]);
        angle.quadrant[i] = lane.quadrant + (unsigned)quarter_turns;
        angle.rest[i] = lane.rest;
        angle.excess[i] = lane.excess;
    }
    return angle;
}

/** `result`, with function(x + quarter_turns pi/2) in the finite lanes that are too large for
 *  reduce_angle. No other lane changes. */
WK_INLINE vec patch_large_angles(vec result, vec x, int quarter_turns,
                                 vec (*function)(reduced_angle)) {
    if (ANGLES_ARE_SMALL) return result;
    // -|x|, with a low bit that turns an infinity into a NaN and so keeps it on the vector path.
    vec depth = (vec)((bits)x | SIGN_BIT | 1);
    mask large = vlt(depth, splat(WK_T_BITS == 32 ? -0x1.001p20 : -0x1.001p40));
    if (WK_LIKELY(!vany(large))) return result;
    return vselect(large, function(reduce_large_angles(x, quarter_turns, vlanes(large))), result);
}
