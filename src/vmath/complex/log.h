/** Logarithms: log z = log(|z|^2) / 2 + i angle(z). The cut is the negative real axis. The real
 *  part is accurate also beside the unit circle, where it is tiny.
 *
 *  The worst errors found in a part, in ulp of complex64 and complex128:
 *  log 2.0, 1.5; log2 2.5, 2.2; log10 2.9, 2.7; log1p 1.7, 1.5. */
#pragma once

#include "vmath/complex/abs.h"
#include "vmath/complex/norm.h"
#include "vmath/log.h"

/** Half the logarithm of 2^excess |z + re_low|^2, where re_low is below an ulp of z.re. Near the
 *  unit circle only `less_one` counts, which is that number less 1. */
WK_INLINE twofold log_of_moderate_modulus(cvec z, vec re_low, vec less_one, vec excess) {
    exact_norm exact = exact_norm_of(z);
    mask near = vlt(vabs(less_one), splat(0x1p-5));
    vec norm = vselect(near, splat(1), exact.sum.high);
    vec low = vselect(near, less_one, vfma(2 * z.re, re_low, exact.sum.low + exact.errors.high));

    // As in log_corrected, but the last sum keeps its rounding error.
    log_parts parts = log_split(norm);
    bits exponent = log_top_bits((bits)norm - (bits)splat(LOG_LOWEST_MANTISSA));
    low *= (vec)((bits)vlookup(LOG_RECIPROCALS, 8, parts.piece) - exponent);
    parts.e += excess;
    vec t = parts.z + low, t2 = t * t;
    vec rest = vfma(t2, estrin(t, t2, LOG_POLY, WK_COUNT_OF(LOG_POLY)), low + log_low_part(parts));
    vec high = vfma(parts.e, splat(LOG_OF_2[0]), vlookup(LOG_HIGHS, 8, parts.piece));
    twofold sum = exact_sum_ordered(high, parts.z + rest);
    return (twofold){sum.high * (T)0.5, sum.low * (T)0.5};
}

WK_SHARED twofold log_of_extreme_modulus(cvec z) {
    moderated scaled = moderate(z);
    twofold result =
        log_of_moderate_modulus(scaled.z, splat(0), splat(1), -4 * vexponent(scaled.root));
    vec edge = vselect(zis_infinite(z), splat(INFINITY),
                       vselect(zis_zero(z), splat(-INFINITY), splat(NAN)));
    mask regular = zis_finite(z) & (mask)~zis_zero(z);
    return (twofold){vselect(regular, result.high, edge), vselect(regular, result.low, splat(0))};
}

WK_INLINE twofold log_of_modulus(cvec z, vec re_low, vec less_one) {
    twofold result = log_of_moderate_modulus(z, re_low, less_one, LOG_NO_EXCESS);
    mask extreme = norm_is_extreme(exact_norm_of(z).sum.high);
    if (WK_LIKELY(!vany(extreme))) return result;
    twofold other = log_of_extreme_modulus(z);
    return (twofold){vselect(extreme, other.high, result.high),
                     vselect(extreme, other.low, result.low)};
}

/** A logarithm whose real part keeps its rounding error. */
typedef struct {
    twofold re;
    vec im;
} precise_log;

WK_SHARED precise_log precise_log_of(vec x, vec y) {
    cvec z = {x, y};
    return (precise_log){log_of_modulus(z, splat(0), norm_less_one(z)), zangle(z)};
}

WK_INLINE cvec zlog(cvec z) {
    precise_log result = precise_log_of(z.re, z.im);
    return (cvec){result.re.high, result.im};
}

/** log z / log_of_base, whose inverse is slope + slope_low. Whole powers give whole numbers. */
WK_INLINE cvec log_in_base(cvec z, T log_of_base, T slope, T slope_low) {
    precise_log natural = precise_log_of(z.re, z.im);
    vec finite = vclamp(natural.re.high, splat(-1000), splat(1000));
    vec low = vfma(finite, splat(slope_low), natural.re.low * slope);
    return (cvec){vfma(natural.re.high, splat(slope), low), natural.im / log_of_base};
}

// The first coefficient of each polynomial is what its slope leaves out.
WK_INLINE cvec zlog2(cvec z) {
    return log_in_base(z, (T)0x1.62e42fefa39efp-1, LOG2_SLOPE[0], LOG2_POLY[0]);
}

WK_INLINE cvec zlog10(cvec z) {
    return log_in_base(z, (T)0x1.26bb1bbb55516p1, LOG10_SLOPE[0], LOG10_POLY[0]);
}

/** |1 + z|^2 - 1 = 2 x + |z|^2, in which each sum that cancels is exact. */
WK_INLINE vec shifted_norm_less_one(cvec z) {
    exact_norm norm = exact_norm_of(z);
    twofold low = exact_sum(norm.sum.low, norm.errors.high);
    return 2 * z.re + norm.sum.high + low.high + (low.low + norm.errors.low);
}

WK_INLINE cvec zlog1p(cvec z) {
    twofold re = exact_sum(splat(1), z.re);
    cvec sum = {re.high, z.im};
    vec size = log_of_modulus(sum, re.low, shifted_norm_less_one(z)).high;
    return (cvec){vselect(zis_zero(z), z.re, size), zangle(sum)};
}
