/** The methods of convolution and pooling. Each divides a job into work items by its shape alone.
 */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/stages.h"
#include "tensor/primitives/conv.h"

#include <stdatomic.h>

/** Strides count elements. Rows follow one another evenly from one plane of the depth to the next.
 */
typedef struct {
    void *data;
    int64_t channels, depth, height, width;
    int64_t image_stride, channel_stride, row_stride, column_stride;
} wk_images;

typedef struct {
    const wk_product_kernels *products;
    wk_window_kind kind;
    wk_window window;
    int64_t batch, groups, parts;
    bool is_channels_last, has_constant_weight;
    wk_images in, out;
    const void *weight, *bias;
    int64_t *indices;     // laid out as `out`
    const void *residual; // likewise
    bool has_epilogue;
    double low, high;

    void *packed, *shared; // the memory that the plan asked for

    void (*slide_row)(void *job, int64_t row, void *zeros); // if `slide` has found a stage
    int64_t ring_rows; // for that stage: unless it is 0, row y of the input is at y % ring_rows

    // Winograd's method has left NaN for some results. `im2col` then writes only to those.
    atomic_bool needs_repair;
} wk_conv_job;

/** The stages run in this order. Any may have no items. */
typedef struct {
    wk_stage pack_weights; // which writes `packed`, and is run only once for a constant weight
    wk_stage copy_input;   // which writes `shared`
    wk_stage compute;
    int64_t packed_elements, shared_elements;
} wk_conv_plan;

/** It reads no address of the job's. */
typedef wk_conv_plan (*wk_conv_method)(const wk_conv_job *job);

typedef struct {
    const wk_box_problem *problem;
    char *const *operands;
    bool has_dense_channels; // which all have the same boxes
} wk_box_job;

/** Each is indexed by dtype. */
struct wk_conv_kernels {
    /** Any kind of window, where an output channel has one input channel. If they are
     * channels-last, there are as many of one as of the other. */
    wk_conv_method depthwise[WK_DTYPE_END];

    /** Puts a faster stage in place of that method's last, if it has one for the job's window. The
     * job is a channels-last float32 convolution with finite weights. */
    void (*slide)(wk_conv_job *job, wk_stage *compute);

    wk_conv_method fold[WK_DTYPE_END], correlate[WK_DTYPE_END];
    void (*search_boxes[WK_DTYPE_END])(void *job, int64_t begin, int64_t end);

    /** Any convolution. It packs no weights. */
    wk_conv_method im2col[WK_DTYPE_END];

    /** Convolution of flat images by 3 x 3 adjacent taps, at every position, in one group. */
    wk_conv_method winograd[WK_DTYPE_END];

    /** Whether zeros among such taps would make it leave every result for repair. */
    bool (*is_masked[WK_DTYPE_END])(const wk_conv_job *job);

    // For the jobs of cpu/conv/packed_winograd.h.
    void (*pack_winograd)(void *packing, int64_t first_panel, int64_t end);
    void (*convolve_tiles)(void *job, int64_t item, void *scratch);
};

/** A task's job, if that has a `slide_row`; otherwise NULL. It has no addresses. */
const wk_conv_job *wk_cpu_sliding_job(const wk_task *task);

/** Gives a copy of a task's job the addresses of its operands and its packed constants. */
void wk_cpu_set_conv_operands(wk_conv_job *job, const wk_task *task, char *const *operands);

/** Of one channel of one image. */
WK_INLINE int64_t wk_rows_in(const wk_images *images) { return images->depth * images->height; }
WK_INLINE int64_t wk_pixels_in(const wk_images *images) {
    return wk_rows_in(images) * images->width;
}
