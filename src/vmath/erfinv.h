/** The inverse of the error function.
 *
 *  erfinv(x) / x is a smooth function of w = -log(1 - x^2), and has a polynomial for each half of a
 *  binade of 1 + ERFINV_STRETCH w. Constants: tools/fit/erfinv.sollya. */
#pragma once

#include "vmath/log_unjoined.h"
#include "vmath/piecewise.h"
#include "vmath/rough_inverse.h"

#if WK_T_BITS == 32
static const T ERFINV_STRETCH = 0x1.ep-1f;
static const T ERFINV_CENTRES[] = {0x1.96cp0f,   0x1.54bp1f,   0x1.107dp2f, 0x1.98bap2f,
                                   0x1.32a88p3f, 0x1.bb6f8p3f, 0x1.284p-2f, 0x1.a2ap-1f};
static const T ERFINV_VALUES[] = {0x1.4639bap0f, 0x1.8a894ap0f, 0x1.eac8e2p0f,  0x1.2e6a1cp1f,
                                  0x1.76e53ap1f, 0x1.c7a806p1f, 0x1.e894aep-1f, 0x1.1513bap0f};
static const T ERFINV_POLY[][8] = {
    {0x1.007b24p-2f, 0x1.f6290ep-3f, 0x1.cbfbbp-3f, 0x1.8ec45ep-3f, 0x1.4bep-3f, 0x1.156f86p-3f,
     0x1.e7a08cp-3f, 0x1.f7e574p-3f},
    {0x1.5a94acp-12f, -0x1.375856p-8f, -0x1.e0a40ep-8f, -0x1.9f8a4ap-8f, -0x1.082ae8p-8f,
     -0x1.3b37eap-9f, 0x1.364e9p-7f, 0x1.6cef48p-8f},
    {-0x1.09bc84p-9f, -0x1.23d13ap-10f, -0x1.801644p-14f, 0x1.1b9e16p-12f, 0x1.86152cp-13f,
     0x1.5e4058p-14f, -0x1.40477ep-9f, -0x1.3f5188p-9f},
    {0x1.88ed6ap-13f, 0x1.be9446p-13f, 0x1.a174f8p-14f, 0x1.71c948p-18f, -0x1.2da5bp-17f,
     -0x1.dc1804p-19f, -0x1.ee88aap-15f, 0x1.096c1p-14f},
    {0x1.567ab4p-16f, -0x1.0de046p-17f, -0x1.e822ecp-17f, -0x1.f84cccp-19f, 0x1.12018ap-22f,
     0x1.5b2196p-23f, 0x1.953b6ep-15f, 0x1.6412d2p-15f},
    {-0x1.6455c6p-18f, -0x1.81233ep-19f, 0x1.6a699ep-21f, 0x1.34db8ep-21f, 0x1.06fe2ep-25f,
     -0x1.e63472p-28f, -0x1.1f9eecp-24f, -0x1.cb3d64p-19f},
    {0x1.5621a6p-26f, 0x1.0193cep-21f, 0x1.f6810cp-24f, -0x1.a7bfbap-25f, -0x1.a80442p-28f,
     0x1.f63c0ep-33f, -0x1.12c6b8p-20f, -0x1.90e7c2p-21f},
};
#else
static const T ERFINV_STRETCH = 0x1.a8p-2;
static const T ERFINV_CENTRES[] = {0x1.cf1ep1,  0x1.8343p2,  0x1.353b8p3, 0x1.cf218p3,
                                   0x1.5ba04p4, 0x1.f690cp4, 0x1.4d9p-1,  0x1.d33cp0};
static const T ERFINV_VALUES[] = {0x1.c54195f121b76p0, 0x1.25f689e1825a9p1, 0x1.788f88d6aee55p1,
                                  0x1.d236e23a7df9cp1, 0x1.207c65a53d056p2, 0x1.5d796d46e1431p2,
                                  0x1.0aa79deecbebep0, 0x1.555f7efdd2458p0};
