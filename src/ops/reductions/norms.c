/** Norms of vectors and of matrices. */
#include "ops/reductions/reduce.h"

#include <math.h>
#include <string.h>
#include <wick/ops.h>

/** A norm of any order. Elements are first divided by the largest, or for a negative order the
 *  smallest, so that no power overflows and their sum is at least 1. */
static wk_tensor *general_norm(wk_ctx *c, wk_tensor *self, double ord, wk_reduced over,
                               wk_dtype dtype) {
    // A root of an order below 1 magnifies the sum's error, and the sum's root may overflow.
    wk_dtype compute_dtype =
        fabs(ord) < 1 ? wk_widest_float(wk_backend_of(self)) : wk_compute_dtype(dtype);
    wk_tensor *magnitudes = wk_abs(c, wk_to_dtype(c, self, compute_dtype));
    wk_tensor *scale = wk_reduce_to(c, magnitudes, (wk_reduced){over.dims, true, over.count},
                                    ord > 0 ? WK_REDUCE_MAX : WK_REDUCE_MIN, compute_dtype);
    wk_tensor *is_zero_or_inf = wk_logical_or(c, wk_eq(c, scale, wk_int(c, 0)), wk_isinf(c, scale));
    wk_masked_fill_(c, scale, is_zero_or_inf, wk_int(c, 1));
    wk_pow_(c, wk_div_(c, magnitudes, scale), wk_float(c, ord));
    wk_tensor *sum = wk_reduce_to(c, magnitudes, over, WK_REDUCE_SUM, compute_dtype);
    wk_mul_(c, wk_pow_(c, sum, wk_float(c, 1 / ord)), wk_reshape_as(c, scale, sum));
    return wk_to_dtype(c, sum, dtype);
}

static bool check_norm_dtype(wk_ctx *c, wk_dtype own, wk_dtype requested) {
    if (!wk_check_inexact(c, own) || !wk_check_inexact(c, requested)) return false;
    if (wk_category_of(own) == wk_category_of(requested) &&
        wk_promote_types(own, requested) == requested)
        return true;
    return wk_fail(c, WK_EDTYPE, "dtype must be %s or a wider one of its kind, not %s",
                   wk_dtype_name(own), wk_dtype_name(requested));
}

static wk_tensor *norm(wk_ctx *c, wk_tensor *self, double ord, const wk_ints *dim, bool keepdim,
                       wk_dtype requested, wk_tensor *dest) {
    wk_reduced over;
    // For complex elements, a real dtype names that of the result. One taken from `out` is real.
    if (requested && wk_category_of(self->dtype) == WK_COMPLEX &&
        wk_category_of(requested) == WK_FLOATING)
        requested = wk_complex_dtype(requested);
    if (!requested) requested = self->dtype;
    if (!check_norm_dtype(c, self->dtype, requested) ||
        !wk_parse_reduced_dims(c, self, dim, keepdim, &over))
        return NULL;
    if (!over.count && (ord < 0 || ord == INFINITY))
        return wk_fail(c, WK_ESHAPE,
                       "a norm of order %g needs an element, and shape %s has none there", ord,
                       wk_shape_text(self).chars);

    wk_dtype dtype = wk_part_dtype(requested);
    if (ord == 0 || !over.count)
        return wk_to_dtype(
            c, wk_reduce_to(c, wk_nonzero_mask(c, self), over, WK_REDUCE_SUM, WK_INT64), dtype);
    if (dtype != requested) self = wk_abs(c, wk_to_dtype(c, self, requested));
    if (ord == 1) return wk_reduce_into(c, self, over, WK_REDUCE_NORM_1, dtype, dest);
    if (ord == 2) return wk_reduce_into(c, self, over, WK_REDUCE_NORM_2, dtype, dest);
    if (ord == INFINITY) return wk_reduce_into(c, self, over, WK_REDUCE_NORM_INF, dtype, dest);
    if (ord == -INFINITY)
        return wk_reduce_into(c, wk_abs(c, self), over, WK_REDUCE_MIN, dtype, dest);
    return general_norm(c, self, ord, over, dtype);
}

wk_tensor *wk_op_vector_norm(wk_ctx *c, wk_tensor *self, const wk_number *ord, const wk_ints *dim,
                             bool keepdim, wk_dtype dtype, wk_tensor *dest) {
    if (ord->kind == WK_KIND_COMPLEX) return wk_fail(c, WK_EVALUE, "the order must be real");
    return norm(c, self, wk_number_real(ord), dim, keepdim, dtype, dest);
}

