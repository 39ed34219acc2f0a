#include "errors.h"

#include <math.h>
#include <string.h>

enum { REFERENCE_BITS = 96 };

static uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static double power_of_two(int64_t exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/** Keeps a NaN. */
static double clamp(double x, double edge) {
    x = x > edge ? edge : x;
    return x < -edge ? -edge : x;
}

/** The exponent of an ulp, for a result of the given exponent. */
static int64_t ulp_exponent(const format *f, int64_t exponent) {
    exponent = exponent < f->lowest ? f->lowest : exponent;
    exponent = exponent > f->highest ? f->highest : exponent;
    return exponent + 1 - f->precision;
}

void quick_errors(const function *fn, const format *f, const double x[BLOCK],
                  const double got[BLOCK], double errors[BLOCK]) {
    double truths[BLOCK];
    fn->quick(x, truths);

    // Free of branches and calls, so that it vectorises: --full runs it 10^11 times.
    const format form = *f;
    double edge = power_of_two(form.highest + 1);
    for (int i = 0; i < BLOCK; i++) {
        double truth = truths[i], result = got[i];
        int64_t exponent = (int64_t)(bits_of(truth) >> 52 & 0x7ff) - 1023;
        double error = fabs(clamp(result, edge) - clamp(truth, edge)) *
                       power_of_two(-ulp_exponent(&form, exponent));

        bool must_be_exact = (truth == 0) | (fabs(truth) == INFINITY);
        bool is_wrong = (error != error) | (must_be_exact & (result != truth)) |
                        ((result == 0) & (copysign(1, result) != copysign(1, truth)));
        error = is_wrong ? INFINITY : error;
        bool are_both_nan = (truth != truth) & (result != result);
        errors[i] = are_both_nan ? 0 : error;
    }
}

static void clamp_precisely(const format *f, mpfr_t x) {
    if (mpfr_inf_p(x) || (mpfr_regular_p(x) && mpfr_get_exp(x) > f->highest + 1))
        mpfr_set_si_2exp(x, mpfr_sgn(x), f->highest + 1, MPFR_RNDN);
}

static double precise_error(const function *fn, const format *f, double x, double got) {
    MPFR_DECL_INIT(input, 53);
    MPFR_DECL_INIT(truth, REFERENCE_BITS);
    MPFR_DECL_INIT(difference, REFERENCE_BITS);
    mpfr_set_d(input, x, MPFR_RNDN);
    bool is_exact = fn->precise(truth, input, MPFR_RNDN) == 0;

    if (mpfr_nan_p(truth) || isnan(got)) return mpfr_nan_p(truth) && isnan(got) ? 0 : INFINITY;
    if (got == 0 && !signbit(got) != !mpfr_signbit(truth)) return INFINITY;

    mpfr_set_d(difference, got, MPFR_RNDN);
    clamp_precisely(f, difference);
    clamp_precisely(f, truth);
    mpfr_sub(difference, difference, truth, MPFR_RNDN);
    int64_t exponent = mpfr_zero_p(truth) ? f->lowest : mpfr_get_exp(truth) - 1;
    mpfr_mul_2si(difference, difference, (long)-ulp_exponent(f, exponent), MPFR_RNDN);
    double error = fabs(mpfr_get_d(difference, MPFR_RNDN));

    bool must_be_nearest = is_exact || x == 0 || isinf(x);
    return must_be_nearest && error > 0.5 ? INFINITY : error;
}

void precise_errors(const function *fn, const format *f, const double x[BLOCK],
                    const double got[BLOCK], double errors[BLOCK]) {
    for (int i = 0; i < BLOCK; i++) errors[i] = precise_error(fn, f, x[i], got[i]);
}
