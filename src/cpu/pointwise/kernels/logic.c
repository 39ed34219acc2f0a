/** Kernels for ops/logic.toml. */
#include "cpu/pointwise/kernels/loops.h"

WK_INLINE vec bitwise_and_kernel(vec self, vec other) { return self & other; }
WK_INLINE vec bitwise_or_kernel(vec self, vec other) { return self | other; }
WK_INLINE vec bitwise_xor_kernel(vec self, vec other) { return self ^ other; }

#if WK_T_BOOL
WK_INLINE vec bitwise_not_kernel(vec self) { return self ^ 1; }
WK_INLINE vec logical_not_kernel(vec self) { return self ^ 1; }
WK_INLINE vec logical_and_kernel(vec self, vec other) { return self & other; }
WK_INLINE vec logical_or_kernel(vec self, vec other) { return self | other; }
WK_INLINE vec logical_xor_kernel(vec self, vec other) { return self ^ other; }
#else
WK_INLINE vec bitwise_not_kernel(vec self) { return ~self; }

// C leaves a shift by the width or more undefined. A negative count is one of those, unsigned.
WK_INLINE mask is_within_width(vec count) { return (mask)((bits)count < WK_T_BITS); }

WK_INLINE vec bitwise_left_shift_kernel(vec self, vec other) {
    return (vec)((bits)self << ((bits)other & (WK_T_BITS - 1))) & (vec)is_within_width(other);
}

WK_INLINE vec bitwise_right_shift_kernel(vec self, vec other) {
    vec only_sign = (vec)vlt(self, splat(0));
    return vselect(is_within_width(other), self >> (other & (WK_T_BITS - 1)), only_sign);
}
#endif

#include "cpu/pointwise/kernels/generated/logic.h"
