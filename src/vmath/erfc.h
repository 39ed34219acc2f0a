/** The complementary error function. */
#pragma once

#include "vmath/exp.h"
#include "vmath/piecewise.h"

// From tools/fit/erfc.sollya. ERFC_LOGS and ERFC_LN2[0] / 8 lie on one coarse grid, and
// 2^(j/8) = EXP_POWERS[j] exp(ERFC_POWER_ERRORS[j]).
#if WK_T_BITS == 32
static const T ERFC_LIMIT = 0x1.44p3f;
static const T ERFC_OFFSET = 0x1p0f;
static const T ERFC_CENTRES[] = {0x1.3e8066p0f,  0x1.c21ea2p0f,  0x1.1f217ap1f, 0x1.612404p1f,
                                 0x1.c2f61cp1f,  0x1.216164p2f,  0x1.60d9cap2f, 0x1.9e3332p2f,
                                 0x1.fc3386p2f,  0x1.330602p3f,  0x1.330602p3f, 0x1.330602p3f,
                                 0x1.fbfccep-4f, 0x1.7c5156p-2f, 0x1.401f2p-1f, 0x1.bfa8bep-1f};
static const T ERFC_LOGS[] = {-0x1.fe6p-1f,  -0x1.42588p0f, -0x1.765dp0f,  -0x1.a501p0f,
                              -0x1.de5bp0f,  -0x1.0d5bp1f,  -0x1.25cep1f,  -0x1.39c88p1f,
                              -0x1.53794p1f, -0x1.6b618p1f, -0x1.6b618p1f, -0x1.6b618p1f,
                              -0x1.138cp-3f, -0x1.7ed6p-2f, -0x1.2be2p-1f, -0x1.8893p-1f};
static const T ERFC_POLY[][16] = {
    {-0x1.237362p-1f, -0x1.d51e64p-2f, -0x1.8902fp-2f, -0x1.4d7c66p-2f, -0x1.0eeb56p-2f,
     -0x1.b11824p-3f, -0x1.6824e4p-3f, -0x1.354e62p-3f, -0x1.fbf3f4p-4f, -0x1.a6654p-4f,
     -0x1.a6654p-4f, -0x1.a6654p-4f, -0x1.0af7b8p0f, -0x1.cb51d4p-1f, -0x1.8d8328p-1f,
     -0x1.5c640ap-1f},
    {0x1.09c22cp-3f, 0x1.6ecd36p-4f, 0x1.0be544p-4f, 0x1.8d1bbp-5f, 0x1.0d6766p-5f, 0x1.5f854ap-6f,
     0x1.ec1034p-7f, 0x1.6da1c8p-7f, 0x1.f07394p-8f, 0x1.58dc5p-8f, 0x1.58dc5p-8f, 0x1.58dc5p-8f,
     0x1.4ec088p-2f, 0x1.0ec10cp-2f, 0x1.b49766p-3f, 0x1.636f36p-3f},
    {-0x1.0d466ap-5f, -0x1.4dffb8p-6f, -0x1.b6b4f2p-7f, -0x1.22bbe8p-7f, -0x1.5125b8p-8f,
     -0x1.6dc892p-9f, -0x1.b3c686p-10f, -0x1.1a1d3ep-10f, -0x1.3edc8ap-11f, -0x1.739108p-12f,
     -0x1.739108p-12f, -0x1.739108p-12f, -0x1.7e33c4p-4f, -0x1.34f8ecp-4f, -0x1.e83a8ap-5f,
     -0x1.806b78p-5f},
    {0x1.019ff2p-7f, 0x1.2d8c5ap-8f, 0x1.6efc7ap-9f, 0x1.bc9e3cp-10f, 0x1.c5d6f8p-11f,
     0x1.9f8bc4p-12f, 0x1.a8feaap-13f, 0x1.e1d3d8p-14f, 0x1.cbf9bp-15f, 0x1.bf2facp-16f,
     0x1.bf2facp-16f, 0x1.bf2facp-16f, 0x1.35495ep-6f, 0x1.162c2ep-6f, 0x1.cf7aaap-7f,
     0x1.736e34p-7f},
    {-0x1.a5910ep-10f, -0x1.fb041cp-11f, -0x1.23fc2ap-11f, -0x1.517e4ep-12f, -0x1.3903dp-13f,
     -0x1.eb81dcp-15f, -0x1.b0ef7p-16f, -0x1.a4a65cp-17f, -0x1.4eaccep-18f, -0x1.202998p-19f,
     -0x1.202998p-19f, -0x1.202998p-19f, -0x1.c16ffp-11f, -0x1.0b9172p-9f, -0x1.304a9ap-9f,
     -0x1.18c634p-9f},
};
static const T ERFC_LOG2_E = 0x1.715476p0f;
static const T ERFC_LN2[] = {0x1.62e8p-1f, -0x1.e8082ep-16f};
static const T ERFC_POWER_ERRORS[] = {0,
                                      -0x1.9c0c22p-27f,
                                      0x1.125002p-25f,
                                      -0x1.0a3552p-25f,
                                      0x1.26055cp-26f,
                                      0x1.67a1cap-28f,
                                      -0x1.f9c306p-27f,
                                      -0x1.a5217cp-28f};
