/** Inverse tangent. */
#pragma once

#include "vmath/common.h"

// From tools/fit/atan.sollya. Each angle is its centre's atan to a small fraction of an ulp.
#if WK_T_BITS == 32
static const T ATAN_POLY[] = {-0x1.5554dap-2f, 0x1.995594p-3f, -0x1.1eac36p-3f, 0x1.5ca828p-4f};
static const T ATAN_CENTRES[] = {0x1.354b9cp1f, 0x1.8adee8p2f,  0,
                                 0x1.b7fc4p-2f, 0x1.292afap-1f, 0x1.bde86p-1f,
                                 0x1.37e92ep0f, 0x1.b88266p0f};
static const T ATAN_ANGLES[] = {0x1.2dac76p0f,  0x1.68fd5p0f,   0,
                                0x1.9f8fdcp-2f, 0x1.0d4122p-1f, 0x1.6eda82p-1f,
                                0x1.c45e4ep-1f, 0x1.0b5ae8p0f};
#else
static const T ATAN_POLY[] = {-0x1.55555555554fbp-2, 0x1.999999998a317p-3,  -0x1.2492491d49f64p-3,
                              0x1.c71c6e5d0f454p-4,  -0x1.745ca138c0e37p-4, 0x1.3b09c94bf4b22p-4,
                              -0x1.108801355217p-4,  0x1.d8433bd15432fp-5,  -0x1.781c2a66fcf08p-5,
                              0x1.9015f2c8f58bdp-6};
static const T ATAN_CENTRES[] = {0x1.35505ebd24b93p1,  0x1.8a56abde3fbbdp2,  0,
                                 0x1.b8be220f1e80fp-2, 0x1.28e50903b4c06p-1, 0x1.bc8ffee6248cap-1,
                                 0x1.3894482101018p0,  0x1.b85f72565eb17p0};
static const T ATAN_ANGLES[] = {0x1.2dadda65e485ap0,  0x1.68ef586903b4ap0,  0,
                                0x1.a0337b81ad384p-2, 0x1.0d0ccdb174797p-1, 0x1.6e166a2d70f94p-1,
                                0x1.c4e7dd2cd4fd6p-1, 0x1.0b52148192fdcp0};
#endif

/** atan x = atan c + atan t, where t = (x - c) / (1 + c x). There is a centre c for each half of a
 *  binade from 3/8 to 4, which keeps t and its rounding errors small beside the result. Below
 *  that c is 0, and t is exact.
 *  float32: at most 0.76 ulp, at 0x1.533b5p+5.
 *  float64: 0.74 ulp is the worst found, at -0x1.5381b7ce505dep+9.
 *  Coefficients: tools/fit/atan.sollya. */
WK_INLINE vec vatan(vec x) {
    vec size = vmin(splat(0x1p60), vabs(x)); // keeps NaN
    bits piece = (bits)vclamp(size, splat(0.25), splat(3)) >> (FRACTION_BITS - 1);
    vec centre = vlookup(ATAN_CENTRES, 8, piece);
    vec t = (size - centre) / vfma(size, centre, splat(1));
    vec square = t * t;
    vec rest = vfma(t * square, horner(square, ATAN_POLY, WK_COUNT_OF(ATAN_POLY)), t);
    return vxor(vlookup(ATAN_ANGLES, 8, piece) + rest, vsign_bit(x));
}
