/** Eigenvalues and singular values without vectors. wick condenses the matrix, which takes most of
 *  the time, and LAPACK finds the values of the two diagonals that are left. */
#include "cpu/linalg/lapack.h"

#include <math.h>
#include <string.h>

enum { MAX_BYTES = 64 << 20 }; // far beyond the cache, LAPACK's blocks move less memory

typedef void (*sterf)(const int *n, void *d, void *e, int *info);
typedef void (*bdsqr)(const char *uplo, const int *n, const int *vt_columns, const int *u_rows,
                      const int *c_columns, void *d, void *e, void *vt, const int *vt_pitch,
                      void *u, const int *u_pitch, void *c, const int *c_pitch, void *work,
                      int *info, size_t uplo_length);

wk_lapack_routine wk_condensed_routine(const wk_linalg_problem *p) {
    if (p->x.data || p->kind == WK_LINALG_EIG || wk_category_of(p->a.dtype) == WK_COMPLEX ||
        wk_elements_in(&p->a) > MAX_BYTES / wk_item_size(p->a.dtype))
        return NULL;
    return wk_lapack_find(p->a.dtype, p->kind == WK_LINALG_SVD ? "bdsqr" : "sterf");
}

/** A tall matrix or a lower triangle, as the kernel wants. */
static wk_matrix_batch source_of(const wk_linalg_problem *p) {
    return p->is_upper || p->a.rows < p->a.columns ? wk_transposed(p->a) : p->a;
}

/** The matrix, the kernel's columns, and one for the second diagonal. */
int64_t wk_condensed_workspace(const wk_linalg_problem *p) {
    const wk_matrix_batch a = source_of(p);
    return wk_spread_pitch(&a) * (a.columns + WK_CONDENSE_COLUMNS + 1) * wk_item_size(a.dtype);
}

int32_t wk_run_condensed(const wk_linalg_job *job, wk_lapack_routine routine) {
    const wk_linalg_problem *p = &job->p;
    const bool is_symmetric = p->kind == WK_LINALG_EIGH;
    const wk_matrix_batch source = source_of(p);
    wk_matrix_batch a = wk_matrix_in(job->workspace, source.dtype, source.rows, source.columns);
    a.column_stride = wk_spread_pitch(&a);
    memset(job->workspace, 0, (size_t)wk_condensed_workspace(p));
    job->kernels->copy(&a, &source);
    for (int64_t j = 1; is_symmetric && j < a.columns; j++)
        wk_zero_block(wk_block_of(a, 0, j, j, 1));

    char *values = p->values.data, *beside = wk_element_at(&a, 0, a.columns + WK_CONDENSE_COLUMNS);
    char *work = wk_element_at(&a, 0, a.columns);
    int n = (int)a.columns, none = 0, one = 1, exponent, info = 0;
    if (!job->kernels->condense(&a, is_symmetric, values, beside, work, &exponent)) {
        wk_fill_with_nan(&p->values);
        return 0;
    }
    if (is_symmetric)
        ((sterf)routine)(&n, values, beside, &info);
    else
        ((bdsqr)routine)("U", &n, &none, &none, &none, values, beside, work, &one, work, &one, work,
                         &one, work, &info, 1);
    for (int i = 0; i < n; i++)
        wk_set_part(a.dtype, values, i, ldexp(wk_part_at(a.dtype, values, i), exponent));
    return info;
}
