/** Three-dimensional convolution as two-dimensional ones, which Winograd's method speeds up. The
 *  planes under a window's depth are stacked as channels. */
#include "ops/conv/convolution.h"

#include <wick/ops.h>

enum {
    MIN_CHANNELS = 16, // with fewer channels or pixels, the copies outweigh the gain
    MIN_PIXELS = 256,
    STACKED_ELEMENTS = 1 << 20, // at a time, unless one window has more
};

bool wk_suits_planes(const wk_geometry *geometry, const wk_tensor *images,
                     const wk_tensor *weight) {
    const wk_window_axis *axes = geometry->window.axes, *depth = &axes[WK_AXIS_D];
    bool suits = depth->taps > 1 && depth->dilation == 1 && depth->padding < depth->taps &&
                 geometry->format != WK_CHANNELS_LAST_3D && weight->sizes[1] == images->sizes[1] &&
                 wk_imin(weight->sizes[0], weight->sizes[1]) >= MIN_CHANNELS &&
                 wk_product(geometry->out.sizes + 3, 2) >= MIN_PIXELS;
    for (int i = WK_AXIS_H; i <= WK_AXIS_W; i++)
        suits &= axes[i].taps == 3 && axes[i].stride == 1 && axes[i].dilation == 1;
    return suits;
}

bool wk_convolve_by_planes(wk_ctx *c, wk_tensor *out, wk_tensor *images, wk_tensor *weight,
                           wk_tensor *bias, const wk_window *window) {
    const wk_window_axis *axes = window->axes, *depth = &axes[WK_AXIS_D];
    const int64_t length = images->sizes[2], planes = out->sizes[2];
    const int64_t plane = images->sizes[1] * wk_product(images->sizes + 3, 2);
    const int64_t most = wk_imax(STACKED_ELEMENTS / plane / depth->taps, 1);
    weight = wk_contiguous(c, wk_transpose(c, weight, 1, 2));
    const size_t mark = c->scope_count;
    for (int64_t image = 0; image < images->sizes[0]; image++) {
        for (int64_t done = 0, count; done < planes && wk_ready(c); done += count) {
            // A window that reaches the padding goes alone, and leaves those taps out.
            const int64_t start = done * depth->stride - depth->padding, first = wk_imax(start, 0);
            const int64_t taps = wk_imin(start + depth->taps, length) - first;
            count = taps < depth->taps ? 1 : (length - taps - start) / depth->stride + 1;
            count = wk_imin(count, wk_imin(most, planes - done));

            wk_tensor *stacks = wk_narrow(c, wk_select(c, images, 0, image), 1, first,
                                          (count - 1) * depth->stride + taps);
            stacks =
                wk_permute(c, wk_unfold(c, stacks, 1, taps, depth->stride), WK_LIST(1, 4, 0, 2, 3));
            const wk_arg channels[] = {WK_START_DIM(1), WK_END_DIM(2), WK_END};
            wk_tensor *own =
                (wk_flatten)(c, wk_narrow(c, weight, 1, first - start, taps), channels);
            wk_tensor *results =
                wk_conv2d(c, (wk_flatten)(c, stacks, channels), own, WK_BIAS(bias),
                          WK_PADDING(axes[WK_AXIS_H].padding, axes[WK_AXIS_W].padding));
            wk_copy_(c, wk_narrow(c, wk_select(c, out, 0, image), 1, done, count),
                     wk_transpose(c, results, 0, 1));
            wk_scope_drop(c, mark);
        }
    }
    return wk_ready(c);
}
