/** One float16 or bfloat16 at a time, by integer arithmetic: clang 14 has no _Float16 on x86. */
#pragma once

#include "base/compiler.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

WK_INLINE uint32_t wk_bits_of_float(float x) {
    uint32_t word;
    memcpy(&word, &x, sizeof word);
    return word;
}

WK_INLINE float wk_float_of_bits(uint32_t word) {
    float x;
    memcpy(&x, &word, sizeof x);
    return x;
}

WK_INLINE float wk_float16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7fff;
    if (size < 0x0400) return wk_float_of_bits(sign | wk_bits_of_float((float)size * 0x1p-24f));
    uint32_t rebias = size < 0x7c00 ? 127 - 15 : 255 - 31;
    return wk_float_of_bits(sign | ((size << 13) + (rebias << 23)));
}

WK_INLINE uint16_t wk_float_to_float16(float x) {
    uint32_t sign = (wk_bits_of_float(x) >> 16) & 0x8000, size = wk_bits_of_float(fabsf(x));
    if (isnan(x)) return (uint16_t)(sign | 0x7e00);
    if (fabsf(x) >= 65520) return (uint16_t)(sign | 0x7c00);
    // Floats beside one half are spaced as float16's subnormals are, so the adder rounds for us.
    if (fabsf(x) < 0x1p-14f) return (uint16_t)(sign | (wk_bits_of_float(fabsf(x) + 0.5f) & 0x7ff));
    uint32_t to_even = size + 0xfff + ((size >> 13) & 1);
    return (uint16_t)(sign | ((to_even >> 13) - ((127 - 15) << 10)));
}

WK_INLINE float wk_bfloat16_to_float(uint16_t half) {
    return wk_float_of_bits((uint32_t)half << 16);
}

WK_INLINE uint16_t wk_float_to_bfloat16(float x) {
    uint32_t word = wk_bits_of_float(x);
    return isnan(x) ? 0x7fc0 : (uint16_t)((word + 0x7fff + ((word >> 16) & 1)) >> 16);
}

/** x as a float with an odd last bit unless it is exact. Rounding that to 16 bits gives what
 *  rounding x itself would; going through the nearest float would round twice. */
WK_INLINE float wk_double_to_odd_float(double x) {
    float nearest = (float)x;
    uint32_t overshot = fabs((double)nearest) > fabs(x), short_of = fabs((double)nearest) < fabs(x);
    return wk_float_of_bits((wk_bits_of_float(nearest) - overshot) | overshot | short_of);
}
