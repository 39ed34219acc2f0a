/** Max pooling over windows at uneven steps, adaptive or fractional; and unpooling. */
#include "ops/calls.h"
#include "ops/conv/geometry.h"

#include <wick/ops.h>

/** Checks the shape, and reads a number for each of the last `dims` axes into `numbers`. */
static bool read_sizes(wk_ctx *c, int dims, const wk_tensor *self, const char *name,
                       const wk_ints *given, int64_t min, int64_t *numbers) {
    if (self->ndim != dims + 1 && self->ndim != dims + 2)
        return wk_fail(c, WK_ESHAPE, "needs %d or %d dimensions, not shape %s", dims + 1, dims + 2,
                       wk_shape_text(self).chars);
    int64_t by_axis[WK_SPATIAL_AXES];
    wk_assume(dims >= 1 && dims <= WK_SPATIAL_AXES);
    if (!wk_read_axes(c, dims, name, given, min, by_axis)) return false;
    for (int d = 0; d < dims; d++) numbers[d] = by_axis[WK_SPATIAL_AXES - dims + d];
    return true;
}

static wk_tensor *ramp(wk_ctx *c, const wk_tensor *like, int64_t count) {
    return wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DEVICE(wk_device_of(like)));
}

/** The places of the maxima in their channels. `windows` holds positions [channels or 1, windows,
 *  taps] for each axis. The last goes first, so that of equal elements the first is found. */
static wk_tensor *search_by_axes(wk_ctx *c, int dims, wk_tensor *self, wk_tensor *const *windows) {
    if (!wk_ready(c)) return NULL;
    const int first = self->ndim - dims;
    const int64_t channels = wk_product(self->sizes, first);
    wk_shape shape = wk_shape_of(self);
    wk_tensor *values = wk_detach(c, self), *places = NULL;
    for (int d = self->ndim - 1; d >= first; d--) {
        wk_tensor *taps = windows[d - first], *which;
        const int64_t count = taps->sizes[1], size = taps->sizes[2];
        const int64_t outer = wk_product(shape.sizes + first, d - first);
        const int64_t inner = wk_product(shape.sizes + d + 1, self->ndim - d - 1);
        const int64_t lines[] = {channels, outer, shape.sizes[d], inner};
        taps = wk_expand(c, wk_reshape(c, taps, WK_LIST(taps->sizes[0], 1, count, size, 1)),
                         WK_LIST(channels, outer, count, size, inner));
        values = wk_gather(c, wk_reshape(c, values, lines, 4), 2,
                           wk_flatten(c, taps, WK_START_DIM(2), WK_END_DIM(3)));
        values = wk_max_dim(c, wk_unflatten(c, values, 2, WK_LIST(count, size)), 3, &which);
        wk_tensor *chosen = wk_select(c, wk_gather(c, taps, 3, wk_unsqueeze(c, which, 3)), 3, 0);
        places = places
                     ? wk_add_(c, wk_gather(c, wk_reshape(c, places, lines, 4), 2, chosen), chosen,
                               WK_ALPHA(wk_product(self->sizes + d + 1, self->ndim - d - 1)))
                     : chosen;
        shape.sizes[d] = count;
    }
    return wk_reshape(c, places, shape.sizes, (size_t)shape.ndim);
}

static bool has_kernel(const wk_tensor *self, int dims) {
    return wk_has_primitive(self, WK_PRIMITIVE_BOXES) &&
           wk_product(self->sizes + self->ndim - dims, dims) <= INT32_MAX;
}

