/** Kernels for ops/normalization.toml. */
#include "cpu/pointwise/kernels/loops.h"

// The mean comes off first: folded into the bias, a large one would cost the result its low bits.
WK_INLINE vec standardize_kernel(vec self, vec mean, vec scale, vec bias) {
    return vfma(self - mean, scale, bias);
}

#include "cpu/pointwise/kernels/generated/normalization.h"
