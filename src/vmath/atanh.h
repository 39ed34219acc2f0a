/** atanh |x| = log(u) / 2, where u = (1 + |x|) / (1 - |x|), on the core of vmath/log.h. */
#pragma once

#include "vmath/log.h"

// Below this, x is the nearest number to atanh x.
#if WK_T_BITS == 32
#define ATANH_TINY 0x1p-12f
#else
#define ATANH_TINY 0x1p-27
#endif

/** Within the limit of tools/accuracy for atanh. */
WK_INLINE vec vatanh(vec x) {
    vec size = vabs(x);
    vec q = 1 / (1 - size);

    // u = 2 q - 1 is exact for the rounded q, and the division's residual says what it lacks.
    vec residual = vfma(q, size, 1 - q), twice_q = q + q;
    vec result = log_corrected(log_split(twice_q - 1), residual * twice_q) * (T)0.5;

    result = vselect(vlt(size, splat(1)), result, vselect(veq(size, splat(1)), q, splat(NAN)));
    return vselect(vge(size, splat(ATANH_TINY)), vxor(result, vsign_bit(x)), x);
}
