/** LAPACK prints, and may stop the process or loop, on a bad argument or a matrix that is not
 *  finite. So it is given neither. Each string's length follows the other arguments. */
#include "cpu/linalg/lapack.h"

#include <limits.h>
#include <math.h>

typedef const void *in;
typedef void *out;
typedef void (*syevd)(in, in, in, out, in, out, out, in, out, in, out, size_t, size_t);
typedef void (*heevd)(in, in, in, out, in, out, out, in, out, in, out, in, out, size_t, size_t);
typedef void (*real_gesdd)(in, in, in, out, in, out, out, in, out, in, out, in, out, out, size_t);
typedef void (*complex_gesdd)(in, in, in, out, in, out, out, in, out, in, out, in, out, out, out,
                              size_t);
typedef void (*geev)(in, in, in, out, in, out, out, out, out, out, out, out, out, out, size_t,
                     size_t);

/** The parts of the workspace. A real matrix's eigenvectors and eigenvalues come in real arrays. */
typedef struct {
    char *matrix, *vectors, *values, *work, *real_work, *integer_work;
} arrays;

static bool is_complex(const wk_linalg_problem *p) {
    return wk_category_of(p->a.dtype) == WK_COMPLEX;
}

wk_lapack_routine wk_lapack_driver(const wk_linalg_problem *p) {
    return wk_lapack_find(p->a.dtype, p->kind == WK_LINALG_SVD   ? "gesdd"
                                      : p->kind == WK_LINALG_EIG ? "geev"
                                      : is_complex(p)            ? "heevd"
                                                                 : "syevd");
}

static int call(const wk_linalg_problem *p, const wk_lapack_plan *plan, const arrays *w) {
    int m = (int)p->a.rows, n = (int)p->a.columns, work = plan->work, one = 1, info = 0;
    const char *wanted = p->x.data ? "V" : "N", *triangle = p->is_upper ? "U" : "L";
    char *values = p->values.data, *x = p->x.data ? p->x.data : w->work;
    if (p->kind == WK_LINALG_SVD) {
        const char *job = !p->x.data ? "N" : p->x.columns == m && p->y.rows == n ? "A" : "S";
        const int y_rows = p->y.data ? (int)p->y.rows : 1;
        char *y = p->y.data ? p->y.data : w->work;
        if (is_complex(p))
            ((complex_gesdd)plan->routine)(job, &m, &n, w->matrix, &m, values, x, &m, y, &y_rows,
                                           w->work, &work, w->real_work, w->integer_work, &info, 1);
        else
            ((real_gesdd)plan->routine)(job, &m, &n, w->matrix, &m, values, x, &m, y, &y_rows,
                                        w->work, &work, w->integer_work, &info, 1);
    } else if (p->kind == WK_LINALG_EIGH && is_complex(p)) {
        ((heevd)plan->routine)(wanted, triangle, &n, w->matrix, &n, values, w->work, &work,
                               w->real_work, &plan->real_work, w->integer_work, &plan->integer_work,
                               &info, 1, 1);
    } else if (p->kind == WK_LINALG_EIGH) {
        ((syevd)plan->routine)(wanted, triangle, &n, w->matrix, &n, values, w->work, &work,
                               w->integer_work, &plan->integer_work, &info, 1, 1);
    } else if (is_complex(p)) {
        ((geev)plan->routine)("N", wanted, &n, w->matrix, &n, values, w->work, &one, x, &n, w->work,
                              &work, w->real_work, &info, 1, 1);
    } else {
        ((geev)plan->routine)("N", wanted, &n, w->matrix, &n, w->values,
                              w->values + n * wk_item_size(p->a.dtype), w->work, &one, w->vectors,
                              &n, w->work, &work, &info, 1, 1);
    }
    return info;
}

static int64_t parts_in(wk_dtype dtype) { return wk_category_of(dtype) == WK_COMPLEX ? 2 : 1; }

/** Returns the bytes that they take. `workspace` may be NULL. */
static int64_t lay_out(const wk_linalg_problem *p, const wk_lapack_plan *plan, char *workspace,
                       arrays *w) {
    const int64_t item = wk_item_size(p->a.dtype), size = wk_elements_in(&p->a);
    const bool is_real_eig = p->kind == WK_LINALG_EIG && !is_complex(p);
    char **const places[] = {&w->matrix, &w->vectors,   &w->values,
                             &w->work,   &w->real_work, &w->integer_work};
    const int64_t bytes[] = {p->kind == WK_LINALG_EIGH && p->x.data ? 0 : size * item,
                             is_real_eig && p->x.data ? size * item : 0,
                             is_real_eig ? 2 * p->a.rows * item : 0,
                             plan->work * item,
                             is_complex(p) ? plan->real_work * item / 2 : 0,
                             plan->integer_work * (int64_t)sizeof(int)};
    int64_t total = 0;
    for (size_t i = 0; i < WK_COUNT_OF(bytes); i++) {
        *places[i] = workspace ? workspace + total : NULL;
        total += wk_divide_up(bytes[i], WK_CACHE_LINE) * WK_CACHE_LINE;
    }
    if (!bytes[0]) w->matrix = p->x.data; // the eigenvectors replace it
    return total;
}

