/** The derivative of lgamma. */
#pragma once

#include "vmath/gamma_pieces.h"
#include "vmath/log_unjoined.h"

// From tools/fit/digamma.sollya.
#if WK_T_BITS == 32
static const T DIGAMMA_ROOT_LESS_ONE[] = {0x1.d8b618p-2f, 0x1.ab5f2p-27f};
static const T DIGAMMA_CENTRES[] = {0x1.801cp0f,  0x1.3f1p1f,   0x1.00d2p2f, 0x1.7faap2f,
                                    -0x1.7b1p-2f, -0x1.ff8p-4f, 0x1.0b8p-2f, 0x1.82e8p-1f};
static const T DIGAMMA_VALUES[] = {0x1.5aac98p-1f, 0x1.157b1ep-1f, 0x1.b31cdp-2f, 0x1.5a713p-2f,
                                   0x1.ba12dp0f,   0x1.5ed4a4p0f,  0x1.117c6ap0f, 0x1.b671b8p-1f};
static const T DIGAMMA_POLY[][8] = {
    {-0x1.705c32p-3f, -0x1.a92018p-4f, -0x1.d71748p-5f, -0x1.11630ep-5f, -0x1.f64782p0f,
     -0x1.151d8cp0f, -0x1.23fce6p-1f, -0x1.4c442ep-2f},
    {0x1.e76e3cp-5f, 0x1.8ebdb8p-6f, 0x1.32caa4p-7f, 0x1.ff658ep-9f, 0x1.6dae78p1f, 0x1.1a1c18p0f,
     0x1.8fadap-2f, 0x1.3eee0ep-3f},
    {-0x1.5e3cc8p-6f, -0x1.94822cp-8f, -0x1.adb792p-10f, -0x1.ff7f5cp-12f, -0x1.1a7b1cp2f,
     -0x1.348702p0f, -0x1.28923cp-2f, -0x1.4ce8c4p-4f},
    {0x1.063f02p-7f, 0x1.ab86a4p-10f, 0x1.38ee8ap-12f, 0x1.094f16p-14f, 0x1.bc5514p2f,
     0x1.5a3226p0f, 0x1.c7490ap-3f, 0x1.6945b2p-5f},
    {-0x1.90ec14p-9f, -0x1.cec828p-12f, -0x1.d1b76cp-15f, -0x1.1976b8p-17f, -0x1.5e8004p3f,
     -0x1.883162p0f, -0x1.61f98ep-3f, -0x1.8fcdb6p-6f},
    {0x1.37af7cp-10f, 0x1.fd9c58p-14f, 0x1.608792p-17f, 0x1.2f9bp-20f, 0x1.145afep4f, 0x1.be8e24p0f,
     0x1.146392p-3f, 0x1.bf50b6p-7f},
    {-0x1.0c3a24p-11f, -0x1.2854c6p-15f, -0x1.280062p-19f, -0x1.59eccp-23f, -0x1.e37bcep4f,
     -0x1.0afd04p1f, -0x1.e0b8d6p-4f, -0x1.085c9ep-7f},
    {0x1.a86354p-13f, 0x1.46387cp-17f, 0x1.d4ed82p-22f, 0x1.7a5a3p-26f, 0x1.9c2818p5f,
     0x1.3140f6p1f, 0x1.9d4de4p-4f, 0x1.343a44p-8f},
};
static const T DIGAMMA_SERIES_POLY[] = {0x1.555536p-4f, -0x1.0f103cp-7f};
static const T DIGAMMA_COT_POLY[] = {0x1.6b9662p-1f, 0x1.5a13f2p-1f, 0x1.55371p-1f,
                                     0x1.69d2aep-1f, 0x1.8852dcp-2f, 0x1.883396p0f};
#else
static const T DIGAMMA_ROOT_LESS_ONE[] = {0x1.d8b618d5af8fep-2, -0x1.1e563779a1f5bp-56};
static const T DIGAMMA_CENTRES[] = {0x1.7c74p0,  0x1.3fd2p1,  0x1.ff54p1, 0x1.8116p2,
                                    -0x1.763p-2, -0x1.1c4p-3, 0x1.0b4p-2, 0x1.88a8p-1};
static const T DIGAMMA_VALUES[] = {0x1.5bfee5a132d4ap-1, 0x1.152ab0010f61ep-1, 0x1.b42df73018055p-2,
                                   0x1.59af5475cc3cp-2,  0x1.b7b2df38cc1c5p0,  0x1.62be10fd54217p0,
                                   0x1.11858a47ad975p0,  0x1.b496a531cf32bp-1};