static const T ERFC_EXP_POLY[] = {0x1.ffffecp-2f, 0x1.55602ap-3f, 0x1.56f95p-5f};
#else
static const T ERFC_LIMIT = 0x1.b4p4;
static const T ERFC_OFFSET = 0x1p1;
static const T ERFC_CENTRES[] = {
    0x1.f6147ae147ec3p-3, 0x1.79d70a3d70ca5p-1, 0x1.420f5c28f5cc1p0, 0x1.c02e147ae1521p0,
    0x1.4028f5c28f5c5p1,  0x1.c27ae147ae1a2p1,  0x1.1f7ae147ae1dp2,  0x1.60ab851eb851ep2,
    0x1.bd51eb851ec94p2,  0x1.1f40000000079p3,  0x1.611eb851eb6f2p3, 0x1.a16147ae1477ap3,
    0x1.fc23d70a3d70bp3,  0x1.417851eb8512bp4,  0x1.7f70a3d70a2ccp4, 0x1.a987ffffffe8fp4};
static const T ERFC_LOGS[] = {
    -0x1.06626b3f548p-2, -0x1.5759b1b3aa4p-1, -0x1.0134eb0d2aep0, -0x1.4174ae11928p0,
    -0x1.8ea854e235ap0,  -0x1.de19c3c7002p0,  -0x1.0c8c9c775d2p1, -0x1.25bdb92138ap1,
    -0x1.42dc4f0b9b8p1,  -0x1.62f4bb77601p1,  -0x1.7d1ec6c6a8ap1, -0x1.925fa552317p1,
    -0x1.ab701f6f762p1,  -0x1.c9760de2f7ap1,  -0x1.dffa5dd8522p1, -0x1.ed49fb595c9p1};
