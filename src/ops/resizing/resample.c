#include "ops/resizing/resample.h"

#include "ops/nn/nn.h"

#include <wick/ops.h>

/** Whether an axis is left as it is. If a factor above 1 happens not to change the length, PyTorch
 *  still resamples with the nearest and the plain cubic filters. */
static bool is_kept(const wk_resizing *axis, wk_dtype dtype) {
    const bool is_plain_cubic = axis->filter == WK_CUBIC && !axis->antialias && dtype != WK_UINT8;
    const bool moves = axis->factor > 1 && (axis->filter <= WK_NEAREST_EXACT || is_plain_cubic);
    return axis->from == axis->to && !moves;
}

/** Passes NULL on. */
static wk_tensor *resample_along(wk_ctx *c, wk_tensor *images, int dim, const wk_resizing *axis) {
    wk_taps taps;
    return images && wk_find_taps(c, axis, &taps) ? wk_apply_taps(c, images, dim, taps) : NULL;
}

/** Whole rows are cheaper to gather than single elements. So the axes that shrink go first, from
 * the outermost, and then the others from the innermost. Bytes are rounded after each axis, and so
 * keep PyTorch's order. Returns the input if no axis changes. */
static wk_tensor *resample_in_turn(wk_ctx *c, wk_tensor *images, int first_dim,
                                   const wk_resizing *axes) {
    const wk_dtype dtype = images->dtype;
    const bool is_ordered = dtype == WK_UINT8 && axes->filter >= WK_LINEAR;
    const int count = images->ndim - 2;
    const size_t mark = c->scope_count;
    for (int turn = 0; turn < 2 * count; turn++) {
        const int a = turn < count ? turn : 2 * count - 1 - turn;
        const bool is_early = axes[a].to < axes[a].from && !is_ordered;
        if (is_early != (turn < count) || is_kept(&axes[a], dtype)) continue;
        images = wk_scope_drop_but(c, mark, resample_along(c, images, first_dim + a, &axes[a]));
    }
    return images;
}

/** Whether bilinear resizing skips some rows, and most of the pixels of the others. */
static bool is_sparse(const wk_tensor *self, const wk_resizing *axes) {
    if (self->ndim != 4 || self->dtype == WK_UINT8 || axes->filter != WK_LINEAR || axes->antialias)
        return false;
    const double height_share = 2 * (double)axes[0].to / (double)axes[0].from;
    const double width_share = 2 * (double)axes[1].to / (double)axes[1].from;
    return height_share < 1 && width_share < 0.125;
}

/** Gathers all the pixels that are read in one step, as [..., 2, height, 2, width, ...]. */
static wk_tensor *resample_sparsely(wk_ctx *c, wk_tensor *images, int first_dim,
                                    const wk_resizing *axes) {
    wk_taps taps[2];
    if (!wk_find_taps(c, &axes[0], &taps[0]) || !wk_find_taps(c, &axes[1], &taps[1])) return NULL;
    const wk_arg device = WK_DEVICE(wk_device_of(images)),
                 wide = WK_DTYPE(wk_compute_dtype(images->dtype));
    wk_tensor *rows = wk_view(c, taps[0].positions, WK_LIST(-1, axes[0].to, 1, 1));
    const wk_subscript pixels[] = {WK_ALL, WK_ALL, WK_BY(wk_to(c, rows, device)),
                                   WK_BY(wk_to(c, taps[1].positions, device))};
    images = wk_widened(c, wk_index(c, images, pixels + 2 - first_dim, (size_t)first_dim + 2));
    for (int a = 0; a < 2 && images; a++) {
        const int dim = first_dim + a;
        wk_tensor *weights = wk_to(c, wk_to(c, taps[a].weights, wide), device);
        for (int d = dim + 2; d < images->ndim; d++) weights = wk_unsqueeze(c, weights, -1);
        wk_tensor *first = wk_mul(c, wk_select(c, images, dim, 0), wk_select(c, weights, 0, 0));
        images = wk_addcmul_(c, first, wk_select(c, images, dim, 1), wk_select(c, weights, 0, 1));
    }
    return wk_contiguous(c, images);
}

wk_tensor *wk_resample(wk_ctx *c, wk_tensor *self, const wk_resizing *axes) {
    const bool is_channels_last = wk_format_to_keep(self) != WK_CONTIGUOUS_FORMAT;
    wk_tensor *input = is_channels_last ? wk_movedim(c, self, WK_LIST(1), WK_LIST(-1)) : self;
    if (!input) return NULL;
    wk_tensor *images = (is_sparse(self, axes) ? resample_sparsely : resample_in_turn)(
        c, input, is_channels_last ? 1 : 2, axes);
    if (images == input) images = wk_clone(c, images, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    images = wk_to_dtype(c, images, self->dtype);
    return is_channels_last ? wk_movedim(c, images, WK_LIST(-1), WK_LIST(1)) : images;
}
