/** The derivatives of prod and cumprod: products of the other factors. Nothing is divided, so zeros
 *  need no case of their own. Unless all the partial products are moderate, powers of two are kept
 *  apart as int64 exponents, so that nothing overflows or underflows on the way to a gradient that
 *  is in range. */
#include "autograd/derivatives/derivatives.h"

/** Whether a product of four such elements is surely a normal number. Always false on a GPU, where
 *  finding out would mean waiting. */
static bool is_moderate(wk_ctx *c, wk_tensor *self) {
    if (!wk_ready(c) || !wk_is_on_host(self)) return false;
    const size_t mark = c->scope_count;
    const double limit = wk_part_dtype(self->dtype) == WK_FLOAT64 ? 0x1p250 : 0x1p30;
    wk_tensor *sizes = wk_abs(c, wk_detach(c, self));
    double least, greatest;
    const bool is_read = sizes && wk_read_extremes(c, sizes, &least, &greatest);
    wk_scope_drop(c, mark);
    return is_read && least >= 1 / limit && greatest <= limit;
}

/** self 2^exponents, in two steps, since the power alone may be out of range. */
static wk_tensor *scaled(wk_ctx *c, wk_tensor *self, wk_tensor *exponents) {
    if (!self) return NULL;
    const wk_dtype real = wk_part_dtype(self->dtype);
    const int64_t limit = real == WK_FLOAT64 ? 2 * 1022 : 2 * 126;
    const size_t mark = c->scope_count;
    wk_tensor *rest = wk_to_dtype(c, wk_clamp(c, exponents, WK_MIN(-limit), WK_MAX(limit)), real);
    wk_tensor *half = wk_floor_(c, wk_mul(c, rest, wk_float(c, 0.5)));
    wk_sub_(c, rest, half);
    self = wk_mul(c, self, wk_exp2_(c, half));
    return wk_scope_drop_but(c, mark, wk_mul(c, self, wk_exp2_(c, rest), wk_reusing(c, self)));
}

/** log2 |self|, but 0 where that is not finite. It has no history. Passes NULL on. */
static wk_tensor *magnitudes(wk_ctx *c, wk_tensor *self) {
    if (!(self = wk_detach(c, self))) return NULL;
    wk_tensor *logs = wk_dtype_is_complex(self->dtype) ? wk_real(c, wk_log2(c, self))
                                                       : wk_log2_(c, wk_abs(c, self));
    return wk_nan_to_num_(c, logs, WK_NAN(0), WK_POSINF(0), WK_NEGINF(0));
}

static wk_tensor *rounded(wk_ctx *c, wk_tensor *logs) {
    return wk_to_dtype(c, wk_round_(c, logs), WK_INT64);
}

/** Each factor is mantissa 2^exponent. The exponents are chosen so that the product of any run of
 *  mantissas is near 1, but for zeros, infinities and NaN. */
typedef struct {
    wk_tensor *mantissas, *exponents, *running_exponents;
} factors;

static factors balanced(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (!self) return (factors){0};
    const wk_dtype widest = wk_widest_float(wk_backend_of(self));
    wk_tensor *running = rounded(c, wk_cumsum(c, magnitudes(c, self), dim, WK_DTYPE(widest)));
    wk_tensor *zeros = wk_zeros_like(c, wk_narrow(c, running, dim, 0, 1));
    wk_tensor *exponents = wk_diff(c, running, WK_DIM(dim), WK_PREPEND(zeros));
    return (factors){scaled(c, self, wk_neg(c, exponents)), exponents, running};
}

/** For each element, the product of those before it. There is at least one. */
static wk_tensor *products_before(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t length) {
    wk_tensor *ones = wk_ones_like(c, wk_narrow(c, self, dim, 0, 1));
    wk_tensor *rest = wk_cumprod(c, wk_narrow(c, self, dim, 0, length - 1), dim);
    return wk_cat(c, WK_TENSORS(ones, rest), WK_DIM(dim));
}

static wk_tensor *as_factors(wk_ctx *c, wk_tensor *self, const wk_tensor *grad) {
    return wk_conjugated(c, wk_to_dtype(c, self, wk_compute_dtype(grad->dtype)));
}

/** For each element of a row, the product of the others. NULL if `checks` and a partial product is
 *  not moderate. */
static wk_tensor *products_of_others(wk_ctx *c, wk_tensor *rows, int64_t length, bool checks) {
    wk_tensor *before = products_before(c, rows, 1, length);
    if (checks && !is_moderate(c, before)) return NULL;
    wk_tensor *after = products_before(c, wk_flip(c, rows, WK_LIST(1)), 1, length);
    if (checks && !is_moderate(c, after)) return NULL;
    return wk_mul(c, before, wk_flip(c, after, WK_LIST(1)));
}

/** `grad` is a column. */
static wk_tensor *prod_gradient(wk_ctx *c, wk_tensor *grad, wk_tensor *rows, int64_t length) {
    wk_tensor *others = wk_is_on_host(rows) ? products_of_others(c, rows, length, true) : NULL;
    if (others) return wk_mul(c, others, grad, wk_reusing(c, others));
    const factors x = balanced(c, rows, 1);
    wk_tensor *size = rounded(c, magnitudes(c, grad));
    wk_tensor *total = wk_add(c, wk_narrow(c, x.running_exponents, 1, -1, 1), size);
    others = products_of_others(c, x.mantissas, length, false);
    return scaled(c, wk_mul(c, others, scaled(c, grad, wk_neg(c, size))),
                  wk_sub(c, total, x.exponents));
}

