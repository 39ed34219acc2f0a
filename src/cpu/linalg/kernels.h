/** The loops of factorisations. Except in `lanes`, a wk_matrix_batch is one matrix, which is
 *  column-major unless its description says otherwise. */
#pragma once

#include "cpu/kernels.h"
#include "tensor/primitives/linalg.h"

/** The side of the largest triangle that `solve` takes. */
enum { WK_SOLVE_LEAF = 32 };

enum { WK_CONDENSE_COLUMNS = 8 }; // five for work, and three that round up the matrix's own

typedef struct {
    /** The source may be row-major, and conjugated. */
    void (*copy)(const wk_matrix_batch *target, const wk_matrix_batch *source);

    /** c -= a b, where `a` may be row-major, and then also conjugated. With `is_lower`, what is
     *  left above the diagonal of `c` is unspecified. */
    void (*subtract_product)(const wk_matrix_batch *c, const wk_matrix_batch *a,
                             const wk_matrix_batch *b, bool is_lower);

    /** Solves in place of `b`, for a triangle of `a`, which may be row-major. */
    void (*solve)(const wk_matrix_batch *a, const wk_matrix_batch *b, bool is_upper, bool is_unit);

    /** These factor a panel that is not wide, a column at a time. The first two return its `info`.
     */
    int64_t (*cholesky)(const wk_matrix_batch *panel);
    int64_t (*lu)(const wk_matrix_batch *panel, int32_t *pivots);
    void (*qr)(const wk_matrix_batch *panel, void *tau);

    /** Exchanges rows i and pivots[i] - 1, for each i from `first` to end - 1. */
    void (*swap_rows)(const wk_matrix_batch *a, const int32_t *pivots, int64_t first, int64_t end);

    /** Writes the diagonal of `lu` to `values`, negated where a row was exchanged. */
    void (*signed_diagonal)(const wk_matrix_batch *values, const wk_matrix_batch *lu,
                            const int32_t *pivots);

    /** Applies the reflectors in `v` to `c`, one at a time. */
    void (*reflect)(const wk_matrix_batch *v, const void *tau, const wk_matrix_batch *c,
                    bool is_adjoint);

    /** Sets the diagonal to -1 / tau or its conjugate, or to ones if `tau` is NULL. */
    void (*set_diagonal)(const wk_matrix_batch *a, const void *tau, bool conjugates);

    /** Reduces a matrix that is not wide to a diagonal and one beside it, which have its singular
     *  values over 2^exponent, or the eigenvalues of its lower triangle. False if it is not finite.
     *  Its columns are whole cache lines, padded with zeros, and `work` is WK_CONDENSE_COLUMNS of
     *  zeros that follow them. A symmetric matrix is left with its reflectors below the
     *  diagonal, and their factors on it. NULL for a complex dtype. */
    bool (*condense)(const wk_matrix_batch *a, bool is_symmetric, void *diagonal, void *beside,
                     void *work, int *exponent);

    /** Solves the problem for matrices `first` to end - 1, with one in each lane of a vector. The
     *  workspace holds wk_lane_vectors. NULL for a complex dtype. */
    void (*lanes)(const wk_linalg_problem *problem, int64_t first, int64_t end, void *workspace);
} wk_factor_kernels;

struct wk_linalg_kernels {
    wk_factor_kernels of[WK_DTYPE_END];
};

WK_INLINE int64_t wk_elements_in(const wk_matrix_batch *m) {
    return m->data ? m->rows * m->columns : 0;
}

WK_INLINE int64_t wk_lane_vectors(const wk_linalg_problem *p) {
    return wk_elements_in(&p->a) + wk_elements_in(&p->x) + wk_elements_in(&p->y) +
           2 * wk_imin(p->a.rows, p->a.columns);
}

WK_INLINE char *wk_element_at(const wk_matrix_batch *m, int64_t row, int64_t column) {
    return m->data + (row * m->row_stride + column * m->column_stride) * wk_item_size(m->dtype);
}

/** One matrix of the batch. */
WK_INLINE wk_matrix_batch wk_matrix_at(wk_matrix_batch m, int64_t index) {
    if (m.data) m.data += index * m.batch_stride * wk_item_size(m.dtype);
    return m;
}

WK_INLINE wk_matrix_batch wk_transposed(wk_matrix_batch m) {
    wk_matrix_batch result = m;
    result.rows = m.columns;
    result.columns = m.rows;
    result.row_stride = m.column_stride;
    result.column_stride = m.row_stride;
    return result;
}