static const T ERFINV_POLY[][8] = {
    {0x1.deb9baa22667bp-3, 0x1.97a9879d73cedp-3, 0x1.4a8ddeac1f792p-3, 0x1.0f8f8570b9e5cp-3,
     0x1.bbe6f4415286p-4, 0x1.710ee1739a1abp-4, 0x1.f3b1182174cd2p-3, 0x1.004dbf75fe774p-2},
    {-0x1.c28853dc47a07p-8, -0x1.b1080d349054ap-8, -0x1.053ff2b110e26p-8, -0x1.28048e0020d68p-9,
     -0x1.4679a7a6f17ddp-10, -0x1.79a590b5572dep-11, 0x1.bd11595297492p-8, -0x1.10f8c114f62d3p-10},
    {-0x1.ac70409d53a5dp-12, 0x1.0ef495b46b18ap-12, 0x1.8010e65b246p-13, 0x1.3c0ed7fd09efep-14,
     0x1.d9b5f4f60703p-16, 0x1.7ea9c172cbee3p-17, -0x1.4341a11175531p-9, -0x1.e26f18efcd6dap-10},
    {0x1.38d5a43076f0bp-13, 0x1.aefe97294b4bbp-17, -0x1.2970e6f1f8c97p-17, -0x1.9e7afc8e1503p-19,
     -0x1.aa4f5aa28c9dfp-21, -0x1.e1fac609e89adp-23, 0x1.c051f7bc50e04p-16, 0x1.b22653cbcfc95p-13},
    {-0x1.0c138c139b3eep-16, -0x1.517a26a044c26p-18, 0x1.1c53498251c6ap-22, 0x1.26e8e1f1171a9p-23,
     0x1.ab6b9695e9c3bp-26, 0x1.52aa741d966b1p-28, 0x1.7d0f54a0ec191p-15, 0x1.b015e9a7726e4p-17},
    {-0x1.1918944583b78p-23, 0x1.744e68f6288a1p-21, 0x1.629f08f9676c8p-26, -0x1.a0e9a9e0022dp-28,
     -0x1.c916d4bdd31b4p-31, -0x1.fc7a4aa7e369ap-34, -0x1.51152a61f7323p-19,
     -0x1.5ccdb8a30b23bp-18},
    {0x1.33c4e31a5453fp-22, -0x1.c1c4c8c1c22c5p-25, -0x1.682d167fb8ea2p-28, 0x1.fb2ced332ad12p-33,
     0x1.fd54a5cb71c85p-36, 0x1.8f0044cea9a94p-39, -0x1.d03996dc05d19p-21, 0x1.bb3905075e651p-23},
    {-0x1.3f5951d464961p-25, -0x1.0fb0f12547946p-33, 0x1.65b0165f0056fp-31, -0x1.1990e4d3d3cefp-38,
     -0x1.229e4bb721941p-40, -0x1.432d26b109974p-44, 0x1.76ae18dd0761bp-24, 0x1.7d1f537e7615cp-24},
    {0x1.dde2ceb241d7ep-34, 0x1.6d299cb3f3c17p-31, -0x1.0019cde20bbdp-34, -0x1.1abeba0d6be1bp-41,
     0x1.4d277412dc8a7p-45, 0x1.0c0dac5584b73p-49, 0x1.138347938ce67p-26, -0x1.99f847586a2fbp-27},
    {0x1.5b65be6c1da3dp-31, -0x1.c285fcd2c73d9p-34, 0x1.0577c9e6b7677p-38, 0x1.7012843f9fbbfp-44,
     -0x1.7422b101a5ec4p-50, -0x1.c4e7848c54fd2p-55, -0x1.5abedacddd3e9p-29,
     -0x1.d737fcb2f88a7p-31},
    {-0x1.7ea6a31ffcd4bp-34, 0x1.1155010a895d4p-37, -0x1.e9a087eb159e5p-44, -0x1.1fa7b6dbe65fbp-47,
     0x1.7d322c61b4d4p-55, 0x1.8424d48293347p-60, -0x1.31965e1570a97p-32, 0x1.6708ae6b30a62p-32},
    {0x1.47dd5a396c8ap-41, 0x1.f0efa7985a74fp-45, -0x1.a1381f3a97886p-47, 0x1.668675dab0e26p-51,
     -0x1.2db7dabba528dp-60, -0x1.5047c26a0950ap-65, 0x1.27a802f618607p-34, -0x1.40af27bab7eefp-37},
    {0x1.9aed60aa0fec7p-40, -0x1.d55460c3a6df5p-44, 0x1.5f5b38ff5ee89p-49, -0x1.777edd177a0e3p-55,
     0x1.114259894fbabp-69, 0x1.2569a710492a5p-70, 0x1.2560034947789p-38, -0x1.ba3ec019f5b2dp-38},
    {-0x1.d113a2a26e9b5p-43, 0x1.169288e72150bp-46, -0x1.2f65fb3c2ba5fp-52, 0x1.4798257986b07p-59,
     0x1.4a3d849c25931p-69, -0x1.006aaf21542f3p-75, -0x1.de8a23f341218p-40, 0x1.984f0be3f2e64p-41},
    {0x1.bdb4cabaa798bp-50, -0x1.406cf1b36c549p-50, 0x1.7614ff2518cfdp-56, -0x1.b9629de6db70ep-64,
     -0x1.d9e1c0ff9c247p-73, 0x1.bc7b8157e5709p-81, -0x1.74132c3db29f2p-45, 0x1.57e44010e49edp-44},
    {0x1.f59b09e0b23e4p-49, -0x1.6c509c0ec88d1p-56, -0x1.1d5b1cec27a6ap-60, 0x1.1409e65ea0a9ep-69,
     0x1.0cb6a27600ecbp-76, -0x1.796f702aa36acp-86, 0x1.73604ceedcc13p-45, -0x1.9195f5d306bd1p-46},
    {-0x1.f38064673083dp-52, 0x1.4b7107585f763p-56, -0x1.9d8c58febb30cp-65, 0x1.1429976c9d89cp-72,
     -0x1.5666401a5910dp-80, 0x1.392fc72af0b07p-91, -0x1.63a18a2ceaf93p-52, 0x1.db8c0bc7e9cfp-54},
    {-0x1.d0fd38f4bcd62p-59, -0x1.5bb3f35b43962p-59, 0x1.9c7f501bb5c0cp-67, -0x1.179ce817ae2aap-75,
     0x1.0e7e88d5ce9acp-84, -0x1.a332f7066f4cep-97, -0x1.0ce29fefdb6dep-50, 0x1.0ff889d085be8p-51},
};
#endif

