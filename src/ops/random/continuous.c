/** The uniform, normal, log-normal, exponential and Cauchy distributions. */
#include "ops/random/random.h"

#include <math.h>
#include <wick/ops.h>

static bool check_inexact(wk_ctx *c, wk_dtype dtype) {
    return wk_category_of(dtype) >= WK_FLOATING ||
           wk_fail(c, WK_EUNSUPPORTED, "needs a floating-point or complex dtype, not %s",
                   wk_dtype_name(dtype));
}

/** A distribution whose draws are clamped to the dtype's finite range. */
static wk_law real_law(wk_distribution distribution, wk_dtype dtype, double shift, double scale) {
    double greatest = wk_dtype_greatest(dtype);
    return (wk_law){.distribution = distribution,
                    .is_wide = wk_part_dtype(dtype) == WK_FLOAT64,
                    .shift = shift,
                    .scale = scale,
                    .least = -greatest,
                    .greatest = greatest};
}

/** The same, but clamped to positive numbers. A GPU may flush float32's subnormals to zero;
 *  float16's are safe, since they are normal in float32. */
static wk_law positive_law(wk_distribution distribution, wk_dtype dtype, double shift,
                           double scale) {
    wk_law law = real_law(distribution, dtype, shift, scale);
    law.least = dtype == WK_FLOAT16 ? 0x1p-24 : wk_dtype_smallest_normal(dtype);
    return law;
}

/** The distance between a dtype's numbers around x. */
static double spacing(double x, wk_dtype dtype) {
    return ldexp(wk_dtype_epsilon(dtype), ilogb(fmax(fabs(x), wk_dtype_smallest_normal(dtype))));
}

/** x as a number of the dtype, by a function that rounds to an integer. */
static double rounded(double x, wk_dtype dtype, double (*to_integer)(double)) {
    if (x == 0 || x == 1 || wk_part_dtype(dtype) == WK_FLOAT64) return x;
    double step = spacing(x, dtype);
    return to_integer(x / step) * step;
}

wk_tensor *wk_op_uniform_(wk_ctx *c, wk_tensor *self, double from, double to,
                          wk_generator *generator) {
    const wk_dtype dtype = self->dtype;
    if (!check_inexact(c, dtype)) return NULL;
    if (!(fabs(from) <= wk_dtype_greatest(dtype) && fabs(to) <= wk_dtype_greatest(dtype)))
        return wk_fail(c, WK_EVALUE, "the bounds must be finite in %s, but are %g and %g",
                       wk_dtype_name(dtype), from, to);
    if (from > to) return wk_fail(c, WK_EVALUE, "from, %g, is greater than to, %g", from, to);

    // Draw from [low, high), which lies within the bounds both before and after they are rounded to
    // the dtype.
    double low = rounded(from, dtype, ceil), high = rounded(to, dtype, nearbyint);
    if (high - low > wk_dtype_greatest(wk_compute_dtype(dtype)))
        return wk_fail(c, WK_EVALUE, "the distance from %g to %g overflows %s", from, to,
                       wk_dtype_name(dtype));
    if (low >= high) low = high = from == to ? high : rounded(nextafter(to, from), dtype, floor);
    wk_law law = real_law(WK_UNIFORM, dtype, low, high - low);
    law.greatest = rounded(nextafter(high, low), dtype, floor);
    return wk_draw(c, self, &law, generator);
}

static bool check_deviation(wk_ctx *c, double std) {
    return std >= 0 || wk_fail(c, WK_EVALUE, "std must be at least 0, not %g", std);
}

wk_tensor *wk_op_normal_(wk_ctx *c, wk_tensor *self, double mean, double std,
                         wk_generator *generator) {
    if (!check_inexact(c, self->dtype) || !check_deviation(c, std)) return NULL;
    if (wk_dtype_is_complex(self->dtype)) std *= sqrt(0.5); // the parts share the variance
    wk_law law = real_law(WK_NORMAL, self->dtype, mean, std);
    return wk_draw(c, self, &law, generator);
}

static bool check_location_and_scale(wk_ctx *c, wk_dtype dtype, const char *location_name,
                                     double location, const char *scale_name, double scale) {
    if (!wk_check_floating(c, dtype)) return false;
    double greatest = wk_dtype_greatest(wk_compute_dtype(dtype));
    if (!(fabs(location) <= greatest))
        return wk_fail(c, WK_EVALUE, "%s must be finite, not %g", location_name, location);
    return (scale > 0 && scale <= greatest) ||
           wk_fail(c, WK_EVALUE, "%s must be positive and finite, not %g", scale_name, scale);
}

