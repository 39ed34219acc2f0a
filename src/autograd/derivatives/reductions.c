/** The derivatives of reductions. */
#include "autograd/derivatives/derivatives.h"
#include "ops/reductions/distances.h"

#include <math.h>

wk_over wk_over_dims(const wk_tensor_meta *meta, const wk_ints *dim) {
    uint32_t chosen = dim && dim->count ? 0 : UINT32_MAX;
    for (size_t i = 0; dim && i < dim->count; i++)
        chosen |= 1U << wk_wrapped(dim->items[i], (size_t)meta->ndim);
    wk_over over = {.kept.ndim = meta->ndim, .count = 1};
    for (int d = 0; d < meta->ndim; d++) {
        over.kept.sizes[d] = chosen >> d & 1 ? 1 : meta->sizes[d];
        if (!(chosen >> d & 1)) continue;
        over.dims[over.dim_count++] = d;
        over.count *= meta->sizes[d];
    }
    return over;
}

wk_tensor *wk_kept(wk_ctx *c, wk_tensor *result, const wk_over *over) {
    return wk_reshape(c, result, over->kept.sizes, (size_t)over->kept.ndim);
}

wk_tensor *wk_total(wk_ctx *c, wk_tensor *self, const wk_over *over) {
    return wk_sum(c, self, WK_DIM_LIST(over->dims, over->dim_count), WK_KEEPDIM);
}

wk_tensor *wk_shared_by_equals(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *result,
                               const wk_over *over) {
    result = wk_kept(c, result, over);
    wk_tensor *equals = wk_logical_or_(c, wk_eq(c, self, result),
                                       wk_logical_and_(c, wk_isnan(c, self), wk_isnan(c, result)));
    wk_tensor *share = wk_div(c, wk_widened(c, wk_kept(c, grad, over)), wk_total(c, equals, over));
    return wk_where(c, equals, share, wk_int(c, 0));
}

wk_tensor *wk_spread_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *std,
                              const wk_over *over, bool unbiased, const wk_number *correction) {
    const double freedom =
        fmax((double)over->count - (correction ? wk_number_real(correction) : unbiased), 0);
    self = wk_widened(c, self);
    grad =
        wk_div(c, wk_widened(c, wk_kept(c, grad, over)), wk_float(c, std ? freedom : freedom / 2));
    wk_tensor *deviations =
        wk_sub(c, self, wk_mean(c, self, WK_DIM_LIST(over->dims, over->dim_count), WK_KEEPDIM));
    if (std) deviations = wk_divided(c, deviations, wk_kept(c, std, over));
    if (!wk_ready(c)) return NULL;
    return wk_dtype_is_complex(self->dtype) ? wk_mul(c, deviations, grad)
                                            : wk_weighted(c, deviations, grad);
}

wk_tensor *wk_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *result,
                            const wk_number *order, const wk_over *over) {
    const double p = order ? wk_number_real(order) : 2;
    if (p == 0 || !wk_tensor_numel(self)) return wk_zeros_for(c, grad);
    self = wk_to_dtype(c, self, wk_compute_dtype(wk_promote_types(self->dtype, result->dtype)));
    if (isinf(p)) {
        wk_tensor *sizes = wk_abs(c, self);
        wk_tensor *extreme = (p > 0 ? wk_amax : wk_amin)(
            c, sizes, (wk_arg[]){WK_DIM_LIST(over->dims, over->dim_count), WK_END});
        return wk_mul(c, wk_sgn(c, self), wk_shared_by_equals(c, grad, sizes, extreme, over));
    }
    grad = wk_kept(c, grad, over);
    if (p == 1) return wk_mul(c, wk_sgn(c, self), grad);
    wk_tensor *units = wk_divided(c, self, wk_kept(c, result, over));
    if (p == 2) return wk_mul(c, units, grad);
    wk_tensor *sizes = wk_abs(c, units);
    sizes = wk_where(c, wk_eq(c, sizes, wk_int(c, 0)), wk_int(c, 1), sizes); // its sign is 0
    return wk_mul(c, wk_mul(c, wk_sgn(c, units), wk_pow(c, sizes, wk_float(c, p - 1))), grad);
}

