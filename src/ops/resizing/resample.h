#pragma once

#include "ops/resizing/taps.h"

enum { WK_MAX_RESIZED_AXES = 3 };

/** Resizes the dimensions that follow [batch, channels], by recorded operators.
 *  The result is new, and dense in the input's format. */
wk_tensor *wk_resample(wk_ctx *c, wk_tensor *self, const wk_resizing *axes);
