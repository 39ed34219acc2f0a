#include "ops/conv/geometry.h"

#include <wick/ops.h>

wk_tensor *wk_begin_geometry(wk_ctx *c, wk_geometry *geometry, int dims, wk_tensor *input) {
    if (input->ndim != dims + 1 && input->ndim != dims + 2)
        return wk_fail(c, WK_ESHAPE,
                       "the input must have %d dimensions, or %d with a batch, not shape %s",
                       dims + 1, dims + 2, wk_shape_text(input).chars);
    geometry->dims = dims;
    geometry->has_batch = input->ndim == dims + 2;
    geometry->format = geometry->has_batch && wk_looks_channels_last(input) ? WK_CHANNELS_LAST_3D
                                                                            : WK_CONTIGUOUS_FORMAT;
    wk_tensor *images = input->ndim == WK_IMAGE_DIMS ? input : wk_tensor_alias(c, input);
    if (!images) return NULL;
    if (!geometry->has_batch) wk_insert_dim(images, 0, 1, 0);
    while (images->ndim < WK_IMAGE_DIMS)
        wk_insert_dim(images, WK_FIRST_SPATIAL_DIM, 1,
                      wk_stride_before(images, WK_FIRST_SPATIAL_DIM));
    geometry->out = wk_shape_of(images);
    return images;
}

wk_tensor *wk_from_images(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                          wk_dtype dtype) {
    if (images && images->dtype != dtype) images = wk_dense_images(c, geometry, images, dtype);
    if (!images) return NULL;
    for (int d = geometry->dims; d < WK_SPATIAL_AXES; d++)
        wk_remove_dim(images, WK_FIRST_SPATIAL_DIM);
    if (!geometry->has_batch) wk_remove_dim(images, 0);
    return images;
}

wk_tensor *wk_as_images(wk_ctx *c, wk_tensor *self, int dims) {
    if (self && self->ndim == dims + 1) self = wk_unsqueeze(c, self, 0);
    for (int d = dims; d < WK_SPATIAL_AXES; d++) self = wk_unsqueeze(c, self, WK_FIRST_SPATIAL_DIM);
    return self;
}

bool wk_read_axes(wk_ctx *c, int dims, const char *name, const wk_ints *given, int64_t min,
                  int64_t *by_axis) {
    static const char *const others[] = {"", "", " or two", " or three"};
    if (!given) return true;
    if (given->count != 1 && given->count != (size_t)dims)
        return wk_fail(c, WK_EVALUE, "%s must be one number%s, not %s", name, others[dims],
                       wk_ints_text(given->items, given->count).chars);
    for (int d = 0; d < dims; d++) {
        const int64_t value = given->items[given->count == 1 ? 0 : d];
        if (value < min || value > INT32_MAX)
            return wk_fail(c, WK_EVALUE, "%s must be from %" PRId64 " to %d, not %" PRId64, name,
                           min, INT32_MAX, value);
        by_axis[WK_SPATIAL_AXES - dims + d] = value;
    }
    return true;
}

bool wk_read_window(wk_ctx *c, wk_geometry *geometry, const int64_t *taps, const int64_t *strides,
                    wk_window_options options) {
    const int dims = geometry->dims, first = WK_SPATIAL_AXES - dims;
    int64_t stride[] = {1, 1, 1}, padding[] = {0, 0, 0}, dilation[] = {1, 1, 1};
    for (int d = 0; strides && d < dims; d++) stride[first + d] = strides[d];
    if (!wk_read_axes(c, dims, "stride", options.stride, 1, stride) ||
        !wk_read_axes(c, dims, "padding", options.padding, 0, padding) ||
        !wk_read_axes(c, dims, "dilation", options.dilation, 1, dilation))
        return false;
    for (int a = 0; a < WK_SPATIAL_AXES; a++)
        geometry->window.axes[a] =
            (wk_window_axis){a < first ? 1 : taps[a - first], stride[a], padding[a], dilation[a]};
    return true;
}

static bool count_along(wk_ctx *c, const wk_window_axis *axis, int64_t length, bool ceil_mode,
                        int64_t *count) {
    if (length > INT64_MAX / 4)
        return wk_fail(c, WK_ESHAPE, "cannot slide along %" PRId64 " elements", length);
    const int64_t extent = wk_window_extent(axis), padded = length + 2 * axis->padding;
    const int64_t room = padded - extent + (ceil_mode ? axis->stride - 1 : 0);
    if (room < 0)
        return wk_fail(c, WK_ESHAPE,
                       "a window that spans %" PRId64 " elements does not fit in %" PRId64
                       ", padding included",
                       extent, padded);
    *count = room / axis->stride + 1;
    if (ceil_mode && wk_position_of(axis, *count - 1, 0) >= length) --*count;
    return true;
}

