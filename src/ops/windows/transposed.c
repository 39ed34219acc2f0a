/** The transpose of convolution, which is also the derivative for its input. */
#include "ops/nn/nn.h"
#include "ops/windows/windows.h"

#include <wick/ops.h>

wk_tensor *wk_as_images(wk_ctx *c, wk_tensor *self, int dims) {
    if (self && self->ndim == dims + 1) self = wk_unsqueeze(c, self, 0);
    return dims == 1 ? wk_unsqueeze(c, self, 2) : self;
}

/** The positions first, first + stride, ... of the result are all reached by the same taps. So they
 *  are a convolution of stride 1 by those taps, reversed. */
typedef struct {
    wk_subscript taps, positions, outputs; // the last are those of that convolution that count
    int64_t padding, dilation;
} phase;

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static int64_t count_phases(const wk_sweep *sweep) {
    return wk_imin(sweep->taps, sweep->stride / common_divisor(sweep->stride, sweep->dilation));
}

/** False if those taps reach only padding. */
static bool find_phase(const wk_sweep *sweep, int64_t first_tap, int64_t length, int64_t outputs,
                       phase *p) {
    const int64_t stride = sweep->stride, common = common_divisor(stride, sweep->dilation);
    const int64_t start = wk_position_of(sweep, 0, first_tap);
    const int64_t first = (start % stride + stride) % stride;
    if (first >= length) return false;
    const int64_t count = wk_divide_up(length - first, stride), dilation = sweep->dilation / common;
    const int64_t span = (wk_divide_up(sweep->taps - first_tap, stride / common) - 1) * dilation;
    const int64_t before = span - (first - start) / stride, after = count + span - before - outputs;
    const int64_t padding = wk_imax(wk_imax(before, after), 0);
    *p = (phase){WK_SLICE(first_tap, sweep->taps, stride / common), WK_SLICE(first, length, stride),
                 WK_RANGE(padding - before, padding - before + count), padding, dilation};
    return true;
}

static wk_tensor *convolve_phase(wk_ctx *c, wk_tensor *images, wk_tensor *weight, int64_t groups,
                                 const phase *down, const phase *across) {
    weight = wk_index(c, weight, WK_INDEX(WK_ELLIPSIS, down->taps, across->taps));
    weight = wk_flatten(c, wk_flip(c, weight, WK_LIST(3, 4)), WK_END_DIM(1));
    wk_tensor *all = wk_conv2d(c, images, wk_contiguous(c, weight), WK_GROUPS(groups),
                               WK_PADDING(down->padding, across->padding),
                               WK_DILATION(down->dilation, across->dilation));
    return wk_index(c, all, WK_INDEX(WK_ELLIPSIS, down->outputs, across->outputs));
}

wk_tensor *wk_convolve_transposed(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                                  const wk_window *window, int64_t groups, int64_t height,
                                  int64_t width) {
    weight = wk_transpose(c, wk_unflatten(c, weight, 0, WK_LIST(groups, -1)), 1, 2);
    if (!wk_ready(c)) return NULL;
    const wk_arg format = WK_MEMORY_FORMAT(wk_format_to_keep(images));
    if (!(images = wk_contiguous(c, images, format))) return NULL;
    wk_tensor *result = NULL;
    if (window->down.stride > 1 || window->across.stride > 1)
        result = wk_zero_(
            c, wk_empty(c, WK_LIST(images->sizes[0], groups * weight->sizes[1], height, width),
                        format, WK_DTYPE(images->dtype), WK_DEVICE(wk_device_of(images))));
    const size_t mark = c->scope_count;
    phase down, across;
    for (int64_t y = 0; y < count_phases(&window->down) && wk_ready(c); y++)
        for (int64_t x = 0; x < count_phases(&window->across) && wk_ready(c); x++) {
            if (!find_phase(&window->down, y, height, images->sizes[2], &down) ||
                !find_phase(&window->across, x, width, images->sizes[3], &across))
                continue;
            wk_tensor *part = convolve_phase(c, images, weight, groups, &down, &across);
            if (!result) return part; // the only one
            wk_assign_(c, result, WK_INDEX(WK_ELLIPSIS, down.positions, across.positions), part);
            wk_scope_drop(c, mark);
        }
    return wk_ready(c) ? result : NULL;
}

