/** sin(pi x) / (pi x). */
#pragma once

#include "vmath/common.h"

// From tools/fit/sinc.sollya.
#if WK_T_BITS == 32
static const T SINC_POLY[] = {-0x1.a51a66p0f, 0x1.9f9ca8p-1f, -0x1.86a61cp-3f, 0x1.abcf44p-6f,
                              -0x1.240644p-9f};
#else
static const T SINC_POLY[] = {-0x1.a51a6625307d3p0,   0x1.9f9cb402bc428p-1,  -0x1.86a8e4720a12p-3,
                              0x1.ac6805cc8300bp-6,   -0x1.33816995daaafp-9, 0x1.3746a0f292486p-13,
                              -0x1.d3e67626a2a9fp-18, 0x1.074097837b121p-22};
#endif

/** With x = k + r for a whole k, sinc x = (-1)^k (r / x) sinc r. The reduction is exact, so every
 *  integer but 0 gives zero, and the error is relative even beside those zeros.
 *  float32: 1.94 ulp is the worst found, at 0x1.4b0c1ap+7.
 *  float64: 1.59 ulp is the worst found, at 0x1.760cd50b976a9p+0. */
WK_INLINE vec vsinc(vec x) {
    vec size = vabs(x), r = size - vround(size), square = r * r;
    bits parity = (bits)(size + (T)((unsigned_T)1 << FRACTION_BITS)) << (WK_T_BITS - 1);
    vec share = vselect(veq(x, splat(0)), splat(1), vxor(r, parity) / size);
    return vfma(share, square * horner(square, SINC_POLY, WK_COUNT_OF(SINC_POLY)), share);
}
