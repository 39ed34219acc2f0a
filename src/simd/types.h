/** A register of the template's element type, and what GCC's vector extensions lack for it. */
#pragma once

#include "base/compiler.h"
#include "simd/element.h"

#include <stdbool.h>
#include <string.h>

#if WK_ISA_AVX512
#define WK_VECTOR_BYTES 64
#elif WK_ISA_AVX2
#define WK_VECTOR_BYTES 32
#elif WK_ISA_NEON || WK_ISA_PORTABLE
#define WK_VECTOR_BYTES 16
#else
#error "a template needs one WK_ISA_<NAME> macro; see cmake/kernels.cmake"
#endif

enum { LANES = WK_VECTOR_BYTES / sizeof(T) };

typedef T vec __attribute__((vector_size(WK_VECTOR_BYTES)));
typedef signed_T ints __attribute__((vector_size(WK_VECTOR_BYTES)));
typedef unsigned_T bits __attribute__((vector_size(WK_VECTOR_BYTES)));

/** Half the lanes of a float32 register, in double precision. */
typedef double doubles __attribute__((vector_size(WK_VECTOR_BYTES)));

// Subtracting zero keeps the sign of -0.0, which adding would lose.
WK_INLINE vec splat(T value) { return value - (vec){0}; }
WK_INLINE bits splat_bits(unsigned_T value) { return value + (bits){0}; }
WK_INLINE doubles splat_doubles(double value) { return value - (doubles){0}; }

WK_INLINE vec vload(const T *source) {
    vec x;
    memcpy(&x, source, sizeof x);
    return x;
}

WK_INLINE void vstore(T *target, vec x) { memcpy(target, &x, sizeof x); }

#if WK_T_INEXACT
#if WK_T_BITS == 32
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
#define ROUNDER 0x1.8p23f
#else
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
#define ROUNDER 0x1.8p52
#endif
// Adding ROUNDER rounds a small number to an integer, and leaves that in the sum's low bits.

#define SIGN_BIT ((unsigned_T)1 << (WK_T_BITS - 1))
#endif
