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
           wk_imin(wk_imin(g->rows, g->columns), g->depth) >= MIN_SIDE &&
           wk_imax(wk_imax(g->rows, g->columns), g->depth) <= INT_MAX &&
           (double)g->rows * (double)g->columns * (double)g->depth >= MIN_MULTIPLICATIONS &&
           is_readable(&g->left, dtype, g->rows, g->depth) &&
           is_readable(&g->right, dtype, g->depth, g->columns);
}

static enum CBLAS_TRANSPOSE order_of(const wk_matrix *matrix) {
    return matrix->column_stride == 1 ? CblasNoTrans : CblasTrans;
}

static int pitch_of(const wk_matrix *matrix) {
    return (int)(matrix->column_stride == 1 ? matrix->row_stride : matrix->column_stride);
}

void wk_run_cblas(const wk_gemm *g) {
    const wk_matrix *a = &g->left, *b = &g->right, *out = &g->out;
    if (g->addend.data && g->addend.data != out->data) {
        const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
        const int64_t size = wk_item_size(out->dtype);
        wk_grid to = {out->data, size, out->row_stride * size};
        wk_grid from = {g->addend.data, g->addend.column_stride * size,
                        g->addend.row_stride * size};
        kernels->moves[size](&to, &from, g->columns, g->rows);
    }
    const int m = (int)g->rows, n = (int)g->columns, k = (int)g->depth;
    const double beta = g->addend.data ? g->beta : 0;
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
