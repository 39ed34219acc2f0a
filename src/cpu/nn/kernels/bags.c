/** Sums of rows of an embedding table. The time goes in waiting for memory, so rows are fetched
 *  well ahead, across the ends of bags. */
#include "cpu/nn/layers.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/partial_stores.h"

enum {
    VECTORS = 4, // of columns that are summed at a time
    COLUMNS = VECTORS * LANES,
    ROWS_AHEAD = 32,
    TERMS_IN_PART = 256, // a long bag is summed in parts, so that its error grows slowly
};

/** Sums `count` columns from `column` on. */
WK_INLINE void sum_columns(wk_layer_job *job, int64_t bag, int64_t column, int64_t count) {
    const wk_bags_problem *p = (const wk_bags_problem *)job->problem;
    const stored *table = (const stored *)job->operands[WK_BAGS_WEIGHT] + column;
    const int64_t *indices = (const int64_t *)job->operands[WK_BAGS_INDICES];
    const int64_t *bounds = (const int64_t *)job->operands[WK_BAGS_BOUNDS] + bag;
    const T *scales = (const T *)job->operands[WK_BAGS_SCALES];
    const uint64_t row_bytes = (uint64_t)p->row_stride * sizeof(stored);
    vec totals[VECTORS] = {0};
    int64_t terms = 0;
    for (int64_t i = bounds[0]; i < bounds[1];) {
        vec sums[VECTORS] = {0};
        for (const int64_t end = wk_imin(i + TERMS_IN_PART, bounds[1]); i < end; i++) {
            const uint64_t later = (uint64_t)indices[wk_imin(i + ROWS_AHEAD, p->indices - 1)];
            for (size_t byte = 0; byte < (size_t)count * sizeof(stored); byte += WK_CACHE_LINE)
                __builtin_prefetch((const void *)((uintptr_t)table + later * row_bytes + byte), 0,
                                   2);
            const int64_t row = indices[i];
            if (WK_UNLIKELY((uint64_t)row >= (uint64_t)p->rows)) {
                atomic_store_explicit(&job->fault, i, memory_order_relaxed);
                return;
            }
            if (row == p->padding_idx) continue;
            const stored *source = table + row * p->row_stride;
            const vec scale = splat(scales ? scales[i] : 1);
            WK_UNROLL
            for (int64_t v = 0; v < VECTORS; v++) {
                const int64_t rest = count - v * LANES;
                if (rest >= LANES)
                    sums[v] += scale * vread(source + v * LANES);
                else if (rest > 0)
                    sums[v] += scale * vread_first(source + v * LANES, rest);
            }
            terms++;
        }
        WK_UNROLL
        for (int v = 0; v < VECTORS; v++) totals[v] += sums[v];
    }
    stored *result = (stored *)job->operands[WK_BAGS_RESULT] + bag * p->columns + column;
    const T divisor = p->averages && terms ? (T)terms : 1;
    for (int64_t v = 0; v * LANES < count; v++)
        vwrite_first(result + v * LANES, totals[v] / divisor, wk_imin(LANES, count - v * LANES));
}

static void sum_bags(void *context, int64_t begin, int64_t end) {
    wk_layer_job *job = context;
    const int64_t columns = ((const wk_bags_problem *)job->problem)->columns;
    for (int64_t bag = begin; bag < end; bag++)
        for (int64_t column = 0; column < columns; column += COLUMNS) {
            if (columns - column >= COLUMNS) // a constant count unrolls
                sum_columns(job, bag, column, COLUMNS);
            else
                sum_columns(job, bag, column, columns - column);
        }
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->nn->sum_bags[WK_T_DTYPE] = sum_bags; }
