/** Products of polynomials over GF(2), where the processor has them. */
#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

/** The name that wk_processor_runs takes, and the attribute of a function that uses these. */
#define WK_CARRYLESS_ISA "pclmul"
#define WK_CARRYLESS_TARGET __attribute__((target("pclmul")))

/** Two polynomials of 64 bits, or one of 128. */
typedef __m128i polynomials;

/** a[0] b[0] + a[1] b[1] */
WK_CARRYLESS_TARGET static inline polynomials carryless_dot(polynomials a, polynomials b) {
    return _mm_clmulepi64_si128(a, b, 0x00) ^ _mm_clmulepi64_si128(a, b, 0x11);
}

#endif
