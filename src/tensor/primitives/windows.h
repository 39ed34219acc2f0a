/** Windows that slide over images. A back end may leave any of these NULL: each has a composite.
 *
 *  Every tensor has elements, and all but the indices are float32 or all are float64. Images are
 *  [batch, channels, height, width]; those of one call are all row-major or all channels-last. */
#pragma once

#include "tensor/tensor.h"

/** Tap t of output o reads position o stride + t dilation - padding. How far the padding goes at
 *  the other end follows from the number of outputs. */
typedef struct {
    int64_t taps, stride, padding, dilation;
} wk_sweep;

typedef struct {
    wk_sweep down, across;
} wk_window;

struct wk_windows_primitives {
    /** The weight is row-major, [out channels, channels / groups, taps down, taps across]. The bias
     *  is dense, or NULL. Taps in the padding are left out, even if their weights are not finite.
     */
    bool (*convolve)(wk_ctx *c, wk_tensor *out, const wk_tensor *input, const wk_tensor *weight,
                     const wk_tensor *bias, const wk_window *window);

    /** The greatest element of each window, and unless `indices` is NULL its place in a plane of at
     *  most INT32_MAX elements: that of the first greatest, the last NaN, or -1 if there is none.
     */
    bool (*greatest)(wk_ctx *c, wk_tensor *out, wk_tensor *indices, const wk_tensor *input,
                     const wk_window *window);

    bool (*sum)(wk_ctx *c, wk_tensor *out, const wk_tensor *input, const wk_window *window);
};

/** From `begin` to end - 1; never backwards. */
typedef struct {
    int64_t begin, end;
} wk_span;

/** The i below `count` for which start + i step is from 0 to length - 1. */
WK_INLINE wk_span wk_steps_inside(int64_t start, int64_t step, int64_t count, int64_t length) {
    wk_span inside = {0, count};
    if (start + (count - 1) * step >= length) {
        int64_t room = wk_imax(length - start, 0);
        inside.end = step == 1 ? room : wk_divide_up(room, step);
    }
    if (start < 0)
        inside.begin = wk_imin(step == 1 ? -start : wk_divide_up(-start, step), inside.end);
    return inside;
}

WK_INLINE int64_t wk_position_of(const wk_sweep *sweep, int64_t output, int64_t tap) {
    return output * sweep->stride + tap * sweep->dilation - sweep->padding;
}

/** The taps of one output that meet an input of this length. */
WK_INLINE wk_span wk_taps_inside(const wk_sweep *sweep, int64_t output, int64_t length) {
    return wk_steps_inside(wk_position_of(sweep, output, 0), sweep->dilation, sweep->taps, length);
}
