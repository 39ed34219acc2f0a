/** The derivative of a convolution for its weight: the CPU's kernel, and a composite that serves
 *  other devices and dtypes and can be differentiated again. */
#include "autograd/derivatives/derivatives.h"
#include "ops/conv/convolution.h"
#include "ops/conv/taps.h"

#include <string.h>

enum {
    MAX_GATHERED = 1 << 18, // elements of the windows that are copied for one product
    MIN_PIXELS = 256,       // in a product, which with fewer would mostly move its result
    MIN_INNER_CHANNELS = 8, // with fewer, rows of pixels make the longer runs to copy
    PRODUCTS_TO_CARRY = 64, // after which their sum moves to the total, lest it drift
};

/** Conjugated images in the compute dtype, with as much padding as the outputs read. */
static wk_tensor *padded(wk_ctx *c, wk_tensor *images, const wk_tensor *grad,
                         const wk_window *window, bool channels_last) {
    if (!images) return NULL;
    wk_shape shape = wk_shape_of(images);
    wk_subscript inside[1 + WK_SPATIAL_AXES] = {WK_ELLIPSIS};
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        const int64_t length = wk_spatial_sizes(images)[a];
        const int64_t last = wk_position_of(axis, wk_spatial_sizes(grad)[a] - 1, axis->taps - 1);
        shape.sizes[WK_FIRST_SPATIAL_DIM + a] = axis->padding + wk_imax(length, last + 1);
        inside[1 + a] = WK_RANGE(axis->padding, axis->padding + length);
    }
    wk_tensor *result =
        wk_empty(c, shape.sizes, WK_IMAGE_DIMS, WK_DTYPE(wk_compute_dtype(images->dtype)),
                 WK_DEVICE(wk_device_of(images)),
                 WK_MEMORY_FORMAT(channels_last ? WK_CHANNELS_LAST_3D : WK_CONTIGUOUS_FORMAT));
    if (!wk_has_sizes(images, WK_IMAGE_DIMS, shape.sizes)) wk_zero_(c, result);
    return wk_assign_(c, result, inside, WK_COUNT_OF(inside), wk_conjugated(c, images));
}

/** [groups, pixels, taps and channels]: the windows of the outputs that `grad` is of, which start
 * at that plane and row. The channels are inside the taps if they are inside the images. */
static wk_tensor *windows_of(wk_ctx *c, wk_tensor *images, const wk_tensor *grad, int64_t plane,
                             int64_t row, const wk_window *window, int64_t groups,
                             bool channels_last) {
    enum {
        GROUPS,
        BATCH,
        OUTPUTS,
        TAPS = OUTPUTS + WK_SPATIAL_AXES,
        CHANNELS = TAPS + WK_SPATIAL_AXES
    };
    const int64_t channels = images->sizes[1] / groups, *step = images->strides;
    int64_t sizes[CHANNELS + 1] = {groups, grad->sizes[0], [CHANNELS] = channels};
    int64_t strides[CHANNELS + 1] = {channels * step[1], step[0], [CHANNELS] = step[1]};
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        sizes[OUTPUTS + a] = wk_spatial_sizes(grad)[a];
        sizes[TAPS + a] = axis->taps;
        strides[OUTPUTS + a] = wk_scale_stride(step[WK_FIRST_SPATIAL_DIM + a], axis->stride);
        strides[TAPS + a] = wk_scale_stride(step[WK_FIRST_SPATIAL_DIM + a], axis->dilation);
    }
    const int64_t offset =
        plane * strides[OUTPUTS + WK_AXIS_D] + row * strides[OUTPUTS + WK_AXIS_H];
    wk_tensor *view = wk_as_strided(c, images, sizes, WK_COUNT_OF(sizes), strides,
                                    WK_COUNT_OF(strides), WK_STORAGE_OFFSET(offset));
    const int64_t terms = wk_tap_count(window) * channels;
    if (channels_last) return wk_reshape(c, view, WK_LIST(groups, -1, terms));
    view = wk_permute(c, view,
                      WK_LIST(GROUPS, CHANNELS, TAPS, TAPS + 1, TAPS + 2, BATCH, OUTPUTS,
                              OUTPUTS + 1, OUTPUTS + 2));
    return wk_mT(c, wk_reshape(c, view, WK_LIST(groups, terms, -1)));
}

