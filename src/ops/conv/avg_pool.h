/** What average pooling shares with its derivatives. */
#pragma once

#include "ops/conv/geometry.h"

/** What avg_pool divides the sum of each window by. It broadcasts to the output. */
wk_tensor *wk_window_divisors(wk_ctx *c, const wk_geometry *geometry, const wk_tensor *images,
                              bool count_include_pad, const int64_t *divisor_override);
