/** The transpose of convolution, which is also the derivative for its input. */
#include "ops/conv/convolution.h"
#include "ops/nn/nn.h"

#include <wick/autograd.h>
#include <wick/ops.h>

/** Along one axis, the positions first, first + stride, ... of the result are all reached by the
 * same taps. So such a *phase* is a convolution of stride 1 by those taps, reversed. Each array has
 * a subscript for the leading dimensions, and then one for each axis. */
typedef struct {
    wk_window window;                            // of that convolution, but for its count of taps
    wk_subscript taps[1 + WK_SPATIAL_AXES];      // of the weight
    wk_subscript outputs[1 + WK_SPATIAL_AXES];   // those of that convolution that count
    wk_subscript positions[1 + WK_SPATIAL_AXES]; // where they go in the result
} phase;

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

static int64_t count_phases(const wk_window_axis *axis) {
    return wk_imin(axis->taps, axis->stride / gcd(axis->stride, axis->dilation));
}

/** Sets axis `a` of the phase that starts at a tap. False if its taps reach only padding. */
static bool find_phase_along(phase *p, int a, const wk_window_axis *axis, int64_t first_tap,
                             int64_t length, int64_t outputs) {
    const int64_t stride = axis->stride, common = gcd(stride, axis->dilation);
    const int64_t start = wk_position_of(axis, 0, first_tap);
    const int64_t first = (start % stride + stride) % stride;
    if (first >= length) return false;
    const int64_t count = wk_divide_up(length - first, stride), dilation = axis->dilation / common;
    const int64_t span = (wk_divide_up(axis->taps - first_tap, stride / common) - 1) * dilation;
    const int64_t before = span - (first - start) / stride, after = count + span - before - outputs;
    const int64_t padding = wk_imax(wk_imax(before, after), 0);
    p->window.axes[a] = (wk_window_axis){.stride = 1, .padding = padding, .dilation = dilation};
    p->taps[1 + a] = WK_SLICE(first_tap, axis->taps, stride / common);
    p->outputs[1 + a] = WK_RANGE(padding - before, padding - before + count);
    p->positions[1 + a] = WK_SLICE(first, length, stride);
    return true;
}

static bool find_phase(phase *p, const wk_window *window, int64_t number, const int64_t *sizes,
                       const wk_tensor *images) {
    p->taps[0] = p->outputs[0] = p->positions[0] = WK_ELLIPSIS;
    for (int a = WK_SPATIAL_AXES - 1; a >= 0; a--) {
        const int64_t phases = count_phases(&window->axes[a]);
        if (!find_phase_along(p, a, &window->axes[a], number % phases, sizes[a],
                              wk_spatial_sizes(images)[a]))
            return false;
        number /= phases;
    }
    return true;
}

/** The weight is [groups, out channels of one, channels of one, taps...]. */
static wk_tensor *convolve_phase(wk_ctx *c, wk_tensor *images, wk_tensor *weight, int64_t groups,
                                 const phase *p) {
    weight = wk_index(c, weight, p->taps, WK_COUNT_OF(p->taps));
    weight = wk_flatten(c, wk_flip(c, weight, WK_LIST(-3, -2, -1)), WK_END_DIM(1));
    wk_tensor *all = wk_convolve_images(c, images, wk_contiguous(c, weight), &p->window, groups);
    return wk_index(c, all, p->outputs, WK_COUNT_OF(p->outputs));
}

static bool is_strided(const wk_window *window) {
    return window->axes[WK_AXIS_D].stride > 1 || window->axes[WK_AXIS_H].stride > 1 ||
           window->axes[WK_AXIS_W].stride > 1;
}

static wk_tensor *multiply(wk_ctx *c, const void *weights, wk_tensor *pixels) {
    wk_tensor *matrix = (wk_tensor *)weights;
    return wk_matmul(c, wk_dense_in(c, pixels, matrix->dtype), matrix);
}

static wk_tensor *multiply_and_fold(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                                    const wk_window *window, const int64_t *sizes) {
    const wk_dtype dtype = wk_compute_dtype(images->dtype);
    const wk_shape shape = {WK_IMAGE_DIMS,
                            {images->sizes[0], weight->sizes[1], sizes[0], sizes[1], sizes[2]}};
    wk_tensor *result =
        wk_new_in_format(c, &shape, wk_backend_of(images), dtype, WK_CHANNELS_LAST_3D);
    weight = wk_dense_in(c, wk_movedim(c, weight, WK_LIST(1), WK_LIST(-1)), dtype);
    const wk_folding folding = {
        .window = window, .multiply = multiply, .weights = wk_flatten(c, weight, WK_START_DIM(1))};
    if (!wk_multiply_and_fold(c, &folding, result, images)) return NULL;
    return wk_op_to(c, result, WK_NO_DEVICE, images->dtype, false, false,
                    wk_format_to_keep(images));
}

