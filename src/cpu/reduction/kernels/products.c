/** Products, in the widest dtype of each kind. */
#include "cpu/reduction/kernels/fold.h"

// Widening in registers spares float32 a trip through a buffer.
#if WK_T_FLOAT64
enum { TAKES_FLOATS = true };
#else
enum { TAKES_FLOATS = false };
#endif

#if WK_T_COMPLEX
// The engine gives a field 8 bytes for each result, so the two parts have a field each.
enum { FIELDS = 2 };

static void multiply(wk_partials *into, int64_t i, T re, T im, bool is_first) {
    T *res = into->fields[0], *ims = into->fields[1];
    T product_re = is_first ? re : res[i] * re - ims[i] * im;
    ims[i] = is_first ? im : res[i] * im + ims[i] * re;
    res[i] = product_re;
}

static void absorb(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem) {
    (void)problem;
    int64_t size = 2 * sizeof(T);
    int64_t along = tile->along_rows ? size : tile->pitch,
            across = tile->along_rows ? tile->pitch : size;
    for (int64_t k = 0; k < tile->count; k++)
        for (int64_t i = 0; i < tile->outputs; i++) {
            const T *z = (const T *)(tile->data + k * along + i * across);
            multiply(into, i, z[0], z[1], into->seen + k == 0);
        }
}

static void merge(wk_partials *into, const wk_partials *from) {
    const T *res = from->fields[0], *ims = from->fields[1];
    for (int64_t i = 0; i < into->outputs; i++) multiply(into, i, res[i], ims[i], false);
}

#else
enum { FIELDS = 1 };

#if WK_T_INT
WK_INLINE vec times(vec a, vec b) { return (vec)((bits)a * (bits)b); }
#else
WK_INLINE vec times(vec a, vec b) { return a * b; }
#endif

WK_INLINE pair multiply_pairs(pair a, pair b) { return (pair){.first = times(a.first, b.first)}; }

static void multiply(wk_partials *into, const T *factors) {
    T *products = into->fields[0];
    for (int64_t i = 0; i < into->outputs; i += LANES) {
        vec factor = vload(factors + i);
        vstore(products + i, into->seen ? times(vload(products + i), factor) : factor);
    }
}

static void absorb(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem) {
    (void)problem;
    fold product = {identity, multiply_pairs, multiply_pairs, .nothing.first = splat(1)};
    fold of_floats = product;
    of_floats.reads_floats = of_floats.reads_whole_lines = true;
    fold_scratch scratch;
    if (TAKES_FLOATS && into->dtype == WK_FLOAT32)
        fold_tile(of_floats, tile, &scratch);
    else
        fold_tile(product, tile, &scratch);
    multiply(into, scratch.firsts.at);
}

static void merge(wk_partials *into, const wk_partials *from) { multiply(into, from->fields[0]); }
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    enum { PART = WK_T_DTYPE == WK_INT64 ? WK_INT64 : WK_FLOAT64 };
    static const wk_reducer product = {absorb, merge,        NULL,
                                       FIELDS, {PART, PART}, .cost = FIELDS * FIELDS};
    kernels->reduction->reducers[WK_REDUCE_PRODUCT][WK_T_DTYPE] = &product;
    if (TAKES_FLOATS) kernels->reduction->reducers[WK_REDUCE_PRODUCT][WK_FLOAT32] = &product;
}