wk_tensor *wk_op_norm(wk_ctx *c, wk_tensor *self, const wk_number *p, const wk_ints *dim,
                      bool keepdim, wk_dtype dtype, wk_tensor *dest) {
    return p ? wk_op_vector_norm(c, self, p, dim, keepdim, dtype, dest)
             : norm(c, self, 2, dim, keepdim, dtype, dest);
}

static wk_tensor *refuse_singular_values(wk_ctx *c, const char *name) {
    return wk_fail(c, WK_EUNSUPPORTED, "%s needs singular values, which wick lacks", name);
}

wk_tensor *wk_op_norm_by_name(wk_ctx *c, wk_tensor *self, const char *p, const wk_ints *dim,
                              bool keepdim, wk_dtype dtype, wk_tensor *dest) {
    if (strcmp(p, "fro") == 0) return norm(c, self, 2, dim, keepdim, dtype, dest);
    if (strcmp(p, "nuc") == 0) return refuse_singular_values(c, "the nuclear norm");
    return wk_fail(c, WK_EVALUE, "p must be a number or 'fro', not %s", wk_quote(p).chars);
}

static wk_tensor *matrix_norm(wk_ctx *c, wk_tensor *self, double ord, wk_ints dim, bool keepdim,
                              wk_dtype requested) {
    int dims[2];
    if (!wk_wrap_dims(c, self->ndim, dim, dims, &(uint32_t){0})) return NULL;
    if (fabs(ord) == 2) return refuse_singular_values(c, "a matrix norm of order 2 or -2");
    if (fabs(ord) != 1 && !isinf(ord))
        return wk_fail(c, WK_EVALUE, "matrices have no norm of order %g", ord);
    if (!requested) requested = self->dtype;
    if (wk_dtype_is_complex(self->dtype) && wk_dtype_is_float(requested))
        requested = wk_complex_dtype(requested);
    if (!check_norm_dtype(c, self->dtype, requested)) return NULL;

    const int summed = dims[isinf(ord) ? 1 : 0], compared = dims[isinf(ord) ? 0 : 1];
    wk_tensor *sums = wk_vector_norm(c, self, WK_ORD(1), WK_DIM(summed), WK_KEEPDIM,
                                     WK_DTYPE(wk_compute_dtype(requested)));
    const wk_arg both[] = {WK_DIM(summed, compared), WK_KEEPDIM_IF(keepdim), WK_END};
    // With no sums, amax would fail, while sum gives the 0 that is wanted.
    wk_tensor *result = (ord < 0                 ? wk_amin
                         : self->sizes[compared] ? wk_amax
                                                 : wk_sum)(c, sums, both);
    return wk_to_dtype(c, result, wk_part_dtype(requested));
}

wk_tensor *wk_op_linalg_norm(wk_ctx *c, wk_tensor *self, const wk_number *ord, const wk_ints *dim,
                             bool keepdim, wk_dtype dtype, wk_tensor *dest) {
    const size_t count = dim ? dim->count : (size_t)self->ndim;
    if ((dim || ord) && count != 1 && count != 2)
        return wk_fail(c, WK_ESHAPE, "takes the norm of one dimension or two, not of %zu", count);
    if (ord && ord->kind == WK_KIND_COMPLEX) return wk_fail(c, WK_EVALUE, "the order must be real");
    const double order = ord ? wk_number_real(ord) : 2;
    if (ord && count == 2)
        return matrix_norm(c, self, order, dim ? *dim : (wk_ints){WK_LIST(0, 1)}, keepdim, dtype);
    const wk_ints dims = dim ? *dim : (wk_ints){WK_EMPTY_LIST};
    return wk_vector_norm(c, self, WK_ORD(order), WK_DIM_LIST(dims.items, dims.count),
                          WK_KEEPDIM_IF(keepdim), WK_DTYPE(dtype ? dtype : self->dtype),
                          WK_OUT(dest));
}

wk_tensor *wk_op_linalg_norm_by_name(wk_ctx *c, wk_tensor *self, const char *ord,
                                     const wk_ints *dim, bool keepdim, wk_dtype dtype,
                                     wk_tensor *dest) {
    if (strcmp(ord, "nuc") == 0) return refuse_singular_values(c, "the nuclear norm");
    if (strcmp(ord, "fro") != 0)
        return wk_fail(c, WK_EVALUE, "ord must be a number or 'fro', not %s", wk_quote(ord).chars);
    const size_t count = dim ? dim->count : (size_t)self->ndim;
    if (count == 2) return wk_op_linalg_norm(c, self, NULL, dim, keepdim, dtype, dest);
    return wk_fail(c, WK_ESHAPE, "'fro' is a norm of two dimensions, not of %zu", count);
}
