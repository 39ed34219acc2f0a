/** grid_sample and affine_grid. */
#include "ops/resizing/points.h"

#include <string.h>
#include <wick/ops.h>

enum {
    // A channels-last copy pays for itself with this many channels, and a point for each few
    // pixels.
    MIN_CHANNELS_FOR_COPY = 16,
    MAX_PIXELS_FOR_POINT = 8,

    MAX_KERNEL_SIZE = 1 << 24, // of an axis, so that float32 holds every position
};

/** a x + b. */
static wk_tensor *affine(wk_ctx *c, double a, wk_tensor *x, double b) {
    return wk_add(c, wk_mul(c, x, wk_float(c, a)), wk_float(c, b));
}

/** Brings a position inside the image, unless the padding is zeros. Multiplies `*slope` by the
 *  derivative of that, unless it is NULL. */
static wk_tensor *folded(wk_ctx *c, wk_tensor *x, double size, wk_sample_padding padding,
                         bool align_corners, wk_tensor **slope) {
    if (padding == WK_BEYOND_ZEROS) return x;
    if (padding == WK_BEYOND_REFLECTION && size > 1) {
        wk_tensor *edge = wk_float(c, align_corners ? 0 : -0.5);
        wk_tensor *period = wk_float(c, 2 * (size - align_corners));
        x = wk_sub(c, x, edge);
        x = wk_sub(c, x, wk_mul(c, wk_round(c, wk_div(c, wk_detach(c, x), period)), period));
        if (slope) *slope = wk_mul(c, *slope, wk_sign(c, wk_detach(c, x)));
        x = wk_add(c, wk_abs(c, x), edge);
    }
    if (slope) {
        wk_tensor *is_free =
            wk_logical_and(c, wk_gt(c, x, wk_int(c, 0)), wk_lt(c, x, wk_float(c, size - 1)));
        *slope = wk_mul(c, *slope, is_free);
    }
    return wk_clamp(c, x, WK_MIN(0), WK_MAX(size - 1));
}

/** The weights of the two taps beyond a point that lies `t` past the pixel before them. */
static void cubic_taps(wk_ctx *c, wk_tensor *t, wk_tensor *slope, wk_axis_tap *near,
                       wk_axis_tap *far) {
    const double a = WK_CUBIC_SLOPE;
    wk_tensor *u = affine(c, -1, t, 1);
    near->weight = affine(c, 1, wk_mul(c, affine(c, a + 2, u, -a - 3), wk_square(c, u)), 1);
    near->slope = wk_mul(c, wk_mul(c, affine(c, -3 * (a + 2), u, 2 * (a + 3)), u), slope);
    far->weight = wk_mul(c, affine(c, a, u, 0), wk_square(c, t));
    far->slope = wk_mul(c, wk_mul(c, affine(c, -3 * a, t, 2 * a), t), slope);
}

void wk_find_point_taps(wk_ctx *c, wk_point_taps *taps, const wk_tensor *images, wk_tensor *points,
                        wk_sample_mode mode, wk_sample_padding padding, bool align_corners) {
    const bool is_cubic = mode == WK_SAMPLE_CUBIC;
    *taps = (wk_point_taps){.dims = images->ndim - 2,
                            .axis_taps = is_cubic ? 4 : 1 + (mode == WK_SAMPLE_LINEAR),
                            .count = 1};
    int64_t stride = 1;
    for (int axis = 0; axis < taps->dims; axis++) {
        const int64_t length = wk_size_from_end(images, axis + 1);
        const double size = (double)length, scale = (size - align_corners) / 2;
        wk_tensor *x = wk_unsqueeze(c, wk_select(c, points, 2, axis), 1);
        x = affine(c, scale, wk_add(c, x, wk_int(c, 1)), align_corners ? 0 : -0.5);
        wk_tensor *slope = wk_new_full(c, x, WK_EMPTY_LIST, wk_float(c, scale));
        if (!is_cubic) x = folded(c, x, size, padding, align_corners, &slope);
        if (padding != WK_BEYOND_REFLECTION) x = wk_clamp(c, x, WK_MIN(-3), WK_MAX(size + 2));
        wk_tensor *first = wk_detach(c, x);
        first = mode == WK_SAMPLE_NEAREST ? wk_round(c, first) : wk_floor(c, first);
        wk_tensor *t = wk_sub(c, x, first), *rest = affine(c, -1, t, 1), *fall = wk_neg(c, slope);

        wk_axis_tap *own = taps->axes[axis];
        if (is_cubic) {
            cubic_taps(c, t, slope, &own[2], &own[3]);
            cubic_taps(c, rest, fall, &own[1], &own[0]);
        } else if (mode == WK_SAMPLE_LINEAR) {
            own[0].weight = rest, own[0].slope = fall;
            own[1].weight = t, own[1].slope = slope;
        } else {
            own[0].weight = wk_ones_like(c, t), own[0].slope = wk_zeros_like(c, t);
        }
        for (int k = 0; k < taps->axis_taps; k++) {
            wk_tensor *place = wk_add(c, first, wk_int(c, k - is_cubic)), *zero = wk_int(c, 0);
            if (is_cubic) place = folded(c, place, size, padding, align_corners, NULL);
            own[k].is_inside =
                wk_logical_and(c, wk_ge(c, place, zero), wk_lt(c, place, wk_float(c, size)));
            place = wk_to_dtype(c, wk_where(c, own[k].is_inside, place, zero), WK_INT64);
            own[k].offset = wk_mul_(c, place, wk_int(c, stride));
        }
        stride *= length;
        taps->count *= taps->axis_taps;
    }
}

