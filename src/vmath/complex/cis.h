/** Points on the unit circle: the cosine and sine of one angle, which is reduced only once. */
#pragma once

#include "vmath/complex/range.h"
#include "vmath/sin.h"

/** Up to here reduce_angle works. */
#define ANGLE_LIMIT ((T)(WK_T_BITS == 32 ? 0x1p20 : 0x1p40))

WK_INLINE reduced_angle select_angle(mask m, reduced_angle a, reduced_angle b) {
    return (reduced_angle){(bits)vselect(m, (vec)a.quadrant, (vec)b.quadrant),
                           vselect(m, a.rest, b.rest), vselect(m, a.excess, b.excess)};
}

WK_SHARED reduced_angle reduce_any_angle(vec x) {
    mask large = is_beyond(x, ANGLE_LIMIT) & visfinite(x);
    if (!vany(large)) return reduce_angle(x, 0);
    return select_angle(large, reduce_large_angles(x, 0, vlanes(large)), reduce_angle(x, 0));
}

/** angle + low, for a `low` far below pi/4. */
WK_INLINE reduced_angle nudge_angle(reduced_angle angle, vec low) {
    vec excess = angle.excess - low, rest = angle.rest - excess;
    return (reduced_angle){angle.quadrant, rest, (rest - angle.rest) + excess};
}

/** For the rest r of an angle, sin r = r - sine_shortfall and cos r = 1 - r (r/2 - cosine_tail). */
WK_INLINE vec sine_shortfall(reduced_angle angle) {
    vec square = angle.rest * angle.rest;
    return vfma(angle.rest * square, horner(square, SIN_POLY, WK_COUNT_OF(SIN_POLY)), angle.excess);
}

WK_INLINE vec cosine_tail(reduced_angle angle) {
    vec square = angle.rest * angle.rest;
    return vfma(angle.rest * square, horner(square, COS_POLY, WK_COUNT_OF(COS_POLY)), angle.excess);
}

/** cos + i sin, by the formulas of vcos and vsin. */
WK_INLINE cvec zcis(reduced_angle angle) {
    vec sine = angle.rest - sine_shortfall(angle);
    vec cosine = vfma(-angle.rest, vfma(angle.rest, splat(0.5), -cosine_tail(angle)), splat(1));
    mask odd = vhas_bit(angle.quadrant, 0);
    bits turns = angle.quadrant << (WK_T_BITS - 2);
    return (cvec){vxor(vselect(odd, sine, cosine), (turns + SIGN_BIT / 2) & SIGN_BIT),
                  vxor(vselect(odd, cosine, sine), turns & SIGN_BIT)};
}

/** 1 - cos, without cancellation. By quadrant it is 1 - cos r, 1 + sin r, 1 + cos r or 1 - sin r.
 */
WK_INLINE vec versine(reduced_angle angle) {
    bits flip = angle.quadrant << (WK_T_BITS - 2) & SIGN_BIT;
    vec r = vxor(angle.rest, flip);
    vec even = vfma(r, angle.rest * (T)0.5, vfma(-r, cosine_tail(angle), 1 - vxor(splat(1), flip)));
    twofold lead = exact_sum_ordered(splat(1), r);
    vec odd = lead.high + (lead.low - vxor(sine_shortfall(angle), flip));
    return vselect(vhas_bit(angle.quadrant, 0), odd, even);
}

/** 1 + cos, without cancellation. */
WK_INLINE vec vercosine(reduced_angle angle) {
    angle.quadrant += 2;
    return versine(angle);
}

/** Below this, nudge_angle may add the rounding error of an angle. */
#define TWOFOLD_ANGLE_LIMIT (ANGLE_LIMIT / 256)

/** zcis of high + low, of any size. */
WK_SHARED cvec cis_of_twofold(twofold angle) {
    reduced_angle high = reduce_any_angle(angle.high);
    mask large = is_beyond(angle.high, TWOFOLD_ANGLE_LIMIT);
    cvec point = zcis(nudge_angle(high, vselect(large, splat(0), angle.low)));
    if (WK_LIKELY(!vany(large))) return point;
    return zselect(large, zmul(point, zcis(reduce_any_angle(angle.low))), point);
}