/** A matrix product of the gradient and the input's windows, which are gathered a few at a time. */
static wk_tensor *correlate_windows(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                    const int64_t *sizes, const wk_window *window, int64_t groups) {
    const int64_t outputs = sizes[0], terms = wk_product(sizes + 1, WK_IMAGE_DIMS - 1);
    const bool channels_last = sizes[1] >= MIN_INNER_CHANNELS;
    const int64_t batch = grad->sizes[0], *out = wk_spatial_sizes(grad);
    const int64_t depth = out[WK_AXIS_D], height = out[WK_AXIS_H];

    // Each product takes so many rows, planes and images.
    const int64_t pixels = wk_imax(MAX_GATHERED / terms / groups, MIN_PIXELS);
    const int64_t rows = wk_imax(pixels / out[WK_AXIS_W], 1), planes = wk_imax(rows / height, 1);
    const int64_t samples = wk_imax(planes / depth, 1);
    const int64_t bands = wk_divide_up(height, rows), parts = bands * wk_divide_up(depth, planes);

    wk_tensor *sums = wk_new_zeros(c, grad, WK_LIST(groups, outputs / groups, terms),
                                   WK_DTYPE(wk_compute_dtype(grad->dtype)));
    const bool carries = wk_divide_up(batch, samples) * parts > PRODUCTS_TO_CARRY;
    wk_tensor *totals = carries ? wk_zeros_like(c, sums) : NULL;
    for (int64_t n = 0, done = 0; n < batch && wk_ready(c); n += samples) {
        const size_t mark = c->scope_count;
        const wk_subscript some = WK_RANGE(n, n + samples);
        wk_tensor *images = padded(c, wk_index(c, input, &some, 1), grad, window, channels_last);
        for (int64_t i = 0; i < parts && wk_ready(c); i++) {
            const int64_t plane = i / bands * planes, row = i % bands * rows;
            wk_tensor *part = wk_index(
                c, grad,
                WK_INDEX(some, WK_ALL, WK_RANGE(plane, plane + planes), WK_RANGE(row, row + rows)));
            if (!part) break;
            wk_tensor *windows =
                windows_of(c, images, part, plane, row, window, groups, channels_last);
            part =
                wk_reshape(c, wk_transpose(c, part, 0, 1), WK_LIST(groups, outputs / groups, -1));
            wk_baddbmm_(c, sums, wk_widened(c, part), windows);
            if (carries && ++done % PRODUCTS_TO_CARRY == 0) wk_carry(c, totals, sums);
            wk_scope_drop_but(c, mark, images);
        }
        wk_scope_drop(c, mark);
    }
    if (carries) wk_add_(c, sums, totals);
    if (channels_last) sums = wk_mT(c, wk_view(c, sums, WK_LIST(outputs, -1, sizes[1])));
    return wk_reshape(c, sums, sizes, WK_IMAGE_DIMS);
}

static bool reads_padding(const wk_window *window, const wk_tensor *grad, const wk_tensor *input) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        const int64_t last = wk_position_of(axis, wk_spatial_sizes(grad)[a] - 1, axis->taps - 1);
        if (axis->padding || last >= wk_spatial_sizes(input)[a]) return true;
    }
    return false;
}

/** Gathered windows hold zeros for the padding, and a gradient that is not finite makes NaN of
 *  those. The sums that were spoilt are then taken tap by tap, which leaves the padding out. */
static wk_tensor *without_padding(wk_ctx *c, wk_tensor *sums, wk_tensor *grad, wk_tensor *input,
                                  const wk_window *window) {
    if (!reads_padding(window, grad, input) || !wk_may_hold_nan(c, sums)) return sums;
    wk_tensor *exact = wk_empty_like(c, sums);
    grad = wk_widened(c, grad);
    input = wk_conjugated(c, wk_widened(c, input));
    if (!wk_ready(c) || !wk_correlate_by_taps(c, grad, input, exact, window)) return NULL;
    return c->records ? exact : wk_where(c, wk_isnan(c, sums), exact, sums);
}