wk_axis_tap wk_point_tap(wk_ctx *c, const wk_point_taps *taps, int number, int sloping_axis,
                         int64_t channels) {
    wk_axis_tap all = {0};
    for (int axis = 0; axis < taps->dims; axis++, number /= taps->axis_taps) {
        const wk_axis_tap *own = &taps->axes[axis][number % taps->axis_taps];
        wk_tensor *weight = axis == sloping_axis ? own->slope : own->weight;
        all.offset = axis ? wk_add(c, all.offset, own->offset) : own->offset;
        all.is_inside = axis ? wk_logical_and(c, all.is_inside, own->is_inside) : own->is_inside;
        all.weight = axis ? wk_mul(c, all.weight, weight) : weight;
    }
    all.offset = wk_expand(c, all.offset, WK_LIST(-1, channels, -1));
    return all;
}

wk_tensor *wk_read_tap(wk_ctx *c, wk_tensor *planes, const wk_axis_tap *tap) {
    return wk_where(c, tap->is_inside, wk_gather(c, planes, 2, tap->offset), wk_int(c, 0));
}

static bool run_kernel(wk_ctx *c, wk_sample_problem *p, wk_tensor *result, wk_tensor *images,
                       wk_tensor *points) {
    if (p->channels >= MIN_CHANNELS_FOR_COPY && images->strides[1] != 1 &&
        wk_product(images->sizes + 2, p->dims) / MAX_PIXELS_FOR_POINT <= p->points)
        images = wk_contiguous(
            c, images, WK_MEMORY_FORMAT(p->dims == 2 ? WK_CHANNELS_LAST : WK_CHANNELS_LAST_3D));
    points = wk_contiguous(c, points);
    if (!wk_ready(c) || wk_extent(p->dims, images->sizes + 2, images->strides + 2) > INT32_MAX)
        return false;
    p->image_stride = images->strides[0], p->channel_stride = images->strides[1];
    for (int axis = 0; axis < p->dims; axis++) {
        p->sizes[axis] = wk_size_from_end(images, axis + 1);
        p->strides[axis] = wk_stride_from_end(images, axis + 1);
        if (p->sizes[axis] > MAX_KERNEL_SIZE) return false;
    }
    wk_problem_init(&p->base, WK_PRIMITIVE_SAMPLE_GRID,
                    (const wk_tensor *[]){result, images, points}, 3);
    return wk_run_problem(c, &p->base);
}

wk_tensor *wk_op_sample_points(wk_ctx *c, wk_tensor *self, wk_tensor *points, int64_t mode,
                               int64_t padding, bool align_corners) {
    wk_sample_problem p = {.mode = (wk_sample_mode)mode,
                           .padding = (wk_sample_padding)padding,
                           .align_corners = align_corners,
                           .dims = self->ndim - 2,
                           .batch = self->sizes[0],
                           .channels = self->sizes[1],
                           .points = points->sizes[1]};
    wk_tensor *result = wk_new_empty(c, self, WK_LIST(p.batch, p.channels, p.points));
    if (!result || !wk_tensor_numel(result)) return result;
    if (wk_has_primitive(self, WK_PRIMITIVE_SAMPLE_GRID) && run_kernel(c, &p, result, self, points))
        return result;

    wk_point_taps taps;
    wk_find_point_taps(c, &taps, self, points, p.mode, p.padding, align_corners);
    wk_tensor *planes = wk_flatten(c, self, WK_START_DIM(2));
    wk_zero_(c, result);
    const size_t mark = c->scope_count;
    for (int i = 0; i < taps.count; i++) {
        const wk_axis_tap tap = wk_point_tap(c, &taps, i, -1, p.channels);
        wk_addcmul_(c, result, wk_read_tap(c, planes, &tap), tap.weight);
        wk_scope_drop(c, mark);
    }
    return result;
}

