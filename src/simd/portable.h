/** The primitives of simd/vec.h for any processor. */
#pragma once

#include "base/half.h"
#include "simd/lanewise.h"
#include "simd/portable_fma.h"

#include <math.h>

WK_INLINE bool vany(mask m) { return vlanes(m) != 0; }
WK_INLINE vec vmin(vec limit, vec x) { return vselect(vlt(limit, x), limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return vselect(vlt(x, limit), limit, x); }

WK_INLINE vec vlookup(const T *table, int size, bits index) {
    return lookup_by_lane(table, size, index);
}

WK_INLINE vec with_sign_of(vec x, vec sign) {
    return (vec)(((bits)x & ~SIGN_BIT) | ((bits)sign & SIGN_BIT));
}

WK_INLINE vec vround(vec x) {
    vec size = with_sign_of(x, splat(0));
    vec whole = splat((T)((unsigned_T)1 << FRACTION_BITS)); // from here on, no float has a fraction
    return with_sign_of(vselect(vlt(size, whole), size + whole - whole, size), x);
}

WK_INLINE vec vfloor(vec x) {
    vec nearest = vround(x);
    return vselect(vlt(x, nearest), nearest - 1, nearest);
}

WK_INLINE vec vceil(vec x) { return -vfloor(-x); }
WK_INLINE vec vtrunc(vec x) { return with_sign_of(vfloor(with_sign_of(x, splat(0))), x); }

#if WK_T_BITS == 32
WK_INLINE vec vsqrt(vec x) { return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }

WK_INLINE doubles vwiden_low(vec x) { return (doubles){x[0], x[1]}; }
WK_INLINE doubles vwiden_high(vec x) { return (doubles){x[2], x[3]}; }
WK_INLINE vec vnarrow(doubles low, doubles high) {
    return (vec){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

WK_INLINE doubles vfma_doubles(doubles a, doubles b, doubles c) { return fma_doubles(a, b, c); }
WK_INLINE vec vfma(vec a, vec b, vec c) { return fma_floats(a, b, c); }

WK_INLINE bits vload_u16(const uint16_t *source) {
    return (bits){source[0], source[1], source[2], source[3]};
}
WK_INLINE void vstore_u16(uint16_t *target, bits x) {
    for (int i = 0; i < LANES; i++) target[i] = (uint16_t)x[i];
}
WK_INLINE vec vload_float16(const uint16_t *source) {
    vec x = {0};
    for (int i = 0; i < LANES; i++) x[i] = wk_float16_to_float(source[i]);
    return x;
}
WK_INLINE void vstore_float16(uint16_t *target, vec x) {
    for (int i = 0; i < LANES; i++) target[i] = wk_float_to_float16(x[i]);
}

#else
WK_INLINE vec vsqrt(vec x) { return (vec){sqrt(x[0]), sqrt(x[1])}; }
WK_INLINE vec vfma(vec a, vec b, vec c) { return fma_doubles(a, b, c); }
#endif
