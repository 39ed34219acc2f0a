#pragma once

#include "ops/resizing/taps.h"

enum { WK_MAX_RESIZED_AXES = 3 };

/** Resizes the dimensions that follow [batch, channels], by recorded operators.
 *  The result is new, and dense in the input's format. */
wk_tensor *wk_resample(wk_ctx *c, wk_tensor *self, const wk_resizing *axes);

/** `interpolate`, which here may get both a size and factors. A factor of 0 is the sizes' ratio. */
wk_tensor *wk_resize_images(wk_ctx *c, wk_tensor *self, const wk_ints *size,
                            const wk_floats *factors, const char *mode, const bool *align_corners,
                            bool recomputes, bool antialias);
