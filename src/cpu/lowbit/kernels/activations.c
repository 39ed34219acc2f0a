/** Rotating rows of activations, and rounding each strip of them to 8 bits.
 *
 *  Language models have a few activations hundreds of times the rest, which would wipe out their
 *  neighbours. So where a strip's scale stands out in its row, what the rounding left over is
 *  rounded too. Nothing is fused, so that every instruction set rounds alike. */
#include "base/half.h"
#include "cpu/lowbit/kernels.h"
#include "simd/partial.h"

#include <float.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    MAX_CODE = 127,
    OUTLIER_FACTOR = 4, // an outlier's scale over the geometric mean of its row's
    STRIP_VECTORS = WK_STRIP / LANES,
    AT_ONCE = 64, // strips
    BLOCK_VECTORS = WK_ROTATED_BLOCK / LANES,
};

// Rotating

/** Each stage puts the sums of neighbours in the first half and their differences in the second,
 *  which is the same shuffle for any width of vector (Pease, 1968). */
WK_INLINE void transform_block(vec *x) {
    WK_UNROLL
    for (int size = 1; size < WK_ROTATED_BLOCK; size *= 2) {
        vec next[BLOCK_VECTORS];
        WK_UNROLL
        for (int i = 0; i < BLOCK_VECTORS / 2; i++) {
            const vec evens = vevens(x[2 * i], x[2 * i + 1]), odds = vodds(x[2 * i], x[2 * i + 1]);
            next[i] = evens + odds;
            next[i + BLOCK_VECTORS / 2] = evens - odds;
        }
        WK_UNROLL
        for (int i = 0; i < BLOCK_VECTORS; i++) x[i] = next[i];
    }
}

static void transform_short_block(float *x, int64_t count) {
    for (int64_t distance = 1; distance < count; distance *= 2)
        for (int64_t i = 0; i < count; i++) {
            if (i & distance) continue;
            const float first = x[i], second = x[i + distance];
            x[i] = first + second;
            x[i + distance] = first - second;
        }
}

static void rotate(float *out, const float *x, const float *factors, int64_t count) {
    int64_t first = 0;
    for (; first + WK_ROTATED_BLOCK <= count; first += WK_ROTATED_BLOCK) {
        vec block[BLOCK_VECTORS];
        WK_UNROLL
        for (int i = 0; i < BLOCK_VECTORS; i++) {
            block[i] = vload(x + first + i * LANES);
            if (factors) block[i] *= vload(factors + first + i * LANES);
        }
        transform_block(block);
        WK_UNROLL
        for (int i = 0; i < BLOCK_VECTORS; i++) vstore(out + first + i * LANES, block[i]);
    }
    for (int64_t i = first; i < count; i++) out[i] = factors ? x[i] * factors[i] : x[i];
    for (int64_t size; first < count; first += size) {
        size = wk_rotated_block_at(first, count);
        transform_short_block(out + first, size);
    }
}

// Rounding. Each step is a long chain of dependent instructions, so many strips take it together.

WK_INLINE vec sum_of(vec a, vec b) { return a + b; }

/** Lane i of the result combines the lanes of x[i]. */
WK_INLINE vec fold_each(const vec *x, vec (*combine)(vec, vec)) {
    vec folded[LANES / 2];
    WK_UNROLL
    for (int count = LANES / 2; count; count /= 2, x = folded) {
        WK_UNROLL
        for (int i = 0; i < count; i++)
            folded[i] = combine(vevens(x[2 * i], x[2 * i + 1]), vodds(x[2 * i], x[2 * i + 1]));
    }
    return folded[0];
}

WK_INLINE vec nearest(vec x) { return x + ROUNDER - ROUNDER; }

/** Stores the nearest integers. Returns them negated and summed by lane, which is exact. */
WK_INLINE vec store_values(int8_t *values, const vec *exact) {
    int32_t codes[WK_STRIP];
    vec sum = {0};
    WK_UNROLL
    for (int i = 0; i < STRIP_VECTORS; i++) {
        const vec shifted = exact[i] + ROUNDER; // whose low bits are the integer
        memcpy(codes + i * LANES, &shifted, sizeof shifted);
        sum += ROUNDER - shifted;
    }
    for (int i = 0; i < WK_STRIP; i++) values[i] = (int8_t)(uint8_t)codes[i];
    return sum;
}

static WK_NOINLINE void round_remainder(wk_activations *rounded, const float *x, float scale) {
    vec exact[STRIP_VECTORS];
    for (int i = 0; i < STRIP_VECTORS; i++) {
        const vec whole = vload(x + i * LANES) * (1 / scale);
        exact[i] = (whole - nearest(whole)) * (2 * MAX_CODE);
    }
    const vec sums = store_values(rounded->values, exact);
    rounded->scale = scale / (2 * MAX_CODE);
    rounded->negated_sum = 0;
    for (int i = 0; i < LANES; i++) rounded->negated_sum += (int32_t)sums[i];
}

/** A NaN may be passed over, since it spoils a sum later. */
WK_INLINE void find_scales(float *scales, float *factors, const float *x, int64_t count,
                           vec *room) {
    for (int64_t s = 0; s < count; s++) {
        vec sizes = vabs(vload(x + s * WK_STRIP));
        WK_UNROLL
        for (int i = 1; i < STRIP_VECTORS; i++)
            sizes = vmax(sizes, vabs(vload(x + s * WK_STRIP + i * LANES)));
        room[s] = sizes;
    }
#pragma GCC unroll 1
    for (int64_t s = 0; s < count; s += LANES) {
        const vec largest = fold_each(room + s, vmax);
        const vec some = vmax(splat(FLT_MIN), largest / MAX_CODE);
        vstore(scales + s, vselect(veq(largest, splat(0)), largest, some));
        vstore(factors + s, 1 / some);
    }
}

