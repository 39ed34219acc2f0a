/** The ways to combine elements. A state stands for some elements, and two states merge.
 *
 *  Fold                 reals                                 bits
 *  integer sum, product                                       the total
 *  extreme                                                    the element, and its position
 *  sum                  the sum; that of scaled elements      the count
 *  product              the mantissa, twofold or complex      the exponent
 *  moments              the mean; the squared deviations      n, for a unit of 2^n; the count
 *  exponentials         the sum of e^(x - peak); the peak
 */

layout(constant_id = 0) const int FOLD = FOLD_SUM;
layout(constant_id = 1) const int OPTIONS = 0;
layout(constant_id = 2) const int INPUT = FLOAT32; // NO_DTYPE if it is states
layout(constant_id = 3) const int FOLDED = FLOAT32; // what elements are converted to

struct state {
    quad reals;
    uvec4 bits;
};

const bool HAS_REALS = FOLD >= FOLD_SUM;
const uvec2 NOWHERE = ~LONG_ZERO;
const int HEADROOM = 64; // bits, for a sum that would overflow
const int LOWEST_UNIT = 2 - EXPONENT_LIMIT;

bool has(int option) { return (OPTIONS & option) != 0; }

state load_state(int slot, uint at) {
    state s = state(quad(0), load(slot, COMPLEX128, at));
    if (HAS_REALS)
        s.reals = quad(pair_in(load(slot, REAL_DTYPE + 2, at + 16)),
                       pair_in(load(slot, REAL_DTYPE + 2, at + 32)));
    return s;
}

void store_state(int slot, uint at, state s) {
    store(slot, COMPLEX128, at, s.bits);
    if (!HAS_REALS) return;
    store(slot, REAL_DTYPE + 2, at + 16, encoded(s.reals.xy));
    store(slot, REAL_DTYPE + 2, at + 32, encoded(s.reals.zw));
}

uvec4 load_element(uint at) { return converted(INPUT, FOLDED, load(1, INPUT, at)); }

state empty_state() {
    switch (FOLD) {
    case FOLD_INTEGER_PRODUCT: return state(quad(0), uvec4(LONG_ONE, 0, 0));
    case FOLD_EXTREME: return state(quad(0), uvec4(0, 0, NOWHERE));
    case FOLD_PRODUCT:
    case FOLD_COMPLEX_PRODUCT: return state(quad(1, 0, 0, 0), uvec4(0));
    case FOLD_MOMENTS: return state(quad(0), uvec4(LOWEST_UNIT, 0, 0, 0));
    case FOLD_EXPONENTIALS: return state(quad(0, 0, negated(INFINITE), 0), uvec4(0));
    default: return state(quad(0), uvec4(0));
    }
}

/** The first part is the plain sum, so it may be infinite; the second is then NaN. */
twofold accumulated(twofold a, twofold b) {
    twofold sum = exact_sum(a.x, b.x);
    return twofold(sum.x, sum.y + (a.y + b.y));
}

real total_of(twofold sum) { return is_finite(sum.x) ? sum.x + sum.y : sum.x; }

/** z 2^exponent, with z brought near 1, so that no product overflows on the way. */
state factor_state(pair z, int exponent) {
    real larger = larger_size(z.x, z.y);
    int n = is_finite(larger) ? clamp(exponent_of(larger), LOWEST_UNIT, -LOWEST_UNIT) : 0;
    return state(quad(z * power_of_2(-n), 0, 0), uvec4(clamp(exponent + n, -1 << 29, 1 << 29)));
}

/** Moments and exponentials are made of many elements at once: see team.glsl. */
state state_of(uvec4 element, uvec2 position) {
    if (has(FOLD_TAKES_SIZES)) element.xy &= ~sign_bit(FOLDED);
    switch (FOLD) {
    case FOLD_SUM:
        real x = real_in(element.xy);
        if (has(FOLD_SKIPS_NAN) && is_nan(x)) return empty_state();
        return state(quad(x, 0, x * power_of_2(-HEADROOM), 0), uvec4(LONG_ONE, 0, 0));
    case FOLD_PRODUCT: return factor_state(twofold_of(real_in(element.xy)), 0);
    case FOLD_COMPLEX_PRODUCT: return factor_state(pair_in(element), 0);
    default: return state(quad(0), uvec4(element.xy, position));
    }
}

bool beats(uvec4 a, uvec4 b) {
    if (a.zw == NOWHERE || b.zw == NOWHERE) return b.zw == NOWHERE;
    uvec2 own = key_of(FOLDED, a.xy), other = key_of(FOLDED, b.xy);
    if (own == other) return long_below(a.zw, b.zw) != has(FOLD_PREFERS_LAST);
    bool is_nan = is_nan_in(FOLDED, a.xy) || is_nan_in(FOLDED, b.xy);
    return long_below(own, other) == (has(FOLD_SEEKS_LEAST) && !is_nan);
}

real count_of(uvec2 count) { return real(count.y) * REAL(4294967296.0) + real(count.x); }

