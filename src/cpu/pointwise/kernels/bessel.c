/** Kernels for ops/bessel.toml. */
#include "vmath/bessel.h"

#include "cpu/pointwise/float64.h"
#include "cpu/pointwise/kernels/loops.h"

WK_INLINE vec i0_kernel(vec self) { return vbessel_i(self, 0, false); }
WK_INLINE vec i0e_kernel(vec self) { return vbessel_i(self, 0, true); }
WK_INLINE vec i1_kernel(vec self) { return vbessel_i(self, 1, false); }
WK_INLINE vec i1e_kernel(vec self) { return vbessel_i(self, 1, true); }
WK_INLINE vec bessel_j0_kernel(vec self) { return vbessel_j_or_y(self, 0, false); }
WK_INLINE vec bessel_j1_kernel(vec self) { return vbessel_j_or_y(self, 1, false); }
WK_INLINE vec bessel_y0_kernel(vec self) { return vbessel_j_or_y(self, 0, true); }
WK_INLINE vec bessel_y1_kernel(vec self) { return vbessel_j_or_y(self, 1, true); }
WK_INLINE vec modified_bessel_k0_kernel(vec self) { return vbessel_k(self, 0); }
WK_INLINE vec modified_bessel_k1_kernel(vec self) { return vbessel_k(self, 1); }

#include "cpu/pointwise/kernels/generated/bessel.h"
