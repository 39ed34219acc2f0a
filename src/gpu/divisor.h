/** A GPU has no instruction for integer division, so kernels divide indices by multiplying. */
#pragma once

#include "tensor/tensor.h"

/** The least n for which 2^n is at least `count`. */
WK_INLINE int wk_log2_up(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/** Granlund and Montgomery's method: for n below 2^31, the quotient is
 *  (n + the high half of n * multiplier) >> shift. */
typedef struct {
    uint32_t multiplier, shift;
} wk_gpu_divisor;

WK_INLINE wk_gpu_divisor wk_gpu_divisor_of(int64_t divisor) {
    const int64_t size = wk_imin(divisor, INT64_C(1) << 31); // any larger has the same quotients
    const int shift = wk_log2_up(size);
    const uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)size;
    return (wk_gpu_divisor){(uint32_t)((excess << 32) / (uint64_t)size + 1), (uint32_t)shift};
}