/** The same by that kernel. `starts` and `taps` are NULL for adaptive pooling. */
static wk_tensor *search_boxes(wk_ctx *c, int dims, wk_tensor *self, const int64_t *counts,
                               wk_tensor *const *starts, const int64_t *taps) {
    wk_box_problem problem = {.counts = {1, 1, 1}};
    const wk_tensor *operands[WK_BOX_OPERANDS] = {0};
    wk_shape shape = wk_shape_of(self);
    for (int d = 0, a = WK_SPATIAL_AXES - dims; d < dims; d++, a++) {
        problem.counts[a] = shape.sizes[self->ndim - dims + d] = counts[d];
        if (!starts) continue;
        problem.taps[a] = taps[d];
        operands[WK_BOX_STARTS + a] = wk_contiguous(c, starts[d]);
    }
    wk_tensor *places = wk_new_empty(c, self, shape.sizes, (size_t)shape.ndim, WK_DTYPE(WK_INT64));
    const wk_tensor *images = wk_as_images(c, wk_widened(c, wk_detach(c, self)), dims);
    if (!images || !wk_tensor_numel(places)) return images ? places : NULL;
    for (int d = 0; d < WK_IMAGE_DIMS; d++) {
        problem.input_sizes[d] = images->sizes[d];
        problem.input_strides[d] = images->strides[d];
    }
    operands[WK_BOX_PLACES] = places;
    operands[WK_BOX_INPUT] = images;
    wk_problem_init(&problem.base, WK_PRIMITIVE_BOXES, operands, WK_BOX_OPERANDS);
    return wk_run_problem(c, &problem.base) ? places : NULL;
}

static wk_tensor *values_at(wk_ctx *c, int dims, wk_tensor *self, wk_tensor *places,
                            wk_tensor **indices) {
    if (indices) *indices = places;
    const wk_arg planes = WK_START_DIM(-dims);
    return wk_reshape_as(
        c, wk_gather(c, wk_flatten(c, self, planes), -1, wk_flatten(c, places, planes)), places);
}

static bool check_filled(wk_ctx *c, const wk_tensor *self, int dims) {
    const int batch = self->ndim - dims - 1;
    if (wk_product(self->sizes + batch, dims + 1)) return wk_check_floating(c, self->dtype);
    return wk_fail(c, WK_ESHAPE, "only the batch of shape %s may be empty",
                   wk_shape_text(self).chars);
}

/** Those of wk_adaptive_window. A short one repeats its last position. */
static wk_tensor *adaptive_windows(wk_ctx *c, const wk_tensor *self, int64_t length,
                                   int64_t count) {
    wk_tensor *parts = wk_int(c, wk_imax(count, 1));
    wk_tensor *scaled =
        wk_mul(c, wk_reshape(c, ramp(c, self, count), WK_LIST(1, count, 1)), wk_int(c, length));
    wk_tensor *last = wk_floor_divide(c, wk_add(c, scaled, wk_int(c, length - 1)), parts);
    wk_tensor *taps = ramp(c, self, length / wk_imax(count, 1) + 2);
    return wk_minimum(c, wk_add(c, wk_floor_divide(c, scaled, parts), taps), last);
}

wk_tensor *wk_global_maxima(wk_ctx *c, wk_tensor *images, wk_tensor **indices) {
    if (!wk_dtype_is_float(images->dtype) || !has_kernel(images, WK_SPATIAL_AXES)) return NULL;
    const int64_t ones[] = {1, 1, 1};
    return values_at(c, WK_SPATIAL_AXES, images,
                     search_boxes(c, WK_SPATIAL_AXES, images, ones, NULL, NULL), indices);
}

wk_tensor *wk_op_adaptive_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints output_size,
                                   wk_tensor **indices) {
    int64_t counts[WK_SPATIAL_AXES], sizes[WK_SPATIAL_AXES];
    if (!read_sizes(c, dims, self, "output_size", &output_size, 0, counts) ||
        !check_filled(c, self, dims))
        return NULL;
    const int64_t *lengths = self->sizes + self->ndim - dims;
    bool is_even = true;
    for (int d = 0; is_even && d < dims; d++) {
        is_even = counts[d] && lengths[d] % counts[d] == 0;
        if (is_even) sizes[d] = lengths[d] / counts[d];
    }
    // Plain pooling gathers the elements of wide windows one by one, unless they are channels-last.
    const bool suits_boxes = has_kernel(self, dims) && is_even && sizes[dims - 1] > 2 &&
                             (dims == 1 || self->strides[self->ndim - 1] == 1) &&
                             (indices || wk_product(counts, dims) > 1);
    if (is_even && !suits_boxes)
        return wk_op_max_pool(c, dims, self, (wk_ints){sizes, (size_t)dims}, NULL,
                              (wk_ints){WK_LIST(0)}, (wk_ints){WK_LIST(1)}, false, indices);
    if (has_kernel(self, dims))
        return values_at(c, dims, self, search_boxes(c, dims, self, counts, NULL, NULL), indices);
    wk_tensor *windows[WK_SPATIAL_AXES];
    for (int d = 0; d < dims; d++) windows[d] = adaptive_windows(c, self, lengths[d], counts[d]);
    return values_at(c, dims, self, search_by_axes(c, dims, self, windows), indices);
}

