/** What convolution and pooling share. Both work on images [batch, channels, height, width], of
 *  which an input with no batch or one dimension to slide along is a special case. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/windows.h"

/** One call's geometry. With one dimension, the window has a single tap down a height of 1. */
typedef struct {
    int dims; // that the window slides along: 1 or 2
    bool has_batch;
    wk_memory_format format; // of the result
    wk_window window;
    wk_shape out; // as images
} wk_sliding;

/** What a caller says of the window. Each may be NULL. */
typedef struct {
    const wk_ints *stride, *padding, *dilation;
    bool ceil_mode;
} wk_window_options;

/** Starts `sliding`, and returns the input as images. */
wk_tensor *wk_begin_sliding(wk_ctx *c, wk_sliding *sliding, int dims, wk_tensor *input);

/** Gives a new result the dtype, and the input's number of dimensions. Passes NULL on. */
wk_tensor *wk_end_sliding(wk_ctx *c, const wk_sliding *sliding, wk_tensor *images, wk_dtype dtype);

/** Whether the strides of a tensor suggest that, as PyTorch judges it. */
bool wk_looks_channels_last(const wk_tensor *self);

/** Sets pair[0] for down and pair[1] for across, or only that with one dimension. Leaves them if
 *  `given` is NULL. Each must be from `least` to INT32_MAX, so that positions cannot overflow. */
bool wk_read_pair(wk_ctx *c, int dims, const char *name, const wk_ints *given, int64_t least,
                  int64_t *pair);

/** Sets the window, from a pair of taps and a pair of strides for a caller that gave none. */
bool wk_read_window(wk_ctx *c, wk_sliding *sliding, const int64_t *taps,
                    const int64_t *usual_strides, wk_window_options options);

/** Sets the output's height and width, and checks its shape. */
bool wk_count_windows(wk_ctx *c, wk_sliding *sliding, const wk_tensor *images, bool ceil_mode);

/** All of the above for pooling: fills `sliding`, and returns the input as images. */
wk_tensor *wk_begin_pooling(wk_ctx *c, wk_sliding *sliding, int dims, wk_tensor *input,
                            wk_ints kernel_size, wk_window_options options);

/** If so, pooling is a reduction, which is faster and sums more accurately. */
bool wk_takes_whole_planes(const wk_sliding *sliding, const wk_tensor *images);

/** The images dense in the result's format and a dtype; and a result of that kind, not filled. */
wk_tensor *wk_dense_images(wk_ctx *c, const wk_sliding *sliding, wk_tensor *images, wk_dtype dtype);
wk_tensor *wk_new_images(wk_ctx *c, const wk_sliding *sliding, const wk_tensor *like,
                         wk_dtype dtype);

/** The back end's kernels, if they take this dtype; otherwise a table of NULLs. */
const struct wk_windows_primitives *wk_window_kernels(const wk_tensor *images);

/** A recorded view with a batch and a height. Passes NULL on. */
wk_tensor *wk_as_images(wk_ctx *c, wk_tensor *self, int dims);

/** Fails unless the weight, and the bias if there is one, are of the input's dtype. */
bool wk_check_convolution_dtypes(wk_ctx *c, const wk_tensor *input, const wk_tensor *weight,
                                 const wk_tensor *bias);

/** Fails unless a weight has two dimensions, and then `dims` with a valid number of taps. */
bool wk_check_taps(wk_ctx *c, int dims, const wk_tensor *weight);

/** The transpose of a convolution of images of that height and width, in the format of the images
 *  that it is given, though perhaps with gaps. It calls public operators alone. Neither tensor is
 *  empty. Does nothing while an error is pending. */
wk_tensor *wk_convolve_transposed(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                                  const wk_window *window, int64_t groups, int64_t height,
                                  int64_t width);

/** What avg_pool divides the sum of each window by. It broadcasts to the output. */
wk_tensor *wk_window_divisors(wk_ctx *c, const wk_sliding *sliding, const wk_tensor *images,
                              bool count_include_pad, const int64_t *divisor_override);

/** Window `i` of the `count` that adaptive pooling lays over `length` elements. */
WK_INLINE wk_span wk_adaptive_window(int64_t length, int64_t count, int64_t i) {
    const int64_t whole = length / count, rest = length % count;
    return (wk_span){i * whole + i * rest / count,
                     (i + 1) * whole + wk_divide_up((i + 1) * rest, count)};
}

// The composites, for back ends and dtypes that have no kernel. They take what the primitives do,
// in any strides and dtype, and need no more memory than the input and output have.

bool wk_convolve_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                         wk_tensor *bias, const wk_window *window);
bool wk_greatest_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *indices, wk_tensor *input,
                         const wk_window *window);
bool wk_sum_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, const wk_window *window);

/** The reverse of that: adds each output to the elements of its window in `input`. */
bool wk_spread_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, const wk_window *window);

/** Sets each weight to the sum of the products of the outputs and the inputs that it joins. */
bool wk_correlate_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                          const wk_window *window);

/** Moves partial sums into their totals. What rounding leaves out stays in `part`, as in Kahan's
 *  summation, so that the error of a long sum does not grow with its length. */
void wk_carry(wk_ctx *c, wk_tensor *total, wk_tensor *part);