/** A scale becomes NaN where an element is not finite. */
WK_INLINE void find_sums(int32_t *totals, float *scales, int64_t count, const vec *room) {
#pragma GCC unroll 1
    for (int64_t s = 0; s < count; s += LANES) {
        const vec sums = fold_each(room + s, sum_of);
        const mask is_sound = vlt(vabs(sums), splat(WK_STRIP * (MAX_CODE + 1)));
        const ints some = __builtin_convertvector(vselect(is_sound, sums, splat(0)), ints);
        memcpy(totals + s, &some, sizeof some);
        vstore(scales + s, vselect(is_sound, vload(scales + s), splat(__builtin_nanf(""))));
    }
}

/** Up to AT_ONCE strips, which go to those places. */
WK_INLINE void round_strips(wk_activations *const *places, float *scales, const float *x,
                            int64_t count) {
    vec room[AT_ONCE];
    float factors[AT_ONCE];
    int32_t totals[AT_ONCE];
    WK_UNROLL
    for (int i = 1; i <= LANES; i++) room[wk_round_up_to(count, LANES) - i] = splat(0);
    find_scales(scales, factors, x, count, room);
    for (int64_t s = 0; s < count; s++) {
        vec exact[STRIP_VECTORS];
        WK_UNROLL
        for (int i = 0; i < STRIP_VECTORS; i++)
            exact[i] = vload(x + s * WK_STRIP + i * LANES) * factors[s];
        room[s] = store_values(places[s]->values, exact);
    }
    find_sums(totals, scales, count, room);
    for (int64_t s = 0; s < count; s++) {
        places[s]->scale = scales[s];
        places[s]->negated_sum = totals[s];
    }
}

// Outliers

WK_INLINE vec scales_from(const float *scales, int64_t first, int64_t strips) {
    return vselect(vfirst_lanes(wk_imin(LANES, strips - first)), vload(scales + first), splat(0));
}

/** Most rows have none, which their extremes show. */
WK_INLINE bool may_have_outliers(const float *scales, int64_t strips) {
    vec least = splat(FLT_MAX), greatest = splat(0);
    for (int64_t s = 0; s < strips; s += LANES) {
        const vec some = scales_from(scales, s, strips);
        least = vselect(vgt(some, splat(0)), vmin(least, some), least);
        greatest = vselect(vgt(some, greatest), some, greatest);
    }
    for (int lanes = LANES; lanes > 1; lanes /= 2)
        least = vmin(vevens(least, least), vodds(least, least));
    return vany(vgt(greatest, least * OUTLIER_FACTOR));
}

/** The scale above which a strip is an outlier; at most half of them are. The geometric mean comes
 *  from the floats' bits, which are nearly their logarithms. */
WK_INLINE float outlier_threshold(const float *scales, int64_t strips) {
    uint64_t logarithms = 0, count = 0;
    for (int64_t i = 0; i < strips; i++) {
        logarithms += wk_bits_of_float(scales[i]);
        count += scales[i] != 0;
    }
    // A few tiny scales can drag the mean below all the others.
    const uint64_t mean = count ? logarithms / count : 0;
    for (float threshold = OUTLIER_FACTOR * wk_float_of_bits((uint32_t)mean);; threshold *= 2) {
        int64_t above = 0;
        for (int64_t i = 0; i < strips; i += LANES)
            above +=
                __builtin_popcountll(vlanes(vgt(scales_from(scales, i, strips), splat(threshold))));
        if (above <= (strips + 1) / 2) return threshold;
    }
}

static WK_NOINLINE void round_outliers(const wk_rounded_rows *rounded, int64_t row, const float *x,
                                       int64_t strips, const float *scales) {
    uint8_t *outliers = (uint8_t *)rounded->outliers + row / 8;
    const vec threshold = splat(outlier_threshold(scales, strips));
    for (int64_t first = 0; first < strips; first += LANES)
        for (uint64_t left = vlanes(vgt(scales_from(scales, first, strips), threshold)); left;
             left &= left - 1) {
            const int64_t s = first + __builtin_ctzll(left);
            round_remainder(&rounded->remainders[s * rounded->rows + row], x + s * WK_STRIP,
                            scales[s]);
            outliers[s * (int64_t)sizeof *rounded->outliers] |= (uint8_t)(1 << row % 8);
        }
}

static void round_rows(const wk_rounded_rows *rounded, int64_t first_row, int64_t rows,
                       const float *x, int64_t strips, float *scales) {
    for (int64_t done = 0, row = first_row, s = 0, count; done < rows * strips; done += count) {
        wk_activations *places[AT_ONCE];
        count = wk_imin(AT_ONCE, rows * strips - done);
        for (int64_t i = 0; i < count; i++) {
            places[i] = &rounded->values[s * rounded->rows + row];
            s = s + 1 < strips ? s + 1 : 0;
            row += !s;
        }
        round_strips(places, scales + done, x + done * WK_STRIP, count);
    }
    vstore(scales + rows * strips, splat(0));
    for (int64_t i = 0; i < rows; i++, scales += strips, x += strips * WK_STRIP)
        if (may_have_outliers(scales, strips))
            round_outliers(rounded, first_row + i, x, strips, scales);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->rotate = rotate;
    kernels->lowbit->round_rows = round_rows;
}
