#include "cpu/matmul/cblas.h"

#include "base/assume.h"

#if WK_HAS_CBLAS

#include <limits.h>

#if WK_HAS_ACCELERATE
#include <Accelerate/Accelerate.h>
#else
#include <cblas.h>
#endif

/** Smaller and thinner products gain nothing that would pay for a second pool of threads. */
enum { MIN_SIDE = 32, MIN_MULTIPLICATIONS = 1 << 21 };

static bool has_dense_rows(const wk_matrix *matrix, int64_t columns) {
    return matrix->column_stride == 1 && matrix->row_stride >= columns &&
           matrix->row_stride <= INT_MAX;
}

static bool is_readable(const wk_matrix *matrix, wk_dtype dtype, int64_t rows, int64_t columns) {
    wk_matrix transposed = wk_matrix_transposed(*matrix);
    return matrix->dtype == dtype &&
           (has_dense_rows(matrix, columns) || has_dense_rows(&transposed, rows));
}

bool wk_suits_cblas(const wk_gemm *g) {
    const wk_dtype dtype = g->out.dtype;
    return (dtype == WK_FLOAT32 || dtype == WK_FLOAT64) &&
           wk_imin(wk_imin(g->m, g->n), g->k) >= MIN_SIDE &&
           wk_imax(wk_imax(g->m, g->n), g->k) <= INT_MAX &&
           (double)g->m * (double)g->n * (double)g->k >= MIN_MULTIPLICATIONS &&
           is_readable(&g->a, dtype, g->m, g->k) && is_readable(&g->b, dtype, g->k, g->n);
}

static enum CBLAS_TRANSPOSE order_of(const wk_matrix *matrix) {
    return matrix->column_stride == 1 ? CblasNoTrans : CblasTrans;
}

static int pitch_of(const wk_matrix *matrix) {
    return (int)(matrix->column_stride == 1 ? matrix->row_stride : matrix->column_stride);
}

void wk_run_cblas(const wk_gemm *g) {
    const wk_matrix *a = &g->a, *b = &g->b, *out = &g->out;
    if (g->c.data && g->c.data != out->data) {
        const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
        const int64_t size = wk_item_size(out->dtype);
        wk_grid to = {out->data, size, out->row_stride * size};
        wk_grid from = {g->c.data, g->c.column_stride * size, g->c.row_stride * size};
        kernels->moves[size](&to, &from, g->n, g->m);
    }
    const int m = (int)g->m, n = (int)g->n, k = (int)g->k;
    const double beta = g->c.data ? g->beta : 0;
    if (out->dtype == WK_FLOAT32)
        cblas_sgemm(CblasRowMajor, order_of(a), order_of(b), m, n, k, (float)g->alpha, a->data,
                    pitch_of(a), b->data, pitch_of(b), (float)beta, out->data, pitch_of(out));
    else
        cblas_dgemm(CblasRowMajor, order_of(a), order_of(b), m, n, k, g->alpha, a->data,
                    pitch_of(a), b->data, pitch_of(b), beta, out->data, pitch_of(out));
}

#else

bool wk_suits_cblas(WK_UNUSED const wk_gemm *gemm) { return false; }

void wk_run_cblas(WK_UNUSED const wk_gemm *gemm) { wk_assume(false); }

#endif
