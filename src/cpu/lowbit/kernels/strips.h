/** Reading a panel's codes, scales and zeros. For a float32 template. */
#pragma once

#include "cpu/lowbit/kernels.h"
#include "simd/byte_dots.h"

#include "cpu/lowbit/layout.h"

enum { ANY_LANES = 16 }; // a layout with no exceptions

WK_INLINE void read_strip(byte_lanes *slots, const char *strip, int width) {
    byte_lanes planes[SLOTS];
    WK_UNROLL
    for (int i = 0; i < width; i++) memcpy(&planes[i], strip + i * sizeof *planes, sizeof *planes);
    unpack_slots(slots, planes, width, ANY_LANES);
}

WK_INLINE vec scales_of(const wk_panel *panel, int64_t group) {
    return panel->has_wide_scales ? vload((const float *)panel->scales + group * LANES)
                                  : vload_bfloat16((const uint16_t *)panel->scales + group * LANES);
}

WK_INLINE vec zeros_of(const wk_panel *panel, int64_t group) {
    ints zeros = {0};
    for (int i = 0; i < LANES; i++) zeros[i] = panel->zeros[group * LANES + i];
    return __builtin_convertvector(zeros, vec);
}
