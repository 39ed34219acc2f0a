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

/** The two dimensions of each matrix, and the dtype that its norm is computed from. */
typedef struct {
    int dims[2];
    wk_dtype dtype;
} matrix_layout;

static bool parse_matrix_layout(wk_ctx *c, const wk_tensor *self, wk_ints dim, wk_dtype requested,
                                matrix_layout *layout) {
    if (dim.count != 2 || self->ndim < 2)
        return wk_fail(c, WK_ESHAPE, "a matrix has two dimensions, and not %zu of shape %s",
                       dim.count, wk_shape_text(self).chars);
    layout->dtype = requested ? requested : self->dtype;
    if (wk_dtype_is_complex(self->dtype) && wk_dtype_is_float(requested))
        layout->dtype = wk_complex_dtype(requested);
    return wk_wrap_dims(c, self->ndim, dim, layout->dims, &(uint32_t){0}) &&
           check_norm_dtype(c, self->dtype, layout->dtype);
}

/** They lie along the second of the matrices' dimensions, and the first has size 1. */
static wk_tensor *singular_values(wk_ctx *c, wk_tensor *self, matrix_layout layout) {
    const int64_t own[] = {layout.dims[0], layout.dims[1]}, last[] = {-2, -1};
    wk_tensor *matrices = wk_movedim(c, self, own, 2, last, 2);
    wk_tensor *values = wk_svdvals(c, wk_to_dtype(c, matrices, wk_compute_dtype(layout.dtype)));
    return wk_movedim(c, wk_unsqueeze(c, values, -2), last, 2, own, 2);
}

wk_tensor *wk_op_matrix_norm(wk_ctx *c, wk_tensor *self, const wk_number *ord, wk_ints dim,
                             bool keepdim, wk_dtype dtype) {
    matrix_layout layout;
    if (!parse_matrix_layout(c, self, dim, dtype, &layout)) return NULL;
    if (ord->kind == WK_KIND_COMPLEX) return wk_fail(c, WK_EVALUE, "the order must be real");
    const double order = wk_number_real(ord);
    if (fabs(order) != 1 && fabs(order) != 2 && !isinf(order))
        return wk_fail(c, WK_EVALUE, "matrices have no norm of order %g", order);

    const int summed = layout.dims[isinf(order) ? 1 : 0],
              compared = layout.dims[isinf(order) ? 0 : 1];
    wk_tensor *sizes = fabs(order) == 2
                           ? singular_values(c, self, layout)
                           : wk_vector_norm(c, self, WK_ORD(1), WK_DIM(summed), WK_KEEPDIM,
                                            WK_DTYPE(wk_compute_dtype(layout.dtype)));
    if (!sizes) return NULL;
    const wk_arg both[] = {WK_DIM(summed, compared), WK_KEEPDIM_IF(keepdim), WK_END};
    // With nothing to compare, amax would fail, while sum gives the 0 that is wanted.
    wk_tensor *result = (order < 0                ? wk_amin
                         : sizes->sizes[compared] ? wk_amax
                                                  : wk_sum)(c, sizes, both);
    return wk_to_dtype(c, result, wk_part_dtype(layout.dtype));
}

wk_tensor *wk_op_matrix_norm_by_name(wk_ctx *c, wk_tensor *self, const char *ord, wk_ints dim,
                                     bool keepdim, wk_dtype dtype) {
    const bool is_nuclear = !strcmp(ord, "nuc");
    if (!is_nuclear && strcmp(ord, "fro") != 0)
        return wk_fail(c, WK_EVALUE, "the order must be a number, 'fro' or 'nuc', not %s",
                       wk_quote(ord).chars);
    matrix_layout layout;
    if (!parse_matrix_layout(c, self, dim, dtype, &layout)) return NULL;
    const wk_arg over = WK_DIM_LIST(dim.items, 2), kept = WK_KEEPDIM_IF(keepdim);
    if (!is_nuclear) return wk_vector_norm(c, self, over, kept, WK_DTYPE(layout.dtype));
    return wk_to_dtype(c, wk_sum(c, singular_values(c, self, layout), over, kept),
                       wk_part_dtype(layout.dtype));
}

wk_tensor *wk_op_linalg_norm(wk_ctx *c, wk_tensor *self, const wk_number *ord, const wk_ints *dim,
                             bool keepdim, wk_dtype dtype, wk_tensor *dest) {
    const size_t count = dim ? dim->count : (size_t)self->ndim;
    if ((dim || ord) && count != 1 && count != 2)
        return wk_fail(c, WK_ESHAPE, "takes the norm of one dimension or two, not of %zu", count);
    if (ord && ord->kind == WK_KIND_COMPLEX) return wk_fail(c, WK_EVALUE, "the order must be real");
    const double order = ord ? wk_number_real(ord) : 2;
    if (ord && count == 2)
        return wk_op_matrix_norm(c, self, ord, dim ? *dim : (wk_ints){WK_LIST(0, 1)}, keepdim,
                                 dtype);
    const wk_ints dims = dim ? *dim : (wk_ints){WK_EMPTY_LIST};
    return wk_vector_norm(c, self, WK_ORD(order), WK_DIM_LIST(dims.items, dims.count),
                          WK_KEEPDIM_IF(keepdim), WK_DTYPE(dtype ? dtype : self->dtype),
                          WK_OUT(dest));
}

wk_tensor *wk_op_linalg_norm_by_name(wk_ctx *c, wk_tensor *self, const char *ord,
                                     const wk_ints *dim, bool keepdim, wk_dtype dtype,
                                     wk_tensor *dest) {
    const size_t count = dim ? dim->count : (size_t)self->ndim;
    if (count != 2)
        return wk_fail(c, WK_ESHAPE, "%s is a norm of two dimensions, not of %zu",
                       wk_quote(ord).chars, count);
    if (!strcmp(ord, "fro")) return wk_op_linalg_norm(c, self, NULL, dim, keepdim, dtype, dest);
    return wk_op_matrix_norm_by_name(c, self, ord, dim ? *dim : (wk_ints){WK_LIST(0, 1)}, keepdim,
                                     dtype);
}

wk_tensor *wk_op_norm_by_name(wk_ctx *c, wk_tensor *self, const char *p, const wk_ints *dim,
                              bool keepdim, wk_dtype dtype, wk_tensor *dest) {
    if (strcmp(p, "fro") != 0)
        return wk_op_linalg_norm_by_name(c, self, p, dim, keepdim, dtype, dest);
    const wk_ints dims = dim ? *dim : (wk_ints){WK_EMPTY_LIST};
    return wk_vector_norm(c, self, WK_DIM_LIST(dims.items, dims.count), WK_KEEPDIM_IF(keepdim),
                          WK_DTYPE(dtype ? dtype : self->dtype), WK_OUT(dest));
}
