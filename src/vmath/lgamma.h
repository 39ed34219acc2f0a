/** The logarithm of the gamma function's magnitude. */
#pragma once

#include "vmath/gamma_pieces.h"
#include "vmath/log_unjoined.h"

// From tools/fit/lgamma.sollya.
#if WK_T_BITS == 32
static const T LGAMMA_CENTRES[] = {0x1.815p0f,   0x1.422p1f,   0x1.0078p2f, 0x1.7fb5p2f,
                                   -0x1.83fp-2f, -0x1.1aep-3f, 0x1.103p-2f, 0x1.893p-1f};
static const T LGAMMA_VALUES[] = {0x1.844baap-2f, 0x1.47245ep-2f, 0x1.0efa1p-2f,  0x1.c14ffp-3f,
                                  0x1.672abcp-1f, 0x1.3a9244p-1f, 0x1.0adda8p-1f, 0x1.cac302p-2f};
static const T LGAMMA_POLY[][8] = {
    {-0x1.30fce8p-4f, -0x1.8216a6p-5f, -0x1.d9d19cp-6f, -0x1.26f98p-6f, -0x1.c86e1ep-2f,
     -0x1.2f0498p-2f, -0x1.73f00ap-3f, -0x1.e2ed38p-4f},
    {0x1.449dc8p-6f, 0x1.2b981ep-7f, 0x1.08ef4ap-8f, 0x1.e425p-10f, 0x1.c86ddep-2f, 0x1.babd7p-3f,
     0x1.78a15ap-4f, 0x1.647224p-5f},
    {-0x1.87d80ep-8f, -0x1.04868ap-9f, -0x1.482952p-11f, -0x1.b3ae58p-13f, -0x1.0da252p-1f,
     -0x1.7b805cp-3f, -0x1.bac5f8p-5f, -0x1.2e14d6p-6f},
    {0x1.f9e69cp-10f, 0x1.e26f7cp-12f, 0x1.adcf7cp-14f, 0x1.9cbbbap-16f, 0x1.58ab1p-1f,
     0x1.5feap-3f, 0x1.18ab04p-5f, 0x1.1368a8p-7f},
    {-0x1.54ef3ep-11f, -0x1.d0a1d6p-14f, -0x1.242e74p-16f, -0x1.9475c2p-19f, -0x1.ce97fp-1f,
     -0x1.565758p-3f, -0x1.72f4c6p-6f, -0x1.06150cp-8f},
    {0x1.fa04dep-13f, 0x1.dc1208p-16f, 0x1.b4140ep-19f, 0x1.a38a2ep-22f, 0x1.536c9ap0f,
     0x1.5f0098p-3f, 0x1.0ef8c4p-6f, 0x1.09bfb2p-9f},
    {-0x1.6c8126p-14f, -0x1.f29432p-18f, -0x1.39f088p-21f, -0x1.aa9e78p-25f, -0x1.cae158p0f,
     -0x1.432dc2p-3f, -0x1.a01bc8p-7f, -0x1.1f86bcp-10f},
};
static const T LGAMMA_OFFSET = 0x1.d67f1cp-1f;
static const T LGAMMA_STIRLING_POLY[] = {0x1.55554ep-4f, -0x1.6a7ad8p-9f};
static const T LGAMMA_SINC_SLOPE[] = {0x1.a51a66p0f, 0x1.2983eap-27f};
static const T LGAMMA_SINC_POLY[] = {0x1.151322p-1f, 0x1.5b4322p-2f, 0x1.009fd2p-2f,
                                     0x1.a7daacp-3f, 0x1.e26af6p-4f, 0x1.2d9f18p-2f};
#else
static const T LGAMMA_CENTRES[] = {0x1.82dp0,   0x1.41a4p1,  0x1.008fp2, 0x1.7f9fp2,
                                   -0x1.7cdp-2, -0x1.1c8p-3, 0x1.103p-2, 0x1.7cap-1};
static const T LGAMMA_VALUES[] = {0x1.83d978c9d174ep-2, 0x1.4753278e9375ap-2, 0x1.0eef6c222387cp-2,
                                  0x1.c15c9d2d85fcfp-3, 0x1.659708278dccap-1, 0x1.3ab10f0ab6b47p-1,
                                  0x1.0adda80945f77p-1, 0x1.cdc04ae59ae14p-2};
