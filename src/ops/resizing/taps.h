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

/** The most taps that a table for `length` results should have, beside the tensor that it serves.
 *  Each entry takes several times an element's memory. */
WK_INLINE int64_t wk_most_taps_for(const wk_tensor *images, int64_t length) {
    enum { SMALL_TABLE = 1 << 15, ELEMENTS_FOR_AN_ENTRY = 8 };
    const int64_t entries = wk_imax(SMALL_TABLE, wk_tensor_numel(images) / ELEMENTS_FOR_AN_ENTRY);
    return wk_is_on_host(images) ? wk_imin(entries / length, WK_MAX_TAP_GROUPS) : 0;
}

/** The taps of adaptive pooling's windows, with weights of 1. Returns the windows' lengths, to be
 *  broadcast along that dimension. NULL with no error if the table would be too large. */
wk_tensor *wk_find_window_taps(wk_ctx *c, const wk_tensor *images, int dim, int64_t from,
                               int64_t to, wk_taps *taps);

/** The tables of the transposed map, from the results to `length` positions. In both, a position of
 *  -1 stands for no tap. `span` gets the most results that lie from a position's first to its last.
 *  False, perhaps with no error, if any position would have more than `most` taps. */
bool wk_transpose_taps(wk_ctx *c, wk_taps taps, int64_t length, int64_t most, wk_taps *transposed,
                       int64_t *span);

/** Makes the weights whole numbers, as PyTorch's are for bytes. Returns how many bits they were
 *  shifted by. */
int wk_fix_weights(const wk_taps *taps);

/** The weighted sums along one dimension: row-major, and in the compute dtype, or bytes for bytes.
 *  With no weights it only gathers. It uses the tables up. */
wk_tensor *wk_apply_taps(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps);

/** Those sums of floats, where a position of -1 ends a result's taps; and their transpose, which
 *  gives the dimension that length. Each is NULL with no error if the kernel cannot do it, or
 *  autograd would have to record it. */
wk_tensor *wk_sum_by_kernel(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps);
wk_tensor *wk_spread_by_kernel(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps, int64_t length);
