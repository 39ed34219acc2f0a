/** The SIMD layer: what a kernel may use beside the operators of GCC's vector extensions.
 *
 *  Each primitive gives the same bits on every instruction set (a NaN's sign and payload apart),
 *  and so does every kernel built from them. For floating-point T, simd/<isa>.h supplies:
 *
 *  mask                        one truth value for each lane; combine with & | ^ ~
 *  vlt vle veq                 comparisons, false for NaN
 *  vlt_ints                    the same on signed integer lanes
 *  vhas_bit(x, n)              whether bit n of each lane is set
 *  vselect(m, a, b)            a where m holds, else b
 *  vlanes(m)                   the mask as an integer, lane 0 in bit 0;  vany(m): not zero
 *  vfma(a, b, c)               a b + c, rounded once
 *  vmin(limit, x), vmax(...)   limit is no NaN, and a NaN in x is kept; either zero if both are
 *  vsqrt vfloor vceil vtrunc   as in libm;  vround: to nearest, ties to even
 *  vlookup(table, size, i)     table[i % size], for a constant size that is a power of two >= 4.
 *                              Tables of up to 32 bytes cost one shuffle on AVX2, 128 on AVX-512.
 *                              So do eight constant doubles of at most 21 significant bits.
 *  vscale vscale_eighths       see simd/exponents.h
 *  vexponent vmantissa         likewise
 *
 *  and for float32 alone:
 *
 *  vwiden_low, vwiden_high     half of the lanes as doubles;  vnarrow(low, high) rounds them back
 *  vfma_doubles                vfma on those
 *  vload_u16, vstore_u16       16-bit values to and from the low half of each lane
 *  vload_float16, vstore_float16
 *
 *  Integers and bool have masks, comparisons and vselect too, from simd/lanewise.h.
 *
 *  Comparisons are functions because AVX-512 keeps masks in registers of their own, which the
 *  result of `<` on vectors does not reach without a round trip. */
#pragma once

#include "simd/types.h"

#if !WK_T_INEXACT
#include "simd/lanewise.h"
#elif WK_ISA_AVX512
#include "simd/avx512.h"
#elif WK_ISA_AVX2
#include "simd/avx2.h"
#elif WK_ISA_NEON
#include "simd/neon.h"
#else
#include "simd/portable.h"
#endif

WK_INLINE mask vgt(vec a, vec b) { return vlt(b, a); }
WK_INLINE mask vge(vec a, vec b) { return vle(b, a); }

#include "simd/masks.h"
#include "simd/shuffles.h"

#if WK_T_INEXACT
WK_INLINE mask visnan(vec x) { return (mask)~veq(x, x); }
WK_INLINE vec vclamp(vec x, vec low, vec high) { return vmin(high, vmax(low, x)); }

WK_INLINE vec vabs(vec x) { return (vec)((bits)x & ~SIGN_BIT); }
WK_INLINE mask visinf(vec x) { return veq(vabs(x), splat(__builtin_inff())); }
WK_INLINE mask visfinite(vec x) { return vlt(vabs(x), splat(__builtin_inff())); }
WK_INLINE bits vsign_bit(vec x) { return (bits)x & SIGN_BIT; }
WK_INLINE vec vxor(vec x, bits flips) { return (vec)((bits)x ^ flips); }
WK_INLINE vec vcopysign(vec x, vec sign) { return (vec)((bits)vabs(x) | vsign_bit(sign)); }

#include "simd/exponents.h"
#endif

#if WK_T_INEXACT && WK_T_BITS == 32
WK_INLINE vec vload_bfloat16(const uint16_t *source) { return (vec)(vload_u16(source) << 16); }

WK_INLINE void vstore_bfloat16(uint16_t *target, vec x) {
    bits to_even = (bits)x + 0x7fff + (((bits)x >> 16) & 1);
    // The carry could turn a NaN into an infinity or a zero.
    vec rounded = vselect(veq(x, x), (vec)to_even, (vec)splat_bits(0x7fc00000));
    vstore_u16(target, (bits)rounded >> 16);
}
#endif

/** vread and vwrite move LANES elements of the template's own dtype. */
#if WK_T_FLOAT16
WK_INLINE vec vread(const stored *source) { return vload_float16(source); }
WK_INLINE void vwrite(stored *target, vec x) { vstore_float16(target, x); }
#elif WK_T_BFLOAT16
WK_INLINE vec vread(const stored *source) { return vload_bfloat16(source); }
WK_INLINE void vwrite(stored *target, vec x) { vstore_bfloat16(target, x); }
#elif WK_T_BOOL // imported memory may hold any byte for true
WK_INLINE vec vread(const stored *source) { return (vec)(vload(source) != 0) & 1; }
WK_INLINE void vwrite(stored *target, vec x) { vstore(target, x); }
#else
WK_INLINE vec vread(const stored *source) { return vload(source); }
WK_INLINE void vwrite(stored *target, vec x) { vstore(target, x); }
#endif