static const T DIGAMMA_POLY[][8] = {
    {-0x1.73de3149e1e6bp-3, -0x1.a7f29a6a839b6p-4, -0x1.d9e01fa0c045fp-5, -0x1.0ff8fe294243ap-5,
     -0x1.ef644b0f5efe1p0, -0x1.1d2670c603bc7p0, -0x1.2415e3dc6dae9p-1, -0x1.48b740d4a489cp-2},
    {0x1.ef03c12981ab9p-5, 0x1.8cf357d917b2p-6, 0x1.35b8db9062d27p-7, 0x1.fb28e263146aep-9,
     0x1.65bb83a5488ecp1, 0x1.2767371cf99b4p0, 0x1.8fe55705e9965p-2, 0x1.3963b65b1f7ep-3},
    {-0x1.65d27931cef39p-6, -0x1.91fc74944de15p-8, -0x1.b36871b1a604dp-10, -0x1.f9a5160b4c3edp-12,
     -0x1.122b47c215fd8p2, -0x1.4894e0bbb0fap0, -0x1.28c90106fd1dep-2, -0x1.44eb10a183659p-4},
    {0x1.0d8943e5da935p-7, 0x1.a81de88de0e5ap-10, 0x1.3e3d9592cd244p-12, 0x1.056ed1d04e031p-14,
     0x1.abe81608a2dccp2, 0x1.76d9ce129b0b4p0, 0x1.c7a5638c4fdedp-3, 0x1.5e3e2e0b19b6ap-5},
    {-0x1.9fadac8636f1dp-9, -0x1.ca95ae9cfb2c6p-12, -0x1.dc9946b9f435ap-15, -0x1.14a0dbe4b0c9dp-17,
     -0x1.4ff96b5ded2ep3, -0x1.aff52242944b7p0, -0x1.6358162d0fa8ep-3, -0x1.815009eca0184p-6},
    {0x1.452286065c80cp-10, 0x1.f7c98e9c67966p-14, 0x1.6aba7fd6fd6aap-17, 0x1.295de1a32a088p-20,
     0x1.085f8225296bcp4, 0x1.f3e1cdb5543d7p0, 0x1.1750dd8cc0aebp-3, 0x1.acc1167152af5p-7},
    {-0x1.00a33b4139d3ep-11, -0x1.17b895b4cb7e3p-15, -0x1.1742cbd3ec88dp-19, -0x1.435797c7eba87p-23,
     -0x1.a066ca17f3bp4, -0x1.21c7fb71e3aebp1, -0x1.b8e8344a1f7c6p-4, -0x1.e046778906c69p-8},
    {0x1.97920549477ffp-13, 0x1.38faee7606573p-17, 0x1.b1a61309e108fp-22, 0x1.62a23882ffefep-26,
     0x1.48073720bbfe1p5, 0x1.50401a32cf7cfp1, 0x1.5cbf4de780037p-4, 0x1.0e1107cf6a6e2p-8},
    {-0x1.44ef26705a863p-14, -0x1.6019daaa089c6p-19, -0x1.52d807a34b1dap-24, -0x1.878ff8dc9a535p-29,
     -0x1.0270fc17c4ea7p6, -0x1.865156724c613p1, -0x1.142ca4836ca89p-4, -0x1.3076bf045bd68p-9},
    {0x1.03c1e86bce8a8p-15, 0x1.8dafb5141844p-21, 0x1.0a0f09725137bp-26, 0x1.b2a11071c37dap-32,
     0x1.973f5b6a9a5f7p6, 0x1.c52808ceae72p1, 0x1.b5ae10b689e51p-5, 0x1.57c1d7be3a53fp-10},
    {-0x1.a01c78639d9e1p-17, -0x1.c27ed50f9c807p-23, -0x1.a36b8b9016729p-29, -0x1.e47d342b7b11bp-35,
     -0x1.40d635ae6e70fp7, -0x1.07142199baa2dp2, -0x1.5aeaf7d4ed67cp-5, -0x1.847b3fe92b399p-11},
    {0x1.4de65b3eb0835p-18, 0x1.ff7a7c89c9072p-25, 0x1.4bc9d37787fddp-31, 0x1.0efe3b7606c3ap-37,
     0x1.f9c9106b8d16fp7, 0x1.3177e9b0cfcb1p2, 0x1.133756516f4b9p-5, 0x1.b74f4f388ac5bp-12},
    {-0x1.0bb7648438009p-19, -0x1.22cf7905e9052p-26, -0x1.06df778b84385p-33, -0x1.3009609003182p-40,
     -0x1.8fffca3ba4de1p8, -0x1.62824ef473bfcp2, -0x1.b562bce58e85bp-6, -0x1.f135dc7d278a2p-13},
    {0x1.a7f332aab3ae4p-21, 0x1.49db2de2881bp-28, 0x1.9aeee4ad0c886p-36, 0x1.549722cea9c5dp-43,
     0x1.3729144aaffbbp9, 0x1.9b4a7f4eedaccp2, 0x1.5545bf2ec3e46p-6, 0x1.1866aecaa394ep-13},
    {-0x1.5ab4810d4177p-22, -0x1.782abd3212fb1p-30, -0x1.47edb2135c157p-38, -0x1.7e384a881b4ap-46,
     -0x1.cb962fd4cc50ap9, -0x1.e5d3d11cb3b8ap2, -0x1.0554d748ffc0cp-6, -0x1.37e2b2de50df1p-14},
    {0x1.4c28d045a4a29p-23, 0x1.d7eed5f6a1622p-32, 0x1.3ca36e121f3dap-40, 0x1.dba1281bac0d1p-49,
     0x1.c0179514e2715p10, 0x1.26c5af4c34441p3, 0x1.01c23d3baf30dp-6, 0x1.84b04cbc5d692p-15},
    {-0x1.e57792959b6bp-25, -0x1.0b5cdbc49846cp-33, -0x1.ef89a442a480cp-43, -0x1.18f71d28b8b3fp-51,
     -0x1.e4d89fdaa7e37p11, -0x1.09ae476fc87bcp3, -0x1.e4da46099718bp-7, -0x1.09b975b0abfe8p-15},
};
static const T DIGAMMA_SERIES_POLY[] = {0x1.5555555555534p-4, -0x1.1111110fe066dp-7,
                                        0x1.04103a08e759dp-8, -0x1.1109888ec96aep-8,
                                        0x1.ecc55e0bfae8p-8,  -0x1.222dfdb0a8462p-6};