static const T ERFC_POLY[][16] = {
    {-0x1.ef6b73b3e1cb4p-1, -0x1.7606c1c382de2p-1, -0x1.219d06400377ep-1, -0x1.d6830c5e04fbfp-2,
     -0x1.690062e5fb5d9p-2, -0x1.0f2c38b06055ep-2, -0x1.b3b8132b5d333p-3, -0x1.685160a0673c4p-3,
     -0x1.208b7f1be4afbp-3, -0x1.c2cdff779fb5bp-4, -0x1.7031f5a58eacep-4, -0x1.38373e5b77828p-4,
     -0x1.00ee83883e1a2p-4, -0x1.96b922b381f1ap-5, -0x1.553d3d7f6b896p-5, -0x1.3395f364b581dp-5},
    {0x1.2db68ef4faed5p-2, 0x1.8d73fdb3b8048p-3, 0x1.06f88e4831a38p-3, 0x1.70b52a6d31cc5p-4,
     0x1.cb4a0528a70dcp-5, 0x1.0de302a97c689p-5, 0x1.63a2208e5c089p-6, 0x1.ec8760f743201p-7,
     0x1.3f1172caa8edap-7, 0x1.88411e9125f63p-8, 0x1.06aed31af9192p-8, 0x1.7a985ed61061bp-9,
     0x1.00dca9c85f191p-9, 0x1.424d3bcadcd1bp-10, 0x1.c61306d50c608p-11, 0x1.710c146c5526cp-11},
    {-0x1.595c51f3b82bap-4, -0x1.b6648a9533118p-5, -0x1.09b9d42b8069p-5, -0x1.504b9a3a7365cp-6,
     -0x1.6371582423ba9p-7, -0x1.5211375860b2bp-8, -0x1.7404e69cc304p-9, -0x1.b465d211eb193p-10,
     -0x1.cdc09cd34c8dap-11, -0x1.c1d0918ac66d1p-12, -0x1.efd685f5c5c31p-13, -0x1.3051e5d8126c2p-13,
     -0x1.55102c2b5d223p-14, -0x1.53b4cd51fd19ep-15, -0x1.921e7a49fe46ap-16,
     -0x1.26c78407567efp-16},
    {0x1.29546f65f7dc1p-6, 0x1.a4d28b6f2a822p-7, 0x1.fa6eb74d3ab6bp-8, 0x1.2ee09d64ea475p-8,
     0x1.1b7d21c740fa4p-9, 0x1.c2a768dc1265p-11, 0x1.a550c49456bafp-12, 0x1.a7361dce3c50fp-13,
     0x1.7110f0eaaabc9p-14, 0x1.1ed4497190288p-15, 0x1.052fc9d5524cp-16, 0x1.11a392f6fbac4p-17,
     0x1.fb820c6fc51cep-19, 0x1.91d37b232fb5fp-20, 0x1.8feed1b1d4ed8p-21, 0x1.0884c805717e3p-21},
    {-0x1.9fa1ad5dea2e4p-10, -0x1.2ac68a0607407p-9, -0x1.a221fc72e38ddp-10, -0x1.f91457cc06f6dp-11,
     -0x1.b8c640e78d167p-12, -0x1.2f063dc13eb06p-13, -0x1.e9dbcce1157ccp-15, -0x1.a9fda73ee129ep-16,
     -0x1.34f8b6edb3d2fp-17, -0x1.81bd6ce7936c6p-19, -0x1.233bfc3838d2bp-20, -0x1.04f9c68c626e7p-21,
     -0x1.913617b7f97cap-23, -0x1.f9c25a42f8acep-25, -0x1.a78beba3824c1p-26,
     -0x1.f9ab435027177p-27},
    {-0x1.9c296d5ca42eap-11, 0x1.f951c97de4765p-14, 0x1.022887222834bp-12, 0x1.6dc1a0d7bbcbbp-13,
     0x1.429f700e3c502p-14, 0x1.906337cef58cp-16, 0x1.1d409d9b1c338p-17, 0x1.b27949f8d5831p-19,
     0x1.088cb558143aep-20, 0x1.0b19eb05c139cp-22, 0x1.4fa5406abd7a8p-24, 0x1.01ceb17ac9547p-25,
     0x1.491eea48f741p-27, 0x1.4abe282904c6cp-29, 0x1.d270ea90bf3e7p-31, 0x1.f6c4700a40303p-32},
    {0x1.d4a0d7777e0b1p-12, 0x1.d25fa8f752dd6p-14, -0x1.67f013827cfc3p-17, -0x1.8e3cbc3a0c281p-16,
     -0x1.ab6baa243b316p-17, -0x1.fe0279340c19cp-19, -0x1.47db44dc574f9p-20, -0x1.baf3f938d4a4bp-22,
     -0x1.c95e4968898b3p-24, -0x1.781620090f9dp-26, -0x1.8ac73b367cbe1p-28, -0x1.0478c559901ecp-29,
     -0x1.14a02597a7fc9p-31, -0x1.bbdb4a14e763cp-34, -0x1.07b9448c9ecc3p-35,
     -0x1.00b8eed275feep-36},
    {-0x1.a0e7cb8e43796p-14, -0x1.d48b99dce1deep-15, -0x1.5f022fc64044dp-17, 0x1.bf4af1b94ddd2p-21,
     0x1.da61f16f5c4efp-20, 0x1.32ee12e5c742ep-21, 0x1.6f958b0b01eep-23, 0x1.bf4ba037ef4bp-25,
     0x1.8be7fdb324a54p-27, 0x1.0b1e540eb4abfp-29, 0x1.d644f3a57e393p-32, 0x1.0b1db56337cb4p-33,
     0x1.d8d662c969c3fp-36, 0x1.2f4ae2e2b5adp-38, 0x1.2fe76de998877p-40, 0x1.0b42dda3a2be9p-41},
    {-0x1.1531c43f1ce3ep-17, 0x1.e63baec17b968p-17, 0x1.52fdb028ca073p-18, 0x1.dcbbc39ecda58p-21,
     -0x1.4fbe6527a0844p-23, -0x1.52bdbd5deaa0bp-24, -0x1.8d41af8e9b9f4p-26, -0x1.bc04228a209d5p-28,
     -0x1.55100950c5281p-30, -0x1.7cc00011cd264p-33, -0x1.1a3b1bf8329e8p-35, -0x1.14a7dfe51bdacp-37,
     -0x1.98bbc30a28c11p-40, -0x1.a3edc30f85badp-43, -0x1.631b19f2c7f4fp-45,
     -0x1.1a4069e54c6f6p-46},
    {0x1.ff4692f25b617p-17, -0x1.5f46a40bb1c58p-20, -0x1.7e45e3652e037p-20, -0x1.aea1235e7ee2bp-22,
     -0x1.a9c26567d4439p-27, 0x1.421aa95ab62ccp-27, 0x1.9773c9509a2dfp-29, 0x1.ae0bde2a21577p-31,
     0x1.23bcf15ac5ecep-33, 0x1.0f8b0fa9f0037p-36, 0x1.5408423e8f256p-39, 0x1.204e99f69991fp-41,
     0x1.6562fbb804b9ep-44, 0x1.254cd0573a374p-47, 0x1.a388ab82ff3dp-50, 0x1.2d6365fb4dda5p-51},
    {-0x1.75a35f7e31c73p-18, -0x1.b216750cc3595p-21, 0x1.0940fa25431dp-22, 0x1.e78044841c0e5p-24,
     0x1.8d8f8f2340bf7p-27, -0x1.a0210756b0438p-31, -0x1.84c0e4676181dp-32, -0x1.96bb4160b6b53p-34,
     -0x1.fb9703f2cd90bp-37, -0x1.8b9b6027a9d6dp-40, -0x1.a2565f5e311bp-43, -0x1.320e952fab33fp-45,
     -0x1.449ad692a1c14p-48, -0x1.a838e06d4d2f5p-52, -0x1.fcd6464cbf811p-55,
     -0x1.450e1800255e1p-56},
    {0x1.2eab3bd96f1e8p-21, 0x1.f2dfe0c7e4f84p-22, 0x1.8e23440823f3ep-32, -0x1.8b74d50dfd1bap-26,
     -0x1.f7dfb391b2c58p-29, -0x1.27aeec3092d72p-35, 0x1.3de182834be9fp-35, 0x1.70ec436dc02d5p-37,
     0x1.8f914d002039ap-40, 0x1.113e153ac4f48p-43, 0x1.062c02b2fde18p-46, 0x1.4e21e9e754b8fp-49,
     0x1.08c8b90209e95p-52, 0x1.3ef8c4a011f14p-56, 0x1.2cc4072633d6fp-59, 0x1.5c14bc2701321p-61},
};
static const T ERFC_LOG2_E = 0x1.71547652b82fep0;
static const T ERFC_LN2[] = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
static const T ERFC_POWER_ERRORS[] = {0,
                                      -0x1.01b15eaa59348p-55,
                                      0x1.34d754db0abb6p-55,
                                      0x1.690cebb7aafbp-56,
                                      -0x1.3b3efbf5e2229p-54,
                                      0x1.db72fc1f0eab4p-55,
                                      0x1.c1a7792cb3387p-55,
                                      0x1.4a385a63d07a7p-56};
