/** Eigenvalues and singular values. */
#include "ops/linalg/problem.h"

#include <string.h>

static bool run_until_converged(wk_ctx *c, wk_linalg_call *call) {
    wk_tensor *info = wk_new_info(c, call);
    return wk_run_linalg(c, call) && wk_check_info(c, info, WK_NOT_CONVERGED);
}

/** `UPLO` is NULL for a general matrix, and `vectors` if none are wanted. */
static wk_tensor *eigenvalues_of(wk_ctx *c, wk_tensor *self, const char *UPLO,
                                 wk_tensor **vectors) {
    if (!wk_check_square(c, self)) return NULL;
    if (UPLO && (strlen(UPLO) != 1 || !strchr("LlUu", *UPLO)))
        return wk_fail(c, WK_EVALUE, "UPLO must be 'L' or 'U', not %s", wk_quote(UPLO).chars);
    const int64_t n = wk_rows_of(self);
    const wk_dtype dtype = UPLO ? self->dtype : wk_complex_dtype(self->dtype);
    wk_linalg_call call = wk_linalg_on(c, UPLO ? WK_LINALG_EIGH : WK_LINALG_EIG, self, NULL);
    call.p.is_upper = UPLO && strchr("Uu", *UPLO);
    wk_tensor *values =
        wk_new_vectors(c, &call, &call.p.values, UPLO ? wk_part_dtype(dtype) : dtype, n);
    if (vectors) *vectors = wk_new_matrices(c, &call, &call.p.x, dtype, n, n);
    return run_until_converged(c, &call) ? values : NULL;
}

wk_tensor *wk_op_eigh(wk_ctx *c, wk_tensor *self, const char *UPLO, wk_tensor **eigenvectors) {
    return eigenvalues_of(c, self, UPLO, eigenvectors);
}

wk_tensor *wk_op_eigvalsh(wk_ctx *c, wk_tensor *self, const char *UPLO) {
    return eigenvalues_of(c, self, UPLO, NULL);
}

wk_tensor *wk_op_eigh_by_flag(wk_ctx *c, wk_tensor *A, const char *UPLO, bool compute_v,
                              wk_tensor **eigenvectors) {
    if (compute_v) return wk_eigh(c, A, eigenvectors, WK_UPLO(UPLO));
    *eigenvectors = wk_new_empty(c, A, WK_LIST(0));
    return wk_eigvalsh(c, A, WK_UPLO(UPLO));
}

wk_tensor *wk_op_eig(wk_ctx *c, wk_tensor *self, wk_tensor **eigenvectors) {
    return eigenvalues_of(c, self, NULL, eigenvectors);
}

wk_tensor *wk_op_eigvals(wk_ctx *c, wk_tensor *self) { return eigenvalues_of(c, self, NULL, NULL); }

static bool check_no_driver(wk_ctx *c, const char *driver) {
    return !driver ||
           wk_fail(c, WK_EVALUE, "there is no driver to choose, so it must be None, not %s",
                   wk_quote(driver).chars);
}

/** `U` and `Vh` are NULL if no vectors are wanted. */
static wk_tensor *singular_values_of(wk_ctx *c, wk_tensor *A, bool is_full, wk_tensor **U,
                                     wk_tensor **Vh) {
    if (!wk_check_matrices(c, A)) return NULL;
    const int64_t m = wk_rows_of(A), n = wk_columns_in(A), k = wk_imin(m, n);
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_SVD, A, NULL);
    wk_tensor *values = wk_new_vectors(c, &call, &call.p.values, wk_part_dtype(A->dtype), k);
    if (U) {
        *U = wk_new_matrices(c, &call, &call.p.x, A->dtype, m, is_full ? m : k);
        *Vh = wk_new_matrices(c, &call, &call.p.y, A->dtype, is_full ? n : k, n);
    }
    if (U && is_full && !k) wk_copy_(c, m ? *U : *Vh, wk_identity_like(c, A, m + n, m + n));
    return run_until_converged(c, &call) ? values : NULL;
}

wk_tensor *wk_op_linalg_svd(wk_ctx *c, wk_tensor *A, bool full_matrices, const char *driver,
                            wk_tensor **S, wk_tensor **Vh) {
    wk_tensor *U = NULL;
    if (check_no_driver(c, driver)) *S = singular_values_of(c, A, full_matrices, &U, Vh);
    return U;
}

wk_tensor *wk_op_svdvals(wk_ctx *c, wk_tensor *A, const char *driver) {
    enum { LONG_SIDE = 256 }; // from which it pays to reduce a long matrix to its square R
    if (!check_no_driver(c, driver) || !wk_check_matrices(c, A)) return NULL;
    wk_tensor *tall = wk_rows_of(A) < wk_columns_in(A) ? wk_mT(c, A) : A;
    if (tall && wk_rows_of(tall) >= wk_imax(LONG_SIDE, 2 * wk_columns_in(tall)))
        wk_qr(c, tall, &A, WK_MODE("r"));
    return wk_ready(c) ? singular_values_of(c, A, false, NULL, NULL) : NULL;
}

wk_tensor *wk_op_svd_by_flag(wk_ctx *c, wk_tensor *A, bool full_matrices, bool compute_uv,
                             const char *driver, wk_tensor **S, wk_tensor **Vh) {
    if (!check_no_driver(c, driver)) return NULL;
    if (compute_uv) return wk_linalg_svd(c, A, S, Vh, WK_FULL_MATRICES_IF(full_matrices));
    *S = wk_svdvals(c, A);
    *Vh = wk_new_empty(c, A, WK_LIST(0));
    return wk_new_empty(c, A, WK_LIST(0));
}

static wk_tensor *zero_squares(wk_ctx *c, wk_tensor *self, int64_t side) {
    wk_shape shape = wk_shape_of(self);
    shape.sizes[shape.ndim - 2] = shape.sizes[shape.ndim - 1] = side;
    return wk_new_zeros(c, self, shape.sizes, (size_t)shape.ndim);
}

wk_tensor *wk_op_svd_with_v(wk_ctx *c, wk_tensor *self, bool some, bool compute_uv, wk_tensor **S,
                            wk_tensor **V) {
    if (compute_uv) {
        wk_tensor *U = wk_linalg_svd(c, self, S, V, WK_FULL_MATRICES_IF(!some));
        *V = wk_mH(c, *V);
        return U;
    }
    if (!(*S = wk_svdvals(c, self))) return NULL;
    *V = zero_squares(c, self, wk_columns_in(self));
    return zero_squares(c, self, wk_rows_of(self));
}
