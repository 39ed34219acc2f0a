/** Kernels for ops/layers.toml. */
#include "cpu/pointwise/kernels/loops.h"

WK_INLINE vec scale_survivors_kernel(mask condition, vec self, vec scale) {
    return self * vselect(condition, scale, splat(0));
}

#include "cpu/pointwise/kernels/generated/layers.h"
