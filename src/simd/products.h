/** What matrix products need beside simd/vec.h, for floats and for unsigned integers of 32 and 64
 *  bits. Unlike the rest of this layer, it does not give the same bits on every tier. */
#pragma once

#include "simd/partial_stores.h"

enum {
#if WK_ISA_AVX512 || WK_ISA_NEON
    VECTOR_REGISTERS = 32,
#else
    VECTOR_REGISTERS = 16,
#endif
};

/** a b + c, fused where the processor can do that. */
#if WK_T_INEXACT && !WK_ISA_PORTABLE
WK_INLINE vec vmultiply_add(vec a, vec b, vec c) { return vfma(a, b, c); }
#else
WK_INLINE vec vmultiply_add(vec a, vec b, vec c) { return a * b + c; }
#endif

/** Keeps the compiler from loading a value again for each use, as it likes to on x86. */
WK_INLINE vec vin_register(vec x) {
#if WK_ISA_AVX512 || WK_ISA_AVX2
    __asm__("" : "+v"(x));
#endif
    return x;
}

/** c plus two products in each lane, where a lane of a or b holds two bfloat16. Only where
 *  wk_processor_runs("avx512_bf16"). It takes subnormal factors and sums for zero. */
#if WK_ISA_AVX512 && WK_T_FLOAT32
WK_INLINE vec vmultiply_pairs_add(vec a, vec b, vec c) {
    __asm__("vdpbf16ps %2, %1, %0"
            : "+v"(c)
            : "v"(a), "v"(b)); // needs no flag, unlike an intrinsic
    return c;
}
#endif

/** Transposes a square of LANES vectors. */
#if WK_ISA_AVX2 && WK_T_BITS == 32 // where a zip across the whole register takes several steps
WK_INLINE void vtranspose_square(vec *lines) {
    WK_UNROLL
    for (int half = 0; half < LANES; half += 4) {
        vec *four = lines + half;
        WK_UNROLL
        for (int round = 0; round < 2; round++) {
            vec a = four[0], b = four[1], c = four[2], d = four[3];
            four[0] = WK_SHUFFLE(ints, a, c, 0, 8, 1, 9, 4, 12, 5, 13);
            four[1] = WK_SHUFFLE(ints, a, c, 2, 10, 3, 11, 6, 14, 7, 15);
            four[2] = WK_SHUFFLE(ints, b, d, 0, 8, 1, 9, 4, 12, 5, 13);
            four[3] = WK_SHUFFLE(ints, b, d, 2, 10, 3, 11, 6, 14, 7, 15);
        }
    }
    WK_UNROLL
    for (int i = 0; i < 4; i++) {
        vec a = lines[i], b = lines[i + 4];
        lines[i] = WK_SHUFFLE(ints, a, b, 0, 1, 2, 3, 8, 9, 10, 11);
        lines[i + 4] = WK_SHUFFLE(ints, a, b, 4, 5, 6, 7, 12, 13, 14, 15);
    }
}
#else
WK_INLINE void vtranspose_square(vec *lines) {
    WK_TRANSPOSE_BY_ZIPS(vec, lines, LANES, vzip_low, vzip_high)
}
#endif