/** The sum of grad (a - b) / distance, by a matrix product but for the pairs that lie close. */
static wk_tensor *euclidean_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *x1, wk_tensor *x2,
                                     wk_tensor *result) {
    wk_tensor *zero = wk_int(c, 0);
    wk_tensor *norms = wk_vector_norm(c, wk_detach(c, x1), WK_DIM(-1), WK_KEEPDIM);
    wk_tensor *is_close = wk_le(c, result, wk_mul_(c, norms, wk_float(c, sqrt(WK_CLOSE_SQUARE))));
    // The divisor is replaced too, or the quotient's own derivative would be NaN at 0.
    wk_tensor *shares =
        wk_div(c, grad, c->records ? wk_where(c, is_close, wk_int(c, 1), result) : result);
    shares = wk_where(c, is_close, zero, shares, wk_reusing(c, shares));
    wk_tensor *sums = wk_sub(c, wk_mul(c, x1, wk_sum(c, shares, WK_DIM(-1), WK_KEEPDIM)),
                             wk_matmul(c, shares, x2));

    const wk_pairs close = wk_pairs_where(c, is_close, x1, x2);
    sums = wk_reshape_as(c, sums, close.x1);
    const size_t mark = c->scope_count;
    for (int64_t first = 0; first < close.count && wk_ready(c); first += close.step) {
        wk_tensor *places, *rows, *terms = wk_pair_differences(c, &close, first, &places, &rows);
        terms = wk_divided(c, terms, wk_unsqueeze(c, wk_take(c, result, places), 1));
        wk_index_add_(c, sums, 0, rows,
                      wk_mul(c, terms, wk_unsqueeze(c, wk_take(c, grad, places), 1)));
        wk_scope_drop(c, mark);
    }
    return wk_reshape_as(c, sums, x1);
}

wk_tensor *wk_distances_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *x1, wk_tensor *x2,
                                 wk_tensor *result, double p, bool by_product) {
    if (!wk_ready(c)) return NULL;
    if (p == 0 || !wk_tensor_numel(grad) || !wk_tensor_numel(x1)) return wk_zeros_for(c, grad);
    if (by_product) return euclidean_backward(c, grad, x1, x2, result);
    const wk_number order = wk_arg_float(0, p);
    wk_tensor *sums = wk_new_empty(c, x1, x1->sizes, (size_t)x1->ndim);
    const int64_t rows = x1->sizes[x1->ndim - 2], step = wk_rows_at_a_time(x2);
    const size_t mark = c->scope_count;
    for (int64_t row = 0; row < rows && wk_ready(c); row += step) {
        const wk_subscript some[] = {WK_ELLIPSIS, WK_RANGE(row, row + step), WK_ALL};
        wk_tensor *differences = wk_row_differences(c, wk_index(c, x1, some, 3), x2);
        wk_tensor *seeds = wk_index(c, grad, some, 3), *norms = wk_index(c, result, some, 3);
        if (!wk_ready(c)) break;
        wk_over over = {wk_shape_of(differences), {x1->ndim}, 1, differences->sizes[x1->ndim]};
        over.kept.sizes[x1->ndim] = 1;
        wk_tensor *terms = wk_norm_backward(c, seeds, differences, norms, &order, &over);
        wk_assign_(c, sums, some, 3, wk_sum(c, terms, WK_DIM(-2)));
        wk_scope_drop(c, mark);
    }
    return sums;
}

/** The softmax terms are divided by their sum, since a large result was rounded coarsely. */
wk_tensor *wk_logsumexp_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *result,
                                 const wk_over *over) {
    self = wk_widened(c, self);
    if (wk_is_half(result->dtype)) result = wk_logsumexp(c, self, over->dims, over->dim_count);
    wk_tensor *shares = wk_conjugated(c, wk_exp(c, wk_sub(c, self, wk_kept(c, result, over))));
    wk_tensor *total = wk_total(c, shares, over);
    total = wk_where(c, wk_isfinite(c, total), total, wk_int(c, 1));
    return wk_mul(c, shares, wk_div(c, wk_kept(c, grad, over), total));
}
