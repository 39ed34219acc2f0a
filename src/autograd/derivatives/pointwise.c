/** The pointwise derivatives that are more than a line. */
#include "autograd/derivatives/derivatives.h"

#include <math.h>

#define PI 3.14159265358979323846

wk_tensor *wk_moderated(wk_ctx *c, wk_tensor *self) {
    return wk_clamp(c, self, WK_MIN(-1000), WK_MAX(1000));
}

wk_tensor *wk_logistic_slope(wk_ctx *c, wk_tensor *self) {
    return wk_mul(c, wk_sigmoid(c, self), wk_sigmoid(c, wk_neg(c, self)));
}

/** terms[0] + terms[1] z + ... */
static wk_tensor *polynomial(wk_ctx *c, wk_tensor *z, const double *terms, size_t count) {
    const size_t mark = c->scope_count;
    wk_tensor *sum = wk_float(c, terms[count - 1]);
    for (size_t i = count - 1; i--;)
        sum = wk_scope_drop_but(c, mark, wk_add(c, wk_mul(c, z, sum), wk_float(c, terms[i])));
    return sum;
}

/** sigmoid'(u) (2 u' + x (u'' - u'^2 tanh(u / 2))), where u = x (a + b x^2). */
wk_tensor *wk_gelu_tanh_curvature(wk_ctx *c, wk_tensor *self) {
    const double a = 1.5957691216057307118, b = 0.071354816272600248776;
    wk_tensor *square = wk_square(c, self);
    wk_tensor *u = wk_mul(c, self, polynomial(c, square, WK_COUNTED_(double, a, b)));
    wk_tensor *rate = polynomial(c, square, WK_COUNTED_(double, a, 3 * b));
    wk_tensor *turn = wk_mul(c, wk_square(c, rate), wk_tanh(c, wk_mul(c, u, wk_float(c, 0.5))));
    wk_tensor *rest = polynomial(c, square, WK_COUNTED_(double, 2 * a, 12 * b));
    return wk_mul(c, wk_sigmoid_slope(c, u), wk_sub(c, rest, wk_mul(c, self, turn)));
}

/** pi x, less whole turns, which are taken off before the product is rounded. */
static wk_tensor *angle_of_turns(wk_ctx *c, wk_tensor *x) {
    wk_tensor *turns = wk_round(c, wk_mul(c, wk_real(c, x), wk_float(c, 0.5)));
    return wk_mul(c, wk_sub(c, x, turns, WK_ALPHA(2)), wk_float(c, PI));
}

/** (cos(pi x) - sinc x) / x, which cancels near 0: there, Taylor's series in t = pi x. */
wk_tensor *wk_sinc_slope(wk_ctx *c, wk_tensor *self) {
    enum { TERMS = 10 };
    double terms[TERMS], factorial = 1;
    for (int k = 1; k <= TERMS; k++) {
        factorial *= -2.0 * k * (2 * k + 1);
        terms[k - 1] = PI * 2 * k / factorial;
    }
    wk_tensor *is_near = wk_lt(c, wk_abs(c, self), wk_float(c, 1 / PI));
    wk_tensor *t = wk_mul(c, wk_where(c, is_near, self, wk_int(c, 0)), wk_float(c, PI));
    wk_tensor *near = wk_mul(c, t, polynomial(c, wk_square(c, t), terms, TERMS));
    wk_tensor *x = wk_where(c, is_near, wk_int(c, 1), self);
    wk_tensor *far = wk_div(c, wk_sub(c, wk_cos(c, angle_of_turns(c, x)), wk_sinc(c, x)), x);
    return wk_where(c, is_near, near, far);
}

/** By reflection below 1/2, then f(x) = f(x + 1) + 1 / x^2 ten times, and Bernoulli's series. */
wk_tensor *wk_trigamma(wk_ctx *c, wk_tensor *self) {
    enum { STEPS = 10 };
    static const double bernoulli[] = {1,        1.0 / 6,       -1.0 / 30, 1.0 / 42,     -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6,   -3617.0 / 510};
    wk_tensor *half = wk_float(c, 0.5), *reflects = wk_lt(c, self, half);
    wk_tensor *x = wk_where(c, reflects, wk_sub(c, wk_int(c, 1), self), self);
    wk_tensor *inverse = wk_reciprocal(c, wk_add(c, x, wk_int(c, STEPS)));
    wk_tensor *square = wk_square(c, inverse);
    const size_t mark = c->scope_count;
    wk_tensor *sum = wk_mul(c, inverse, polynomial(c, square, bernoulli, WK_COUNT_OF(bernoulli)));
    sum = wk_add(c, sum, square, WK_ALPHA(0.5));
    for (int k = STEPS; k--;) {
        wk_tensor *term = wk_square(c, wk_reciprocal(c, wk_add(c, x, wk_int(c, k))));
        sum = wk_scope_drop_but(c, mark, wk_add(c, sum, term));
    }
    wk_tensor *fraction = wk_where(c, reflects, wk_sub(c, self, wk_round(c, self)), half);
    wk_tensor *pi = wk_float(c, PI);
    wk_tensor *pole = wk_square(c, wk_div(c, pi, wk_sin(c, wk_mul(c, fraction, pi))));
    return wk_where(c, reflects, wk_sub(c, pole, sum), sum);
}

static wk_tensor *shared_at_ties(wk_ctx *c, wk_tensor *grad, wk_tensor *loses, wk_tensor *ties) {
    grad = wk_where(c, ties, wk_mul(c, grad, wk_float(c, 0.5)), grad);
    return wk_where(c, loses, wk_int(c, 0), grad, wk_reusing(c, grad));
}

