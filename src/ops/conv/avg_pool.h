/** What average pooling shares with its derivatives. */
#pragma once

#include "ops/conv/geometry.h"

/** What avg_pool divides the sum of each window by. It broadcasts to the output. */
wk_tensor *wk_window_divisors(wk_ctx *c, const wk_geometry *geometry, const wk_tensor *images,
                              bool count_include_pad, const int64_t *divisor_override);

/** Window `i` of the `count` that adaptive pooling lays over `length` elements. */
WK_INLINE wk_span wk_adaptive_window(int64_t length, int64_t count, int64_t i) {
    const int64_t whole = length / count, rest = length % count;
    return (wk_span){i * whole + i * rest / count,
                     (i + 1) * whole + wk_divide_up((i + 1) * rest, count)};
}
