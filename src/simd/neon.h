/** The primitives of simd/vec.h on 64-bit Arm. */
#pragma once

#include "simd/lanewise.h"

#include <arm_neon.h>

WK_INLINE bool vany(mask m) { return vmaxvq_u32((uint32x4_t)m) != 0; }

/** For each byte of each lane, where it lies in a table of `size` elements. */
WK_INLINE uint8x16_t byte_positions(int size, bits index) {
    uint8x16_t lane_start = (uint8x16_t){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8x16_t within_lane = lane_start & (uint8_t)(sizeof(T) - 1);
    bits first_byte = (index & (unsigned_T)(size - 1)) * (unsigned_T)sizeof(T);
    return vqtbl1q_u8((uint8x16_t)first_byte, lane_start - within_lane) + within_lane;
}

WK_INLINE vec vlookup(const T *table, int size, bits index) {
    const uint8_t *bytes = (const uint8_t *)table;
    switch (size * (int)sizeof(T)) {
    case 16: return (vec)vqtbl1q_u8(vld1q_u8(bytes), byte_positions(size, index));
    case 32: return (vec)vqtbl2q_u8(vld1q_u8_x2(bytes), byte_positions(size, index));
    case 64: return (vec)vqtbl4q_u8(vld1q_u8_x4(bytes), byte_positions(size, index));
    default: return lookup_by_lane(table, size, index);
    }
}

#if WK_T_BITS == 32
WK_INLINE vec vfma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
WK_INLINE vec vmin(vec limit, vec x) { return vminq_f32(limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return vmaxq_f32(limit, x); }
WK_INLINE vec vsqrt(vec x) { return vsqrtq_f32(x); }
WK_INLINE vec vfloor(vec x) { return vrndmq_f32(x); }
WK_INLINE vec vceil(vec x) { return vrndpq_f32(x); }
WK_INLINE vec vtrunc(vec x) { return vrndq_f32(x); }
WK_INLINE vec vround(vec x) { return vrndnq_f32(x); }

WK_INLINE doubles vwiden_low(vec x) { return vcvt_f64_f32(vget_low_f32(x)); }
WK_INLINE doubles vwiden_high(vec x) { return vcvt_high_f64_f32(x); }
WK_INLINE vec vnarrow(doubles low, doubles high) {
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}
WK_INLINE doubles vfma_doubles(doubles a, doubles b, doubles c) { return vfmaq_f64(c, a, b); }

WK_INLINE bits vload_u16(const uint16_t *source) { return vmovl_u16(vld1_u16(source)); }
WK_INLINE void vstore_u16(uint16_t *target, bits x) { vst1_u16(target, vmovn_u32(x)); }
WK_INLINE vec vload_float16(const uint16_t *source) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(source)));
}
WK_INLINE void vstore_float16(uint16_t *target, vec x) {
    vst1_u16(target, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

#else
WK_INLINE vec vfma(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
WK_INLINE vec vmin(vec limit, vec x) { return vminq_f64(limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return vmaxq_f64(limit, x); }
WK_INLINE vec vsqrt(vec x) { return vsqrtq_f64(x); }
WK_INLINE vec vfloor(vec x) { return vrndmq_f64(x); }
WK_INLINE vec vceil(vec x) { return vrndpq_f64(x); }
WK_INLINE vec vtrunc(vec x) { return vrndq_f64(x); }
WK_INLINE vec vround(vec x) { return vrndnq_f64(x); }
#endif