static const T LGAMMA_POLY[][8] = {
    {-0x1.300a17759cd35p-4, -0x1.82a7f1d1a1dadp-5, -0x1.d9a2058a9e838p-6, -0x1.270e4ec54ebf6p-6,
     -0x1.c227e87a42b21p-2, -0x1.2f5e9da2d0a57p-2, -0x1.73f00c207d567p-3, -0x1.ebcf97013c92ap-4},
    {0x1.42e61e1aecb1cp-6, 0x1.2c55addee3076p-7, 0x1.08c2a52975a41p-8, 0x1.e45d12bfbf431p-10,
     0x1.bd5e03a0d2d63p-2, 0x1.bba4fc202f79cp-3, 0x1.78a0dba0a1e06p-4, 0x1.6fd12cb37cb42p-5},
    {-0x1.84e26a2d66b9cp-8, -0x1.05706e0c75017p-9, -0x1.47dae09d23075p-11, -0x1.b3f54d67d5656p-13,
     -0x1.044108d6a9b37p-1, -0x1.7ca0192a1a255p-3, -0x1.babf9a70b6b34p-5, -0x1.3c0070d74d853p-6},
    {0x1.f58e9a73430bap-10, 0x1.e4ca84c9e75dcp-12, 0x1.add7f39c39988p-14, 0x1.9d3523fddbb6ap-16,
     0x1.497042d856f1ep-1, 0x1.615a7456b89b3p-3, 0x1.18f9fb1194c3bp-5, 0x1.243189541ba38p-7},
    {-0x1.5181f98124a6bp-11, -0x1.d3ceea7e5e4a5p-14, -0x1.244e73b12608p-16, -0x1.94f65f4b9ae51p-19,
     -0x1.b47dd27c394a3p-1, -0x1.57466df3ff814p-3, -0x1.751e063981ed9p-6, -0x1.1a76a6c10e051p-8},
    {0x1.d373faf8b191p-13, 0x1.cffc5140d0827p-16, 0x1.97d9b9330b6c9p-19, 0x1.9653969609471p-22,
     0x1.29d9e99170ac5p0, 0x1.575fdc35a7a9cp-3, 0x1.fe3122aa33333p-7, 0x1.192afc7ed116ep-9},
    {-0x1.4a65d240f7e93p-14, -0x1.d5718862eb4abp-18, -0x1.21f00fefdac7fp-21, -0x1.9ee1e820fbfb6p-25,
     -0x1.9f181ad58fec7p0, -0x1.5e903ddaaa8cdp-3, -0x1.63fb059f6be9p-7, -0x1.1dabd19391791p-10},
    {0x1.da31551b41da1p-16, 0x1.e2245e781d074p-20, 0x1.a233f8879c74ap-24, 0x1.ad604f4786135p-28,
     0x1.25d4bdf194543p1, 0x1.6b6140f88a5e7p-3, 0x1.f83dd58872d32p-8, 0x1.26a5411025b27p-11},
    {-0x1.58444fd879f3fp-17, -0x1.f4fbed166c337p-22, -0x1.3109faba058f5p-26, -0x1.c12c3e6166b35p-31,
     -0x1.a52505bbe4f4cp1, -0x1.7d24055c582d6p-3, -0x1.693e84411f81bp-8, -0x1.336962ffd5d0ep-12},
    {0x1.f87bd2fab930dp-19, 0x1.06b3f378767e5p-23, 0x1.c111f1cc0e067p-29, 0x1.da01050124acfp-34,
     0x1.30d3e71cf49d4p2, 0x1.939674579025dp-3, 0x1.05290175335b1p-8, 0x1.43a619660fbc6p-13},
    {-0x1.74855516db6f5p-20, -0x1.1599ae311e9b4p-25, -0x1.4d2986313747p-31, -0x1.f7dc70e090e9bp-37,
     -0x1.bd1413d0ad76cp2, -0x1.aeb8098008942p-3, -0x1.7c8e80ed4e8bbp-9, -0x1.5743eac4edb14p-14},
    {0x1.14d5373e1c48ep-21, 0x1.2731230e63378p-27, 0x1.f15f267d9c2p-34, 0x1.0d69bd71c5f37p-39,
     0x1.474bde5e35b83p3, 0x1.ce904cc09dd09p-3, 0x1.176d474d0e619p-9, 0x1.6e3be1acc8cf1p-15},
    {-0x1.989527f5f864cp-23, -0x1.3aa3499cf1f15p-29, -0x1.70d867b18dd01p-36, -0x1.20d50cb429b67p-42,
     -0x1.de8c5a17dcc04p3, -0x1.f3650819f594fp-3, -0x1.97caccc815ca8p-10, -0x1.87d644c5b485bp-16},
    {0x1.2ea34e94d1756p-24, 0x1.5031ff24d7ac9p-31, 0x1.149e792cf8f0cp-38, 0x1.382cfc746b2cep-45,
     0x1.5ec9f0c8fae61p4, 0x1.12a4a4b598515p-2, 0x1.22efeb14a76d4p-10, 0x1.a7e3ae096322p-17},
    {-0x1.0f7094e6fc8bp-25, -0x1.8a353a112d2bbp-33, -0x1.f0da6eb770756p-41, -0x1.6ee0418046a15p-48,
     -0x1.377039d349428p5, -0x1.375c5eca03226p-2, -0x1.01f4b78bfeb46p-10, -0x1.ee2050d382656p-18},
    {0x1.b9756a3c95d95p-27, 0x1.c52571d8bf05cp-35, 0x1.846cb7ae555bfp-43, 0x1.89c9b6ce8afb1p-51,
     0x1.fb8cd828c6fcp5, 0x1.0e9514ea6bb65p-2, 0x1.e22b68bcae7dep-11, 0x1.f98b9e72b5b55p-19},
};
static const T LGAMMA_OFFSET = 0x1.d67f1c864beb5p-1;
static const T LGAMMA_STIRLING_POLY[] = {0x1.5555555555553p-4,  -0x1.6c16c16bb630dp-9,
                                         0x1.a019fd3406f01p-11, -0x1.380ebd7243e93p-11,
                                         0x1.b6fa4852c5f7p-11,  -0x1.b1382377d788ap-10};
