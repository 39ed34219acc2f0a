/** Drawing categories by their weights. */
#include "ops/random/random.h"

#include <math.h>
#include <wick/ops.h>

/** Beyond this many categories, float32 keys would tie often enough to favour the first ones. */
enum { MAX_FOR_FLOAT32_KEYS = 1 << 16 };

static bool check_arguments(wk_ctx *c, const wk_tensor *self, int64_t samples, bool replacement) {
    if (self->ndim != 1 && self->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "the weights must have 1 or 2 dimensions, not shape %s",
                       wk_shape_text(self).chars);
    if (!wk_dtype_is_float(self->dtype))
        return wk_fail(c, WK_EDTYPE, "the weights must be floating-point, not %s",
                       wk_dtype_name(self->dtype));
    if (samples <= 0)
        return wk_fail(c, WK_EVALUE, "num_samples must be positive, not %" PRId64, samples);
    int64_t categories = self->sizes[self->ndim - 1];
    if (!categories || (!replacement && samples > categories))
        return wk_fail(c, WK_EVALUE, "cannot draw %" PRId64 " of %" PRId64 " categories%s", samples,
                       categories, replacement ? "" : " without replacement");
    return true;
}

/** Returns each row's largest weight. Fails if a weight is invalid, or a row has fewer than
 *  `needed` positive ones. */
static wk_tensor *check_weights(wk_ctx *c, wk_tensor *weights, int64_t needed) {
    wk_tensor *highs, *lows = wk_aminmax(c, weights, &highs, WK_DIM(-1));
    double least, least_high, greatest, unused;
    if (!lows || !wk_read_extremes(c, lows, &least, &unused) ||
        !wk_read_extremes(c, highs, &least_high, &greatest))
        return NULL;
    if (!(least >= 0) || isinf(greatest))
        return wk_fail(c, WK_EVALUE, "the weights must be finite and at least 0, but one is %g",
                       least >= 0 ? greatest : least);
    if (least_high == 0) return wk_fail(c, WK_EVALUE, "the weights of a row are all zero");
    if (needed == 1 || least > 0) return highs;

    wk_tensor *counts = wk_sum(c, wk_gt(c, weights, wk_int(c, 0)), WK_DIM(-1));
    if (!counts || !wk_read_extremes(c, counts, &least, &unused)) return NULL;
    if (least >= (double)needed) return highs;
    return wk_fail(c, WK_EVALUE,
                   "cannot draw %" PRId64 " categories without replacement from a row with only "
                   "%.0f positive weights",
                   needed, least);
}

/** Draws without replacement by an exponential race: each category finishes after a time whose rate
 *  is its weight, and the first to finish are chosen. Times are compared as logarithms, so that no
 *  positive weight underflows. */
static wk_tensor *race(wk_ctx *c, wk_tensor *weights, int64_t samples, wk_generator *generator) {
    bool is_long = weights->sizes[weights->ndim - 1] > MAX_FOR_FLOAT32_KEYS;
    wk_tensor *keys =
        wk_log(c, wk_dense_in(c, weights,
                              is_long ? wk_widest_float(wk_backend_of(weights)) : weights->dtype));
    wk_tensor *times = wk_exponential_(c, wk_empty_like(c, keys), WK_GENERATOR(generator));
    wk_tensor *order;
    wk_topk(c, wk_sub_(c, keys, wk_log_(c, times)), samples, &order);
    return order;
}

wk_tensor *wk_op_multinomial(wk_ctx *c, wk_tensor *self, int64_t num_samples, bool replacement,
                             wk_generator *generator, wk_tensor *out) {
    if (!check_arguments(c, self, num_samples, replacement)) return NULL;
    int64_t sizes[] = {self->sizes[0], num_samples};
    wk_ints size = {sizes + 2 - self->ndim, (size_t)self->ndim};
    wk_options options = wk_options_like(self, WK_INT64);
    wk_tensor *result = wk_begin_result(c, size, &options, WK_INT64, out);
    if (!result) return NULL;
    if (!wk_tensor_numel(result))
        return wk_finish_result(c, wk_random_keys(c, result, generator), out);

    wk_tensor *weights = wk_dense_in(c, self, wk_compute_dtype(self->dtype));
    wk_tensor *greatest = weights ? check_weights(c, weights, replacement ? 1 : num_samples) : NULL;
    if (!greatest) return NULL;
    if (!replacement && num_samples > 1)
        return wk_finish_result(c, race(c, weights, num_samples, generator), out);

    if (result == out) result = wk_new_with(c, size, &options, WK_INT64);
    if (!wk_random_keys(c, result, generator) ||
        !wk_backend_of(self)->random->choose(c, result, weights, greatest))
        return NULL;
    return wk_finish_result(c, result, out);
}
