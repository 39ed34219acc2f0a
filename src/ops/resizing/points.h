/** The taps with which grid_sample reads images, for its composite and its derivative. */
#pragma once

#include "ops/nn/nn.h"
#include "tensor/primitives/layers.h"

enum { WK_MAX_AXIS_TAPS = 4 };

/** Each tensor is [batch, 1, points]. */
typedef struct {
    wk_tensor *offset; // in a flattened channel
    wk_tensor *is_inside;
    wk_tensor *weight, *slope; // the second is the derivative for the point's coordinate
} wk_axis_tap;

typedef struct {
    int dims, axis_taps, count;
    wk_axis_tap axes[3][WK_MAX_AXIS_TAPS];
} wk_point_taps;

void wk_find_point_taps(wk_ctx *c, wk_point_taps *taps, const wk_tensor *images, wk_tensor *points,
                        wk_sample_mode mode, wk_sample_padding padding, bool align_corners);

/** One of the `count` combinations of a tap on each axis. If `sloping_axis` is not -1, that axis
 *  gives its slope in place of its weight. The offset is expanded to the channels. */
wk_axis_tap wk_point_tap(wk_ctx *c, const wk_point_taps *taps, int number, int sloping_axis,
                         int64_t channels);

/** The pixels at a tap, from images with flattened channels. */
wk_tensor *wk_read_tap(wk_ctx *c, wk_tensor *planes, const wk_axis_tap *tap);
