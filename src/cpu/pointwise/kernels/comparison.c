/** Kernels for ops/comparison.toml. */
#include "cpu/pointwise/kernels/loops.h"

#include <math.h>

WK_INLINE mask never(void) { return vlt(splat(0), splat(0)); }
WK_INLINE mask always(void) { return (mask)~never(); }

#if WK_T_COMPLEX
WK_INLINE mask eq_kernel(cvec self, cvec other) {
    return veq(self.re, other.re) & veq(self.im, other.im);
}
WK_INLINE mask isnan_kernel(cvec self) { return visnan(self.re) | visnan(self.im); }
WK_INLINE mask isinf_kernel(cvec self) { return visinf(self.re) | visinf(self.im); }
WK_INLINE mask isfinite_kernel(cvec self) { return visfinite(self.re) & visfinite(self.im); }
WK_INLINE mask isreal_kernel(cvec self) { return veq(self.im, splat(0)); }
#else
WK_INLINE mask eq_kernel(vec self, vec other) { return veq(self, other); }
WK_INLINE mask lt_kernel(vec self, vec other) { return vlt(self, other); }
WK_INLINE mask le_kernel(vec self, vec other) { return vle(self, other); }
WK_INLINE mask gt_kernel(vec self, vec other) { return vgt(self, other); }
WK_INLINE mask ge_kernel(vec self, vec other) { return vge(self, other); }
WK_INLINE mask isreal_kernel(WK_UNUSED vec self) { return always(); }
#endif

WK_INLINE mask ne_kernel(batch self, batch other) { return (mask)~eq_kernel(self, other); }

#if WK_T_FLOAT
WK_INLINE mask isnan_kernel(vec self) { return visnan(self); }
WK_INLINE mask isinf_kernel(vec self) { return visinf(self); }
WK_INLINE mask isfinite_kernel(vec self) { return visfinite(self); }
WK_INLINE mask isposinf_kernel(vec self) { return veq(self, splat(INFINITY)); }
WK_INLINE mask isneginf_kernel(vec self) { return veq(self, splat(-INFINITY)); }
WK_INLINE mask signbit_kernel(vec self) { return vhas_bit((bits)self, WK_T_BITS - 1); }
#elif !WK_T_COMPLEX
WK_INLINE mask isnan_kernel(WK_UNUSED vec self) { return never(); }
WK_INLINE mask isinf_kernel(WK_UNUSED vec self) { return never(); }
WK_INLINE mask isfinite_kernel(WK_UNUSED vec self) { return always(); }
WK_INLINE mask isposinf_kernel(WK_UNUSED vec self) { return never(); }
WK_INLINE mask isneginf_kernel(WK_UNUSED vec self) { return never(); }
WK_INLINE mask signbit_kernel(vec self) { return vlt(self, splat(0)); }
#endif

#include "cpu/pointwise/kernels/generated/comparison.h"
