/** Loops over the distributions' transformations, and sums of weights. */
#include "cpu/random/kernels.h"
#include "cpu/random/prelude.h"

#include "tensor/primitives/random_transforms.h"

WK_INLINE word load_word(const T *source) { return (word)vload(source); }

static void uniforms(const wk_law *law, wk_dtype dtype, const T *source, T *values, int count) {
    const real low = REAL(law->shift), width = REAL(law->scale), greatest = REAL(law->greatest);
    if (law->shift == 0 && law->scale == 1) // then nothing rounds
        for (int i = 0; i < count; i += LANES) vstore(values + i, fraction(load_word(source + i)));
    else
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, draw_uniform(load_word(source + i), low, width, greatest));

    if (WK_T_BITS == 32 && dtype == WK_FLOAT16)
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, down_to_float16(vload(values + i)));
    if (WK_T_BITS == 32 && dtype == WK_BFLOAT16)
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, down_to_bfloat16(vload(values + i)));
}

static void normals(const wk_law *law, const T *source, T *values, int count) {
    const real mean = REAL(law->shift), deviation = REAL(law->scale);
    for (int i = 0; i < count; i += 2 * LANES) {
        vec a = vload(source + i), b = vload(source + i + LANES);
        pair both = draw_normals((word)vevens(a, b), (word)vodds(a, b), mean, deviation);
        vstore(values + i, vzip_low(both.x, both.y));
        vstore(values + i + LANES, vzip_high(both.x, both.y));
    }
}

static void reals(const wk_law *law, wk_dtype dtype, const void *words, const void *chances,
                  void *target, int count) {
    const T *source = words, *p = chances;
    T *values = target;
    const real shift = REAL(law->shift), scale = REAL(law->scale);
    const real least = REAL(law->least), greatest = REAL(law->greatest);
    switch (law->distribution) {
    case WK_UNIFORM: uniforms(law, dtype, source, values, count); break;
    case WK_NORMAL: normals(law, source, values, count); break;
    case WK_LOG_NORMAL:
        normals(law, source, values, count);
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, to_log_normal(vload(values + i), least, greatest));
        break;
    case WK_EXPONENTIAL:
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, draw_exponential(load_word(source + i), scale, least, greatest));
        break;
    case WK_CAUCHY:
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, draw_cauchy(load_word(source + i), shift, scale, greatest));
        break;
    case WK_GEOMETRIC:
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, draw_geometric(load_word(source + i), scale, greatest));
        break;
    default:
        for (int i = 0; i < count; i += LANES)
            vstore(values + i, draw_bernoulli(load_word(source + i), p ? vload(p + i) : scale));
    }
}

/** A block has as many partial sums on every instruction set, so that they round alike. */
enum { PARTIAL_SUMS = 16, DOUBLE_LANES = WK_VECTOR_BYTES / sizeof(double) };

#if WK_T_BITS == 32
WK_INLINE void add_weights(doubles *sums, vec weights, double scale) {
    sums[0] += vwiden_low(weights) * scale;
    sums[1] += vwiden_high(weights) * scale;
}
#else
WK_INLINE void add_weights(doubles *sums, vec weights, double scale) { sums[0] += weights * scale; }
#endif

static void block_sums(const void *weights, double scale, double *sums, int64_t count) {
    for (int64_t block = 0; block < count; block++) {
        const T *source = (const T *)weights + block * WK_WEIGHT_BLOCK;
        doubles partial[PARTIAL_SUMS / DOUBLE_LANES] = {0};
        for (int i = 0; i < WK_WEIGHT_BLOCK; i += PARTIAL_SUMS) {
            WK_UNROLL
            for (int j = 0; j < PARTIAL_SUMS; j += LANES)
                add_weights(partial + j / DOUBLE_LANES, vload(source + i + j), scale);
        }
        double terms[PARTIAL_SUMS];
        memcpy(terms, partial, sizeof terms);
        WK_UNROLL
        for (int half = PARTIAL_SUMS / 2; half; half /= 2)
            for (int i = 0; i < half; i++) terms[i] += terms[i + half];
        sums[block] = terms[0];
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->random->reals[WK_T_BITS == 64] = reals;
    kernels->random->block_sums[WK_T_BITS == 64] = block_sums;
}
