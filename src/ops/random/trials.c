/** The Bernoulli and geometric distributions. */
#include "iter/overlap.h"
#include "ops/random/random.h"

#include <math.h>
#include <wick/ops.h>

static bool check_probability(wk_ctx *c, double p) {
    return (p >= 0 && p <= 1) || wk_fail(c, WK_EVALUE, "p must be from 0 to 1, not %g", p);
}

/** Sets the law's probabilities from a tensor. */
static bool take_chances(wk_ctx *c, const wk_tensor *self, wk_tensor *p, wk_law *law) {
    if (!wk_dtype_is_float(p->dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "the probabilities must be floating-point, not %s",
                       wk_dtype_name(p->dtype));
    if (!wk_broadcasts_to(p, self->ndim, self->sizes))
        return wk_fail(c, WK_ESHAPE, "probabilities of shape %s do not broadcast to shape %s",
                       wk_shape_text(p).chars, wk_shape_text(self).chars);
    if (!wk_tensor_numel(self)) return true;
    double least, greatest;
    if (!wk_read_extremes(c, p, &least, &greatest) || !check_probability(c, least) ||
        !check_probability(c, greatest))
        return false;

    law->is_wide = p->dtype == WK_FLOAT64;
    law->scale = least;
    if (least == greatest) return true;
    if (wk_needs_snapshot(self, p)) p = wk_snapshot(c, p);
    p = wk_expand(c, p, self->sizes, (size_t)self->ndim);
    law->chances = wk_dense_in(c, p, wk_law_dtype(law));
    return law->chances != NULL;
}

/** Draws with a tensor of probabilities, or with `p` if that is NULL. Passes a NULL target on. */
static wk_tensor *draw_trials(wk_ctx *c, wk_tensor *self, wk_tensor *chances, double p,
                              wk_generator *generator) {
    if (!self || !wk_check_real(c, self->dtype)) return NULL;
    wk_law law = {.distribution = WK_BERNOULLI, .is_wide = self->dtype == WK_FLOAT64, .scale = p};
    bool is_valid = chances ? take_chances(c, self, chances, &law) : check_probability(c, p);
    return is_valid ? wk_draw(c, self, &law, generator) : NULL;
}

wk_tensor *wk_op_bernoulli_(wk_ctx *c, wk_tensor *self, double p, wk_generator *generator) {
    return draw_trials(c, self, NULL, p, generator);
}

wk_tensor *wk_op_bernoulli_each_(wk_ctx *c, wk_tensor *self, wk_tensor *p,
                                 wk_generator *generator) {
    return draw_trials(c, self, p, 0, generator);
}

wk_tensor *wk_op_bernoulli(wk_ctx *c, wk_tensor *self, wk_generator *generator, wk_tensor *out) {
    wk_options options = wk_options_like(self, WK_NO_DTYPE);
    wk_tensor *result = wk_begin_result(c, wk_sizes_of(self), &options, self->dtype, out);
    return wk_finish_result(c, draw_trials(c, result, self, 0, generator), out);
}

wk_tensor *wk_op_bernoulli_like(wk_ctx *c, wk_tensor *self, double p, wk_generator *generator) {
    wk_tensor *result =
        wk_new_like(c, self, wk_backend_of(self), self->dtype, WK_CONTIGUOUS_FORMAT);
    return draw_trials(c, result, NULL, p, generator);
}

wk_tensor *wk_op_geometric_(wk_ctx *c, wk_tensor *self, double p, wk_generator *generator) {
    const wk_dtype dtype = self->dtype;
    if (dtype == WK_BOOL || wk_dtype_is_complex(dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "needs an integer or floating-point dtype, not %s",
                       wk_dtype_name(dtype));
    if (!(p > 0 && p < 1)) return wk_fail(c, WK_EVALUE, "p must lie between 0 and 1, not %g", p);

    wk_law law = {.distribution = WK_GEOMETRIC,
                  .is_wide = wk_item_size(dtype) == 8,
                  .scale = -1 / log1p(-p),
                  .greatest = wk_dtype_greatest(dtype)};
    if (!wk_dtype_is_float(dtype))
        law.greatest = (double)wk_held_below(wk_last_whole_number(dtype), wk_law_dtype(&law));
    return wk_draw(c, self, &law, generator);
}
