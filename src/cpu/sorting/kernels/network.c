/** A bitonic sorting network for 32-bit words. Every comparator puts the lower word first, so
 *  blocks past the end, which would hold only the highest word, need not exist. */
#include "cpu/pointwise/kernels/loops.h"
#include "cpu/sorting/kernels.h"
#include "simd/ordering.h"

enum { VECTORS = LANES > 8 ? LANES : 8, BLOCK = VECTORS * LANES };
enum { QUAD_BITS = 2, LANE_BITS = __builtin_ctz(LANES), VECTOR_BITS = __builtin_ctz(VECTORS) };

WK_INLINE void order(vec *first, vec *second) {
    vec lower = vlower(*first, *second);
    *second = vhigher(*first, *second);
    *first = lower;
}

/** A vector is made of quads of four lanes, and shuffles within those, or of whole ones, are the
 *  cheapest. This interleaves what the given bit of a lane's number belongs to. */
WK_INLINE void interleave(vec *a, vec *b, int bit) {
    vec low = bit < QUAD_BITS ? vzip_in_quads_low(*a, *b) : vzip_quads_low(*a, *b);
    *b = bit < QUAD_BITS ? vzip_in_quads_high(*a, *b) : vzip_quads_high(*a, *b);
    *a = low;
}

/** Transposes each square of LANES vectors. */
WK_INLINE void transpose(vec *v) {
    WK_UNROLL
    for (int bit = LANE_BITS - 1; bit >= 0; bit--) {
        WK_UNROLL
        for (int i = 0; i < VECTORS; i++)
            if (!(i >> bit & 1)) interleave(&v[i], &v[i + (1 << bit)], bit);
    }
}

/** Sorts bitonic sequences of 2^levels vectors, lane by lane. */
WK_INLINE void clean_columns(vec *v, int levels) {
    WK_UNROLL
    for (int bit = levels - 1; bit >= 0; bit--) {
        WK_UNROLL
        for (int i = 0; i < VECTORS; i++)
            if (!(i >> bit & 1)) order(&v[i], &v[i + (1 << bit)]);
    }
}

/** Sorts the bitonic sequence within each vector. Interleaving two of them turns the next bit of
 *  a lane's number into the choice between the two, and one more of each kind puts all back. */
WK_INLINE void clean_vectors(vec *v) {
    WK_UNROLL
    for (int bit = LANE_BITS - 1; bit >= 0; bit--) {
        WK_UNROLL
        for (int i = 0; i < VECTORS; i += 2) {
            interleave(&v[i], &v[i + 1], bit);
            order(&v[i], &v[i + 1]);
        }
    }
    WK_UNROLL
    for (int i = 0; i < VECTORS; i += 2) {
        interleave(&v[i], &v[i + 1], 0);
        if (LANES > 4) interleave(&v[i], &v[i + 1], QUAD_BITS);
    }
}

/** Merges pairs of sorted runs of 2^level vectors: whole, or else lane by lane. */
WK_INLINE void merge(vec *v, int level, bool whole) {
    WK_UNROLL
    for (int i = 0; i < VECTORS; i++) {
        if (!(i >> level & 1)) continue;
        if (whole) v[i] = vmirror(v[i]); // and stays so, since that is bitonic too
        order(&v[i ^ ((2 << level) - 1)], &v[i]);
    }
    clean_columns(v, level);
    if (whole) clean_vectors(v);
}

WK_INLINE void load_block(vec *v, const T *words) {
    WK_UNROLL
    for (int64_t i = 0; i < VECTORS; i++) v[i] = vload(words + i * LANES);
}

WK_INLINE void store_block(T *words, const vec *v) {
    WK_UNROLL
    for (int64_t i = 0; i < VECTORS; i++) vstore(words + i * LANES, v[i]);
}

static void sort_block(T *words, int64_t run) {
    vec v[VECTORS];
    load_block(v, words);
    if (run / LANES < LANES) transpose(v); // so that no column mixes two runs
    WK_UNROLL
    for (int level = 0; level < LANE_BITS; level++) merge(v, level, false);
    transpose(v);
    WK_UNROLL
    for (int level = 0; level < VECTOR_BITS; level++)
        if (run > LANES << level) merge(v, level, true);
    store_block(words, v);
}

static void clean_block(T *words) {
    vec v[VECTORS];
    load_block(v, words);
    clean_columns(v, VECTOR_BITS);
    clean_vectors(v);
    store_block(words, v);
}

WK_INLINE void order_in_memory(T *first, T *second, bool mirrored) {
    vec a = vload(first), b = mirrored ? vmirror(vload(second)) : vload(second);
    order(&a, &b);
    vstore(first, a);
    vstore(second, b);
}

/** Merges a sorted run of `half` words with the rest, which are no more. */
static void merge_blocks(T *words, int64_t count, int64_t half) {
    for (int64_t i = 0; i < count - half; i += LANES)
        order_in_memory(words + half - LANES - i, words + half + i, true);
    for (int64_t gap = half / 2; gap >= BLOCK; gap /= 2)
        for (int64_t start = gap; start < count; start += 2 * gap)
            for (int64_t i = start, end = wk_imin(start + gap, count); i < end; i += LANES)
                order_in_memory(words + i - gap, words + i, false);
    for (int64_t i = 0; i < count; i += BLOCK) clean_block(words + i);
}

static void network(T *words, int64_t count, int64_t run) {
    int64_t padded = wk_divide_up(count, BLOCK) * BLOCK;
    memset(words + count, 0xff, (size_t)(padded - count) * sizeof(T));
    for (int64_t i = 0; i < padded; i += BLOCK) sort_block(words + i, run);
    for (int64_t half = BLOCK; half < run; half *= 2)
        for (int64_t i = 0; i + half < padded; i += 2 * half)
            merge_blocks(words + i, wk_imin(2 * half, padded - i), half);
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->sorting->network = network; }
