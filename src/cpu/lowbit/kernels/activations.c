/** Rotating a row of activations, and rounding each strip of it to 8 bits.
 *
 *  Language models have a few activations hundreds of times the rest, which would wipe out their
 *  neighbours. So where a strip's scale stands out in its row, what the rounding left over is
 *  rounded too. Nothing is fused, so that every instruction set rounds alike. */
#include "base/half.h"
#include "cpu/lowbit/kernels.h"
#include "simd/products.h"

#include <float.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    MAX_CODE = 127,
    OUTLIER_FACTOR = 4, // an outlier's scale over the geometric mean of its row's
    STRIP_VECTORS = WK_STRIP / LANES,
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

// Rounding. LANES strips go together, so that one vector holds a number for each.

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

/** Lanes past the last strip mean nothing. A NaN may be passed over, since it spoils a sum later.
 */
WK_INLINE vec scales_of(const float *x, int64_t strips, vec *room) {
    for (int64_t s = 0; s < strips; s++) {
        vec sizes = vabs(vload(x + s * WK_STRIP));
        WK_UNROLL
        for (int i = 1; i < STRIP_VECTORS; i++)
            sizes = vmax(sizes, vabs(vload(x + s * WK_STRIP + i * LANES)));
        room[s] = sizes;
    }
    const vec largest = fold_each(room, vmax);
    return vselect(veq(largest, splat(0)), largest, vmax(splat(FLT_MIN), largest / MAX_CODE));
}

/** The scale above which a strip is an outlier; at most half of them are. The geometric mean comes
 *  from the floats' bits, which are nearly their logarithms. */
static float outlier_threshold(const float *scales, int64_t strips) {
    const int64_t padded = wk_round_up_to(strips, LANES);
    uint64_t logarithms = 0, count = 0;
    for (int64_t i = 0; i < padded; i++) {
        logarithms += wk_bits_of_float(scales[i]);
        count += scales[i] != 0;
    }
    if (!count) return 0;
    // A few tiny scales can drag the mean below all the others.
    for (float threshold = OUTLIER_FACTOR * wk_float_of_bits((uint32_t)(logarithms / count));;
         threshold *= 2) {
        int64_t above = 0;
        for (int64_t i = 0; i < padded; i += LANES)
            above += __builtin_popcountll(vlanes(vgt(vload(scales + i), splat(threshold))));
        if (above <= (strips + 1) / 2) return threshold;
    }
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

/** Up to LANES strips. Returns their scales, which are NaN where an element is not finite. */
WK_INLINE vec round_strips(wk_activations *rounded, int64_t pitch, const float *x, int64_t strips,
                           vec *room) {
    vec scales = scales_of(x, strips, room);
    const vec factors = vselect(veq(scales, splat(0)), scales, 1 / scales);
    for (int64_t s = 0; s < strips; s++) {
        vec exact[STRIP_VECTORS];
        WK_UNROLL
        for (int i = 0; i < STRIP_VECTORS; i++)
            exact[i] = vload(x + s * WK_STRIP + i * LANES) * factors[s];
        room[s] = store_values(rounded[s * pitch].values, exact);
    }
    const vec sums = fold_each(room, sum_of);
    const mask is_sound = vlt(vabs(sums), splat(WK_STRIP * (MAX_CODE + 1)));
    const ints totals = __builtin_convertvector(vselect(is_sound, sums, splat(0)), ints);
    scales = vselect(is_sound, scales, splat(__builtin_nanf("")));
    for (int64_t s = 0; s < strips; s++) {
        rounded[s * pitch].scale = scales[s];
        rounded[s * pitch].negated_sum = totals[s];
    }
    return scales;
}

static WK_NOINLINE void round_outliers(const wk_rounded_rows *rounded, int64_t row, const float *x,
                                       int64_t strips, const float *scales) {
    uint8_t *outliers = (uint8_t *)rounded->outliers + row / 8;
    const vec threshold = splat(outlier_threshold(scales, strips));
    for (int64_t first = 0; first < strips; first += LANES)
        for (uint64_t left = vlanes(vgt(vload(scales + first), threshold)); left;
             left &= left - 1) {
            const int64_t s = first + __builtin_ctzll(left);
            round_remainder(&rounded->remainders[s * rounded->rows + row], x + s * WK_STRIP,
                            scales[s]);
            outliers[s * 8] |= (uint8_t)(1 << row % 8);
        }
}

static void round_row(const wk_rounded_rows *rounded, int64_t row, const float *x, int64_t strips,
                      float *scales) {
    const int64_t pitch = rounded->rows;
    vec room[LANES], least = splat(FLT_MAX), greatest = splat(0);
    WK_UNROLL
    for (int i = 0; i < LANES; i++) room[i] = vin_register(splat(0));
    for (int64_t s = 0; s < strips; s += LANES) {
        const int64_t count = wk_imin(LANES, strips - s);
        vec some =
            round_strips(rounded->values + s * pitch + row, pitch, x + s * WK_STRIP, count, room);
        const mask counts = (mask)(vfirst_lanes(count) & vgt(some, splat(0)));
        some = vselect(counts, some, splat(0));
        vstore(scales + s, some);
        least = vselect(counts, vmin(least, some), least);
        greatest = vmax(greatest, some);
    }
    for (int lanes = LANES; lanes > 1; lanes /= 2)
        least = vmin(vevens(least, least), vodds(least, least));
    if (vany(vgt(greatest, least * OUTLIER_FACTOR)))
        round_outliers(rounded, row, x, strips, scales);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->rotate = rotate;
    kernels->lowbit->round_row = round_row;
}
