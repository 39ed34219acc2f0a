/** Rounding weights to even levels. Nothing is fused, so that every instruction set quantises
 *  alike. */
#include "base/half.h"
#include "cpu/lowbit/kernels.h"
#include "simd/vec.h"

#include <float.h>
#include <math.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

/** Rounds to the nearest integer, for |x| < 2^22. */
WK_INLINE float nearest(float x) { return x + ROUNDER - ROUNDER; }
WK_INLINE vec vnearest(vec x) { return x + ROUNDER - ROUNDER; }

/** The largest |x|. It compares bits, so NaN counts as larger than infinity. */
WK_INLINE float max_abs(const float *x, int64_t count) {
    int32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t size = (int32_t)(wk_bits_of_float(x[i]) & INT32_MAX);
        largest = size > largest ? size : largest;
    }
    return wk_float_of_bits((uint32_t)largest);
}

enum { CANDIDATES = 64, AT_LOW_END = 40, VECTORS = CANDIDATES / LANES };

/** Each candidate says which code the weight of largest magnitude falls on, clipped or not. There
 * is one more negative code than positive ones, so most put it there, by the sign of the scale. */
static void propose(float *scales, float extreme, int64_t count, int width, float largest) {
    float half = (float)(1 << (width - 1)), limit = largest / half;
    // Large groups have larger outliers, which it pays to clip more.
    float doublings = (float)(63 - __builtin_clzll((uint64_t)wk_imax(count / 32, 1)));
    float below = fminf(0.2F * half + 0.4F, 20),
          above = 1.5F + 0.1F * doublings * fminf(half + 1.5F, 24);
    float step = (below + above) / AT_LOW_END,
          coarse_step = (below + above) / (CANDIDATES - AT_LOW_END);
    float first = half - floorf(below / step) * step; // so that one is `half` itself
    for (int i = 0; i < CANDIDATES; i++) {
        float code = i < AT_LOW_END ? -(first + (float)i * step)
                                    : half - 1 - below / 2 + (float)(i - AT_LOW_END) * coarse_step;
        float scale = extreme / code, size = fabsf(scale);
        size = size < FLT_MIN ? FLT_MIN : size;
        uint32_t rounded = (wk_bits_of_float(size) + 0x8000) & 0xffff0000;
        uint32_t limit_bits = wk_bits_of_float(limit) & 0xffff0000;
        scales[i] = copysignf(wk_float_of_bits(rounded < limit_bits ? rounded : limit_bits), scale);
    }
}

static float search_scale(const float *weights, int64_t count, int width, float largest) {
    float size = max_abs(weights, count), extreme = -size, half = (float)(1 << (width - 1));
    if (size == 0) return 0;
    for (int64_t i = 0; i < count; i++) extreme = weights[i] == size ? size : extreme;
    float scales[CANDIDATES], errors[CANDIDATES];
    propose(scales, extreme, count, width, largest);

    // A lane for each candidate. The errors are in units of its scale.
    enum { AT_ONCE = 4 };
    for (int first = 0; first < VECTORS; first += AT_ONCE) {
        vec factors[AT_ONCE], squares[AT_ONCE] = {{0}};
        for (int k = 0; k < AT_ONCE; k++) factors[k] = 1 / vload(scales + (first + k) * LANES);
        for (int64_t i = 0; i < count; i++) {
            WK_UNROLL
            for (int k = 0; k < AT_ONCE; k++) {
                vec exact = factors[k] * weights[i];
                vec error = exact - vclamp(vnearest(exact), splat(-half), splat(half - 1));
                squares[k] += error * error;
            }
        }
        for (int k = 0; k < AT_ONCE; k++) {
            vec unit = vload(scales + (first + k) * LANES) / fmaxf(size, FLT_MIN);
            vstore(errors + (first + k) * LANES, squares[k] * unit * unit);
        }
    }

    // The candidate's number replaces the last bits of its error.
    uint32_t best = UINT32_MAX;
    for (uint32_t i = 0; i < CANDIDATES; i++) {
        uint32_t ranked = (wk_bits_of_float(errors[i]) & -(uint32_t)CANDIDATES) | i;
        best = ranked < best ? ranked : best;
    }
    return scales[best % CANDIDATES];
}

static void encode(uint8_t *restrict codes, const float *restrict weights, int64_t count,
                   float factor, float zero, float last) {
    for (int64_t i = 0; i < count; i++) {
        float code = nearest(weights[i] * factor) + zero;
        code = code > 0 ? code : 0;
        codes[i] = (uint8_t)(code < last ? code : last);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->search_scale = search_scale;
    kernels->lowbit->encode = encode;
}
