/** Weighted sums of whole rows, which resize one axis of an image. */
#include "cpu/nn/layers.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/products.h"

enum { VECTORS = 4, COLUMNS = VECTORS * LANES }; // that are summed at a time

typedef struct {
    const T *rows[WK_MAX_RESAMPLED_TAPS];
    T weights[WK_MAX_RESAMPLED_TAPS];
    int64_t count;
} row_taps;

WK_INLINE void sum_columns(T *result, const row_taps *taps, int64_t column, int vectors) {
    vec sums[VECTORS];
    WK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = vload(taps->rows[0] + column + v * LANES) * taps->weights[0];
    for (int64_t k = 1; k < taps->count; k++) {
        WK_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = vmultiply_add(vload(taps->rows[k] + column + v * LANES),
                                    splat(taps->weights[k]), sums[v]);
    }
    WK_UNROLL
    for (int64_t v = 0; v < vectors; v++) vstore(result + column + v * LANES, sums[v]);
}

/** The last vector of a row may overlap the one before. */
static void resample_rows(void *context, int64_t begin, int64_t end) {
    const wk_layer_job *job = context;
    const wk_resample_problem *p = (const wk_resample_problem *)job->problem;
    const int64_t *positions = (const int64_t *)job->operands[WK_RESAMPLE_POSITIONS];
    const T *weights = (const T *)job->operands[WK_RESAMPLE_WEIGHTS];
    const int64_t inner = p->inner, to = p->to;
    const T *plane = (const T *)job->operands[WK_RESAMPLE_INPUT] + begin / to * p->from * inner;
    row_taps taps;
    taps.count = p->taps;
    for (int64_t row = begin, i = begin % to; row < end; row++) {
        for (int64_t k = 0; k < taps.count; k++) {
            taps.rows[k] = plane + positions[k * to + i] * inner;
            taps.weights[k] = weights[k * to + i];
        }
        T *result = (T *)job->operands[WK_RESAMPLE_RESULT] + row * inner;
        int64_t column = 0;
        for (; column + COLUMNS <= inner; column += COLUMNS)
            sum_columns(result, &taps, column, VECTORS);
        for (; column < inner; column += LANES)
            sum_columns(result, &taps, wk_imin(column, inner - LANES), 1);
        if (++i < to) continue;
        i = 0;
        plane += p->from * inner;
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->nn->resample_rows[WK_T_DTYPE] = resample_rows;
}
