/** Rounding a span of activations to 8 bits, and its largest quads to 15. Transformers have a few
 *  activations that are many times the rest, and those would otherwise set the scale for all.
 *  Nothing is fused, so that every instruction set rounds alike. */
#include "base/half.h"
#include "cpu/lowbit/kernels.h"
#include "simd/partial.h"

#include <float.h>
#include <math.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    QUADS = WK_SPAN / WK_QUAD,
    KEPT = WK_MAX_OUTLIERS,
    MAX_CODE = 127,
};

/** In each lane, the largest keys of some set in descending order. The last is the largest of those
 *  that are not KEPT. A key is a quad's magnitude, with the quad's number in its last bits. */
typedef struct {
    vec keys[KEPT + 1];
} ranking;

WK_INLINE void order(ranking *r, int first, int second) {
    const vec a = r->keys[first], b = r->keys[second];
    r->keys[first] = vmax(a, b);
    r->keys[second] = vmin(a, b);
}

/** Sorts keys that fall and then rise, or rise and then fall. */
WK_INLINE void sort_bitonic(ranking *r) {
    order(r, 0, 2);
    order(r, 1, 3);
    order(r, 0, 1);
    order(r, 2, 3);
}

WK_INLINE ranking merge(const ranking *a, const ranking *b) {
    ranking r;
    r.keys[KEPT] = vmax(a->keys[KEPT], b->keys[KEPT]);
    WK_UNROLL
    for (int i = 0; i < KEPT; i++) {
        r.keys[i] = vmax(a->keys[i], b->keys[KEPT - 1 - i]);
        r.keys[KEPT] = vmax(r.keys[KEPT], vmin(a->keys[i], b->keys[KEPT - 1 - i]));
    }
    sort_bitonic(&r);
    return r;
}

WK_INLINE vec load_or_zeros(const float *x, int i, int count) {
    return i < count ? vload(x + i) : (vec){0};
}

WK_INLINE vec max_of_pairs(vec a, vec b) { return vmax(vevens(a, b), vodds(a, b)); }
WK_INLINE vec sums_of_pairs(vec a, vec b) { return vevens(a, b) + vodds(a, b); }

/** Of KEPT vectors of quads. A lane of `checks` becomes NaN if it meets a number not finite. */
WK_INLINE ranking rank_quads(const float *x, int count, int first_quad, vec *checks) {
    ranking r = {0};
    WK_UNROLL
    for (int i = 0, quad = first_quad; i < KEPT; i++, quad += LANES) {
        vec sizes[WK_QUAD];
        WK_UNROLL
        for (int v = 0; v < WK_QUAD; v++)
            sizes[v] = vabs(load_or_zeros(x, quad * WK_QUAD + v * LANES, count));
        *checks += sizes[0] * 0 + sizes[1] * 0 + (sizes[2] * 0 + sizes[3] * 0);
        const vec largest =
            max_of_pairs(max_of_pairs(sizes[0], sizes[1]), max_of_pairs(sizes[2], sizes[3]));
        r.keys[i] = (vec)(((ints)largest & -QUADS) | (vlane_numbers() + quad));
    }
    order(&r, 0, 1);
    order(&r, 3, 2);
    sort_bitonic(&r);
    return r;
}

/** Sets the span's KEPT + 1 largest keys. Returns false if a number is not finite. */
WK_INLINE bool find_largest(const float *x, int count, uint32_t *keys) {
    vec checks = {0};
    ranking all = rank_quads(x, count, 0, &checks);
    for (int quad = KEPT * LANES; quad < QUADS; quad += KEPT * LANES) {
        const ranking more = rank_quads(x, count, quad, &checks);
        all = merge(&all, &more);
    }
    WK_UNROLL
    for (int lanes = LANES; lanes > 1; lanes /= 2) {
        ranking evens, odds;
        WK_UNROLL
        for (int i = 0; i <= KEPT; i++) {
            evens.keys[i] = vevens(all.keys[i], all.keys[i]);
            odds.keys[i] = vodds(all.keys[i], all.keys[i]);
        }
        all = merge(&evens, &odds);
    }
    WK_UNROLL
    for (int i = 0; i <= KEPT; i++) keys[i] = wk_bits_of_float(all.keys[i][0]);
    return !vany(visnan(checks));
}

/** At least the magnitude of the key's quad. */
WK_INLINE float bound_of(uint32_t key) { return wk_float_of_bits(key | (QUADS - 1)); }