static const T LGAMMA_SINC_SLOPE[] = {0x1.a51a6625307d3p0, 0x1.1873d8912200cp-55};
static const T LGAMMA_SINC_POLY[] = {
    0x1.151322ac7d848p-1,  0x1.5b40cb100c435p-2, 0x1.010b36af730e7p-2, 0x1.9a01e395159d7p-3,
    0x1.556ad30a6ade6p-3,  0x1.2497434f4b323p-3, 0x1.fff218db7dd77p-4, 0x1.c7f7f1dba500ep-4,
    0x1.9172c5379fd2p-4,   0x1.aa80adeaf0f5p-4,  0x1.74456a49fa51p-6,  0x1.0cf83439a959cp-2,
    -0x1.200d7d6970106p-2, 0x1.a349e75007f15p-2};
#endif

/** The pieces hold lgamma x / ((x - 1) (x - 2)), so the error is relative even at the zeros. */
WK_INLINE twofold lgamma_by_pieces(vec size, twofold log_size) {
    gamma_argument at = gamma_argument_of(size);
    twofold factor =
        gamma_piece(at, LGAMMA_CENTRES, LGAMMA_VALUES, WK_COUNT_OF(LGAMMA_POLY), LGAMMA_POLY);
    vec less_two = at.less_one - 1;
    twofold zeros = exact_product(at.less_one, less_two);
    zeros.low = vfma(at.less_one, at.less_one - (less_two + 1), zeros.low);

    vec step = vselect(at.is_stepped, log_size.high, splat(0));
    vec rest = vfma(zeros.low, factor.high, -vselect(at.is_stepped, log_size.low, splat(0)));
    rest = vfma(zeros.high, factor.low, rest);
    vec high = vfma(zeros.high, factor.high, rest) - step;
    return (twofold){high, vfma(zeros.high, factor.high, -(high + step)) + rest};
}

/** Stirling's series. */
WK_INLINE twofold lgamma_by_series(vec size, twofold log_size) {
    vec inverse = 1 / size;
    vec series = horner(inverse * inverse, LGAMMA_STIRLING_POLY, WK_COUNT_OF(LGAMMA_STIRLING_POLY));
    vec rest = vfma(size - (T)0.5, log_size.low, inverse * series) +
               vfma(log_size.high, splat(-0.5), splat(LGAMMA_OFFSET));
    vec high = vfma(size, log_size.high - 1, rest);
    return (twofold){vselect(veq(size, splat(INFINITY)), size, high),
                     vfma(size, log_size.high - 1, -high) + rest};
}

/** lgamma(-s) = -log(sinc r) - log |r| - log s - lgamma s, where r is s less the nearest integer.
 */
WK_INLINE vec lgamma_reflected(vec size, twofold log_size, twofold of_size) {
    vec r = vabs(size - vround(size));
    twofold log_r = log_unjoined(log_split_any(r)), square = exact_product(r, r);
    vec curve =
        vfma(square.high, horner(square.high, LGAMMA_SINC_POLY, WK_COUNT_OF(LGAMMA_SINC_POLY)),
             splat(LGAMMA_SINC_SLOPE[1]));
    twofold sinc = exact_product(square.high, splat(LGAMMA_SINC_SLOPE[0]));
    sinc.low = vfma(square.high, curve, vfma(square.low, splat(LGAMMA_SINC_SLOPE[0]), sinc.low));

    twofold leading = exact_sum(-(log_r.high + log_size.high), -of_size.high);
    twofold all = exact_sum(leading.high, sinc.high);
    vec rest = (sinc.low - (log_r.low + log_size.low)) + ((leading.low + all.low) - of_size.low);
    return vselect(vgt(r, splat(0)), all.high + rest, splat(INFINITY));
}

/** For x < 0 terms cancel, and errors are in the ulps of the largest of the result, 1 and
 *  lgamma(1 - x) up to 32: beside the first zeros, below 1e-7 in float32 and 2e-16 in float64.
 *  float32: 0.75 ulp is the worst found, at 0x1.0253d8p+2.
 *  float64: 0.66 ulp is the worst found, at 0x1.069776f7644e8p+2. */
WK_INLINE vec vlgamma(vec x) {
    vec size = vabs(x);
    twofold log_size = log_unjoined(log_split_any(size));
    twofold result = lgamma_by_pieces(size, log_size);

    mask large = vge(size, splat(GAMMA_SERIES_START)), negative = vlt(x, splat(0));
    if (vany(large)) {
        twofold series = lgamma_by_series(size, log_size);
        result.high = vselect(large, series.high, result.high);
        result.low = vselect(large, series.low, result.low);
    }
    if (!vany(negative)) return result.high;
    return vselect(negative, lgamma_reflected(size, log_size, result), result.high);
}
