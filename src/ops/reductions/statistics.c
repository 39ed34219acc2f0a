/** Covariance, correlation and histograms. */
#include "ops/nn/nn.h"

#include <math.h>
#include <wick/ops.h>

static bool check_weights(wk_ctx *c, wk_tensor *weights, const char *name, wk_category category,
                          int64_t count) {
    if (!weights) return true;
    if (weights->ndim > 1 || wk_tensor_numel(weights) != count)
        return wk_fail(c, WK_ESHAPE,
                       "%s must be a vector with a number for each of %" PRId64
                       " observations, not of shape %s",
                       name, count, wk_shape_text(weights).chars);
    if (wk_category_of(weights->dtype) != category)
        return wk_fail(c, WK_EDTYPE, "%s must be %s, not %s", name,
                       category == WK_INTEGRAL ? "integers" : "floating-point",
                       wk_dtype_name(weights->dtype));
    const bool is_valid = wk_item_int(c, wk_all(c, wk_ge(c, weights, wk_int(c, 0))));
    return is_valid || wk_fail(c, WK_EVALUE, "%s cannot be negative or NaN", name);
}

/** The dtype of the covariances, or WK_NO_DTYPE and an error. */
static wk_dtype covariance_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *aweights) {
    const wk_dtype dtype = aweights ? wk_promote_types(self->dtype, aweights->dtype) : self->dtype;
    if (self->ndim > 2)
        wk_report(c, WK_ESHAPE, "needs at most 2 dimensions, not shape %s",
                  wk_shape_text(self).chars);
    else if (self->dtype == WK_BOOL)
        wk_report(c, WK_EUNSUPPORTED, "not implemented for bool");
    else
        return wk_category_of(dtype) == WK_INTEGRAL ? c->default_dtype : dtype;
    return WK_NO_DTYPE;
}

/** The covariance matrix, in `compute_dtype`. */
static wk_tensor *covariances(wk_ctx *c, wk_tensor *self, wk_dtype compute_dtype,
                              int64_t correction, wk_tensor *fweights, wk_tensor *aweights) {
    wk_tensor *rows = wk_to_dtype(c, wk_atleast_2d(c, self), compute_dtype);
    if (!rows) return NULL;
    wk_tensor *weights = fweights ? wk_to_dtype(c, fweights, wk_part_dtype(compute_dtype)) : NULL;
    if (aweights) {
        aweights = wk_to_dtype(c, aweights, wk_part_dtype(compute_dtype));
        weights = weights ? wk_mul(c, weights, aweights) : aweights;
    }
    wk_tensor *total = weights ? wk_sum(c, weights) : wk_float(c, (double)rows->sizes[1]);
    if (weights && wk_item_float(c, total) == 0)
        return wk_fail(c, WK_EVALUE, "the weights add up to 0");

    wk_tensor *scaled_correction = wk_float(c, (double)correction);
    // Dividing first makes the factor exactly 1 for a single observation.
    if (aweights)
        scaled_correction =
            wk_mul(c, scaled_correction, wk_sum(c, wk_mul(c, wk_div(c, weights, total), aweights)));
    wk_tensor *degrees_of_freedom = weights
                                        ? wk_sub(c, total, scaled_correction)
                                        : wk_float(c, (double)rows->sizes[1] - (double)correction);
    if (wk_item_float(c, degrees_of_freedom) <= 0 && wk_ready(c)) {
        wk_warn(c, "the correction leaves no degrees of freedom");
        degrees_of_freedom = wk_float(c, 0);
    }

    wk_tensor *sums = wk_sum(c, weights ? wk_mul(c, rows, weights) : rows, WK_DIM(1), WK_KEEPDIM);
    rows = wk_sub(c, rows, wk_div(c, sums, total));
    wk_tensor *products = wk_mm(c, rows, wk_adjoint(c, weights ? wk_mul(c, rows, weights) : rows));
    return wk_squeeze(c, wk_div(c, products, degrees_of_freedom));
}

