/** Least squares. QR makes the problem square and triangular, and only a triangle that may be close
 *  to singular goes on to an SVD. */
#include "ops/generated/internal.h"
#include "ops/linalg/problem.h"

#include <string.h>

enum { BAND_BYTES = 128 << 10, MIN_BANDS = 2, MIN_BAND_ASPECT = 8 };

/** Replaces a tall problem by the square one with the same solutions. */
static void triangularize(wk_ctx *c, wk_tensor **a, wk_tensor **b) {
    if (!wk_ready(c)) return;
    const int64_t n = wk_columns_in(*a);
    wk_tensor *tau, *packed = wk_geqrf(c, *a, &tau);
    *b = wk_narrow(c, wk_reflect(c, packed, tau, *b, true), -2, 0, n);
    *a = wk_triu(c, wk_narrow(c, packed, -2, 0, n));
}

static wk_tensor *in_bands(wk_ctx *c, wk_tensor *self, int64_t bands) {
    const int64_t height = wk_rows_of(self) / bands;
    return wk_unflatten(c, wk_narrow(c, self, -2, 0, bands * height), -2, WK_LIST(bands, height));
}

/** The bands' rows, and then those of `self` that were in no band. */
static wk_tensor *stacked(wk_ctx *c, wk_tensor *reduced, wk_tensor *self, int64_t bands) {
    const int64_t rest = wk_rows_of(self) % bands;
    wk_tensor *top = wk_flatten(c, reduced, WK_START_DIM(-3), WK_END_DIM(-2));
    wk_tensor *bottom = wk_narrow(c, self, -2, wk_rows_of(self) - rest, rest);
    return wk_cat(c, WK_TENSORS(top, bottom), WK_DIM(-2));
}

/** Bands of rows are triangularized first, as a batch. They stay in the cache, and keep all threads
 *  busy however few columns there are. */
static void shorten(wk_ctx *c, wk_tensor **a, wk_tensor **b) {
    const int64_t n = wk_imax(1, wk_columns_in(*a));
    const int64_t height = wk_imax(MIN_BAND_ASPECT * n, BAND_BYTES / wk_item_size((*a)->dtype) / n);
    while (wk_ready(c) && wk_rows_of(*a) >= MIN_BANDS * height && (*b)->ndim < WK_MAX_DIMS) {
        const int64_t bands = wk_rows_of(*a) / height;
        wk_tensor *a_bands = in_bands(c, *a, bands), *b_bands = in_bands(c, *b, bands);
        triangularize(c, &a_bands, &b_bands);
        *a = stacked(c, a_bands, *a, bands);
        *b = stacked(c, b_bands, *b, bands);
    }
}

/** The product of Frobenius's norms of a matrix and its inverse is at least its condition number.
 */
static bool surely_has_full_rank(wk_ctx *c, wk_tensor *triangle, bool upper, double rcond) {
    const int64_t n = wk_rows_of(triangle);
    wk_tensor *inverse =
        wk_solve_triangular(c, triangle, wk_identity_like(c, triangle, n, n), upper);
    wk_tensor *bound =
        wk_mul(c, wk_matrix_norm_by_name(c, triangle), wk_matrix_norm_by_name(c, inverse));
    return wk_item_int(c, wk_all(c, wk_lt(c, wk_mul(c, bound, wk_float(c, rcond)), wk_int(c, 1))));
}

static wk_tensor *by_svd(wk_ctx *c, wk_tensor *a, wk_tensor *b, double rcond, wk_tensor **rank,
                         wk_tensor **values) {
    wk_tensor *Vh, *U = wk_linalg_svd(c, a, values, &Vh);
    wk_tensor *counts = wk_above_tolerance(c, a, *values, NULL, wk_float(c, rcond));
    wk_tensor *divisors =
        wk_unsqueeze(c, wk_where(c, counts, *values, wk_float(c, __builtin_inf())), -1);
    *rank = wk_sum(c, counts, WK_DIM(-1));
    return wk_matmul(c, wk_mH(c, Vh), wk_div(c, wk_matmul(c, wk_mH(c, U), b), divisors));
}