wk_tensor *wk_op_log_normal_(wk_ctx *c, wk_tensor *self, double mean, double std,
                             wk_generator *generator) {
    if (!check_location_and_scale(c, self->dtype, "mean", mean, "std", std)) return NULL;
    wk_law law = positive_law(WK_LOG_NORMAL, self->dtype, mean, std);
    return wk_draw(c, self, &law, generator);
}

wk_tensor *wk_op_cauchy_(wk_ctx *c, wk_tensor *self, double median, double sigma,
                         wk_generator *generator) {
    if (!check_location_and_scale(c, self->dtype, "median", median, "sigma", sigma)) return NULL;
    wk_law law = real_law(WK_CAUCHY, self->dtype, median, sigma);
    return wk_draw(c, self, &law, generator);
}

wk_tensor *wk_op_exponential_(wk_ctx *c, wk_tensor *self, double lambd, wk_generator *generator) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    if (!(lambd > 0)) return wk_fail(c, WK_EVALUE, "lambd must be positive, not %g", lambd);
    wk_law law = positive_law(WK_EXPONENTIAL, self->dtype, 0, 1 / lambd);
    return wk_draw(c, self, &law, generator);
}

wk_tensor *wk_op_rand(wk_ctx *c, wk_ints size, wk_generator *generator, const wk_options *options,
                      wk_tensor *out) {
    wk_tensor *result = wk_begin_result(c, size, options, c->default_dtype, out);
    return result ? wk_finish_result(c, wk_op_uniform_(c, result, 0, 1, generator), out) : NULL;
}

wk_tensor *wk_op_normal_of_size(wk_ctx *c, double mean, double std, wk_ints size,
                                wk_generator *generator, const wk_options *options,
                                wk_tensor *out) {
    wk_tensor *result = wk_begin_result(c, size, options, c->default_dtype, out);
    return result ? wk_finish_result(c, wk_op_normal_(c, result, mean, std, generator), out) : NULL;
}

wk_tensor *wk_op_rand_like(wk_ctx *c, wk_tensor *self, wk_generator *generator,
                           const wk_options *options, wk_memory_format memory_format) {
    wk_tensor *result = wk_op_empty_like(c, self, options, memory_format);
    return result ? wk_op_uniform_(c, result, 0, 1, generator) : NULL;
}

wk_tensor *wk_op_randn_like(wk_ctx *c, wk_tensor *self, wk_generator *generator,
                            const wk_options *options, wk_memory_format memory_format) {
    wk_tensor *result = wk_op_empty_like(c, self, options, memory_format);
    return result ? wk_op_normal_(c, result, 0, 1, generator) : NULL;
}

static bool check_deviations(wk_ctx *c, wk_tensor *std) {
    if (wk_dtype_is_complex(std->dtype))
        return wk_fail(c, WK_EDTYPE, "std must be real, not %s", wk_dtype_name(std->dtype));
    double least = 0, greatest;
    return (!wk_tensor_numel(std) || wk_read_extremes(c, std, &least, &greatest)) &&
           check_deviation(c, least);
}

wk_tensor *wk_op_normal(wk_ctx *c, wk_tensor *mean, wk_tensor *std, wk_generator *generator,
                        wk_tensor *out) {
    if (!std) return NULL;
    const wk_tensor *model = mean->is_number ? std : mean;
    wk_dtype dtype = model->is_number ? c->default_dtype : model->dtype;
    if (wk_dtype_is_complex(mean->dtype) && !wk_dtype_is_complex(dtype))
        return wk_fail(c, WK_ETYPE, "a mean that is a number must be real");
    wk_shape shape;
    if (!check_inexact(c, dtype) || !wk_broadcast_shape(c, WK_TENSORS(mean, std), &shape) ||
        !check_deviations(c, std))
        return NULL;

    wk_ints size = {shape.sizes, (size_t)shape.ndim};
    wk_options options = wk_options_like(model, dtype);
    wk_tensor *result = wk_begin_result(c, size, &options, dtype, out);
    if (!result) return NULL;
    // 16-bit floats round once, and `out` may be one of the inputs.
    options.dtype = wk_compute_dtype(dtype);
    wk_tensor *values =
        result != out && options.dtype == dtype ? result : wk_new_with(c, size, &options, dtype);
    if (!values || !wk_add_(c, wk_mul_(c, wk_op_normal_(c, values, 0, 1, generator), std), mean))
        return NULL;
    return wk_finish_result(c, values == result ? result : wk_copy_(c, result, values), out);
}
