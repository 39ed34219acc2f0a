/** Reading a panel's codes. For a float32 template. */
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
