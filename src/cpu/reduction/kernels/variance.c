/** Sums of squares: variance, standard deviation and the Euclidean norm.
 *
 *  A tile's elements are measured from the mean so far, so that little cancels however large that
 *  is, and tiles are combined by the pairwise update of Chan, Golub and LeVeque. Only a first tile
 *  is read twice, for its mean. Where squares would leave the range of T, a result's elements are
 *  multiplied by a power of two. */
#include "cpu/reduction/kernels/fold.h"

#include <float.h>
#include <math.h>

// The fields, which are doubles and describe the scaled elements. The mean is center + offset.
enum { SQUARES, CENTERS, OFFSETS, SCALES, ERRORS };

// Sums of squares between these have lost nothing to underflow, and leave room to be merged.
#define MIN_SAFE (WK_T_BITS == 32 ? 0x1p-100 : 0x1p-800)
#define MAX_SAFE (WK_T_BITS == 32 ? FLT_MAX : 0x1p800)

typedef struct {
    double *restrict squares, *restrict centers, *restrict offsets, *restrict scales,
                                                                        *restrict errors;
} moments;

WK_INLINE moments moments_of(const wk_partials *partials) {
    void *const *fields = partials->fields;
    return (moments){fields[SQUARES], fields[CENTERS], fields[OFFSETS], fields[SCALES],
                     fields[ERRORS]};
}

WK_INLINE pair deviation_and_square(vec x, ints position, shift_and_scale origin) {
    (void)position;
    vec deviation = x * origin.scale - origin.center;
    return (pair){deviation, deviation * deviation};
}

WK_INLINE pair square(vec x, ints position, shift_and_scale origin) {
    (void)position;
    vec part = x * origin.scale;
    return (pair){.second = part * part};
}

WK_INLINE pair unless_finite(vec x, ints position, shift_and_scale origin) {
    (void)position, (void)origin;
    return (pair){.first = vselect(visfinite(x), splat(0), x)};
}

static WK_NOINLINE void measure(const wk_partials *so_far, const wk_reduce_tile *tile, bool is_norm,
                                fold_scratch *scratch) {
    moments s = moments_of(so_far);
    int64_t count = tile->outputs;
    for (int64_t i = 0; i < count; i++) {
        scratch->scales.at[i] = (T)s.scales[i];
        scratch->centers.at[i] = (T)(s.centers[i] + s.offsets[i]);
    }
    if (is_norm) {
        fold_tile(sum_of(square, true, true), tile, scratch);
        return;
    }
    if (so_far->seen < tile->count) {
        fold_tile(sum_of(scaled, true, false), tile, scratch);
        for (int64_t i = 0; i < count; i += LANES)
            vstore(scratch->centers.at + i, vload(scratch->firsts.at + i) / (T)tile->count);
    }
    fold_tile(sum_of(deviation_and_square, true, true), tile, scratch);
}

WK_INLINE bool is_safe(double before, T more) {
    return !(before + more < MIN_SAFE) & (more <= MAX_SAFE);
}

static void set_scale(moments s, int64_t i, double scale) {
    double ratio = scale / s.scales[i];
    s.squares[i] = s.squares[i] * ratio * ratio;
    if (HAS_ERRORS) s.errors[i] = s.errors[i] * ratio * ratio;
    s.centers[i] *= ratio;
    s.offsets[i] *= ratio;
    s.scales[i] = scale;
}

/** Brings the elements of each result that is not safe near 1. False if none needed that: they may
 *  all be equal, or not finite. */
static WK_NOINLINE bool rescale(wk_partials *so_far, const wk_reduce_tile *tile,
                                fold_scratch *scratch) {
    moments s = moments_of(so_far);
    numbers deviations = scratch->firsts;
    fold_tile(max_of(magnitude), tile, scratch);
    bool changed = false;
    for (int64_t i = 0; i < tile->outputs; i++) {
        double size = scratch->firsts.at[i];
        scratch->firsts.at[i] = deviations.at[i];
        if (is_safe(s.squares[i], scratch->seconds.at[i]) || !isfinite(size)) continue;
        if (s.squares[i] != 0 || s.centers[i] != 0)
            size = fmax(size, fmax(fabs(s.centers[i]), sqrt(fabs(s.squares[i]))) / s.scales[i]);
        if (size == 0 || (size * s.scales[i] > 0x1p-24 && size * s.scales[i] < 0x1p24)) continue;
        double exponent = fmin(fmax(logb(size), 1 - EXPONENT_BIAS), EXPONENT_BIAS - 1);
        double scale = ldexp(1, -(int)exponent);
        changed |= scale != s.scales[i];
        set_scale(s, i, scale);
    }
    return changed;
}

/** Distances from an infinity are NaN, and tell nothing of the mean. Where a result has met one,
 * the tile's center becomes the sum of its elements that are not finite. */
