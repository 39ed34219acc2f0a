/** Window functions and sample frequencies. Each is computed on the host in float64, so that it is
 *  rounded once and is the same on every device. */
#include "ops/fourier/fourier.h"

#include <math.h>

/** 0 to count - 1. */
static wk_tensor *positions(wk_ctx *c, int64_t count, const wk_options *options) {
    if (count < 0) return wk_fail(c, WK_EVALUE, "a length of %" PRId64 " is negative", count);
    if (options->dtype && wk_category_of(options->dtype) < WK_FLOATING)
        return wk_fail(c, WK_EDTYPE, "needs a floating-point dtype, not %s",
                       wk_dtype_name(options->dtype));
    return wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DTYPE(WK_FLOAT64), WK_DEVICE(WK_CPU));
}

static wk_tensor *delivered(wk_ctx *c, wk_tensor *values, const wk_options *options) {
    wk_tensor *result =
        values ? wk_new_with(c, wk_sizes_of(values), options, c->default_dtype) : NULL;
    return result && wk_copy_(c, result, values) ? result : NULL;
}

wk_tensor *wk_op_fftfreq(wk_ctx *c, int64_t n, double d, const wk_options *options) {
    wk_tensor *k = positions(c, n, options);
    wk_sub_(c, wk_narrow(c, k, 0, n - n / 2, n / 2), wk_int(c, n));
    return delivered(c, wk_div(c, k, wk_float(c, (double)n * d)), options);
}

wk_tensor *wk_op_rfftfreq(wk_ctx *c, int64_t n, double d, const wk_options *options) {
    wk_tensor *k = positions(c, n < 0 ? n : n / 2 + 1, options);
    return delivered(c, wk_div(c, k, wk_float(c, (double)n * d)), options);
}

/** A periodic window is a symmetric one of one more point, without its last. */
static double middle_of(int64_t length, bool sym) {
    return ((double)length - (sym || length == 1)) / 2;
}

/** Each point's distance from `center`, in `unit`s. */
static wk_tensor *distances(wk_ctx *c, int64_t length, double center, double unit,
                            const wk_options *options) {
    wk_tensor *offsets = wk_sub(c, positions(c, length, options), wk_float(c, center));
    return wk_div(c, wk_abs(c, offsets), wk_float(c, unit));
}

/** 0 in the middle, and 1 at the ends. */
static wk_tensor *radii(wk_ctx *c, int64_t length, bool sym, const wk_options *options) {
    const double middle = middle_of(length, sym);
    return distances(c, length, middle, length > 1 ? middle : 1, options);
}

wk_tensor *wk_op_windows_general_cosine(wk_ctx *c, int64_t M, wk_floats a, bool sym,
                                        const wk_options *options) {
    if (!a.count) return wk_fail(c, WK_EVALUE, "needs at least one coefficient");
    wk_tensor *angles = wk_mul(c, radii(c, M, sym, options), wk_float(c, acos(-1)));
    wk_tensor *sum = wk_full_like(c, angles, wk_float(c, M == 1 ? 1 : a.items[0]));
    const size_t mark = c->scope_count;
    for (size_t i = 1; i < a.count && M > 1; i++) {
        wk_add_(c, sum, wk_cos(c, wk_mul(c, angles, wk_uint(c, i))), WK_ALPHA(a.items[i]));
        wk_scope_drop(c, mark);
    }
    return delivered(c, sum, options);
}

wk_tensor *wk_op_windows_bartlett(wk_ctx *c, int64_t M, bool sym, const wk_options *options) {
    return delivered(c, wk_sub(c, wk_int(c, 1), radii(c, M, sym, options)), options);
}

wk_tensor *wk_op_windows_cosine(wk_ctx *c, int64_t M, bool sym, const wk_options *options) {
    const double middle = middle_of(M, sym), unit = (2 * middle + 1) / acos(-1);
    return delivered(c, wk_cos(c, distances(c, M, middle, unit, options)), options);
}

wk_tensor *wk_op_windows_exponential(wk_ctx *c, int64_t M, const double *center, double tau,
                                     bool sym, const wk_options *options) {
    if (!(tau > 0)) return wk_fail(c, WK_EVALUE, "tau must be positive, not %g", tau);
    if (center && sym) return wk_fail(c, WK_EVALUE, "a center needs sym=False");
    wk_tensor *powers = distances(c, M, center ? *center : middle_of(M, sym), -tau, options);
    return delivered(c, wk_exp(c, powers), options);
}

wk_tensor *wk_op_windows_gaussian(wk_ctx *c, int64_t M, double std, bool sym,
                                  const wk_options *options) {
    if (!(std > 0)) return wk_fail(c, WK_EVALUE, "std must be positive, not %g", std);
    wk_tensor *squares = wk_square(c, distances(c, M, middle_of(M, sym), std, options));
    return delivered(c, wk_exp(c, wk_mul(c, squares, wk_float(c, -0.5))), options);
}

wk_tensor *wk_op_windows_kaiser(wk_ctx *c, int64_t M, double beta, bool sym,
                                const wk_options *options) {
    if (!(beta >= 0)) return wk_fail(c, WK_EVALUE, "beta must be at least 0, not %g", beta);
    wk_tensor *heights =
        wk_sqrt(c, wk_sub(c, wk_int(c, 1), wk_square(c, radii(c, M, sym, options))));
    wk_tensor *peak = wk_to_dtype(c, wk_float(c, beta), WK_FLOAT64, WK_COPY);
    wk_tensor *x = wk_mul(c, heights, peak);
    wk_tensor *ratios = wk_div(c, wk_i0e(c, x), wk_i0e(c, peak)); // i0 itself may overflow
    return delivered(c, wk_mul(c, ratios, wk_exp(c, wk_sub(c, x, peak))), options);
}