wk_arg wk_op_adaptive_max_pool_by_flag(wk_ctx *c, int dims, wk_tensor *self, wk_ints output_size,
                                       bool return_indices) {
    wk_tensor *indices = NULL;
    wk_tensor *values =
        wk_op_adaptive_max_pool(c, dims, self, output_size, return_indices ? &indices : NULL);
    return wk_with_any_indices(c, values, indices);
}

/** Graham's pseudorandom sequence, for a column of one sample for each channel. */
static wk_tensor *fractional_starts(wk_ctx *c, wk_tensor *samples, int64_t length, int64_t size,
                                    int64_t count) {
    if (!samples) return NULL;
    const int64_t last = length - size;
    wk_tensor *step = wk_float(c, (double)last / (double)wk_imax(count - 1, 1));
    wk_tensor *places = wk_mul_(c, wk_add(c, samples, ramp(c, samples, count)), step);
    wk_tensor *starts = wk_sub(c, wk_to_dtype(c, places, WK_INT64),
                               wk_to_dtype(c, wk_mul(c, samples, step), WK_INT64));
    wk_fill_(c, wk_select(c, wk_clamp_(c, starts, WK_MIN(0), WK_MAX(last)), 1, -1),
             wk_int(c, last));
    return starts;
}

/** `samples` is NULL to draw them. */
wk_tensor *wk_op_fractional_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                                     wk_ints output_size, wk_tensor *samples, wk_tensor **indices) {
    int64_t sizes[WK_SPATIAL_AXES], counts[WK_SPATIAL_AXES];
    if (!read_sizes(c, dims, self, "kernel_size", &kernel_size, 1, sizes) ||
        !read_sizes(c, dims, self, "output_size", &output_size, 1, counts) ||
        !check_filled(c, self, dims))
        return NULL;
    const int64_t *lengths = self->sizes + self->ndim - dims;
    for (int d = 0; d < dims; d++)
        if (counts[d] + sizes[d] - 1 > lengths[d])
            return wk_fail(c, WK_ESHAPE,
                           "%" PRId64 " windows of %" PRId64 " do not fit in %" PRId64, counts[d],
                           sizes[d], lengths[d]);
    const int64_t shape[] = {wk_size_from_end(self, dims + 2), lengths[-1], dims};
    if (samples && !wk_has_sizes(samples, 3, shape))
        return wk_fail(c, WK_ESHAPE, "the samples must be of shape %s, not %s",
                       wk_ints_text(shape, 3).chars, wk_shape_text(samples).chars);
    if (!samples) samples = wk_rand(c, shape, 3, WK_DEVICE(wk_device_of(self)));
    samples = wk_flatten(c, wk_widened(c, wk_detach(c, samples)), WK_END_DIM(1));
    wk_tensor *windows[WK_SPATIAL_AXES];
    for (int d = 0; d < dims; d++) // in two dimensions, PyTorch gives the width the first sample
        windows[d] = fractional_starts(c, wk_narrow(c, samples, 1, dims == 2 ? 1 - d : d, 1),
                                       lengths[d], sizes[d], counts[d]);
    if (has_kernel(self, dims))
        return values_at(c, dims, self, search_boxes(c, dims, self, counts, windows, sizes),
                         indices);
    for (int d = 0; d < dims; d++)
        windows[d] = wk_add(c, wk_unsqueeze(c, windows[d], -1), ramp(c, self, sizes[d]));
    return values_at(c, dims, self, search_by_axes(c, dims, self, windows), indices);
}