wk_tensor *wk_convolve_transposed(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                                  const wk_window *window, int64_t groups, const int64_t *sizes) {
    if (!wk_ready(c)) return NULL;
    // With a stride of 1, a convolution wastes little unless most of the result is its border.
    const bool is_mostly_border = wk_product(sizes, WK_SPATIAL_AXES) >
                                  2 * wk_product(wk_spatial_sizes(images), WK_SPATIAL_AXES);
    const bool is_recorded = c->records && (wk_requires_grad(images) || wk_requires_grad(weight));
    if (groups == 1 && !is_recorded && wk_has_window_kernel(images, WK_PRIMITIVE_POOL) &&
        (is_strided(window) || is_mostly_border) && wk_suits_folding(window))
        return multiply_and_fold(c, images, weight, window, sizes);
    weight = wk_transpose(c, wk_unflatten(c, weight, 0, WK_LIST(groups, -1)), 1, 2);
    if (!wk_ready(c)) return NULL;
    const wk_arg format = WK_MEMORY_FORMAT(wk_format_to_keep(images));
    if (!(images = wk_contiguous(c, images, format))) return NULL;
    int64_t phases = 1;
    for (int a = 0; a < WK_SPATIAL_AXES; a++) phases *= count_phases(&window->axes[a]);
    wk_tensor *result = NULL;
    if (is_strided(window))
        result =
            wk_zero_(c, wk_empty(c,
                                 WK_LIST(images->sizes[0], groups * weight->sizes[1], sizes[0],
                                         sizes[1], sizes[2]),
                                 format, WK_DTYPE(images->dtype), WK_DEVICE(wk_device_of(images))));
    // A sum of nothing links the result to its inputs, even if every tap lies in the padding.
    for (int i = 0; result && is_recorded && i < 2; i++)
        wk_add_(c, result, wk_sum(c, wk_narrow(c, i ? weight : images, 0, 0, 0)));
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < phases && wk_ready(c); i++) {
        phase p;
        if (!find_phase(&p, window, i, sizes, images)) continue;
        wk_tensor *part = convolve_phase(c, images, weight, groups, &p);
        if (!is_strided(window)) return part; // the only one
        wk_assign_(c, result, p.positions, WK_COUNT_OF(p.positions), part);
        wk_scope_drop(c, mark);
    }
    return wk_ready(c) ? result : NULL;
}

static bool check_shapes(wk_ctx *c, const wk_tensor *images, const wk_tensor *weight,
                         const wk_tensor *bias, int64_t groups) {
    if (!wk_tensor_numel(weight) || weight->sizes[0] != images->sizes[1] ||
        weight->sizes[0] % groups)
        return wk_fail(c, WK_ESHAPE,
                       "a weight of shape %s does not suit %" PRId64 " channels in %" PRId64
                       " groups",
                       wk_shape_text(weight).chars, images->sizes[1], groups);
    if (!wk_product(wk_spatial_sizes(images), WK_SPATIAL_AXES))
        return wk_fail(c, WK_ESHAPE, "only the input's batch may be empty");
    return wk_check_bias(c, bias, weight->sizes[1] * groups);
}

static bool find_length(wk_ctx *c, const wk_window_axis *axis, int64_t count, int64_t added,
                        int64_t *length) {
    if (added >= axis->stride && added >= axis->dilation)
        return wk_fail(
            c, WK_EVALUE,
            "an output_padding of %" PRId64 " must be less than the stride or the dilation", added);
    const wk_int128 reach =
        (wk_int128)(count - 1) * axis->stride + wk_position_of(axis, 0, axis->taps - 1);
    if (reach > INT64_MAX / 4) return wk_fail(c, WK_ESHAPE, "the result's size overflows");
    *length = (int64_t)reach + 1 - axis->padding + added;
    if (*length > 0) return true;
    return wk_fail(c, WK_ESHAPE, "a padding of %" PRId64 " leaves nothing of the result",
                   axis->padding);
}

wk_tensor *wk_op_convolve_transposed(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                                     wk_tensor *bias, wk_ints stride, wk_ints padding,
                                     wk_ints output_padding, int64_t groups, wk_ints dilation) {
    wk_geometry geometry;
    const wk_window_options options = {&stride, &padding, &dilation, false};
    wk_tensor *images =
        wk_begin_convolution(c, &geometry, dims, input, weight, bias, options, groups);
    int64_t added[WK_SPATIAL_AXES] = {0};
    if (!images || !check_shapes(c, images, weight, bias, groups) ||
        !wk_read_axes(c, dims, "output_padding", &output_padding, 0, added))
        return NULL;
    int64_t sizes[WK_IMAGE_DIMS] = {images->sizes[0], weight->sizes[1] * groups};
    int64_t *spatial = sizes + WK_FIRST_SPATIAL_DIM;
    for (int a = 0; a < WK_SPATIAL_AXES; a++)
        if (!find_length(c, &geometry.window.axes[a], wk_spatial_sizes(images)[a], added[a],
                         &spatial[a]))
            return NULL;
    if (!wk_shape_from(c, &geometry.out, sizes, WK_IMAGE_DIMS)) return NULL;
    if (!images->sizes[0])
        return wk_from_images(c, &geometry, wk_new_images(c, &geometry, images, input->dtype),
                              input->dtype);

    images = wk_dense_images(c, &geometry, images, wk_compute_dtype(input->dtype));
    wk_tensor *result = wk_convolve_transposed(
        c, images, wk_as_images(c, wk_widened(c, weight), dims), &geometry.window, groups, spatial);
    if (bias) wk_add_(c, result, wk_reshape(c, bias, WK_LIST(-1, 1, 1, 1)));
    if (!wk_ready(c)) return NULL;
    // Padding can leave a dense slice of a longer convolution, but a result starts its storage.
    const bool must_copy = result->offset != 0;
    result = wk_op_to(c, result, WK_NO_DEVICE, input->dtype, false, must_copy, geometry.format);
    return wk_from_images(c, &geometry, result, input->dtype);
}
