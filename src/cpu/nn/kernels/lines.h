/** What the passes over lines share; see cpu/nn/kernels.h. */
#pragma once

#include "cpu/nn/kernels.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/partial_stores.h"

enum {
    STRIP = 128 / sizeof(T),
    STRIP_VECTORS = STRIP / LANES,
    MAX_IN_GROUP = 16,
};

/** Running sums for each position in a strip. It is as long on every instruction set, and so their
 *  sums round alike. */
typedef struct {
    vec parts[STRIP_VECTORS];
} strip;

/** Rotates a strip's vectors by one, which changes no total. */
WK_INLINE void rotate(strip *sums, vec first) {
    WK_UNROLL
    for (int i = 1; i < STRIP_VECTORS; i++) sums->parts[i - 1] = sums->parts[i];
    sums->parts[STRIP_VECTORS - 1] = first;
}

WK_INLINE void add_next(strip *sums, vec x) { rotate(sums, sums->parts[0] + x); }

/** Adds the second half of a strip to the first, until one vector is left. */
WK_INLINE vec folded(strip sums) {
    WK_UNROLL
    for (int i = STRIP_VECTORS - 1; i > 0; i--) {
        int half = 1 << (31 - __builtin_clz((unsigned)i));
        sums.parts[i - half] += sums.parts[i];
    }
    return sums.parts[0];
}

/** Adds up the lanes of two vectors, by halves as above. */
WK_INLINE wk_line_totals totals_of(vec first, vec second) {
    vec both = vzip_low(first, second) + vzip_high(first, second);
    WK_UNROLL
    for (int lanes = LANES; lanes > 2; lanes /= 2) {
        vec partners = both;
        for (int i = 0; i < LANES; i++) partners[i] = both[i ^ lanes / 2];
        both += partners;
    }
    return (wk_line_totals){both[0], both[1]};
}

/** The maximum over the lanes. It is unspecified if one is NaN. */
WK_INLINE T max_lane(vec x) {
    WK_UNROLL
    for (int lanes = LANES; lanes > 1; lanes /= 2) {
        vec partners = x;
        for (int i = 0; i < LANES; i++) partners[i] = x[i ^ lanes / 2];
        x = vmax(x, partners);
    }
    return x[0];
}

// These move up to LANES elements. If the count is the constant LANES, the test compiles away.

WK_INLINE vec read_some(const stored *source, int64_t count) {
    return __builtin_constant_p(count) && count == LANES ? vread(source)
                                                         : vread_first(source, count);
}

WK_INLINE vec load_some(const T *source, int64_t count) {
    return __builtin_constant_p(count) && count == LANES ? vload(source)
                                                         : vload_first(source, count);
}

WK_INLINE void write_some(stored *target, vec x, int64_t count) {
    if (__builtin_constant_p(count) && count == LANES)
        vwrite(target, x);
    else
        vwrite_first(target, x, count);
}

/** Prefetches the next lines, during a pass whose own data is in the cache already. */
WK_INLINE void prefetch_ahead(const stored *x, stored *y) {
    enum { AHEAD = 4096 }; // bytes, which may be past the tensor's end
    __builtin_prefetch((const void *)((uintptr_t)x + AHEAD));
    __builtin_prefetch((void *)((uintptr_t)y + AHEAD), 1);
}

/** Short lines go through each pass in groups, so that one need not wait for its own totals. */
WK_INLINE int64_t lines_in_group(const wk_lines_job *job) {
    return wk_imax(wk_imin(WK_LINE_BLOCK / job->length, MAX_IN_GROUP), 1);
}
