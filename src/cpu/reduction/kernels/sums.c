/** Sums and means. */
#include "cpu/reduction/kernels/fold.h"

#if WK_T_INT
// The int32 variant sums narrower dtypes, for which a whole tile's sum fits in 32 bits.

WK_INLINE pair add_wrapping(pair a, pair b) {
    return (pair){.first = (vec)((bits)a.first + (bits)b.first)};
}

static void absorb_sum(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem) {
    (void)problem;
    fold_scratch scratch;
    fold_tile((fold){identity, add_wrapping, .join_in_order = add_wrapping}, tile, &scratch);
    uint64_t *totals = into->fields[0];
    for (int64_t i = 0, seen = into->seen, count = into->outputs; i < count; i++)
        totals[i] = (seen ? totals[i] : 0) + (uint64_t)scratch.firsts.at[i];
}

static void merge_sums(wk_partials *into, const wk_partials *from) {
    uint64_t *totals = into->fields[0];
    const uint64_t *more = from->fields[0];
    for (int64_t i = 0, count = into->outputs; i < count; i++) totals[i] += more[i];
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    static const wk_reducer sum = {absorb_sum, merge_sums, NULL, 1, {WK_INT64}, .cost = 1};
    kernels->reduction->reducers[WK_REDUCE_SUM][WK_T_DTYPE] = &sum;
}

#else
#include <math.h>

enum { TOTALS, ERRORS = HAS_ERRORS, COUNTS }; // of doubles

/** No tile's sum overflows once its elements are multiplied by this. */
#define SHRINK (1.0F / (2 * WK_TILE_VECTORS * LANES))

WK_INLINE pair scaled_and_counted(vec x, ints position, shift_and_scale origin) {
    (void)position;
    mask is_number = veq(x, x);
    return (pair){vselect(is_number, x * origin.scale, splat(0)),
                  vselect(is_number, splat(1), splat(0))};
}

// The 16-bit floats have only sum and mean. For the other kinds they are converted to float32.
enum { HAS_ALL_KINDS = sizeof(stored) == sizeof(T) };

static bool skips_nan(const wk_reduction *problem) {
    return HAS_ALL_KINDS &&
           (problem->kind == WK_REDUCE_NANSUM || problem->kind == WK_REDUCE_NANMEAN);
}

static bool is_mean(const wk_reduction *problem) {
    return problem->kind == WK_REDUCE_MEAN || problem->kind == WK_REDUCE_NANMEAN;
}

static WK_NOINLINE void fold_scaled(const wk_reduce_tile *tile, const wk_reduction *problem,
                                    T scale, fold_scratch *scratch) {
    fold counted = sum_of(scaled_and_counted, false, true), plain = sum_of(scaled, false, false);
    counted.origin.scale = plain.origin.scale = splat(scale);
    if (skips_nan(problem))
        fold_tile(counted, tile, scratch);
    else
        fold_tile(plain, tile, scratch);
}

/** What a float64 mean's total is multiplied by, so that it cannot overflow: a power of two. */
static double unit_of(const wk_reduction *problem) {
    if (!HAS_ERRORS || !is_mean(problem)) return 1;
    return (double)(UINT64_C(1) << __builtin_clzll((uint64_t)problem->reduced.count)) * 0x1p-64;
}

static bool are_finite(const T *values, int64_t count) {
    if (count == 1) return isfinite(*values);
    vec zeros = splat(0); // or NaN
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) zeros += vload(values + i) * 0;
    if (i < count) zeros += vload_first(values + i, count - i) * 0;
    return !vany(visnan(zeros));
}

/** A sum that is not finite may merely have overflowed. This sums it again scaled down, adds that
 * to the total, and leaves a zero in `sums`. */
static WK_NOINLINE void add_large_sums(wk_partials *into, const wk_reduce_tile *tile,
                                       const wk_reduction *problem, T *sums) {
    fold_scratch scratch;
    fold_scaled(tile, problem, SHRINK, &scratch);
    double factor = unit_of(problem) / SHRINK;
    for (int64_t i = 0; i < tile->outputs; i++) {
        if (isfinite(sums[i])) continue;
        add_to(into->fields[TOTALS], into->fields[ERRORS], i, scratch.firsts.at[i] * factor);
        sums[i] = 0;
    }
}

