/** Kernels for ops/complex.toml. */
#include "cpu/pointwise/kernels/loops.h"

#if WK_T_COMPLEX
#include "vmath/complex/abs.h"

WK_INLINE vec angle_kernel(cvec self) { return zangle(self); }
WK_INLINE cvec conj_physical_kernel(cvec self) { return zconj(self); }
#else
WK_INLINE vec angle_kernel(vec self) {
    vec pi = splat((T)3.14159265358979323846);
    return vselect(visnan(self), self, vselect(vlt(self, splat(0)), pi, splat(0)));
}
#endif

#include "cpu/pointwise/kernels/generated/complex.h"