static bool check_shapes(wk_ctx *c, int dims, const wk_tensor *images, const wk_tensor *weight,
                         const wk_tensor *bias, int64_t groups) {
    if (groups < 1) return wk_fail(c, WK_EVALUE, "groups must be positive, not %" PRId64, groups);
    if (!wk_check_taps(c, dims, weight)) return false;
    if (!wk_tensor_numel(weight) || weight->sizes[0] != images->sizes[1] ||
        weight->sizes[0] % groups)
        return wk_fail(c, WK_ESHAPE,
                       "a weight of shape %s does not suit %" PRId64 " channels in %" PRId64
                       " groups",
                       wk_shape_text(weight).chars, images->sizes[1], groups);
    const int64_t outputs = weight->sizes[1] * groups;
    if (bias && !wk_has_sizes(bias, 1, &outputs))
        return wk_fail(c, WK_ESHAPE, "the bias must have shape [%" PRId64 "], not %s", outputs,
                       wk_shape_text(bias).chars);
    if (images->sizes[2] && images->sizes[3]) return true;
    return wk_fail(c, WK_ESHAPE, "only the input's batch may be empty");
}

static bool find_length(wk_ctx *c, const wk_sweep *sweep, int64_t count, int64_t added,
                        int64_t *length) {
    if (added >= sweep->stride && added >= sweep->dilation)
        return wk_fail(
            c, WK_EVALUE,
            "an output_padding of %" PRId64 " must be less than the stride or the dilation", added);
    const wk_int128 reach =
        (wk_int128)(count - 1) * sweep->stride + wk_position_of(sweep, 0, sweep->taps - 1);
    if (reach > INT64_MAX / 4) return wk_fail(c, WK_ESHAPE, "the result's size overflows");
    *length = (int64_t)reach + 1 - sweep->padding + added;
    if (*length > 0) return true;
    return wk_fail(c, WK_ESHAPE, "a padding of %" PRId64 " leaves nothing of the result",
                   sweep->padding);
}

static wk_tensor *conv_transpose(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                                 wk_tensor *bias, wk_window_options options, wk_ints output_padding,
                                 int64_t groups) {
    wk_sliding sliding;
    wk_tensor *images = wk_begin_sliding(c, &sliding, dims, input);
    if (!images || !check_shapes(c, dims, images, weight, bias, groups) ||
        !wk_check_convolution_dtypes(c, input, weight, bias))
        return NULL;
    if (wk_looks_channels_last(weight)) sliding.format = WK_CHANNELS_LAST;
    const int64_t taps[] = {dims == 2 ? weight->sizes[2] : 1, weight->sizes[dims + 1]};
    int64_t added[] = {0, 0}, sizes[] = {images->sizes[0], weight->sizes[1] * groups, 0, 0};
    if (!wk_read_window(c, &sliding, taps, (int64_t[]){1, 1}, options) ||
        !wk_read_pair(c, dims, "output_padding", &output_padding, 0, added) ||
        !find_length(c, &sliding.window.down, images->sizes[2], added[0], &sizes[2]) ||
        !find_length(c, &sliding.window.across, images->sizes[3], added[1], &sizes[3]) ||
        !wk_shape_from(c, &sliding.out, sizes, 4))
        return NULL;
    if (!images->sizes[0])
        return wk_end_sliding(c, &sliding, wk_new_images(c, &sliding, images, input->dtype),
                              input->dtype);

    images = wk_dense_images(c, &sliding, images, wk_compute_dtype(input->dtype));
    wk_tensor *result =
        wk_convolve_transposed(c, images, wk_as_images(c, wk_widened(c, weight), dims),
                               &sliding.window, groups, sizes[2], sizes[3]);
    if (bias) wk_add_(c, result, wk_reshape(c, bias, WK_LIST(-1, 1, 1)));
    if (!wk_ready(c)) return NULL;
    return wk_end_sliding(c, &sliding, wk_dense_images(c, &sliding, result, input->dtype),
                          input->dtype);
}

wk_tensor *wk_op_conv_transpose1d(wk_ctx *c, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                                  wk_ints stride, wk_ints padding, wk_ints output_padding,
                                  int64_t groups, wk_ints dilation) {
    const wk_window_options options = {&stride, &padding, &dilation, false};
    return conv_transpose(c, 1, input, weight, bias, options, output_padding, groups);
}

wk_tensor *wk_op_conv_transpose2d(wk_ctx *c, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                                  wk_ints stride, wk_ints padding, wk_ints output_padding,
                                  int64_t groups, wk_ints dilation) {
    const wk_window_options options = {&stride, &padding, &dilation, false};
    return conv_transpose(c, 2, input, weight, bias, options, output_padding, groups);
}
