/** The methods of convolution and pooling. Each divides a job into tasks by its shape alone. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/stages.h"
#include "tensor/primitives/windows.h"

#include <stdatomic.h>

/** Strides count elements. */
typedef struct {
    void *data;
    int64_t channels, height, width;
    int64_t image_stride, channel_stride, row_stride, column_stride;
} wk_images;

/** What a window makes of its elements. */
typedef enum { WK_WEIGHTED_SUM, WK_PLAIN_SUM, WK_GREATEST, WK_GREATEST_AND_INDEX } wk_window_fold;

typedef struct {
    const wk_product_kernels *products;
    wk_window_fold fold;
    wk_window window;
    int64_t batch, groups;
    bool is_channels_last;
    wk_images in, out;
    const void *weight, *bias;
    int64_t *indices; // laid out as `out`

    void *shared; // the memory that the plan asked for

    // Winograd's method has left NaN for some results. `panels` then writes only to those.
    atomic_bool needs_repair;
} wk_window_job;

typedef struct {
    wk_stage stages[WK_MAX_STAGES];
    int64_t shared_elements; // which the stages pass on to one another
} wk_window_plan;

typedef wk_window_plan (*wk_window_method)(const wk_window_job *job);

/** Each is indexed by dtype. */
struct wk_windows_kernels {
    /** Any fold, where an output channel has one input channel. If they are channels-last, there
     *  are as many of one as of the other. */
    wk_window_method by_channel[WK_DTYPE_END];

    /** Any convolution. */
    wk_window_method panels[WK_DTYPE_END];

    /** Convolution by 3 x 3 adjacent taps, at every position, in one group. */
    wk_window_method winograd[WK_DTYPE_END];

    /** Whether zeros among such taps would make it leave every result for repair. */
    bool (*is_masked[WK_DTYPE_END])(const wk_window_job *job);
};

WK_INLINE int64_t wk_tap_count(const wk_window *window) {
    return window->down.taps * window->across.taps;
}
