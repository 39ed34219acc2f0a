/** Convolution and pooling: windows that slide over images.
 *
 *  Images are [batch, channels, depth, height, width]. A call with fewer spatial axes has sizes of
 * 1 for the first ones. Every operand has elements, and all but the indices are float32 or all are
 *  float64. The images of one problem are all row-major or all channels-last. */
#pragma once

#include "tensor/task.h"

enum { WK_AXIS_D, WK_AXIS_H, WK_AXIS_W, WK_SPATIAL_AXES };
enum { WK_FIRST_SPATIAL_DIM = 2, WK_IMAGE_DIMS = WK_FIRST_SPATIAL_DIM + WK_SPATIAL_AXES };

/** Tap t of output o reads position o stride + t dilation - padding. The padding at the other end
 *  follows from the number of outputs. */
typedef struct {
    int64_t taps, stride, padding, dilation;
} wk_window_axis;

typedef struct {
    wk_window_axis axes[WK_SPATIAL_AXES];
} wk_window;

/** What a window makes of its elements. Taps in the padding are left out, even if their weights are
 *  not finite. */
typedef enum {
    WK_WINDOW_CONVOLVE,
    WK_WINDOW_SUM,
    WK_WINDOW_MAX,

    // With its place in a channel of at most INT32_MAX elements: that of the first maximum, of the
    // last NaN, or -1 if the window holds only padding.
    WK_WINDOW_MAX_AND_INDEX,

    // The other way round, and channels-last: each input pixel is a window of [taps, out channels],
    // which is added to the output. It may have a bias, and an epilogue with no residual.
    WK_WINDOW_FOLD,

    // The gradient of a convolution's weight, in `parts` that are to be added up. The gradient of
    // the result takes the weight's place, and has the `out_sizes`. The output is row-major [parts,
    // taps, channels / groups, out channels].
    WK_WINDOW_CORRELATE,
} wk_window_kind;

/** For each row of taps, that holds the input of so many columns, unless they span more. */
enum { WK_CORRELATED_COLUMNS = 256, WK_CORRELATED_SPAN = 4096 };

/** A convolution's weight is row-major, [out channels, channels / groups, taps of each axis]. Its
 *  bias is dense, or absent. The indices are int64, and laid out as the output. */
enum {
    WK_CONV_OUT,
    WK_CONV_INPUT,
    WK_CONV_WEIGHT,
    WK_CONV_BIAS,
    WK_CONV_INDICES,
    WK_CONV_OPERANDS,
    WK_CONV_RESIDUAL = WK_CONV_INDICES, // of a convolution; see `has_epilogue`
};

/** Of WK_PRIMITIVE_CONVOLVE and WK_PRIMITIVE_POOL. */
typedef struct {
    wk_problem base;
    wk_window_kind kind;
    wk_window window;
    int64_t input_sizes[WK_IMAGE_DIMS], out_sizes[WK_IMAGE_DIMS];
    int64_t groups; // for pooling, one for each channel
    int64_t parts;
    bool is_channels_last;

    // Only for a channels-last convolution. With an epilogue, each result gets the residual added,
    // if there is one, and is then clamped. The residual is laid out as the output.
    bool has_epilogue;
    double low, high;
    wk_tensor *packed; // what a task of these constant, finite weights has packed before, or NULL
} wk_conv_problem;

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

WK_INLINE int64_t wk_position_of(const wk_window_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->padding;
}

/** The taps of one output that meet an input of this length. */
WK_INLINE wk_span wk_taps_inside(const wk_window_axis *axis, int64_t output, int64_t length) {
    return wk_steps_inside(wk_position_of(axis, output, 0), axis->dilation, axis->taps, length);
}

/** The positions from a window's first tap to its last. */
WK_INLINE int64_t wk_window_extent(const wk_window_axis *axis) {
    return (axis->taps - 1) * axis->dilation + 1;
}

WK_INLINE int64_t wk_tap_count(const wk_window *window) {
    return window->axes[WK_AXIS_D].taps * window->axes[WK_AXIS_H].taps *
           window->axes[WK_AXIS_W].taps;
}

/** Whether a transposed convolution is best done as one matrix product and a WK_WINDOW_FOLD. That
 *  takes memory for each window, and adds them with no compensation. */
WK_INLINE bool wk_suits_folding(const wk_window *window) {
    enum { MAX_OVERLAP = 16, MAX_TERMS = 128 };
    double overlap = 1, terms = 1;
    for (const wk_window_axis *axis = window->axes; axis < window->axes + WK_SPATIAL_AXES; axis++) {
        overlap *= (double)axis->taps / (double)axis->stride;
        terms *= (double)wk_divide_up(axis->taps, axis->dilation > 1 ? 1 : axis->stride);
    }
    return overlap <= MAX_OVERLAP && terms <= MAX_TERMS;
}

/** And every window meets the input, as Winograd's method needs. */
WK_INLINE bool wk_has_three_adjacent_taps(const wk_window_axis *axis) {
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1 && axis->padding <= 2;
}

/** Window `i` of the `count` that adaptive pooling lays over `length` elements. */
WK_INLINE wk_span wk_adaptive_window(int64_t length, int64_t count, int64_t i) {
    const int64_t whole = length / count, rest = length % count;
    return (wk_span){i * whole + i * rest / count,
                     (i + 1) * whole + wk_divide_up((i + 1) * rest, count)};
}

/** Finds the place in its channel of each box's first maximum, or last NaN. The places are int64,
 *  and row-major [batch, channels, counts...]. An axis has adaptive pooling's boxes, unless it has
 *  row-major int64 starts [batch x channels, count]. A channel has at most INT32_MAX elements. */
enum {
    WK_BOX_PLACES,
    WK_BOX_INPUT,
    WK_BOX_STARTS,
    WK_BOX_OPERANDS = WK_BOX_STARTS + WK_SPATIAL_AXES
};

typedef struct {
    wk_problem base;
    int64_t input_sizes[WK_IMAGE_DIMS], input_strides[WK_IMAGE_DIMS];
    int64_t counts[WK_SPATIAL_AXES];
    int64_t taps[WK_SPATIAL_AXES]; // of the boxes of an axis that has starts
} wk_box_problem;
