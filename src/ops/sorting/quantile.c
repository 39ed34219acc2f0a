/** Quantiles. */
#include "ops/sorting/rows.h"

#include <string.h>
#include <wick/ops.h>

typedef enum { LINEAR, LOWER, HIGHER, NEAREST, MIDPOINT } method;

static bool read_method(wk_ctx *c, const char *name, method *found) {
    static const char *const names[] = {"linear", "lower", "higher", "nearest", "midpoint"};
    for (*found = LINEAR; *found <= MIDPOINT; ++*found)
        if (!strcmp(name, names[*found])) return true;
    return wk_fail(c, WK_EVALUE,
                   "interpolation must be linear, lower, higher, nearest or midpoint, not %s",
                   wk_quote(name).chars);
}

static bool check_shares(wk_ctx *c, const wk_tensor *self, wk_tensor *q) {
    if (q->ndim > 1)
        return wk_fail(c, WK_ESHAPE, "q must be a number or a vector, not of shape %s",
                       wk_shape_text(q).chars);
    if (q->is_number ? wk_category_of(q->dtype) == WK_COMPLEX : q->dtype != self->dtype)
        return wk_fail(c, WK_EDTYPE, "q has dtype %s, and the input %s", wk_dtype_name(q->dtype),
                       wk_dtype_name(self->dtype));
    wk_tensor *valid = wk_logical_and(c, wk_ge(c, q, wk_int(c, 0)), wk_le(c, q, wk_int(c, 1)));
    return wk_item_int(c, wk_all(c, valid)) || wk_fail(c, WK_EVALUE, "q must be from 0 to 1");
}

/** The fractional rank of each quantile in each row, in the widest float. A row whose result is NaN
 *  gets its last rank, where a NaN sorts. */
static wk_tensor *ranks_of(wk_ctx *c, wk_tensor *rows, wk_tensor *q, bool skips_nan) {
    // A number is rounded as a tensor would be, so that the two choose the same elements.
    wk_tensor *shares = wk_to_dtype(c, wk_flatten(c, q), wk_compute_dtype(rows->dtype));
    const wk_backend *backend = wk_backend_of(rows);
    shares = wk_to(c, shares, WK_DEVICE(backend->device), WK_DTYPE(wk_widest_float(backend)));
    wk_tensor *nans = wk_count_nans(c, rows), *last = wk_int(c, rows->sizes[rows->ndim - 1] - 1);
    if (skips_nan) return wk_mul(c, shares, wk_clamp_min(c, wk_sub(c, last, nans), wk_int(c, 0)));
    return wk_where(c, wk_gt(c, nans, wk_int(c, 0)), last, wk_mul(c, shares, last));
}

static wk_tensor *whole(wk_ctx *c, wk_tensor *ranks) { return wk_to_dtype(c, ranks, WK_INT64); }

/** A result for each rank, in a last dimension. */
static wk_tensor *values_at(wk_ctx *c, wk_tensor *rows, wk_tensor *ranks, method how) {
    if (how == LOWER) ranks = wk_floor(c, ranks);
    if (how == HIGHER) ranks = wk_ceil(c, ranks);
    if (how == NEAREST) ranks = wk_round(c, ranks);
    if (!ranks) return NULL;

    // A single quantile needs only two neighbouring ranks, so select those and sort nothing else.
    int64_t length = rows->sizes[rows->ndim - 1], count = length;
    wk_ranks window = {0};
    if (ranks->sizes[ranks->ndim - 1] == 1 && length > 2) {
        count = 2;
        wk_tensor *firsts = wk_clamp_max(c, whole(c, ranks), wk_int(c, length - count));
        ranks = wk_sub(c, ranks, firsts);
        window.firsts = wk_contiguous(c, firsts);
    }
    wk_tensor *positions, *sorted = wk_sort_rows(c, rows, window, count, &positions);
    wk_tensor *below = wk_gather(c, sorted, -1, whole(c, ranks));
    if (how != LINEAR && how != MIDPOINT) return below;

    wk_tensor *above = wk_gather(c, sorted, -1, whole(c, wk_ceil(c, ranks)));
    wk_dtype wide = wk_compute_dtype(rows->dtype);
    wk_tensor *weight = how == LINEAR ? wk_to_dtype(c, wk_frac(c, ranks), wide) : wk_float(c, 0.5);
    wk_tensor *between =
        wk_lerp(c, wk_to_dtype(c, below, wide), wk_to_dtype(c, above, wide), weight);
    return wk_to_dtype(c, between, rows->dtype);
}

static wk_tensor *quantile(wk_ctx *c, wk_tensor *self, wk_tensor *q, const int64_t *dim,
                           bool keepdim, const char *interpolation, bool skips_nan) {
    method how;
    int64_t along = dim ? *dim : 0;
    if (!read_method(c, interpolation, &how) || !wk_wrap_dim(c, self->ndim, &along)) return NULL;
    if (!wk_tensor_numel(self))
        return wk_fail(c, WK_ESHAPE, "shape %s has no elements", wk_shape_text(self).chars);
    if (!wk_dtype_is_float(self->dtype))
        return wk_fail(c, WK_EDTYPE, "needs a floating-point tensor, not one of %s",
                       wk_dtype_name(self->dtype));
    if (!check_shares(c, self, q)) return NULL;

    int64_t sizes[WK_MAX_DIMS + 1];
    size_t ndim = 0;
    if (q->ndim) sizes[ndim++] = q->sizes[0];
    for (int d = 0; d < self->ndim; d++) {
        bool is_reduced = !dim || d == along;
        if (keepdim || !is_reduced) sizes[ndim++] = is_reduced ? 1 : self->sizes[d];
    }
    if (!wk_check_ndim(c, ndim)) return NULL;

    wk_tensor *rows = dim ? wk_rows_along(c, self, along) : wk_flatten(c, wk_contiguous(c, self));
    if (!rows) return NULL;
    wk_tensor *values = values_at(c, rows, ranks_of(c, rows, q, skips_nan), how);
    values = wk_contiguous(c, wk_movedim(c, values, WK_LIST(-1), WK_LIST(0)));
    return wk_view(c, values, sizes, ndim);
}

wk_tensor *wk_op_quantile(wk_ctx *c, wk_tensor *self, wk_tensor *q, const int64_t *dim,
                          bool keepdim, const char *interpolation) {
    return quantile(c, self, q, dim, keepdim, interpolation, false);
}

wk_tensor *wk_op_nanquantile(wk_ctx *c, wk_tensor *self, wk_tensor *q, const int64_t *dim,
                             bool keepdim, const char *interpolation) {
    return quantile(c, self, q, dim, keepdim, interpolation, true);
}