wk_tensor *wk_share_of_greater(wk_ctx *c, wk_tensor *grad, wk_tensor *a, wk_tensor *b) {
    return shared_at_ties(c, grad, wk_lt(c, a, b), wk_eq(c, a, b));
}

/** As in PyTorch, an element that equals a bound shares its gradient with that bound if it is a
 *  tensor, and gets none if it is a number. */
wk_tensor *wk_clamp_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *min,
                             wk_tensor *max) {
    if ((!min || min->is_number) && (!max || max->is_number)) {
        wk_tensor *is_inside = min ? wk_gt(c, self, min) : wk_lt(c, self, max);
        if (min && max) wk_logical_and_(c, is_inside, wk_lt(c, self, max));
        return wk_where(c, is_inside, grad, wk_int(c, 0));
    }
    if (!min || !max) return wk_share_of_greater(c, grad, min ? self : max, min ? min : self);
    wk_tensor *is_at_bound = wk_logical_or(c, wk_eq(c, self, min), wk_eq(c, self, max));
    return shared_at_ties(c, grad, wk_logical_or(c, wk_lt(c, self, min), wk_gt(c, self, max)),
                          wk_logical_and(c, is_at_bound, wk_lt(c, min, max)));
}

/** Complex if the gradient is, since a negative base then has a logarithm. */
static wk_tensor *in_dtype_of(wk_ctx *c, const wk_tensor *grad, wk_tensor *self) {
    return wk_to_dtype(c, self, wk_compute_dtype(grad->dtype));
}

wk_tensor *wk_pow_base_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *exponent) {
    self = in_dtype_of(c, grad, self);
    wk_tensor *power;
    if (exponent->is_number && !wk_dtype_is_complex(exponent->dtype)) {
        const wk_number number = wk_number_of(exponent);
        const double value = wk_number_real(&number);
        if (value == 0) return wk_zeros_for(c, grad);
        power = value == 2 ? self : wk_pow(c, self, wk_float(c, value - 1));
    } else {
        // x^0 is flat even at 0, where x^-1 is not finite.
        exponent = in_dtype_of(c, grad, exponent);
        wk_tensor *zero = wk_int(c, 0), *one = wk_int(c, 1);
        wk_tensor *is_flat = wk_logical_and(
            c, wk_eq(c, exponent, zero), wk_logical_not(c, wk_isfinite(c, wk_reciprocal(c, self))));
        power = wk_pow(c, wk_where(c, is_flat, one, self), wk_sub(c, exponent, one));
    }
    return wk_mul(c, grad, wk_conjugated(c, wk_mul(c, power, exponent)));
}

wk_tensor *wk_pow_exponent_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self,
                                    wk_tensor *exponent, wk_tensor *result) {
    wk_tensor *zero = wk_int(c, 0);
    wk_tensor *is_flat =
        wk_logical_and(c, wk_eq(c, self, zero), wk_ge(c, wk_real(c, exponent), zero));
    wk_tensor *base = wk_where(c, is_flat, wk_int(c, 1), in_dtype_of(c, grad, self));
    return wk_mul(c, grad, wk_conjugated(c, wk_mul(c, wk_widened(c, result), wk_log(c, base))));
}

wk_tensor *wk_logit_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const double *eps) {
    self = wk_widened(c, self);
    wk_tensor *rest = wk_sub(c, wk_int(c, 1), self), *least = wk_float(c, eps ? *eps : 0);
    wk_tensor *is_outside = wk_logical_or(c, wk_lt(c, self, least), wk_lt(c, rest, least));
    wk_tensor *product = wk_where(c, is_outside, wk_int(c, 1), wk_mul(c, self, rest));
    return wk_where(c, is_outside, wk_float(c, eps ? 0 : NAN), wk_div(c, grad, product));
}

wk_tensor *wk_frexp_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *exponent) {
    return wk_mul(c, grad, wk_exp2(c, in_dtype_of(c, grad, wk_neg(c, exponent))));
}

wk_tensor *wk_over_argument(wk_ctx *c, wk_tensor *value, wk_tensor *x) {
    wk_tensor *is_tiny = wk_lt(c, wk_abs(c, x), wk_float(c, 1e-20));
    wk_tensor *quotient = wk_div(c, value, wk_where(c, is_tiny, wk_int(c, 1), x));
    return wk_where(c, is_tiny, wk_float(c, 0.5), quotient);
}

/** Beyond 4 the difference would cancel, so Laplace's continued fraction gives it: erfcx x is
 *  1 / (root_pi (x + rest)), and its slope is -2 rest erfcx x. */
wk_tensor *wk_erfcx_slope(wk_ctx *c, wk_tensor *self, wk_tensor *result) {
    wk_tensor *is_far = wk_gt(c, self, wk_int(c, 4)), *x = wk_where(c, is_far, self, wk_int(c, 4));
    wk_tensor *rest = wk_float(c, 0);
    const size_t mark = c->scope_count;
    for (int k = wk_dtype_of(x) == WK_FLOAT64 ? 28 : 10; k > 0; k--)
        rest = wk_scope_drop_but(c, mark, wk_div(c, wk_float(c, k / 2.0), wk_add(c, x, rest)));
    wk_tensor *near = wk_sub(c, wk_float(c, 1 / sqrt(PI)), wk_mul(c, self, result));
    return wk_mul(c, wk_where(c, is_far, wk_mul(c, rest, result), near), wk_int(c, -2));
}

wk_tensor *wk_no_derivative(wk_ctx *c, const char *parameter) {
    return wk_fail(c, WK_EUNSUPPORTED, "the derivative in %s is not implemented", parameter);
}
