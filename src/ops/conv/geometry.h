/** What convolution and pooling share. Both work on images [batch, channels, depth, height, width],
 *  of which an input with no batch, or with fewer spatial axes, is a view. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/conv.h"

/** One call's window and result. An axis that the call lacks has one tap, over a size of 1. */
typedef struct {
    int dims; // the spatial axes that the call has, which are the last: 1 to 3
    bool has_batch;
    wk_memory_format format; // of the result as images: row-major, or WK_CHANNELS_LAST_3D
    wk_window window;
    wk_shape out; // as images
} wk_geometry;

/** What a caller says of the window. Each may be NULL. */
typedef struct {
    const wk_ints *stride, *padding, *dilation;
    bool ceil_mode;
} wk_window_options;

/** Starts `geometry`, and returns the input as images. */
wk_tensor *wk_begin_geometry(wk_ctx *c, wk_geometry *geometry, int dims, wk_tensor *input);

/** Gives a new result the dtype, and the input's number of dimensions. Passes NULL on. */
wk_tensor *wk_from_images(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                          wk_dtype dtype);

/** A recorded view of an input or a weight as images. Passes NULL on. */
wk_tensor *wk_as_images(wk_ctx *c, wk_tensor *self, int dims);

/** Sets the last `dims` of a number for each spatial axis, or none if `given` is NULL. Each must be
 *  from `min` to INT32_MAX, so that positions cannot overflow. */
bool wk_read_axes(wk_ctx *c, int dims, const char *name, const wk_ints *given, int64_t min,
                  int64_t *by_axis);

/** Sets the window. `taps` has a number for each of the call's own axes, and so has `strides`,
 * which stands in for any that the options lack; NULL means 1. */
bool wk_read_window(wk_ctx *c, wk_geometry *geometry, const int64_t *taps, const int64_t *strides,
                    wk_window_options options);

/** Sets the output's spatial sizes, and checks its shape. */
bool wk_count_windows(wk_ctx *c, wk_geometry *geometry, const wk_tensor *images, bool ceil_mode);

/** All of the above for pooling: fills `geometry`, and returns the input as images. */
wk_tensor *wk_begin_pooling(wk_ctx *c, wk_geometry *geometry, int dims, wk_tensor *input,
                            wk_ints kernel_size, wk_window_options options);

/** The result of a pooling with `return_indices`: the values alone if `indices` is NULL. */
wk_arg wk_with_any_indices(wk_ctx *c, wk_tensor *values, wk_tensor *indices);

/** Whether one window covers each whole channel. Pooling is then a reduction, which is faster. */
bool wk_is_global(const wk_geometry *geometry, const wk_tensor *images);

/** Each whole channel's maximum and its place. NULL with no error if no kernel can find those. */
wk_tensor *wk_global_maxima(wk_ctx *c, wk_tensor *images, wk_tensor **indices);

/** The images dense in the result's format and a dtype; and a result of that kind, not filled. */
wk_tensor *wk_dense_images(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                           wk_dtype dtype);
wk_tensor *wk_new_images(wk_ctx *c, const wk_geometry *geometry, const wk_tensor *like,
                         wk_dtype dtype);

/** Whether the back end has this primitive for the images' dtype, once that is widened. */
bool wk_has_window_kernel(const wk_tensor *images, wk_primitive primitive);

/** Describes dense operands to the back end. They are in its order, and NULL where absent. */
void wk_pose_conv(wk_conv_problem *problem, wk_window_kind kind, const wk_window *window,
                  const wk_tensor *const *operands);
bool wk_run_conv(wk_ctx *c, wk_window_kind kind, const wk_window *window,
                 const wk_tensor *const *operands);

WK_INLINE const int64_t *wk_spatial_sizes(const wk_tensor *images) {
    return images->sizes + WK_FIRST_SPATIAL_DIM;
}