quad moments_in(int unit, state s) {
    real scale = power_of_2(max(int(s.bits.x) - unit, LOWEST_UNIT));
    return quad(s.reals.xy * scale, s.reals.zw * scale * scale);
}

/** Chan, Golub and LeVeque's. */
state merged_moments(state first, state second) {
    if (first.bits.zw == LONG_ZERO) return second;
    if (second.bits.zw == LONG_ZERO) return first;
    int unit = max(int(first.bits.x), int(second.bits.x));
    quad a = moments_in(unit, first), b = moments_in(unit, second);
    uvec2 count = long_plus(first.bits.zw, second.bits.zw);
    real gap = (b.x - a.x) + (b.y - a.y);
    real move = gap * rough_quotient(count_of(second.bits.zw), count_of(count));
    twofold mean = accumulated(a.xy, twofold_of(is_finite(gap) ? move : b.x));
    twofold added = twofold(b.z + gap * move * count_of(first.bits.zw), b.w);
    return state(quad(mean, accumulated(a.zw, added)), uvec4(unit, 0, count));
}

state merged_exponentials(state a, state b) {
    quad high = a.reals.z < b.reals.z ? b.reals : a.reals;
    quad low = a.reals.z < b.reals.z ? a.reals : b.reals;
    real scale = low.z == high.z ? ONE : exp_of(low.z - high.z);
    return state(quad(accumulated(high.xy, low.xy * scale), high.zw), uvec4(0));
}

state merged(state a, state b) {
    quad p = a.reals, q = b.reals;
    switch (FOLD) {
    case FOLD_INTEGER_SUM: return state(p, uvec4(long_plus(a.bits.xy, b.bits.xy), 0, 0));
    case FOLD_INTEGER_PRODUCT: return state(p, uvec4(long_times(a.bits.xy, b.bits.xy), 0, 0));
    case FOLD_EXTREME: return state(p, beats(b.bits, a.bits) ? b.bits : a.bits);
    case FOLD_SUM:
        uvec2 count = has(FOLD_SKIPS_NAN) ? long_plus(a.bits.xy, b.bits.xy) : LONG_ZERO;
        return state(quad(accumulated(p.xy, q.xy), accumulated(p.zw, q.zw)), uvec4(count, 0, 0));
    case FOLD_PRODUCT:
        real plain = p.x * q.x;
        return factor_state(is_regular(plain) ? twofold_times(p.xy, q.xy) : twofold_of(plain),
                            int(a.bits.x + b.bits.x));
    case FOLD_COMPLEX_PRODUCT:
        if (p.xy == pair(1, 0) && a.bits.x == 0) return b; // 0 times an infinite part is NaN
        if (q.xy == pair(1, 0) && b.bits.x == 0) return a;
        return factor_state(pair(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x),
                            int(a.bits.x + b.bits.x));
    case FOLD_MOMENTS: return merged_moments(a, b);
    default: return merged_exponentials(a, b);
    }
}

real sum_in(state s, twofold divisor) {
    bool is_scaled = !(abs_of(s.reals.x) < power_of_2(EXPONENT_LIMIT - 2)) || !is_finite(s.reals.y);
    twofold sum = is_scaled ? s.reals.zw : s.reals.xy;
    real total = total_of(sum);
    if (has(FOLD_DIVIDES)) {
        if (has(FOLD_SKIPS_NAN)) divisor = twofold_of(count_of(s.bits.xy));
        if (divisor.x == ZERO) return NOT_A_NUMBER;
        if (is_finite(total)) total = twofold_over(exact_sum(sum.x, sum.y), divisor).x;
    }
    return is_scaled ? total * power_of_2(HEADROOM) : total;
}

real log_of_sum(state s) {
    twofold sum = quick_sum(s.reals.x, s.reals.y);
    return log_of(sum.x, sum.y);
}

/** The first result in xy and the second in zw, as FOLDED, but that a position is an int64. */
uvec4 results_of(state s, twofold divisor) {
    int n = int(s.bits.x);
    switch (FOLD) {
    case FOLD_SUM: return encoded(sum_in(s, divisor));
    case FOLD_PRODUCT:
    case FOLD_COMPLEX_PRODUCT: return encoded(pair(scale_by(s.reals.x, n), scale_by(s.reals.y, n)));
    case FOLD_MOMENTS:
        real spread = total_of(s.reals.zw);
        if (has(FOLD_DIVIDES)) spread = divide(spread, divisor.x);
        spread = has(FOLD_TAKES_ROOT) ? scale_by(sqrt_of(spread), n) : scale_by(spread, 2 * n);
        return encoded(pair(spread, scale_by(total_of(s.reals.xy), n)));
    case FOLD_EXPONENTIALS:
        if (is_nan(s.reals.x)) return encoded(NOT_A_NUMBER);
        return encoded(is_finite(s.reals.z) ? s.reals.z + log_of_sum(s) : s.reals.z);
    default: return s.bits;
    }
}