/** The kernel holds a row of the input for each row of taps. */
static bool suits_kernel(const wk_ctx *c, const wk_tensor *grad, const wk_tensor *input,
                         const wk_window *window) {
    enum { MAX_HELD_PIXELS = 1 << 17, MIN_ROW_PIXELS = 24 };
    const wk_window_axis *axis = &window->axes[WK_AXIS_W];
    const int64_t span = wk_imin(WK_CORRELATED_COLUMNS * axis->stride, WK_CORRELATED_SPAN) +
                         axis->stride + wk_window_extent(axis);
    return wk_has_window_kernel(input, WK_PRIMITIVE_CONVOLVE) &&
           !(c->records && (wk_requires_grad(grad) || wk_requires_grad(input))) &&
           grad->sizes[0] * wk_spatial_sizes(grad)[WK_AXIS_W] >= MIN_ROW_PIXELS &&
           wk_tap_count(window) / axis->taps <= MAX_HELD_PIXELS / span;
}

/** Enough that threads have work even if the weight is small. It depends only on the shapes. */
static int64_t count_parts(const wk_tensor *grad, const int64_t *sizes, int64_t groups) {
    enum {
        ENOUGH_ITEMS = 16,
        MIN_PIXELS_OF_PART = 1024,
        BLOCK_WEIGHTS = 1 << 15,
        BLOCK_LANES = 16
    };
    const int64_t blocks = wk_imax(wk_product(sizes, WK_IMAGE_DIMS) / BLOCK_WEIGHTS,
                                   wk_imin(groups, sizes[0] / BLOCK_LANES));
    int64_t parts = 1;
    while (parts * wk_imax(blocks, 1) < ENOUGH_ITEMS &&
           wk_tensor_numel(grad) / sizes[0] >= 2 * parts * MIN_PIXELS_OF_PART)
        parts *= 2;
    return parts;
}

static wk_tensor *correlate_by_kernel(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                      const int64_t *sizes, const wk_window *window,
                                      int64_t groups) {
    const wk_dtype dtype = wk_compute_dtype(input->dtype);
    const wk_memory_format format = wk_format_to_keep(input);
    input = wk_contiguous(c, wk_to_dtype(c, input, dtype), WK_MEMORY_FORMAT(format));
    grad = wk_contiguous(c, wk_to_dtype(c, grad, dtype), WK_MEMORY_FORMAT(format));
    if (!wk_ready(c)) return NULL;
    const int64_t parts = count_parts(grad, sizes, groups);
    wk_tensor *sums =
        wk_new_empty(c, grad, WK_LIST(parts, wk_tap_count(window), sizes[1], sizes[0]));
    if (!sums) return NULL;
    wk_conv_problem problem = {.kind = WK_WINDOW_CORRELATE,
                               .window = *window,
                               .groups = groups,
                               .parts = parts,
                               .is_channels_last = format != WK_CONTIGUOUS_FORMAT};
    wk_problem_init(&problem.base, WK_PRIMITIVE_CONVOLVE,
                    (const wk_tensor *[]){sums, input, grad, NULL, NULL}, WK_CONV_OPERANDS);
    memcpy(problem.input_sizes, input->sizes, sizeof problem.input_sizes);
    memcpy(problem.out_sizes, grad->sizes, sizeof problem.out_sizes);
    if (!wk_run_problem(c, &problem.base)) return NULL;
    sums = parts > 1 ? wk_sum(c, sums, WK_DIM(0)) : wk_select(c, sums, 0, 0);
    return wk_contiguous(c, wk_permute(c, sums, WK_LIST(2, 1, 0)));
}

/** Whether each output reads just the pixel in its own place. The images can then be one row. */
static bool is_pointwise(const wk_window *window, const wk_tensor *grad, const wk_tensor *input) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        if (axis->taps > 1 || axis->stride > 1 || axis->padding ||
            wk_spatial_sizes(grad)[a] != wk_spatial_sizes(input)[a])
            return false;
    }
    return true;
}

static wk_tensor *as_one_row(wk_ctx *c, wk_tensor *images) {
    return images ? wk_reshape(c, images, WK_LIST(images->sizes[0], images->sizes[1], 1, 1, -1))
                  : NULL;
}

wk_tensor *wk_correlate(wk_ctx *c, wk_tensor *grad, wk_tensor *input, const int64_t *sizes,
                        const wk_window *window, int64_t groups) {
    if (!wk_ready(c)) return NULL;
    if (is_pointwise(window, grad, input)) {
        grad = as_one_row(c, grad);
        input = as_one_row(c, input);
    }
    if (!wk_ready(c)) return NULL;
    return suits_kernel(c, grad, input, window)
               ? correlate_by_kernel(c, grad, input, sizes, window, groups)
               : without_padding(c, correlate_windows(c, grad, input, sizes, window, groups), grad,
                                 input, window);
}
