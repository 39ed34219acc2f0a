#include "functions.h"

#include <sleef.h>
#include <string.h>

// The quick references are SLEEF's float64 functions, at the widest that the build allows.
#if defined(__AVX512F__)
#define SLEEF(name, error) Sleef_##name##d8_##error
enum { LANES = 8 };
#elif defined(__AVX__)
#define SLEEF(name, error) Sleef_##name##d4_##error
enum { LANES = 4 };
#else
#define SLEEF(name, error) Sleef_##name##d2_##error
enum { LANES = 2 };
#endif

typedef double doubles __attribute__((vector_size(LANES * sizeof(double))));

/** Defines a function that maps a block through `formula`, an expression in the vector x. */
#define QUICK(name, formula)                                      \
    static void name(const double in[BLOCK], double out[BLOCK]) { \
        for (int i = 0; i < BLOCK; i += LANES) {                  \
            doubles x;                                            \
            memcpy(&x, in + i, sizeof x);                         \
            x = formula;                                          \
            memcpy(out + i, &x, sizeof x);                        \
        }                                                         \
    }

QUICK(quick_sin, SLEEF(sin, u35)(x))
QUICK(quick_cos, SLEEF(cos, u35)(x))
QUICK(quick_tan, SLEEF(tan, u35)(x))
QUICK(quick_asin, SLEEF(asin, u35)(x))
QUICK(quick_acos, SLEEF(acos, u35)(x))
QUICK(quick_atan, SLEEF(atan, u35)(x))
QUICK(quick_sinh, SLEEF(sinh, u35)(x))
QUICK(quick_cosh, SLEEF(cosh, u35)(x))
QUICK(quick_tanh, SLEEF(tanh, u35)(x))
QUICK(quick_asinh, SLEEF(asinh, u10)(x))
QUICK(quick_acosh, SLEEF(acosh, u10)(x))
QUICK(quick_atanh, SLEEF(atanh, u10)(x))
QUICK(quick_exp, SLEEF(exp, u10)(x))
QUICK(quick_exp2, SLEEF(exp2, u10)(x))
QUICK(quick_expm1, SLEEF(expm1, u10)(x))
QUICK(quick_log, SLEEF(log, u35)(x))
QUICK(quick_log2, SLEEF(log2, u35)(x))
QUICK(quick_log10, SLEEF(log10, u10)(x))
QUICK(quick_log1p, SLEEF(log1p, u10)(x))
QUICK(quick_sqrt, SLEEF(sqrt, u05)(x))
QUICK(quick_rsqrt, 1 / SLEEF(sqrt, u05)(x))
QUICK(quick_sigmoid, 1 / (1 + SLEEF(exp, u10)(-x)))
QUICK(quick_erf, SLEEF(erf, u10)(x))
QUICK(quick_erfc, SLEEF(erfc, u15)(x))

// mpfr_rec_sqrt gives +inf at -0, where IEEE 754 and PyTorch give -inf.
static int precise_rsqrt(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
    int inexact = mpfr_sqrt(y, x, rounding);
    return inexact | mpfr_ui_div(y, 1, y, rounding);
}

static int precise_sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_neg(y, x, rounding);
    int inexact = mpfr_exp(y, y, rounding);
    inexact |= mpfr_add_ui(y, y, 1, rounding);
    return inexact | mpfr_ui_div(y, 1, y, rounding);
}

enum { IN_FLOAT32 = 1 << WK_FLOAT32, IN_FLOAT64 = 1 << WK_FLOAT64 };

const function functions[FUNCTION_COUNT] = {
    {"sin", mpfr_sin, quick_sin, 0},
    {"cos", mpfr_cos, quick_cos, 0},
    {"tan", mpfr_tan, quick_tan, IN_FLOAT64},
    {"asin", mpfr_asin, quick_asin, 0},
    {"acos", mpfr_acos, quick_acos, 0},
    {"atan", mpfr_atan, quick_atan, 0},
    {"sinh", mpfr_sinh, quick_sinh, IN_FLOAT64},
    {"cosh", mpfr_cosh, quick_cosh, IN_FLOAT64},
    {"tanh", mpfr_tanh, quick_tanh, IN_FLOAT64},
    {"asinh", mpfr_asinh, quick_asinh, IN_FLOAT64},
    {"acosh", mpfr_acosh, quick_acosh, IN_FLOAT64},
    {"atanh", mpfr_atanh, quick_atanh, IN_FLOAT64},
    {"exp", mpfr_exp, quick_exp, 0},
    {"exp2", mpfr_exp2, quick_exp2, 0},
    {"expm1", mpfr_expm1, quick_expm1, 0},
    {"log", mpfr_log, quick_log, 0},
    {"log2", mpfr_log2, quick_log2, 0},
    {"log10", mpfr_log10, quick_log10, 0},
    {"log1p", mpfr_log1p, quick_log1p, 0},
    {"sqrt", mpfr_sqrt, quick_sqrt, 0},
    {"rsqrt", precise_rsqrt, quick_rsqrt, 0},
    {"sigmoid", precise_sigmoid, quick_sigmoid, IN_FLOAT32 | IN_FLOAT64},
    {"erf", mpfr_erf, quick_erf, 0},
    {"erfc", mpfr_erfc, quick_erfc, IN_FLOAT64},
};

double limit_of(const function *fn, const format *f) {
    return fn->two_ulp >> f->dtype & 1 ? 2 * f->limit : f->limit;
}