wk_tensor *wk_op_cov(wk_ctx *c, wk_tensor *self, int64_t correction, wk_tensor *fweights,
                     wk_tensor *aweights) {
    const wk_dtype dtype = covariance_dtype(c, self, aweights);
    const int64_t count = self->ndim ? self->sizes[self->ndim - 1] : 1;
    if (!dtype || !check_weights(c, fweights, "fweights", WK_INTEGRAL, count) ||
        !check_weights(c, aweights, "aweights", WK_FLOATING, count))
        return NULL;
    return wk_to_dtype(
        c, covariances(c, self, wk_compute_dtype(dtype), correction, fweights, aweights), dtype);
}

wk_tensor *wk_op_corrcoef(wk_ctx *c, wk_tensor *self) {
    const wk_dtype dtype = covariance_dtype(c, self, NULL);
    wk_tensor *result = dtype ? covariances(c, self, wk_compute_dtype(dtype), 1, NULL, NULL) : NULL;
    if (!result) return NULL;
    if (!result->ndim) return wk_to_dtype(c, wk_div(c, result, result), dtype);
    wk_tensor *deviations = wk_sqrt(c, wk_real(c, wk_diagonal(c, result)));
    result = wk_div(c, wk_div(c, result, wk_unsqueeze(c, deviations, 1)), deviations);
    // Rounding may have carried some past 1.
    if (!wk_dtype_is_complex(dtype)) return wk_to_dtype(c, wk_hardtanh(c, result), dtype);
    return wk_view_as_complex(c, wk_hardtanh(c, wk_view_as_real(c, result)));
}

static bool find_range(wk_ctx *c, wk_tensor *self, double *low, double *high) {
    if (*low == *high && wk_tensor_numel(self) && !wk_read_extremes(c, self, low, high))
        return false;
    if (*low == *high && isfinite(*low)) {
        int exponent; // a margin of 1 would round away beside a large bound
        frexp(*low, &exponent);
        const double margin =
            fmax(1, ldexp(wk_dtype_epsilon(wk_compute_dtype(self->dtype)), exponent));
        *low -= margin;
        *high += margin;
    }
    if (isfinite(*low) && isfinite(*high) && *low <= *high) return true;
    return wk_fail(c, WK_EVALUE, "from %g to %g is no finite range", *low, *high);
}

wk_tensor *wk_op_histc(wk_ctx *c, wk_tensor *self, int64_t bins, const wk_number *min,
                       const wk_number *max) {
    if (bins < 1 || bins > INT32_MAX)
        return wk_fail(c, WK_EVALUE, "bins must be from 1 to %d, not %" PRId64, INT32_MAX, bins);
    double low = wk_number_real(min), high = wk_number_real(max);
    const wk_dtype compute_dtype = wk_compute_dtype(self->dtype);
    if (!wk_check_floating(c, self->dtype) || !wk_check_number_fits(c, min, compute_dtype) ||
        !wk_check_number_fits(c, max, compute_dtype) || !find_range(c, self, &low, &high))
        return NULL;

    wk_tensor *values = wk_flatten(c, wk_widened(c, self));
    wk_tensor *is_inside =
        wk_logical_and(c, wk_ge(c, values, wk_float(c, low)), wk_le(c, values, wk_float(c, high)));
    double width = high - low;
    if (self->dtype != WK_FLOAT64) width = (float)high - (float)low;
    if (!(width * (double)bins < wk_dtype_greatest(compute_dtype))) {
        const double scale = 0x1p-33; // exact, and enough for any width and count
        values = wk_mul(c, values, wk_float(c, scale));
        low *= scale;
        width = high * scale - low;
    }
    // In PyTorch's order, which settles the bin of an element on an edge.
    wk_tensor *indices = wk_mul_(c, wk_sub(c, values, wk_float(c, low)), wk_int(c, bins));
    indices = wk_to_dtype(c, wk_div_(c, indices, wk_float(c, width)), WK_INT64);
    indices =
        wk_where(c, is_inside, wk_clamp_(c, indices, WK_MIN(0), WK_MAX(bins - 1)), wk_int(c, bins));
    wk_tensor *counts = wk_bincount(c, indices, WK_MINLENGTH(bins));
    return wk_to_dtype(c, wk_narrow(c, counts, 0, 0, bins), self->dtype);
}
