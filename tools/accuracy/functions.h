/** The functions under test, with their references and limits. */
#pragma once

#include "formats.h"

#include <mpfr.h>

enum { FUNCTION_COUNT = 24 };

typedef struct {
    const char *name; // of wick's operator

    /** To any precision. Returns 0 if the result is exact, as MPFR's functions do. */
    int (*precise)(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding);

    /** To a few ulp of float64, for inputs that are float32 values. */
    void (*quick)(const double x[BLOCK], double y[BLOCK]);

    /** Where the format's limit is doubled: a set of 1 << dtype. */
    unsigned two_ulp;
} function;

extern const function functions[FUNCTION_COUNT];

/** The error allowed, in ulp. */
double limit_of(const function *fn, const format *f);
