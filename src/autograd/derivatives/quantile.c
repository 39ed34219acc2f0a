#include "autograd/derivatives/derivatives.h"

/** The fractional rank of each quantile in each row, as the operator finds it, and its derivative
 *  by q. */
static wk_tensor *ranks_of(wk_ctx *c, wk_tensor *rows, wk_tensor *q, bool skips_nan,
                           wk_tensor **rate) {
    const wk_dtype wide = wk_widest_float(wk_backend_of(rows));
    wk_tensor *shares = wk_to_dtype(c, wk_flatten(c, q), wk_compute_dtype(rows->dtype));
    shares = wk_to(c, shares, WK_DEVICE(wk_device_of(rows)), WK_DTYPE(wide));
    wk_tensor *zero = wk_int(c, 0), *last = wk_int(c, rows->sizes[1] - 1);
    wk_tensor *nans = wk_sum(c, wk_isnan(c, rows), WK_DIM(1), WK_KEEPDIM);
    wk_tensor *is_nan = wk_gt(c, nans, zero);
    *rate =
        skips_nan ? wk_clamp_min(c, wk_sub(c, last, nans), zero) : wk_where(c, is_nan, zero, last);
    wk_tensor *ranks = wk_mul(c, shares, *rate);
    return skips_nan ? ranks : wk_where(c, is_nan, last, ranks);
}

static wk_tensor *positions_at(wk_ctx *c, wk_tensor *order, wk_tensor *ranks) {
    return wk_gather(c, order, 1, wk_to_dtype(c, ranks, WK_INT64));
}

void wk_quantile_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *q,
                          const int64_t *dim, const char *interpolation, bool skips_nan,
                          wk_step_operand *to_self, wk_step_operand *to_q) {
    const bool has_dim = dim && self->ndim;
    wk_tensor *moved = has_dim ? wk_movedim(c, self, dim, 1, WK_LIST(-1)) : wk_flatten(c, self);
    if (!moved) return;
    wk_tensor *rows = wk_reshape(c, moved, WK_LIST(-1, moved->sizes[moved->ndim - 1]));
    if (!rows) return;
    grad = wk_t(c, wk_reshape(c, wk_widened(c, grad), WK_LIST(wk_tensor_numel(q), rows->sizes[0])));
    wk_tensor *rate, *ranks = ranks_of(c, rows, q, skips_nan, &rate);
    if (wk_is_text(interpolation, "lower")) ranks = wk_floor(c, ranks);
    if (wk_is_text(interpolation, "higher")) ranks = wk_ceil(c, ranks);
    if (wk_is_text(interpolation, "nearest")) ranks = wk_round(c, ranks);
    wk_tensor *order = wk_argsort(c, rows);
    wk_tensor *below = positions_at(c, order, ranks),
              *above = positions_at(c, order, wk_ceil(c, ranks));

    wk_tensor *weight = wk_is_text(interpolation, "midpoint")
                            ? wk_float(c, 0.5)
                            : wk_type_as(c, wk_frac(c, ranks), grad);
    wk_tensor *upper = wk_mul(c, grad, weight), *sums = wk_new_zeros(c, grad, rows->sizes, 2);
    wk_scatter_add_(c, wk_scatter_add_(c, sums, 1, below, wk_sub(c, grad, upper)), 1, above, upper);
    wk_give(c, to_self,
            has_dim ? wk_movedim(c, wk_reshape_as(c, sums, moved), WK_LIST(-1), dim, 1)
                    : wk_reshape_as(c, sums, self));
    if (!wk_wants(to_q)) return;
    wk_tensor *gaps = wk_sub(c, wk_gather(c, rows, 1, above), wk_gather(c, rows, 1, below));
    wk_give(c, to_q,
            wk_is_text(interpolation, "linear") ? wk_mul(c, wk_mul(c, grad, gaps), rate)
                                                : wk_zeros_for(c, grad));
}