/** Takes the high part out of a quad's codes. */
WK_INLINE void split_outlier(wk_outlier *outlier, float *codes, uint32_t quad) {
    typedef float four __attribute__((vector_size(WK_QUAD * sizeof(float))));
    typedef int32_t four_ints __attribute__((vector_size(sizeof(four))));
    four low;
    memcpy(&low, &codes[(size_t)quad * WK_QUAD], sizeof low);
    const four high = low * (1.0F / WK_OUTLIER_UNIT) + ROUNDER - ROUNDER;
    low -= high * (float)WK_OUTLIER_UNIT;
    memcpy(&codes[(size_t)quad * WK_QUAD], &low, sizeof low);
    const four_ints values = __builtin_convertvector(high, four_ints);
    WK_UNROLL
    for (int i = 0; i < WK_QUAD; i++) outlier->values[i] = (int8_t)values[i];
    outlier->correction = -WK_CODE_MIDDLE * (values[0] + values[1] + values[2] + values[3]);
    outlier->quad = quad;
}

/** The sums are of small integers, and so are exact in any order. */
WK_INLINE void find_corrections(int32_t *corrections, const float *codes) {
    vec sums[WK_SPAN_STRIPS] = {{0}};
    WK_UNROLL
    for (int strip = 0; strip < WK_SPAN_STRIPS; strip++) {
        sums[strip] = vload(&codes[strip * WK_STRIP]);
        for (int i = LANES; i < WK_STRIP; i += LANES)
            sums[strip] += vload(&codes[strip * WK_STRIP + i]);
    }
    WK_UNROLL
    for (int lanes = LANES, count = WK_SPAN_STRIPS; lanes > 1;
         lanes /= 2, count = (count + 1) / 2) {
        WK_UNROLL
        for (int i = 0; i < count; i += 2)
            sums[i / 2] = sums_of_pairs(sums[i], sums[i + (count > 1)]);
    }
    WK_UNROLL
    for (int strip = 0; strip < WK_SPAN_STRIPS; strip++)
        corrections[strip] = (int32_t)(sums[strip / LANES][strip % LANES] * (float)-WK_CODE_MIDDLE);
}

/** Returns the scale, which is NaN if a number is not finite. */
WK_INLINE float choose_scale(const float *x, int strips, uint32_t *keys) {
    const bool is_finite = find_largest(x, strips * WK_STRIP, keys);
    const float ordinary = bound_of(keys[wk_outlier_count(strips)]);
    const float largest = bound_of(keys[0]) / WK_OUTLIER_UNIT;
    const float scale = (ordinary > largest ? ordinary : largest) / MAX_CODE;
    return !is_finite ? NAN : scale > FLT_MIN ? scale : FLT_MIN;
}

WK_INLINE void find_codes(wk_rounded_span *rounded, float *codes, const float *x, int strips,
                          const uint32_t *keys) {
    const int count = isnan(rounded->scale) ? 0 : strips * WK_STRIP;
    const float factor = count ? 1 / rounded->scale : 0;
    for (int i = 0; i < WK_SPAN; i += LANES)
        vstore(codes + i, load_or_zeros(x, i, count) * factor + ROUNDER - ROUNDER);
    for (int i = 0; i < wk_outlier_count(strips); i++) {
        // Among zeros, a quad past the last strip may come first. It has no weights.
        const uint32_t quad = keys[i] % QUADS;
        split_outlier(&rounded->outliers[i], codes, quad < (uint32_t)count / WK_QUAD ? quad : 0);
    }
}

/** Each step is a long chain of dependent instructions, so the rows take it together. */
static void round_spans(wk_rounded_span *restrict rounded, const float *restrict x, int64_t pitch,
                        int64_t rows, int strips) {
    uint32_t keys[WK_ROUNDED_ROWS][KEPT + 1];
    alignas(WK_CACHE_LINE) float codes[WK_ROUNDED_ROWS][WK_SPAN];
#pragma GCC unroll 1
    for (int64_t i = 0; i < rows; i++) {
        const uintptr_t next =
            (uintptr_t)x + (uintptr_t)((i + WK_ROUNDED_ROWS) * pitch) * sizeof *x;
        for (size_t at = 0; at < (size_t)strips * WK_STRIP * sizeof *x; at += WK_CACHE_LINE)
            __builtin_prefetch((const void *)(next + at), 0, 2);
        rounded[i].scale = choose_scale(x + i * pitch, strips, keys[i]);
    }
#pragma GCC unroll 1
    for (int64_t i = 0; i < rows; i++)
        find_codes(&rounded[i], codes[i], x + i * pitch, strips, keys[i]);
#pragma GCC unroll 1
    for (int64_t i = 0; i < rows; i++) {
        for (int j = 0; j < WK_SPAN; j++) rounded[i].values[j] = (int8_t)(int32_t)codes[i][j];
        find_corrections(rounded[i].corrections, codes[i]);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->lowbit->round_spans = round_spans; }
