/** Reduces one angle of any size by multiples of pi/2, in integers (Payne and Hanek's method).
 *  libm would not do: glibc 2.36's sin is 11 ulp off at 0x1.898ac3ec1cac8p+41, and libraries
 *  differ. */
#pragma once

#include "simd/vec.h"

// From tools/fit/large_angle.sollya: 2/pi in words of 64 bits, of which the first is the whole
// part, and 2^63 pi/2.
static const uint64_t LARGE_ANGLE_TWO_OVER_PI[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
static const uint64_t LARGE_ANGLE_HALF_PI = 0xc90fdaa22168c235;

/** The angle quadrant pi/2 + rest - excess. */
typedef struct {
    unsigned quadrant;
    T rest, excess;
} reduced_lane;

/** The 64 bits of 2/pi from the one worth 2^place down. */
WK_INLINE uint64_t two_over_pi_from(int place) {
    unsigned word = (unsigned)(63 - place) / 64, bit = (unsigned)(63 - place) % 64;
    return LARGE_ANGLE_TWO_OVER_PI[word] << bit |
           LARGE_ANGLE_TWO_OVER_PI[word + 1] >> 1 >> (63 - bit);
}

/** For a finite x of size 1 or more. */
WK_INLINE reduced_lane reduce_large_angle(double x) {
    uint64_t pattern;
    memcpy(&pattern, &x, sizeof x);
    int exponent = (int)(pattern >> 52 & 0x7ff) - 1075;
    __uint128_t significand = (pattern & ((1ULL << 52) - 1)) | 1ULL << 52;

    // x 2/pi modulo 4, with 126 bits after the point. Higher bits of 2/pi only add whole turns.
    __uint128_t turns = (significand * two_over_pi_from(1 - exponent) << 64) +
                        significand * two_over_pi_from(-63 - exponent) +
                        (significand * two_over_pi_from(-127 - exponent) >> 64);
    if (x < 0) turns = -turns;
    bool is_below = turns >> 125 & 1; // the nearest multiple of pi/2
    __uint128_t distance = (is_below ? -turns : turns) << 2;

    // No double is within 2^-62 quarter turns of a multiple, so the upper half is never zero.
    int zeros = __builtin_clzll((uint64_t)(distance >> 64));
    int64_t radians = (int64_t)((distance << zeros >> 64) * LARGE_ANGLE_HALF_PI >> 66);
    T unit = (is_below ? (T)-0x1p-61 : (T)0x1p-61) / (T)(1LL << zeros);
    T rounded = (T)radians;
    return (reduced_lane){(unsigned)(turns >> 126) + is_below, rounded * unit,
                          (T)((int64_t)rounded - radians) * unit};
}