WK_INLINE void fold_any_tile(fold f, const wk_reduce_tile *tile, fold_scratch *scratch) {
    f.reads_whole_lines = true;
    if (tile->is_paired)
        fold_paired_tile(f, tile, scratch);
    else
        fold_tile(f, tile, scratch);
}

static void absorb_sum(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem) {
    int64_t count = into->outputs;
    if (!into->seen)
        for (int field = 0; field < COUNTS + skips_nan(problem); field++)
            for (int64_t i = 0; i < count; i += 8)
                memset((double *)into->fields[field] + i, 0, 8 * sizeof(double));

    fold_scratch scratch;
    if (skips_nan(problem)) {
        fold_scaled(tile, problem, 1, &scratch);
        double *counts = into->fields[COUNTS];
        for (int64_t i = 0; i < count; i++) counts[i] += scratch.seconds.at[i];
    } else if (HAS_ALL_KINDS && problem->kind == WK_REDUCE_NORM_1) {
        fold_any_tile(sum_of(magnitude, false, false), tile, &scratch);
    } else {
        fold_any_tile(sum_of(identity, false, false), tile, &scratch);
    }
    if (problem->kind != WK_REDUCE_NORM_1 && !are_finite(scratch.firsts.at, count))
        add_large_sums(into, tile, problem, scratch.firsts.at);

    double *totals = into->fields[TOTALS], *errors = into->fields[ERRORS], unit = unit_of(problem);
    for (int64_t i = 0; i < count; i++) add_to(totals, errors, i, scratch.firsts.at[i] * unit);
}

static void add_field(wk_partials *into, const wk_partials *from, int field) {
    double *totals = into->fields[field];
    const double *more = from->fields[field];
    for (int64_t i = 0, count = into->outputs; i < count; i++) totals[i] += more[i];
}

static void merge_sums(wk_partials *into, const wk_partials *from) {
    const double *more = from->fields[TOTALS];
    double *totals = into->fields[TOTALS], *errors = into->fields[ERRORS];
    for (int64_t i = 0, count = into->outputs; i < count; i++) add_to(totals, errors, i, more[i]);
    if (HAS_ERRORS) add_field(into, from, ERRORS);
}

static void merge_sums_and_counts(wk_partials *into, const wk_partials *from) {
    merge_sums(into, from);
    add_field(into, from, COUNTS);
}

static void finish_sum(wk_partials *done, const wk_reduction *problem) {
    double *totals = done->fields[TOTALS], unit = unit_of(problem);
    int64_t count = done->outputs;
    if (HAS_ERRORS) {
        const double *errors = done->fields[ERRORS];
        for (int64_t i = 0; i < count; i++) totals[i] = corrected(totals, errors, i);
    }
    if (problem->kind == WK_REDUCE_NANMEAN) {
        const double *counts = done->fields[COUNTS];
        for (int64_t i = 0; i < count; i++) totals[i] /= counts[i] * unit;
    } else if (problem->kind == WK_REDUCE_MEAN) {
        double divisor = problem->divisor * unit;
        for (int64_t i = 0; i < count; i++) totals[i] /= divisor;
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    static const wk_reducer sum = {absorb_sum,   merge_sums, finish_sum,         COUNTS,
                                   {WK_FLOAT64}, .cost = 1,  .takes_pairs = true},
                            nansum = {absorb_sum, merge_sums_and_counts, finish_sum,
                                      COUNTS + 1, {WK_FLOAT64},          .cost = 2};
    const wk_reducer *(*reducers)[WK_DTYPE_END] = kernels->reduction->reducers;
    reducers[WK_REDUCE_SUM][WK_T_DTYPE] = &sum;
    reducers[WK_REDUCE_MEAN][WK_T_DTYPE] = &sum;
    if (!HAS_ALL_KINDS) return;
    reducers[WK_REDUCE_NORM_1][WK_T_DTYPE] = &sum;
    reducers[WK_REDUCE_NANSUM][WK_T_DTYPE] = &nansum;
    reducers[WK_REDUCE_NANMEAN][WK_T_DTYPE] = &nansum;
}
#endif