static WK_NOINLINE void center_on_infinities(const wk_reduce_tile *tile, fold_scratch *scratch) {
    const numbers deviations = scratch->firsts, squares = scratch->seconds;
    fold_tile(sum_of(unless_finite, false, false), tile, scratch);
    for (int64_t i = 0; i < tile->outputs; i++) {
        const bool is_finite = isfinite(squares.at[i]);
        if (!is_finite) scratch->centers.at[i] = scratch->firsts.at[i];
        scratch->firsts.at[i] = is_finite ? deviations.at[i] : 0;
        scratch->seconds.at[i] = is_finite ? squares.at[i] : (T)NAN;
    }
}

/** The factors of Chan's update, which follow from the counts of the two parts. */
typedef struct {
    double first_share, product_over_sum;
} weights;

WK_INLINE weights weigh(int64_t first, int64_t second) {
    double share = (double)first / (double)(first + second);
    return (weights){share, share * (double)second};
}

WK_INLINE void add_part(moments s, int64_t i, double squares, double center, double offset,
                        weights w) {
    double gap = (center - s.centers[i]) + (offset - s.offsets[i]);
    add_to(s.squares, s.errors, i, squares + gap * w.product_over_sum * gap);
    const bool is_finite = fabs(gap) < INFINITY;
    s.centers[i] = is_finite ? center : center + s.centers[i];
    s.offsets[i] = is_finite ? offset - gap * w.first_share : 0;
}

static void absorb(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem) {
    moments s = moments_of(into);
    int64_t count = into->outputs;
    if (!into->seen)
        for (int64_t i = 0; i < count; i++) {
            s.squares[i] = s.centers[i] = s.offsets[i] = 0;
            s.scales[i] = 1;
            if (HAS_ERRORS) s.errors[i] = 0;
        }

    fold_scratch scratch;
    const T *deviations = scratch.firsts.at, *squares = scratch.seconds.at;
    bool is_norm = problem->kind == WK_REDUCE_NORM_2;
    measure(into, tile, is_norm, &scratch);
    int64_t safe = 0;
    for (int64_t i = 0; i < count; i++) safe += is_safe(s.squares[i], squares[i]);
    if (safe < count && rescale(into, tile, &scratch)) measure(into, tile, is_norm, &scratch);

    if (is_norm) {
        for (int64_t i = 0; i < count; i++) add_to(s.squares, s.errors, i, squares[i]);
        return;
    }
    int64_t finite = safe < count ? 0 : count;
    for (int64_t i = 0; safe < count && i < count; i++) finite += isfinite(squares[i]) != 0;
    if (finite < count) center_on_infinities(tile, &scratch);
    weights w = weigh(into->seen, tile->count);
    double length = (double)tile->count;
    for (int64_t i = 0; i < count; i++) {
        double offset = deviations[i] / length; // exact if the elements are equal
        add_part(s, i, squares[i] - deviations[i] * offset, scratch.centers.at[i], offset, w);
    }
}

WK_INLINE bool is_blank(moments s, int64_t i) { return s.squares[i] == 0 && s.centers[i] == 0; }

static void merge(wk_partials *into, const wk_partials *from) {
    moments a = moments_of(into), b = moments_of(from);
    int64_t count = into->outputs, alike = 0;
    for (int64_t i = 0; i < count; i++) alike += a.scales[i] == b.scales[i];
    for (int64_t i = 0; alike < count && i < count; i++) {
        // Both take the scale of the part with the larger elements. A part of zeros has no say.
        if (is_blank(a, i) || (b.scales[i] < a.scales[i] && !is_blank(b, i)))
            set_scale(a, i, b.scales[i]);
        else
            set_scale(b, i, a.scales[i]);
    }
    weights w = weigh(into->seen, from->seen);
    for (int64_t i = 0; i < count; i++)
        add_part(a, i, corrected(b.squares, b.errors, i), b.centers[i], b.offsets[i], w);
}

static void finish(wk_partials *done, const wk_reduction *problem) {
    moments s = moments_of(done);
    double divisor = problem->kind == WK_REDUCE_NORM_2 ? 1 : problem->divisor;
    bool takes_root = problem->kind != WK_REDUCE_VAR;
    for (int64_t i = 0, count = done->outputs; i < count; i++) {
        double squares = corrected(s.squares, s.errors, i);
        double unit = 1 / s.scales[i], spread = (squares < 0 ? 0 : squares) / divisor;
        s.squares[i] = (takes_root ? sqrt(spread) : spread * unit) * unit;
        s.centers[i] = (s.centers[i] + s.offsets[i]) * unit;
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    static const wk_reducer spread = {
        absorb,    merge,          finish, ERRORS + HAS_ERRORS, {WK_FLOAT64, WK_FLOAT64},
        .cost = 3, .rereads = true};
    kernels->reduction->reducers[WK_REDUCE_VAR][WK_T_DTYPE] = &spread;
    kernels->reduction->reducers[WK_REDUCE_STD][WK_T_DTYPE] = &spread;
    kernels->reduction->reducers[WK_REDUCE_NORM_2][WK_T_DTYPE] = &spread;
}