static const T ERFC_EXP_POLY[] = {
    0x1.ffffffffffffbp-2,  0x1.5555555555759p-3,  0x1.5555555570b05p-5, 0x1.11111102a486p-7,
    0x1.6c16b7943ab0bp-10, 0x1.a022131868518p-13, 0x1.a22cec5a1c3e7p-16};
#endif

/** erfc x = exp(g(x) - x^2), where g(x) = g(c) + t P(t) with t = x - c is smooth and slow, and
 *  erfc -x = 2 - erfc x. The exponent is large and has to be right to the last bit of 1, so it is
 *  never formed: k ln 2, for a multiple k of 1/8, comes off before anything is rounded.
 *  float32: at most 0.94 ulp, at 0x1.f66dccp+1.
 *  float64: 1.11 ulp is the worst found, at 0x1.5a56369f5b6f4p-6.
 *  Coefficients: tools/fit/erfc.sollya. */
WK_INLINE vec verfc(vec x) {
    vec size = vmin(splat(ERFC_LIMIT), vabs(x)); // keeps NaN
    bits piece = (bits)(size + ERFC_OFFSET) >> (FRACTION_BITS - 2);
    vec t = size - vlookup(ERFC_CENTRES, 16, piece);
    vec g = vlookup(ERFC_LOGS, 16, piece);

    // The linear term is enough to choose k, which then need not wait for the polynomial.
    vec rough = vfma(t, vlookup(ERFC_POLY[0], 16, piece), vfma(-size, size, g));
    vec rounded = vfma(rough, splat(ERFC_LOG2_E), splat(ROUNDER / 8));
    vec k = rounded - ROUNDER / 8;
    vec r = vfma(-size, size, vfma(k, splat(-ERFC_LN2[0]), g));
    r = vfma(t, piecewise(t, WK_COUNT_OF(ERFC_POLY), 16, ERFC_POLY, piece), r);
    r += vfma(k, splat(-ERFC_LN2[1]), vlookup(ERFC_POWER_ERRORS, 8, (bits)rounded));

    vec excess = vfma(r * r, horner(r, ERFC_EXP_POLY, WK_COUNT_OF(ERFC_EXP_POLY)), r);
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    vec tail = vscale_eighths(vfma(power, excess, power), k);
    return vselect(vlt(x, splat(0)), 2 - tail, tail);
}