/** Below this, the low part of the result could underflow. */
#define ERFINV_TINY ((T)0x1p-60)

typedef struct {
    vec x;
    twofold minus_w;
} erfinv_argument;

WK_INLINE erfinv_argument erfinv_reduce(vec x) {
    vec room = vfma(-x, x, splat(1)), taken = 1 - room;
    vec room_low = ((1 - taken) - room) + vfma(-x, x, taken);
    twofold minus_w = log_unjoined(log_split(room));
    minus_w.low = vfma(room_low, rough_inverse(room, 1), minus_w.low);
    return (erfinv_argument){x, minus_w};
}

/** erfinv(x) / x */
WK_INLINE twofold erfinv_ratio(twofold minus_w) {
    bits piece = (bits)vfma(minus_w.high, splat(-ERFINV_STRETCH), splat(1)) >> (FRACTION_BITS - 1);
    // The first term is exact, and a multiple of the second's ulp, which does for an ordered sum.
    twofold t = exact_sum_ordered(-vlookup(ERFINV_CENTRES, 8, piece) - minus_w.high, -minus_w.low);
    vec value = vlookup(ERFINV_VALUES, 8, piece), slope = vlookup(ERFINV_POLY[0], 8, piece);
    vec curve = piecewise(t.high, WK_COUNT_OF(ERFINV_POLY) - 1, 8, ERFINV_POLY + 1, piece);
    vec high = vfma(slope, t.high, value);
    vec low = vfma(slope, t.low, vfma(slope, t.high, value - high));
    return (twofold){high, vfma(t.high * t.high, curve, low)};
}

/** x ratio for a tiny x, rounded once even if it is subnormal. */
WK_INLINE vec erfinv_of_tiny(vec x, twofold ratio) {
    vec scaled = x / ERFINV_TINY, rough = x * ratio.high;
    vec rest = vfma(scaled, ratio.low, vfma(scaled, ratio.high, rough / -ERFINV_TINY));
    return vfma(rest, splat(ERFINV_TINY), rough);
}

/** float32: 0.53 ulp is the worst found, at 0x1.ff1dfcp-2.
 *  float64: 0.53 ulp is the worst found, at 0x1.07096beb0adb0p-3. */
WK_INLINE vec erfinv_finish(erfinv_argument argument) {
    vec x = argument.x, size = vabs(x);
    twofold ratio = erfinv_ratio(argument.minus_w);
    vec result = vfma(x, ratio.high, x * ratio.low);
    if (WK_LIKELY(!vany(log_outside(size, ERFINV_TINY, 1)))) return result;

    vec beyond = vselect(veq(size, splat(1)), splat(INFINITY), splat(NAN));
    result = vselect(vlt(size, splat(ERFINV_TINY)), erfinv_of_tiny(x, ratio), result);
    return vcopysign(vselect(vlt(size, splat(1)), result, beyond), x);
}
