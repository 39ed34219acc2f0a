/** Kernels for ops/selection.toml. */
#include "cpu/pointwise/kernels/loops.h"

#include <math.h>

#if WK_T_INEXACT
WK_INLINE mask is_nan(vec x) { return visnan(x); }

WK_INLINE vec finite_or(vec x, vec nan, vec posinf, vec neginf) {
    vec infinity = splat(INFINITY);
    return vselect(visnan(x), nan,
                   vselect(veq(x, infinity), posinf, vselect(veq(x, -infinity), neginf, x)));
}
#else
WK_INLINE mask is_nan(WK_UNUSED vec x) { return (mask){0}; }
WK_INLINE vec finite_or(vec x, WK_UNUSED vec nan, WK_UNUSED vec posinf, WK_UNUSED vec neginf) {
    return x;
}
#endif

#if WK_T_COMPLEX
WK_INLINE cvec where_kernel(mask condition, cvec self, cvec other) {
    return zselect(condition, self, other);
}

WK_INLINE cvec replace_non_finite_kernel(cvec self, cvec nan, cvec posinf, cvec neginf) {
    return (cvec){finite_or(self.re, nan.re, posinf.re, neginf.re),
                  finite_or(self.im, nan.re, posinf.re, neginf.re)};
}
#else
WK_INLINE vec where_kernel(mask condition, vec self, vec other) {
    return vselect(condition, self, other);
}

WK_INLINE vec replace_non_finite_kernel(vec self, vec nan, vec posinf, vec neginf) {
    return finite_or(self, nan, posinf, neginf);
}

#if WK_T_FLOAT // one instruction each on x86, which gcc does not find by itself
WK_INLINE vec raised(vec x, vec limit) { return vmax(limit, x); }
WK_INLINE vec lowered(vec x, vec limit) { return vmin(limit, x); }
#else
WK_INLINE vec raised(vec x, vec limit) { return vselect(vlt(x, limit), limit, x); }
WK_INLINE vec lowered(vec x, vec limit) { return vselect(vgt(x, limit), limit, x); }
#endif

WK_INLINE vec maximum_kernel(vec self, vec other) {
    return vselect(is_nan(other), other, raised(self, other));
}
WK_INLINE vec minimum_kernel(vec self, vec other) {
    return vselect(is_nan(other), other, lowered(self, other));
}
WK_INLINE vec fmax_kernel(vec self, vec other) {
    return vselect(vlt(self, other) | is_nan(self), other, self);
}
WK_INLINE vec fmin_kernel(vec self, vec other) {
    return vselect(vgt(self, other) | is_nan(self), other, self);
}

WK_INLINE vec clamp_kernel(vec self, vec min, vec max) {
    return minimum_kernel(maximum_kernel(self, min), max);
}

WK_INLINE vec heaviside_kernel(vec self, vec values) {
    return vselect(veq(self, splat(0)), values, vselect(vgt(self, splat(0)), splat(1), splat(0)));
}
#endif

#include "cpu/pointwise/kernels/generated/selection.h"
