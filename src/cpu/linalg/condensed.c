/** Real eigenproblems, and singular values without vectors. wick condenses the matrix to two
 *  diagonals, which takes most of the time, and LAPACK solves the problem that is left. */
#include "cpu/linalg/lapack.h"

#include <math.h>
#include <string.h>

enum {
    MAX_BYTES = 64 << 20,      // far beyond the cache, LAPACK's blocks move less memory
    MIN_SIDE_FOR_VECTORS = 33, // below this, LAPACK's own driver is as fast
};

typedef void (*sterf)(const int *n, void *d, void *e, int *info);
typedef void (*stedc)(const char *job, const int *n, void *d, void *e, void *z, const int *z_pitch,
                      void *work, const int *work_size, void *integers, const int *integer_count,
                      int *info, size_t job_length);
typedef void (*bdsqr)(const char *uplo, const int *n, const int *vt_columns, const int *u_rows,
                      const int *c_columns, void *d, void *e, void *vt, const int *vt_pitch,
                      void *u, const int *u_pitch, void *c, const int *c_pitch, void *work,
                      int *info, size_t uplo_length);

wk_lapack_routine wk_condensed_routine(const wk_linalg_problem *p) {
    if (p->kind == WK_LINALG_EIG || wk_category_of(p->a.dtype) == WK_COMPLEX ||
        wk_elements_in(&p->a) > MAX_BYTES / wk_item_size(p->a.dtype) ||
        (p->x.data && (p->kind == WK_LINALG_SVD || p->a.rows < MIN_SIDE_FOR_VECTORS)))
        return NULL;
    return wk_lapack_find(p->a.dtype, p->kind == WK_LINALG_SVD ? "bdsqr"
                                      : p->x.data              ? "stedc"
                                                               : "sterf");
}

/** A tall matrix or a lower triangle, as the kernel wants. */
static wk_matrix_batch source_of(const wk_linalg_problem *p) {
    return p->is_upper || p->a.rows < p->a.columns ? wk_transposed(p->a) : p->a;
}

/** The matrix, the kernel's columns, and one for the second diagonal. */
static int64_t condensing_bytes(const wk_linalg_problem *p) {
    const wk_matrix_batch a = source_of(p);
    return wk_spread_pitch(&a) * (a.columns + WK_CONDENSE_COLUMNS + 1) * wk_item_size(a.dtype);
}

/** Turns the tridiagonal matrix's eigenvectors, in place, into those of the matrix that `a` was. */
static wk_linalg_problem back_transformation(wk_matrix_batch a, wk_matrix_batch x, char *tau) {
    const int64_t k = a.rows - 1;
    wk_linalg_problem p = {WK_LINALG_REFLECT, 1, .a = wk_columns_of(a, 1, 0, k),
                           .values = wk_matrix_in(tau, a.dtype, k, 1)};
    p.b = p.x = wk_columns_of(x, 1, 0, x.columns);
    return p;
}

static int stedc_work(int64_t n) { return (int)(n * n + 4 * n + 1); }
static int stedc_integers(int64_t n) { return (int)(5 * n + 3); }

/** For eigenvectors, stedc and then the back transformation use what follows the matrix. */
int64_t wk_condensed_workspace(const wk_linalg_problem *p) {
    if (!p->x.data) return condensing_bytes(p);
    const wk_linalg_problem back = back_transformation(p->a, p->x, NULL);
    const int64_t elements = (int64_t)stedc_work(p->a.rows) + stedc_integers(p->a.rows);
    return condensing_bytes(p) +
           wk_imax(wk_qr_workspace(&back), elements * wk_item_size(p->a.dtype));
}

static int find_vectors(const wk_linalg_job *job, stedc routine, wk_matrix_batch a, char *beside) {
    const wk_linalg_problem *p = &job->p;
    char *work = job->workspace + condensing_bytes(p);
    int n = (int)a.rows, size = stedc_work(n), integers = stedc_integers(n), info = 0;
    const int entered = wk_lapack_enter();
    routine("I", &n, p->values.data, beside, p->x.data, &n, work, &size,
            work + size * wk_item_size(a.dtype), &integers, &info, 1);
    wk_lapack_leave(entered);
    char *tau = beside;
    for (int j = 0; j < n; j++)
        wk_set_part(a.dtype, tau, j, wk_part_at(a.dtype, wk_element_at(&a, j, j), 0));
    wk_blocked_reflect(
        &(wk_linalg_job){back_transformation(a, p->x, tau), job->kernels, job->threads, work});
    return info;
}

int32_t wk_run_condensed(const wk_linalg_job *job, wk_lapack_routine routine) {
    const wk_linalg_problem *p = &job->p;
    const bool is_symmetric = p->kind == WK_LINALG_EIGH;
    const wk_matrix_batch source = source_of(p);
    wk_matrix_batch a = wk_matrix_in(job->workspace, source.dtype, source.rows, source.columns);
    a.column_stride = wk_spread_pitch(&a);
    memset(job->workspace, 0, (size_t)condensing_bytes(p));
    job->kernels->copy(&a, &source);
    for (int64_t j = 1; is_symmetric && j < a.columns; j++)
        wk_zero_block(wk_block_of(a, 0, j, j, 1));

    char *values = p->values.data, *beside = wk_element_at(&a, 0, a.columns + WK_CONDENSE_COLUMNS);
    char *work = wk_element_at(&a, 0, a.columns);
    int n = (int)a.columns, none = 0, one = 1, exponent, info = 0;
    if (!job->kernels->condense(&a, is_symmetric, values, beside, work, &exponent)) {
        wk_fill_with_nan(&p->values);
        wk_fill_with_nan(&p->x);
        return 0;
    }
    if (p->x.data)
        info = find_vectors(job, (stedc)routine, a, beside);
    else if (is_symmetric)
        ((sterf)routine)(&n, values, beside, &info);
    else
        ((bdsqr)routine)("U", &n, &none, &none, &none, values, beside, work, &one, work, &one, work,
                         &one, work, &info, 1);
    for (int i = 0; i < n; i++)
        wk_set_part(a.dtype, values, i, ldexp(wk_part_at(a.dtype, values, i), exponent));
    return info;
}