bool wk_count_windows(wk_ctx *c, wk_geometry *geometry, const wk_tensor *images, bool ceil_mode) {
    wk_shape out = geometry->out;
    for (int a = WK_SPATIAL_AXES - geometry->dims; a < WK_SPATIAL_AXES; a++)
        if (!count_along(c, &geometry->window.axes[a], wk_spatial_sizes(images)[a], ceil_mode,
                         &out.sizes[WK_FIRST_SPATIAL_DIM + a]))
            return false;
    return wk_shape_from(c, &geometry->out, out.sizes, WK_IMAGE_DIMS);
}

static bool check_padding(wk_ctx *c, const wk_window *window) {
    for (const wk_window_axis *axis = window->axes; axis < window->axes + WK_SPATIAL_AXES; axis++)
        if (axis->padding > axis->taps / 2)
            return wk_fail(c, WK_EVALUE,
                           "a padding of %" PRId64
                           " is more than half the kernel's size of %" PRId64,
                           axis->padding, axis->taps);
    return true;
}

wk_tensor *wk_begin_pooling(wk_ctx *c, wk_geometry *geometry, int dims, wk_tensor *input,
                            wk_ints kernel_size, wk_window_options options) {
    wk_tensor *images = wk_begin_geometry(c, geometry, dims, input);
    if (!images) return NULL;
    if (!wk_product(images->sizes + 1, WK_IMAGE_DIMS - 1))
        return wk_fail(c, WK_ESHAPE, "shape %s is empty, which only a batch may be",
                       wk_shape_text(input).chars);
    int64_t taps[] = {1, 1, 1};
    const int64_t *own_taps = taps + WK_SPATIAL_AXES - dims;
    if (options.stride && !options.stride->count) options.stride = NULL;
    if (!wk_read_axes(c, dims, "kernel_size", &kernel_size, 1, taps)) return NULL;
    if ((double)taps[0] * (double)taps[1] * (double)taps[2] > 0x1p62)
        return wk_fail(c, WK_EVALUE, "a kernel_size of %s has too many elements",
                       wk_ints_text(own_taps, (size_t)dims).chars);
    const bool is_valid = wk_read_window(c, geometry, own_taps, own_taps, options) &&
                          check_padding(c, &geometry->window) &&
                          wk_count_windows(c, geometry, images, options.ceil_mode);
    return is_valid ? images : NULL;
}

bool wk_is_global(const wk_geometry *geometry, const wk_tensor *images) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &geometry->window.axes[a];
        if (geometry->out.sizes[WK_FIRST_SPATIAL_DIM + a] != 1 || axis->dilation != 1 ||
            axis->taps - axis->padding < wk_spatial_sizes(images)[a])
            return false;
    }
    return true;
}

wk_tensor *wk_dense_images(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                           wk_dtype dtype) {
    return wk_op_to(c, images, WK_NO_DEVICE, dtype, false, false, geometry->format);
}

wk_tensor *wk_new_images(wk_ctx *c, const wk_geometry *geometry, const wk_tensor *like,
                         wk_dtype dtype) {
    return wk_new_in_format(c, &geometry->out, wk_backend_of(like), dtype, geometry->format);
}

bool wk_has_window_kernel(const wk_tensor *images, wk_primitive primitive) {
    return wk_category_of(images->dtype) == WK_FLOATING && wk_has_primitive(images, primitive);
}

void wk_pose_conv(wk_conv_problem *problem, wk_window_kind kind, const wk_window *window,
                  const wk_tensor *const *operands) {
    const wk_tensor *out = operands[WK_CONV_OUT], *input = operands[WK_CONV_INPUT];
    const bool convolves = kind == WK_WINDOW_CONVOLVE;
    wk_problem_init(&problem->base, convolves ? WK_PRIMITIVE_CONVOLVE : WK_PRIMITIVE_POOL, operands,
                    WK_CONV_OPERANDS);
    problem->kind = kind;
    problem->has_epilogue = false;
    problem->packed = NULL;
    problem->window = *window;
    for (int d = 0; d < WK_IMAGE_DIMS; d++) {
        problem->input_sizes[d] = input->sizes[d];
        problem->out_sizes[d] = out->sizes[d];
    }
    problem->groups = input->sizes[1] / (convolves ? operands[WK_CONV_WEIGHT]->sizes[1] : 1);
    problem->is_channels_last = !wk_is_row_major(input) || !wk_is_row_major(out);
}

bool wk_run_conv(wk_ctx *c, wk_window_kind kind, const wk_window *window,
                 const wk_tensor *const *operands) {
    wk_conv_problem problem;
    wk_pose_conv(&problem, kind, window, operands);
    return wk_run_problem(c, &problem.base);
}