wk_tensor *wk_op_grid_sampler(wk_ctx *c, wk_tensor *self, wk_tensor *grid,
                              int64_t interpolation_mode, int64_t padding_mode,
                              bool align_corners) {
    const int dims = self->ndim - 2;
    if ((dims != 2 && dims != 3) || grid->ndim != self->ndim || grid->sizes[0] != self->sizes[0] ||
        grid->sizes[dims + 1] != dims || !wk_product(self->sizes + 2, dims))
        return wk_fail(c, WK_ESHAPE, "cannot read images of shape %s with a grid of shape %s",
                       wk_shape_text(self).chars, wk_shape_text(grid).chars);
    if (interpolation_mode < 0 || interpolation_mode > WK_SAMPLE_CUBIC - (dims == 3))
        return wk_fail(c, WK_EARGUMENT,
                       "mode must be 'bilinear', 'nearest', or in two dimensions 'bicubic'");
    if (padding_mode < 0 || padding_mode > WK_BEYOND_REFLECTION)
        return wk_fail(c, WK_EARGUMENT, "padding_mode must be 'zeros', 'border' or 'reflection'");
    if (!wk_check_floating(c, self->dtype) || !wk_check_parameter_dtype(c, self, grid, "the grid"))
        return NULL;
    wk_tensor *points = wk_flatten(c, wk_widened(c, grid), WK_START_DIM(1), WK_END_DIM(dims));
    wk_tensor *result = wk_sample_points(c, wk_widened(c, self), points, interpolation_mode,
                                         padding_mode, align_corners);
    return wk_to_dtype(c, wk_unflatten(c, result, 2, grid->sizes + 1, (size_t)dims), self->dtype);
}

/** Which of three names it is, or -1. */
static int64_t choice(const char *name, const char *first, const char *second, const char *third) {
    return !strcmp(name, first) ? 0 : !strcmp(name, second) ? 1 : !strcmp(name, third) ? 2 : -1;
}

wk_tensor *wk_op_grid_sample(wk_ctx *c, wk_tensor *self, wk_tensor *grid, const char *mode,
                             const char *padding_mode, const bool *align_corners) {
    return wk_op_grid_sampler(c, self, grid, choice(mode, "bilinear", "nearest", "bicubic"),
                              choice(padding_mode, "zeros", "border", "reflection"),
                              align_corners && *align_corners);
}

wk_tensor *wk_op_affine_grid(wk_ctx *c, wk_tensor *theta, wk_ints size, const bool *align_corners) {
    const int dims = size.count == 5 ? 3 : 2;
    wk_shape shape;
    if (!wk_check_floating(c, theta->dtype) || !wk_shape_from(c, &shape, size.items, size.count))
        return NULL;
    if (shape.ndim != dims + 2 ||
        !wk_has_sizes(theta, 3, (const int64_t[]){shape.sizes[0], dims, dims + 1}))
        return wk_fail(c, WK_ESHAPE, "theta of shape %s does not suit images of shape %s",
                       wk_shape_text(theta).chars, wk_ints_text(size.items, size.count).chars);

    // Columns [batch, 1, ..., dims] of theta, each times the coordinates along its own axis.
    wk_tensor *columns = wk_widened(c, theta);
    for (int axis = 0; axis < dims; axis++) columns = wk_unsqueeze(c, columns, 1);
    wk_tensor *grid = wk_select(c, columns, -1, dims);
    for (int axis = dims - 1; axis >= 0; axis--) {
        const int64_t count = shape.sizes[dims + 1 - axis];
        const double end = count < 2                         ? 0
                           : align_corners && *align_corners ? 1
                                                             : 1 - 1 / (double)count;
        wk_tensor *places =
            wk_linspace(c, wk_float(c, -end), wk_float(c, end), count,
                        WK_DTYPE(wk_compute_dtype(theta->dtype)), WK_DEVICE(wk_device_of(theta)));
        for (int d = 0; d <= axis; d++) places = wk_unsqueeze(c, places, -1);
        grid = wk_addcmul(c, grid, places, wk_select(c, columns, -1, axis));
    }
    return wk_to_dtype(c, wk_contiguous(c, grid), theta->dtype);
}