wk_tensor *wk_prod_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const wk_over *over) {
    if (over->count == 1 || !wk_tensor_numel(self)) return wk_kept(c, grad, over);
    int64_t last[WK_MAX_DIMS];
    const size_t count = over->dim_count;
    for (size_t i = 0; i < count; i++) last[i] = (int64_t)i - (int64_t)count;
    wk_tensor *moved = wk_movedim(c, as_factors(c, self, grad), over->dims, count, last, count);
    wk_tensor *rows = wk_reshape(c, moved, WK_LIST(-1, over->count));
    grad = wk_reshape(c, wk_widened(c, grad), WK_LIST(-1, 1));
    if (!wk_ready(c)) return NULL;
    rows = wk_reshape_as(c, prod_gradient(c, grad, rows, over->count), moved);
    return wk_movedim(c, rows, last, count, over->dims, count);
}

/** s[k] = terms[k] + links[k] s[k + 1], solved by doubling the reach of that recurrence. */
static wk_tensor *linked_sums(wk_ctx *c, wk_tensor *terms, wk_tensor *links, int64_t dim,
                              int64_t length) {
    const size_t mark = c->scope_count;
    for (int64_t reach = 1; reach < length && wk_ready(c); reach *= 2) {
        const int64_t linked = length - reach, next = wk_imax(linked - reach, 0);
        wk_tensor *head = wk_addcmul(c, wk_narrow(c, terms, dim, 0, linked), links,
                                     wk_narrow(c, terms, dim, reach, linked));
        terms = wk_cat(c, WK_TENSORS(head, wk_narrow(c, terms, dim, linked, reach)), WK_DIM(dim));
        links = wk_mul(c, wk_narrow(c, links, dim, 0, next),
                       wk_narrow(c, links, dim, linked - next, next));
        wk_scope_keep(c, mark, WK_KEEP(terms, links));
    }
    return terms;
}

/** For each position, the exponent of the largest grad[j] result[j] that its factor has a part in:
 *  j goes from there up to the next zero among the factors. */
static wk_tensor *largest_terms(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const factors *x,
                                int64_t dim) {
    // Each zero lowers all that follows it by more than any exponent. Past two, gradients are 0.
    const int64_t lowest = -(INT64_C(1) << 56), drop = INT64_C(1) << 58;
    wk_tensor *zero = wk_int(c, 0), *positions = NULL;
    wk_tensor *sizes = wk_add_(c, rounded(c, magnitudes(c, grad)), x->running_exponents);
    sizes = wk_where(c, wk_eq(c, grad, zero), wk_int(c, lowest), sizes);
    wk_tensor *zeros = wk_clamp_max_(c, wk_cumsum(c, wk_eq(c, self, zero), dim), wk_int(c, 2));
    sizes = wk_flip(c, wk_sub_(c, sizes, zeros, WK_ALPHA(drop)), WK_LIST(dim));
    sizes = wk_flip(c, wk_cummax(c, sizes, dim, &positions), WK_LIST(dim));
    return wk_add_(c, sizes, zeros, WK_ALPHA(drop));
}

/** With each of the sums in units of its largest term. Neither tensor has a history. */
static wk_tensor *scaled_cumprod_gradient(wk_ctx *c, wk_tensor *grad, wk_tensor *self, int64_t dim,
                                          int64_t length) {
    const factors x = balanced(c, self, dim);
    wk_tensor *units = largest_terms(c, grad, self, &x, dim);
    wk_tensor *terms = scaled(c, grad, wk_sub(c, x.running_exponents, units));
    wk_tensor *links = scaled(c, wk_narrow(c, x.mantissas, dim, 1, length - 1),
                              wk_clamp_max_(c, wk_diff(c, units, WK_DIM(dim)), wk_int(c, 0)));
    wk_tensor *sums = linked_sums(c, terms, links, dim, length);
    return scaled(c, wk_mul_(c, sums, products_before(c, x.mantissas, dim, length)),
                  wk_sub(c, units, x.exponents));
}

/** Factors after the last result that has a gradient become 1 if they are not finite. */
static wk_tensor *without_unused(wk_ctx *c, wk_tensor *self, wk_tensor *grad, int64_t dim) {
    wk_tensor *zero = wk_int(c, 0);
    wk_tensor *uses = wk_cumsum(c, wk_flip(c, wk_ne(c, grad, zero), WK_LIST(dim)), dim);
    wk_tensor *is_used = wk_flip(c, wk_gt(c, uses, zero), WK_LIST(dim));
    return wk_where(c, wk_logical_or_(c, is_used, wk_isfinite(c, self)), self, wk_int(c, 1));
}

/** The products before each element, times s[k] = grad[k] + self[k + 1] s[k + 1]. */
wk_tensor *wk_cumprod_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, int64_t dim) {
    const int64_t length = self->ndim ? self->sizes[wk_wrapped(dim, (size_t)self->ndim)] : 1;
    if (length == 1 || !wk_tensor_numel(self)) return grad;
    self = as_factors(c, self, grad);
    grad = wk_widened(c, grad);
    wk_tensor *before = products_before(c, self, dim, length), *gradient = NULL;
    if (!is_moderate(c, before) || !is_moderate(c, wk_narrow(c, self, dim, -1, 1)) ||
        !is_moderate(c, wk_where(c, wk_eq(c, grad, wk_int(c, 0)), wk_int(c, 1), grad))) {
        self = without_unused(c, self, grad, dim);
        gradient = scaled_cumprod_gradient(c, wk_detach(c, grad), wk_detach(c, self), dim, length);
        if (!c->records) return gradient;
        before = products_before(c, self, dim, length);
    }
    wk_tensor *plain = wk_mul(
        c, linked_sums(c, grad, wk_narrow(c, self, dim, 1, length - 1), dim, length), before);
    // The scaling suits only these values, so a second derivative uses the plain formula's history.
    if (gradient) wk_copy_(c, wk_detach(c, plain), gradient);
    return plain;
}