static const T DIGAMMA_COT_POLY[] = {
    0x1.6b96676b3e0b2p-1, 0x1.5a0d12fb028c9p-1, 0x1.5671eabb70b25p-1,  0x1.559ad05f40c33p-1,
    0x1.55667e7e8599fp-1, 0x1.555ac89e7c163p-1, 0x1.553e913aeb71ep-1,  0x1.569d76fb262b4p-1,
    0x1.49269d9cde167p-1, 0x1.a6133393cb202p-1, -0x1.bdfe3c4883734p-5, 0x1.6f03efb49da27p1,
    -0x1.bdfe4d5145936p1, 0x1.2954338edaa12p2};
#endif

/** The pieces hold digamma x / (x - root), so the error is relative even at the root. */
WK_INLINE vec digamma_by_pieces(gamma_argument at) {
    twofold factor =
        gamma_piece(at, DIGAMMA_CENTRES, DIGAMMA_VALUES, WK_COUNT_OF(DIGAMMA_POLY), DIGAMMA_POLY);
    twofold distance = exact_sum(at.less_one, splat(-DIGAMMA_ROOT_LESS_ONE[0]));
    distance = exact_sum_ordered(distance.high, distance.low - DIGAMMA_ROOT_LESS_ONE[1]);
    return vfma(distance.high, factor.high,
                vfma(distance.high, factor.low, distance.low * factor.high));
}

WK_INLINE vec digamma_by_series(vec size, vec inverse) {
    twofold log_size = log_unjoined(log_split_any(size));
    vec series = horner(inverse * inverse, DIGAMMA_SERIES_POLY, WK_COUNT_OF(DIGAMMA_SERIES_POLY));
    return log_size.high + vfma(-inverse, vfma(inverse, series, splat(0.5)), log_size.low);
}

/** pi cot(pi x), or NaN at a pole. */
WK_INLINE vec digamma_cotangent(vec x) {
    vec r = x - vround(x), square = r * r, zeros = vfma(-4 * r, r, splat(1));
    vec curve = square * horner(square, DIGAMMA_COT_POLY, WK_COUNT_OF(DIGAMMA_COT_POLY));
    return vfma(zeros, curve, zeros) / vselect(veq(r, splat(0)), splat(NAN), r);
}

/** digamma(1 + s) = digamma s + 1 / s, and digamma(-s) = digamma(1 + s) + pi cot(pi s).
 *  float32: for x > 0, 1.51 ulp is the worst found, at 0x1.fe9676p-2.
 *  float64: for x > 0, 1.20 ulp is the worst found, at 0x1.fddd43362172cp-2.
 *  For x < 0 the two terms cancel at the zeros, and the worst found is 2.90 ulp (2.26 in float64)
 *  of the largest of them, the result and 1. */
WK_INLINE vec vdigamma(vec x) {
    vec size = vabs(x), inverse = 1 / x;
    gamma_argument at = gamma_argument_of(size);
    vec result = digamma_by_pieces(at);

    mask large = vge(size, splat(GAMMA_SERIES_START)), negative = vlt(x, splat(0));
    if (vany(large)) result = vselect(large, digamma_by_series(size, vabs(inverse)), result);
    result = vselect(at.is_stepped ^ negative, result - inverse, result);
    if (!vany(negative)) return result;
    return vselect(negative, result + digamma_cotangent(size), result);
}
