/** Which positions along one axis each resized element is made of, and with what weights. */
#pragma once

#include "ops/ops.h"

typedef enum { WK_NEAREST, WK_NEAREST_EXACT, WK_AREA, WK_LINEAR, WK_CUBIC, WK_LANCZOS } wk_filter;

typedef struct {
    wk_filter filter;
    bool align_corners, antialias;
    int64_t from, to; // the lengths, both positive
    double factor;    // as the caller gave it, or 0 for the ratio of the lengths
} wk_resizing;

/** A wide filter's taps are summed in at most this many groups. Added one at a time, their rounding
 *  errors would pile up, and each would cost a call. */
enum { WK_MAX_TAP_GROUPS = 64 };

/** Tables on the CPU, of shape [taps, to]. */
typedef struct {
    wk_tensor *positions; // int64
    wk_tensor *weights;   // float64; NULL for the nearest
} wk_taps;

/** For any filter but WK_AREA. */
bool wk_find_taps(wk_ctx *c, const wk_resizing *axis, wk_taps *taps);

/** Makes the weights whole numbers, as PyTorch's are for bytes. Returns how many bits they were
 *  shifted by. */
int wk_fix_weights(const wk_taps *taps);

/** The weighted sums along one dimension: row-major, and in the compute dtype, or bytes for bytes.
 *  It uses the tables up. */
wk_tensor *wk_apply_taps(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps);