wk_tensor *wk_op_least_squares(wk_ctx *c, wk_tensor *self, wk_tensor *b, double rcond,
                               const char *driver, wk_tensor **rank, wk_tensor **singular_values) {
    const bool is_tall = wk_rows_of(self) >= wk_columns_in(self);
    const bool assumes_full_rank = !strcmp(driver, "gels");
    const bool gives_values = !assumes_full_rank && strcmp(driver, "gelsy") != 0;
    wk_tensor *a = self, *basis = NULL, *values = NULL, *x;
    if (is_tall) {
        shorten(c, &a, &b);
        triangularize(c, &a, &b);
    } else {
        basis = wk_qr(c, wk_mH(c, self), &a);
        a = wk_mH(c, a);
    }
    if (!wk_ready(c) || (assumes_full_rank && !wk_check_diagonal(c, a))) return NULL;
    if (assumes_full_rank || surely_has_full_rank(c, a, is_tall, rcond)) {
        x = wk_solve_triangular(c, a, b, is_tall);
        *rank = assumes_full_rank ? wk_new_empty(c, a, WK_LIST(0), WK_DTYPE(WK_INT64))
                                  : wk_new_full(c, a, a->sizes, (size_t)a->ndim - 2,
                                                wk_int(c, wk_rows_of(a)), WK_DTYPE(WK_INT64));
        if (gives_values) values = wk_svdvals(c, a);
    } else {
        x = by_svd(c, a, b, rcond, rank, &values);
    }
    *singular_values =
        gives_values ? values : wk_new_empty(c, a, WK_LIST(0), WK_DTYPE(wk_part_dtype(a->dtype)));
    return is_tall ? x : wk_matmul(c, basis, x);
}

static bool check_driver(wk_ctx *c, const char *driver) {
    static const char *const names[] = {"gels", "gelsy", "gelsd", "gelss"};
    for (size_t i = 0; i < WK_COUNT_OF(names); i++)
        if (!strcmp(driver, names[i])) return true;
    return wk_fail(c, WK_EVALUE, "driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', not %s",
                   wk_quote(driver).chars);
}

wk_tensor *wk_op_lstsq(wk_ctx *c, wk_tensor *self, wk_tensor *b, const double *rcond,
                       const char *driver, wk_tensor **residuals, wk_tensor **rank,
                       wk_tensor **singular_values) {
    if (!driver) driver = "gelsy";
    if (!wk_check_matrices(c, self) || !check_driver(c, driver)) return NULL;
    const bool has_vectors = wk_holds_vectors(self, b);
    if (has_vectors) b = wk_unsqueeze(c, b, -1);
    const int64_t m = wk_rows_of(self), n = wk_columns_in(self);
    wk_shape shape;
    if (!b || !wk_check_right_side(c, self, b, true) ||
        !wk_broadcast_batches(c, self, b, m, wk_columns_in(b), &shape))
        return NULL;
    b = wk_expand(c, b, shape.sizes, (size_t)shape.ndim);

    const double epsilon = wk_dtype_epsilon(self->dtype);
    const double limit = !rcond ? epsilon * (double)wk_imax(m, n) : *rcond < 0 ? epsilon : *rcond;
    wk_tensor *x = wk_least_squares(c, self, b, limit, driver, rank, singular_values);
    *singular_values = wk_detach(c, *singular_values);
    if (m > n && strcmp(driver, "gelsy") != 0 &&
        wk_item_int(c, wk_all(c, wk_eq(c, *rank, wk_int(c, n))))) {
        wk_tensor *errors = wk_sub(c, wk_matmul(c, self, x), b);
        *residuals = wk_real(c, wk_vecdot(c, errors, errors, WK_DIM(-2)));
    } else { // empty, but in the graph like the others
        *residuals = wk_clone(c, wk_real(c, wk_ravel(c, wk_narrow(c, x, -1, 0, 0))));
    }
    return has_vectors ? wk_squeeze(c, x, WK_DIM(-1)) : x;
}
