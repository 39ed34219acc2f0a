/** Moving lines between memory and the lanes of a buffer. Both sides count real numbers, which the
 *  buffer holds in pairs: a complex number's parts, or two neighbours of a real line. */
#pragma once

#include "cpu/fourier/kernels/butterflies.h"
#include "simd/partial_stores.h"
#include "simd/products.h"

/** Up to LANES lines. */
typedef struct {
    T *data;
    int64_t count, line_stride;
    int64_t reals;                 // in a line
    int64_t pair_step, second_gap; // from a pair to the next, and from its first part to its second
} group;

WK_INLINE group group_of(const wk_fourier_lines *lines, int64_t first, int64_t count,
                         int64_t elements, bool is_real) {
    return (group){(T *)lines->data + first * lines->line_stride,
                   count,
                   lines->line_stride,
                   is_real ? elements : 2 * elements,
                   is_real ? 2 * lines->step : lines->step,
                   is_real ? lines->step : 1};
}

WK_INLINE bool has_dense_lines(group g) { return g.pair_step == 2 && g.second_gap == 1; }
WK_INLINE bool has_dense_pairs(group g) { return g.line_stride == 2 && g.second_gap == 1; }

static vec read_across(const T *source, int64_t stride, int64_t count) {
    if (stride == 1) return vload_first(source, count);
    T lanes[LANES] = {0};
    for (int64_t i = 0; i < count; i++) lanes[i] = source[i * stride];
    return vload(lanes);
}

static void write_across(T *target, int64_t stride, int64_t count, vec x) {
    if (stride == 1) {
        vstore_first(target, x, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) target[i * stride] = x[i];
}

/** `count` complex numbers, from 1 to LANES. */
WK_INLINE cvec zload_first(const T *parts, int64_t count) {
    if (count == LANES) return zload(parts);
    const vec first = vload_first(parts, wk_imin(2 * count, LANES));
    const vec second = 2 * count > LANES ? vload_first(parts + LANES, 2 * count - LANES) : splat(0);
    return (cvec){vevens(first, second), vodds(first, second)};
}

WK_INLINE void zstore_first(T *parts, cvec z, int64_t count) {
    if (count == LANES) {
        zstore(parts, z);
        return;
    }
    vstore_first(parts, vzip_low(z.re, z.im), wk_imin(2 * count, LANES));
    if (2 * count > LANES) vstore_first(parts + LANES, vzip_high(z.re, z.im), 2 * count - LANES);
}

/** Pair j goes to buffer[places[j]], or to buffer[j] if `places` is NULL. */
static void load_lines(cvec *buffer, const int32_t *places, group g, bool conjugates) {
    if (!has_dense_lines(g)) {
        for (int64_t j = 0; 2 * j < g.reals; j++) {
            const T *pair = g.data + j * g.pair_step;
            cvec z = zsplat(0, 0);
            if (has_dense_pairs(g) && g.reals % 2 == 0) {
                z = zload_first(pair, g.count);
            } else {
                z.re = read_across(pair, g.line_stride, g.count);
                if (2 * j + 1 < g.reals)
                    z.im = read_across(pair + g.second_gap, g.line_stride, g.count);
            }
            buffer[places ? places[j] : j] = conjugate_if(conjugates, z);
        }
        return;
    }
    for (int64_t start = 0; start < g.reals; start += LANES) {
        const int64_t width = wk_imin(LANES, g.reals - start);
        const T *line = g.data + start;
        vec square[LANES];
        WK_UNROLL
        for (int i = 0; i < LANES; i++) { // spare lanes repeat the last line
            square[i] = vload_first(line, width);
            line += i + 1 < g.count ? g.line_stride : 0;
        }
        vtranspose_square(square);
        WK_UNROLL
        for (int i = 0; i < LANES; i += 2) {
            const int64_t j = start / 2 + i / 2;
            if (i < width)
                buffer[places ? places[j] : j] =
                    conjugate_if(conjugates, (cvec){square[i], square[i + 1]});
        }
    }
}

static void store_lines(group g, const cvec *buffer, const wk_fourier_pass *p) {
    const cvec factors = output_factors(p);
    if (!has_dense_lines(g)) {
        for (int64_t j = 0; 2 * j < g.reals; j++) {
            T *pair = g.data + j * g.pair_step;
            const cvec z = scale_parts(buffer[j], factors);
            if (has_dense_pairs(g) && g.reals % 2 == 0) {
                zstore_first(pair, z, g.count);
                continue;
            }
            write_across(pair, g.line_stride, g.count, z.re);
            if (2 * j + 1 < g.reals)
                write_across(pair + g.second_gap, g.line_stride, g.count, z.im);
        }
        return;
    }
    for (int64_t start = 0; start < g.reals; start += LANES) {
        const int64_t width = wk_imin(LANES, g.reals - start);
        vec square[LANES];
        WK_UNROLL
        for (int i = 0; i < LANES; i += 2) {
            const cvec z = scale_parts(buffer[start / 2 + (i < width ? i / 2 : 0)], factors);
            square[i] = z.re;
            square[i + 1] = z.im;
        }
        vtranspose_square(square);
        WK_UNROLL
        for (int i = 0; i < LANES; i++)
            if (i < g.count) vstore_first(g.data + i * g.line_stride + start, square[i], width);
    }
}