wk_arg wk_op_fractional_max_pool_by_flag(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                                         const wk_ints *output_size, const wk_floats *output_ratio,
                                         bool return_indices, wk_tensor *samples) {
    int64_t counts[WK_SPATIAL_AXES];
    const size_t ratios = output_ratio ? output_ratio->count : 0;
    if (!output_size && ratios != 1 && ratios != (size_t)dims)
        wk_report(c, WK_EARGUMENT, "needs output_size, or output_ratio with 1 or %d numbers", dims);
    for (int d = 0; !output_size && output_ratio && wk_ready(c) && d < dims; d++) {
        const double ratio = output_ratio->items[ratios == 1 ? 0 : d];
        if (ratio > 0 && ratio <= 1)
            counts[d] = (int64_t)((double)wk_size_from_end(self, dims - d) * ratio);
        else
            wk_report(c, WK_EVALUE, "output_ratio must be over 0 and at most 1, not %g", ratio);
    }
    const wk_ints size = output_size ? *output_size : (wk_ints){counts, (size_t)dims};
    wk_tensor *indices = NULL, *values = NULL;
    if (wk_ready(c))
        values = wk_op_fractional_max_pool(c, dims, self, kernel_size, size, samples,
                                           return_indices ? &indices : NULL);
    return wk_with_any_indices(c, values, indices);
}

wk_tensor *wk_op_max_unpool(wk_ctx *c, wk_tensor *self, wk_tensor *indices, wk_ints output_size) {
    const int dims = (int)wk_imin((int64_t)output_size.count, WK_SPATIAL_AXES);
    const int first = self->ndim - dims;
    int64_t sizes[WK_SPATIAL_AXES];
    if (!dims) return wk_fail(c, WK_EVALUE, "output_size is empty");
    if (!read_sizes(c, dims, self, "output_size", &output_size, 0, sizes) ||
        !check_filled(c, self, dims))
        return NULL;
    if (indices->dtype != WK_INT64 || !wk_has_sizes(indices, self->ndim, self->sizes))
        return wk_fail(c, WK_ESHAPE, "the indices must be int64 of shape %s, not %s of shape %s",
                       wk_shape_text(self).chars, wk_dtype_name(indices->dtype),
                       wk_shape_text(indices).chars);
    wk_shape shape = wk_shape_of(self);
    for (int d = 0; d < dims; d++) shape.sizes[first + d] = sizes[d];
    wk_tensor *result = wk_new_zeros(c, self, shape.sizes, (size_t)shape.ndim);
    const wk_arg planes = WK_START_DIM(first);
    wk_scatter_(c, wk_flatten(c, result, planes), -1, wk_flatten(c, indices, planes),
                wk_flatten(c, self, planes));
    return result;
}

wk_tensor *wk_op_unpool_windows(wk_ctx *c, int dims, wk_tensor *self, wk_tensor *indices,
                                wk_ints kernel_size, const wk_ints *stride, wk_ints padding,
                                const wk_ints *output_size) {
    int64_t taps[WK_SPATIAL_AXES], steps[WK_SPATIAL_AXES], pads[WK_SPATIAL_AXES];
    int64_t sizes[WK_SPATIAL_AXES];
    if (!read_sizes(c, dims, self, "kernel_size", &kernel_size, 1, taps) ||
        !read_sizes(c, dims, self, "stride", stride ? stride : &kernel_size, 1, steps) ||
        !read_sizes(c, dims, self, "padding", &padding, 0, pads))
        return NULL;
    const size_t count = output_size ? output_size->count : (size_t)dims;
    if (count != (size_t)dims && count != (size_t)dims + 2)
        return wk_fail(c, WK_EARGUMENT, "output_size must have %d or %d numbers, not %zu", dims,
                       dims + 2, count);
    for (int d = 0; d < dims; d++) {
        const wk_int128 usual =
            (wk_int128)(wk_size_from_end(self, dims - d) - 1) * steps[d] + taps[d] - 2 * pads[d];
        sizes[d] = output_size ? output_size->items[count - (size_t)(dims - d)] : (int64_t)usual;
        if (sizes[d] <= usual - steps[d] || sizes[d] >= usual + steps[d])
            return wk_fail(c, WK_EARGUMENT, "a size of %" PRId64 " does not pool to %" PRId64,
                           sizes[d], wk_size_from_end(self, dims - d));
    }
    return wk_op_max_unpool(c, self, indices, (wk_ints){sizes, (size_t)dims});
}
