/** Moving values between lanes. Part of simd/vec.h, for registers of 2 to 16 lanes. */
#pragma once

#include "simd/types.h"

// Lanes of two vectors of one type, numbered on from the first's into the second's. `Indices` is
// an integer vector of their shape, which older gcc needs.
#if defined(__clang__)
#define WK_SHUFFLE(Indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define WK_SHUFFLE(Indices, a, b, ...) __builtin_shuffle(a, b, (Indices){__VA_ARGS__})
#endif

// The lanes that interleave the first halves of two vectors of N lanes, and the second halves.
#define ZIP_LOW_2 0, 2
#define ZIP_HIGH_2 1, 3
#define ZIP_LOW_4 0, 4, 1, 5
#define ZIP_HIGH_4 2, 6, 3, 7
#define ZIP_LOW_8 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH_8 4, 12, 5, 13, 6, 14, 7, 15
#define ZIP_LOW_16 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH_16 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31

/** Transposes a square of `side` vectors of any type. Zipping the upper half of the square with the
 * lower, log2(side) times over, does that. */
#define WK_TRANSPOSE_BY_ZIPS(Vector, lines, side, zip_low, zip_high)             \
    WK_UNROLL                                                                    \
    for (int round = 0; round < __builtin_ctz(side); round++) {                  \
        Vector zipped[side];                                                     \
        WK_UNROLL                                                                \
        for (int i = 0; i < (side); i += 2) {                                    \
            zipped[i] = zip_low((lines)[i / 2], (lines)[(i + (side)) / 2]);      \
            zipped[i + 1] = zip_high((lines)[i / 2], (lines)[(i + (side)) / 2]); \
        }                                                                        \
        WK_UNROLL                                                                \
        for (int i = 0; i < (side); i++) (lines)[i] = zipped[i];                 \
    }

#if WK_VECTOR_BYTES * 8 / WK_T_BITS == 2
WK_INLINE vec vzip_low(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_LOW_2); }
WK_INLINE vec vzip_high(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_HIGH_2); }
WK_INLINE vec vevens(vec a, vec b) { return WK_SHUFFLE(ints, a, b, 0, 2); }
WK_INLINE vec vodds(vec a, vec b) { return WK_SHUFFLE(ints, a, b, 1, 3); }
#elif WK_VECTOR_BYTES * 8 / WK_T_BITS == 4
WK_INLINE vec vzip_low(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_LOW_4); }
WK_INLINE vec vzip_high(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_HIGH_4); }
WK_INLINE vec vevens(vec a, vec b) { return WK_SHUFFLE(ints, a, b, 0, 2, 4, 6); }
WK_INLINE vec vodds(vec a, vec b) { return WK_SHUFFLE(ints, a, b, 1, 3, 5, 7); }
#elif WK_VECTOR_BYTES * 8 / WK_T_BITS == 8
WK_INLINE vec vzip_low(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_LOW_8); }
WK_INLINE vec vzip_high(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_HIGH_8); }
WK_INLINE vec vevens(vec a, vec b) { return WK_SHUFFLE(ints, a, b, 0, 2, 4, 6, 8, 10, 12, 14); }
WK_INLINE vec vodds(vec a, vec b) { return WK_SHUFFLE(ints, a, b, 1, 3, 5, 7, 9, 11, 13, 15); }
#elif WK_VECTOR_BYTES * 8 / WK_T_BITS == 16
WK_INLINE vec vzip_low(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_LOW_16); }
WK_INLINE vec vzip_high(vec a, vec b) { return WK_SHUFFLE(ints, a, b, ZIP_HIGH_16); }
WK_INLINE vec vevens(vec a, vec b) {
    return WK_SHUFFLE(ints, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
}
WK_INLINE vec vodds(vec a, vec b) {
    return WK_SHUFFLE(ints, a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}
#endif
