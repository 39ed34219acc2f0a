/** What wick-bench-math needs from SLEEF. */
#pragma once

#include <stddef.h>

/** The functions that SLEEF has too: the name, the range of the inputs, and SLEEF's suffix for its
 *  most accurate version. */
#define FUNCTIONS_IN_SLEEF(ROW) \
    ROW(sin, -10, 10, u10)      \
    ROW(cos, -10, 10, u10)      \
    ROW(tan, -10, 10, u10)      \
    ROW(asin, -1, 1, u10)       \
    ROW(acos, -1, 1, u10)       \
    ROW(atan, -10, 10, u10)     \
    ROW(sinh, -10, 10, u10)     \
    ROW(cosh, -10, 10, u10)     \
    ROW(tanh, -5, 5, u10)       \
    ROW(asinh, -10, 10, u10)    \
    ROW(acosh, 1, 20, u10)      \
    ROW(atanh, -1, 1, u10)      \
    ROW(exp, -10, 10, u10)      \
    ROW(exp2, -10, 10, u10)     \
    ROW(expm1, -10, 10, u10)    \
    ROW(log, 0, 100, u10)       \
    ROW(log2, 0, 100, u10)      \
    ROW(log10, 0, 100, u10)     \
    ROW(log1p, -1, 10, u10)     \
    ROW(erf, -4, 4, u10)        \
    ROW(erfc, -4, 8, u15)

enum { FLOAT32, FLOAT64, PRECISIONS };

/** out[i] = f(in[i]). Both are aligned to 64 bytes, and `count` is a multiple of 16. */
typedef void sleef_loop(void *out, const void *in, size_t count);

/** SLEEF's loops at each vector width, in the order of FUNCTIONS_IN_SLEEF. */
typedef sleef_loop *const loop_pair[PRECISIONS];
extern loop_pair sleef_loops_128[], sleef_loops_256[], sleef_loops_512[];
