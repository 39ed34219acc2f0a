/** Fitting scales and codes to rotated weights, with a row in each lane. Each column's error is fed
 *  back into the columns after it (Frantar and others, 2023: GPTQ). A scale is judged by running
 *  that feedback, which makes the choice among scales a small vector quantiser. */
#include "cpu/lowbit/kernels.h"
#include "simd/vec.h"

#include <float.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    CANDIDATES = 32, // scales for each group
    AT_ONCE = 4,     // that are tried together, since each is one long chain of steps
};

typedef struct {
    int count; // of uneven levels, or 0
    float low, high;
    float levels[WK_MAX_LEVELS], bounds[WK_MAX_LEVELS]; // bounds[i] is just below levels[i]
} grid;

static grid grid_of(const wk_fitting *f) {
    const int count = 1 << f->bits;
    if (!f->levels) return (grid){.low = (float)count / -2, .high = (float)count / 2 - 1};
    grid g = {count, f->levels[0], f->levels[count - 1], {f->levels[0]}, {0}};
    for (int i = 1; i < count; i++) {
        g.levels[i] = f->levels[i];
        g.bounds[i] = (g.levels[i - 1] + g.levels[i]) / 2;
    }
    return g;
}

WK_INLINE void find_nearest(vec *levels, const vec *exact, const grid *g, int tries) {
    WK_UNROLL
    for (int t = 0; t < tries; t++)
        levels[t] = g->count ? splat(g->low)
                             : vclamp(exact[t], splat(g->low), splat(g->high)) + ROUNDER - ROUNDER;
    for (int i = 1; i < g->count; i++) {
        WK_UNROLL
        for (int t = 0; t < tries; t++)
            levels[t] = vselect(vgt(exact[t], splat(g->bounds[i])), splat(g->levels[i]), levels[t]);
    }
}

/** Rounds column `first + j` with each of some scales, given the errors of the j before it. */
WK_INLINE void round_column(vec (*errors)[AT_ONCE], vec *levels, const wk_fitting *f, const grid *g,
                            int64_t row, int64_t first, int64_t j, const vec *factors, int tries) {
    const int64_t column = first + j;
    const float *feedback = f->feedback ? f->feedback + column * f->feedback_pitch + first : NULL;
    vec exact[AT_ONCE]; // in units of the scale, as the errors are
    WK_UNROLL
    for (int t = 0; t < tries; t++)
        exact[t] = vload(f->weights + column * f->pitch + row) * factors[t];
    for (int64_t i = 0; feedback && i < j; i++) {
        WK_UNROLL
        for (int t = 0; t < tries; t++)
            exact[t] = vfma(errors[i][t], splat(-feedback[i]), exact[t]);
    }
    find_nearest(levels, exact, g, tries);
    const float cost = feedback ? 1 / feedback[j] : 1;
    WK_UNROLL
    for (int t = 0; t < tries; t++) errors[j][t] = (exact[t] - levels[t]) * cost;
}

/** The cost of each scale, in its own units. Feedback goes no further than a strip here. */
WK_INLINE void try_scales(vec *costs, const wk_fitting *f, const grid *g, int64_t row,
                          const vec *scales) {
    vec factors[AT_ONCE], errors[WK_STRIP][AT_ONCE], levels[AT_ONCE];
    for (int t = 0; t < AT_ONCE; t++) {
        factors[t] = 1 / scales[t];
        costs[t] = splat(0);
    }
    for (int64_t column = 0; column < f->columns; column++) {
        const int64_t j = column % WK_STRIP;
        round_column(errors, levels, f, g, row, column - j, j, factors, AT_ONCE);
        WK_UNROLL
        for (int t = 0; t < AT_ONCE; t++) costs[t] += errors[j][t] * errors[j][t];
    }
}

WK_INLINE vec to_bfloat16(vec x) { return (vec)(((bits)x + 0x8000) & 0xffff0000); }

/** The candidates differ in how far the largest magnitude lies within the levels or beyond them,
 *  and in sign, since the levels are not symmetric. */
static void fit_scales(const wk_fitting *f) {
    const grid g = grid_of(f);
    const float spread = 1 / __builtin_sqrtf((float)(1 << f->bits));
    const float least = 1 - spread, step = 1.75F * spread / CANDIDATES;
    for (int64_t row = 0; row < f->rows; row += LANES) {
        vec largest = {0}, best = {0}, best_cost = splat(__builtin_inff());
        for (int64_t j = 0; j < f->columns; j++)
            largest = vmax(largest, vabs(vload(f->weights + j * f->pitch + row)));
        const vec unit = vmax(splat(4 * FLT_MIN), largest * (2 / (g.high - g.low)));
        for (int first = 0; first < CANDIDATES; first += AT_ONCE) {
            vec scales[AT_ONCE], costs[AT_ONCE];
            for (int t = 0; t < AT_ONCE; t++) {
                const float size = least + step * (float)(first + t);
                scales[t] = to_bfloat16(unit * (t % 2 ? -size : size));
            }
            try_scales(costs, f, &g, row, scales);
            for (int t = 0; t < AT_ONCE; t++) {
                const vec size = scales[t] / unit, cost = costs[t] * size * size;
                best = vselect(vlt(cost, best_cost), scales[t], best);
                best_cost = vmin(best_cost, cost);
            }
        }
        vstore(f->scales + row, vselect(veq(largest, splat(0)), largest, best));
    }
}

static void fit_codes(const wk_fitting *f) {
    const grid g = grid_of(f);
    for (int64_t row = 0; row < f->rows; row += LANES) {
        const vec scale = vload(f->scales + row);
        const vec factor = vselect(veq(scale, splat(0)), scale, 1 / scale);
        vec errors[WK_STRIP][AT_ONCE], level;
        for (int64_t j = 0; j < f->columns; j++) {
            round_column(errors, &level, f, &g, row, 0, j, &factor, 1);
            vstore(f->weights + j * f->pitch + row, errors[j][0] * scale);
            vec code = g.count ? splat(0) : level - g.low;
            for (int i = 1; i < g.count; i++)
                code = vselect(veq(level, splat(g.levels[i])), splat((float)i), code);
            const bits codes = (bits)(code + ROUNDER);
            for (int i = 0; i < LANES; i++) f->codes[j * f->pitch + row + i] = (uint8_t)codes[i];
        }
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->fit_scales = fit_scales;
    kernels->lowbit->fit_codes = fit_codes;
}
