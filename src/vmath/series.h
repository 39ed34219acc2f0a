/** What the special functions that exist only in float64 share. float32 and the 16-bit floats go
 *  through them, and are rounded once. They are costly, so small code matters more than inlining.
 */
#pragma once

#include "vmath/exp.h"
#include "vmath/log.h"

#include <math.h>

_Static_assert(WK_T_BITS == 64, "these functions have no coefficients for float32");

typedef struct {
    const double *terms;
    int count;
} series;

#define SERIES(terms) \
    { terms, WK_COUNT_OF(terms) }

/** The sum of terms[j] T_j(t), by Clenshaw's recurrence. */
static inline vec chebyshev(vec t, series s) {
    vec next = splat(0), sum = splat(s.terms[s.count - 1]);
    for (int j = s.count - 2; j > 0; j--) {
        const vec rest = s.terms[j] - next;
        next = sum;
        sum = vfma(t + t, sum, rest);
    }
    return vfma(t, sum, -next) + s.terms[0];
}

static inline vec polynomial(vec x, series s) {
    vec sum = splat(s.terms[s.count - 1]);
    for (int j = s.count - 2; j >= 0; j--) sum = vfma(sum, x, splat(s.terms[j]));
    return sum;
}

static WK_NOINLINE vec called_exp(vec x) { return vexp(x); }
static WK_NOINLINE vec called_log(vec x) { return vlog(x); }

WK_INLINE mask vis_zero(vec x) { return veq(x, splat(0)); }
WK_INLINE mask vis_negative(vec x) { return vlt(x, splat(0)); }