int64_t wk_plan_lapack(const wk_linalg_problem *p, wk_lapack_plan *plan) {
    const double k = (double)wk_imin(p->a.rows, p->a.columns);
    const double side = (double)wk_imax(p->a.rows, p->a.columns);
    // The complex drivers' documented needs, which also bound what the real ones add up in an int.
    double real_work = 7 * k;
    if (p->x.data && p->kind == WK_LINALG_EIGH) real_work = 2 * k * k + 6 * k + 1;
    if (p->x.data && p->kind == WK_LINALG_SVD)
        real_work += fmax(5 * k * k, is_complex(p) ? 2 * k * (side + k) : 0);
    if (real_work + 128 * side > INT_MAX) return -1;
    plan->real_work = (int)real_work;
    plan->integer_work = (int)(8 * k + 3);
    plan->work = -1; // which asks for the size

    double answers[3][2] = {{0}};
    char *answer = (char *)answers[0];
    const arrays query = {answer, answer, answer, answer, (char *)answers[1], (char *)answers[2]};
    call(p, plan, &query);
    const double work =
        ceil(wk_part_at(p->a.dtype, answer, 0) * (1 + 0x1p-22)); // a float may round down
    if (!(work >= 1 && work <= INT_MAX)) return -1;
    plan->work = (int)work;
    return lay_out(p, plan, NULL, &(arrays){0});
}

/** Only the elements that LAPACK reads count. */
static bool is_finite(const wk_linalg_problem *p, const char *matrix) {
    const int64_t parts = parts_in(p->a.dtype), m = p->a.rows;
    const bool is_triangle = p->kind == WK_LINALG_EIGH;
    bool finite = true;
    for (int64_t j = 0; j < p->a.columns; j++) {
        const int64_t first = is_triangle && !p->is_upper ? j : 0;
        const int64_t end = is_triangle && p->is_upper ? j + 1 : m;
        for (int64_t i = (j * m + first) * parts; i < (j * m + end) * parts; i++)
            finite &= isfinite(wk_part_at(p->a.dtype, matrix, i)) != 0;
    }
    return finite;
}

void wk_fill_with_nan(const wk_matrix_batch *m) {
    for (int64_t i = 0; i < wk_elements_in(m) * parts_in(m->dtype); i++)
        wk_set_part(m->dtype, m->data, i, NAN);
}

/** The two real columns of a conjugate pair hold the parts of its first eigenvector. */
static void make_complex(const wk_linalg_problem *p, const arrays *w) {
    const wk_dtype dtype = p->a.dtype;
    for (int64_t j = 0, n = p->a.rows; j < n; j++) {
        const double imaginary = wk_part_at(dtype, w->values, n + j);
        wk_set_part(dtype, p->values.data, 2 * j, wk_part_at(dtype, w->values, j));
        wk_set_part(dtype, p->values.data, 2 * j + 1, imaginary);
        const int64_t first = (imaginary < 0 ? j - 1 : j) * n;
        for (int64_t i = 0; p->x.data && i < n; i++) {
            const double part = imaginary == 0 ? 0 : wk_part_at(dtype, w->vectors, first + n + i);
            wk_set_part(dtype, p->x.data, 2 * (j * n + i),
                        wk_part_at(dtype, w->vectors, first + i));
            wk_set_part(dtype, p->x.data, 2 * (j * n + i) + 1, imaginary < 0 ? -part : part);
        }
    }
}

int32_t wk_run_lapack(const wk_linalg_job *job, const wk_lapack_plan *plan) {
    const wk_linalg_problem *p = &job->p;
    arrays w;
    lay_out(p, plan, job->workspace, &w);
    const wk_matrix_batch matrix = wk_matrix_in(w.matrix, p->a.dtype, p->a.rows, p->a.columns);
    job->kernels->copy(&matrix, &p->a);
    if (!is_finite(p, w.matrix)) {
        wk_fill_with_nan(&p->values);
        wk_fill_with_nan(&p->x);
        wk_fill_with_nan(&p->y);
        return 0;
    }
    const int entered = wk_lapack_enter(), info = call(p, plan, &w);
    wk_lapack_leave(entered);
    if (!info && p->kind == WK_LINALG_EIG && !is_complex(p)) make_complex(p, &w);
    return info;
}
