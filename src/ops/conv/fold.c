/** A transposed convolution as a matrix product, which gives each pixel's whole window, and a
 *  kernel that adds the windows up. They take turns on parts that stay in the cache. */
#include "ops/conv/convolution.h"

#include <wick/ops.h>

enum {
    WINDOW_ELEMENTS = 1 << 19, // of a part,
    MIN_PIXELS = 512,          // unless so few pixels would not be worth reading the weights for
    MIN_BAND_OVERLAPS = 16,    // the rows that two bands share are multiplied twice
};

static void fold_part(wk_ctx *c, const wk_folding *f, wk_tensor *out, wk_tensor *images,
                      const wk_window *window) {
    wk_tensor *windows = f->multiply(c, f->weights, wk_movedim(c, images, WK_LIST(1), WK_LIST(-1)));
    const wk_tensor *operands[WK_CONV_OPERANDS] = {
        out, wk_movedim(c, windows, WK_LIST(-1), WK_LIST(1)), NULL, f->bias};
    if (!wk_ready(c)) return;
    wk_conv_problem problem;
    wk_pose_conv(&problem, WK_WINDOW_FOLD, window, operands);
    problem.has_epilogue = f->clamps;
    problem.low = f->low;
    problem.high = f->high;
    wk_run_problem(c, &problem.base);
}

/** Cuts one image along its outermost axis. */
static void fold_bands(wk_ctx *c, const wk_folding *f, wk_tensor *out, wk_tensor *image,
                       int64_t pixels) {
    int a = 0;
    while (a < WK_AXIS_W && wk_spatial_sizes(out)[a] == 1) a++;
    const wk_window_axis *axis = &f->window->axes[a];
    const int64_t length = wk_spatial_sizes(image)[a], out_length = wk_spatial_sizes(out)[a];
    const int64_t span = wk_window_extent(axis) - 1, stride = axis->stride;
    const int64_t rows = pixels / (wk_product(wk_spatial_sizes(image), WK_SPATIAL_AXES) / length);
    const int64_t step = wk_imax(rows, MIN_BAND_OVERLAPS * (span / stride) + 1) * stride;
    const size_t mark = c->scope_count;
    for (int64_t top = 0; top < out_length && wk_ready(c); top += step) {
        const int64_t height = wk_imin(step, out_length - top), start = top + axis->padding;
        const int64_t first = wk_imin(wk_divide_up(wk_imax(start - span, 0), stride), length - 1);
        const int64_t last = wk_imin(wk_imax((start + height - 1) / stride, first), length - 1);
        wk_window window = *f->window;
        window.axes[a].padding = start - first * stride;
        fold_part(c, f, wk_narrow(c, out, WK_FIRST_SPATIAL_DIM + a, top, height),
                  wk_narrow(c, image, WK_FIRST_SPATIAL_DIM + a, first, last + 1 - first), &window);
        wk_scope_drop(c, mark);
    }
}

bool wk_multiply_and_fold(wk_ctx *c, const wk_folding *f, wk_tensor *out, wk_tensor *images) {
    if (!wk_ready(c)) return false;
    const int64_t each = wk_product(wk_spatial_sizes(images), WK_SPATIAL_AXES);
    const int64_t pixels =
        wk_imax(WINDOW_ELEMENTS / (wk_tap_count(f->window) * out->sizes[1]), MIN_PIXELS);
    const int64_t step = wk_divide_up(pixels, each);
    const size_t mark = c->scope_count;
    for (int64_t n = 0; n < out->sizes[0] && wk_ready(c); n += step) {
        const int64_t count = wk_imin(step, out->sizes[0] - n);
        wk_tensor *part = wk_narrow(c, out, 0, n, count), *some = wk_narrow(c, images, 0, n, count);
        if (some && each > 2 * pixels)
            fold_bands(c, f, part, some, pixels);
        else
            fold_part(c, f, part, some, f->window);
        wk_scope_drop(c, mark);
    }
    return wk_ready(c);
}
