/** What convolution, its transpose and their derivatives share. */
#pragma once

#include "ops/conv/geometry.h"

/** Starts `geometry`, with its window, after the checks that both kinds of convolution make.
 * Returns the input as images. */
wk_tensor *wk_begin_convolution(wk_ctx *c, wk_geometry *geometry, int dims, wk_tensor *input,
                                const wk_tensor *weight, const wk_tensor *bias,
                                wk_window_options options, int64_t groups);

/** Fails unless the bias is absent, or a vector of that length. */
bool wk_check_bias(wk_ctx *c, const wk_tensor *bias, int64_t outputs);

/** The padding that "same" puts at the start of an axis. If the total is odd, the end has one more.
 */
WK_INLINE int64_t wk_same_padding(const wk_window_axis *axis) {
    return (wk_window_extent(axis) - 1) / 2;
}

/** conv3d by a window's numbers, as a recorded call. Passes NULL on. */
wk_tensor *wk_convolve_images(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                              const wk_window *window, int64_t groups);

/** The transpose of a convolution whose input has those spatial sizes. The result is in the format
 *  of `images`, though perhaps with gaps. While autograd records, it calls public operators
 *  alone. Neither tensor is empty.
 *  Does nothing while an error is pending. */
wk_tensor *wk_convolve_transposed(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                                  const wk_window *window, int64_t groups, const int64_t *sizes);

/** How to do a transposed convolution whose window suits folding. */
typedef struct {
    const wk_window *window;
    /** From pixels [..., channels] to their row-major windows [..., taps x out channels]. It passes
     *  NULL on. */
    wk_tensor *(*multiply)(wk_ctx *c, const void *weights, wk_tensor *pixels);
    const void *weights;
    const wk_tensor *bias; // or NULL
    bool clamps;
    double low, high;
} wk_folding;

/** `out` is channels-last, and not empty. Does nothing while an error is pending. */
bool wk_multiply_and_fold(wk_ctx *c, const wk_folding *folding, wk_tensor *out, wk_tensor *images);

/** Whether a three-dimensional convolution is faster as two-dimensional ones; and that method. */
bool wk_suits_planes(const wk_geometry *geometry, const wk_tensor *images, const wk_tensor *weight);
bool wk_convolve_by_planes(wk_ctx *c, wk_tensor *out, wk_tensor *images, wk_tensor *weight,
                           wk_tensor *bias, const wk_window *window);
