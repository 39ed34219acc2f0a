#include "program/rewrite/layer.h"

#include "cpu/backend.h"
#include "cpu/conv/packed_winograd.h"
#include "cpu/matmul/packed_product.h"
#include "ops/conv/convolution.h"
#include "program/rewrite/winograd_filters.h"

#include <math.h>
#include <wick/ops.h>

/** Sizes as [batch, channels, depth, height, width], of the layer's own axes. */
static wk_shape image_shape(int dims, int64_t batch, int64_t channels, const int64_t *spatial) {
    wk_shape shape = {WK_IMAGE_DIMS, {batch, channels, 1, 1, 1}};
    for (int a = 0; a < dims; a++) shape.sizes[WK_IMAGE_DIMS - dims + a] = spatial[a];
    return shape;
}

static void pose_convolution(wk_conv_problem *problem, const wk_layer *layer, const wk_shape *input,
                             const wk_shape *out, const wk_tensor *const *operands) {
    const wk_activation *activation = &layer->activation;
    *problem = (wk_conv_problem){.kind = WK_WINDOW_CONVOLVE,
                                 .window = layer->window,
                                 .groups = layer->groups,
                                 .is_channels_last = true,
                                 .has_epilogue = activation->clamps || operands[WK_CONV_RESIDUAL],
                                 .low = activation->clamps ? activation->low : -INFINITY,
                                 .high = activation->clamps ? activation->high : INFINITY,
                                 .packed = layer->packed};
    wk_problem_init(&problem->base, WK_PRIMITIVE_CONVOLVE, operands, WK_CONV_OPERANDS);
    problem->base.constants = 1U << WK_CONV_WEIGHT;
    for (int d = 0; d < WK_IMAGE_DIMS; d++) {
        problem->input_sizes[d] = input->sizes[d];
        problem->out_sizes[d] = out->sizes[d];
    }
}

/** Rounded to bfloat16, and viewed as float32 that each hold two neighbours along a dense `dim`. */
static wk_tensor *in_pairs(wk_ctx *c, wk_tensor *self, int dim) {
    self = wk_movedim(c, self, WK_LIST(dim), WK_LIST(-1));
    self = wk_to(c, self, WK_DTYPE(WK_BFLOAT16), WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    return wk_movedim(c, wk_view_dtype(c, self, WK_FLOAT32), WK_LIST(-1), WK_LIST(dim));
}

// Packing

/** Asks the convolution primitive for its own packing, on an image of a typical size. It has one
 *  for depthwise filters. */
static void pack_for_convolution(wk_ctx *c, wk_layer *layer) {
    const int64_t typical[] = {16, 16, 16};
    const wk_shape input = image_shape(layer->dims, 1, layer->channels, typical);
    const wk_shape out = image_shape(layer->dims, 1, layer->outputs, typical);
    wk_conv_problem problem;
    wk_task task;
    pose_convolution(&problem, layer, &input, &out,
                     (const wk_tensor *[]){layer->weight, NULL, layer->weight, NULL, NULL});
    if (wk_prepare(c, &problem.base, &task)) layer->packed = task.packed;
}

/** A packed product has a lane for each output, so these would leave most lanes idle. */
static bool has_narrow_groups(const wk_layer *layer) {
    enum { MIN_GROUP_OUTPUTS = 12 };
    return layer->groups > 1 && layer->outputs / layer->groups < MIN_GROUP_OUTPUTS;
}

bool wk_pack_layer(wk_ctx *c, wk_layer *layer, wk_tensor *weight, wk_tensor *bias) {
    layer->bias = bias ? wk_contiguous(c, bias) : NULL;
    if (layer->is_transposed) {
        weight = wk_movedim(c, weight, WK_LIST(0, 1), WK_LIST(-2, -1));
        weight = wk_reshape(c, weight, WK_LIST(-1, layer->channels));
        layer->uses_bfloat16 = false;
        if (weight) layer->packed = wk_cpu_pack_panels(c, weight, NULL, 1);
        return wk_ready(c);
    }
    if (has_narrow_groups(layer)) {
        layer->weight = wk_contiguous(c, weight);
        if (wk_ready(c)) pack_for_convolution(c, layer);
        return wk_ready(c);
    }
    if (layer->dims && layer->groups == 1 && wk_ready(c))
        layer->filters = wk_new_winograd_filters(c, &layer->window, weight, layer->bias);
    layer->uses_bfloat16 &=
        !layer->filters && layer->channels / layer->groups % 2 == 0 && wk_cpu_multiplies_pairs();
    if (layer->uses_bfloat16) weight = in_pairs(c, weight, 1);
    if (layer->dims && !layer->filters)
        weight = wk_flatten(c, wk_movedim(c, weight, WK_LIST(1), WK_LIST(-1)), WK_START_DIM(1));
    if (wk_ready(c) && !layer->filters)
        layer->packed = wk_cpu_pack_panels(c, weight, layer->bias, layer->groups);
    layer->weight = layer->bias = NULL;
    return wk_ready(c);
}

// Running

static wk_tensor *activate(wk_ctx *c, const wk_activation *activation, wk_tensor *sums) {
    if (!sums) return NULL;
    if (activation->kernel) return wk_apply(c, activation->kernel, &sums, NULL);
    if (!activation->clamps) return sums;
    return wk_hardtanh(c, sums, WK_MIN_VAL(activation->low), WK_MAX_VAL(activation->high));
}

static bool lies_like(const wk_tensor *residual, const wk_tensor *out) {
    if (residual->dtype != out->dtype || residual->ndim != out->ndim || !wk_is_on_host(residual))
        return false;
    for (int d = 0; d < out->ndim; d++)
        if (residual->sizes[d] != out->sizes[d] ||
            (out->sizes[d] > 1 && residual->strides[d] != out->strides[d]))
            return false;
    return true;
}

static void run_linear(wk_ctx *c, const wk_layer *layer, wk_tensor *out, wk_tensor *input,
                       const wk_tensor *residual) {
    wk_tensor *rows = wk_reshape(c, input, WK_LIST(-1, layer->channels));
    if (layer->uses_bfloat16) rows = in_pairs(c, rows, 1);
    if (rows && rows->strides[1] != 1) rows = wk_contiguous(c, rows);
    if (rows && layer->lowbit) wk_run_lowbit_layer(c, layer, out, rows, residual);
    if (!rows || layer->lowbit) return;
    wk_packed_product_problem problem = {.window = layer->window,
                                         .groups = 1,
                                         .channels = rows->sizes[1],
                                         .outputs = layer->outputs,
                                         .out_sizes = {1, 1, 1, rows->sizes[0]},
                                         .input_strides = {0, 0, 0, rows->strides[0]},
                                         .activation = layer->activation,
                                         .has_pairs = layer->uses_bfloat16};
    wk_problem_init(&problem.base, WK_PRIMITIVE_PACKED_PRODUCT,
                    (const wk_tensor *[]){out, rows, layer->packed, residual, NULL},
                    WK_PACKED_OPERANDS);
    wk_run_problem(c, &problem.base);
}

/** Uninitialised, with the channels innermost. */
static wk_tensor *new_channels_last(wk_ctx *c, const wk_shape *shape) {
    int64_t strides[WK_MAX_DIMS], stride = shape->sizes[1];
    if (!wk_shape_from(c, &(wk_shape){0}, shape->sizes, (size_t)shape->ndim)) return NULL;
    strides[1] = 1;
    for (int d = shape->ndim - 1; d >= 0; d--) {
        if (d == 1) continue;
        strides[d] = stride;
        stride *= wk_imax(shape->sizes[d], 1);
    }
    return wk_tensor_new(c, &wk_cpu_backend, WK_FLOAT32, shape->ndim, shape->sizes, strides);
}

static bool is_channels_last(const wk_tensor *self) {
    int64_t stride = self->sizes[1];
    for (int d = self->ndim - 1; d >= 0; d--) {
        if (self->sizes[d] > 1 && self->strides[d] != (d == 1 ? 1 : stride)) return false;
        if (d != 1) stride *= self->sizes[d];
    }
    return true;
}

/** The input with dense channels, and with zeros around it if `pads`. */
static wk_tensor *laid_out(wk_ctx *c, const wk_layer *layer, wk_tensor *input, bool pads) {
    const int first_axis = WK_SPATIAL_AXES - layer->dims;
    wk_shape shape = wk_shape_of(input);
    for (int a = first_axis; pads && a < WK_SPATIAL_AXES; a++)
        shape.sizes[2 + a - first_axis] += layer->window.axes[a].padding + layer->padding_after[a];
    if (wk_has_sizes(input, shape.ndim, shape.sizes) && is_channels_last(input)) return input;
    wk_tensor *copy = new_channels_last(c, &shape), *inside = copy;
    for (int a = first_axis; pads && a < WK_SPATIAL_AXES; a++) {
        const int d = 2 + a - first_axis;
        const int64_t before = layer->window.axes[a].padding, size = input->sizes[d];
        wk_zero_(c, wk_narrow(c, inside, d, 0, before));
        wk_zero_(c, wk_narrow(c, inside, d, before + size, layer->padding_after[a]));
        inside = wk_narrow(c, inside, d, before, size);
    }
    return wk_copy_(c, inside, input) ? copy : NULL;
}

static wk_shape shape_as_image(const wk_layer *layer, const wk_tensor *tensor) {
    return image_shape(layer->dims, tensor->sizes[0], tensor->sizes[1], tensor->sizes + 2);
}

static void run_narrow_groups(wk_ctx *c, const wk_layer *layer, wk_tensor *out, wk_tensor *input,
                              const wk_tensor *residual) {
    if (!(input = laid_out(c, layer, input, false))) return;
    const wk_shape shape = shape_as_image(layer, input), out_shape = shape_as_image(layer, out);
    wk_conv_problem problem;
    pose_convolution(&problem, layer, &shape, &out_shape,
                     (const wk_tensor *[]){out, input, layer->weight, layer->bias, residual});
    wk_run_problem(c, &problem.base);
}

static void run_convolution(wk_ctx *c, const wk_layer *layer, wk_tensor *out, wk_tensor *input,
                            const wk_tensor *residual) {
    const wk_shape shape = shape_as_image(layer, input), out_shape = shape_as_image(layer, out);
    wk_packed_product_problem problem = {.window = layer->window,
                                         .groups = layer->groups,
                                         .channels = layer->channels / layer->groups,
                                         .outputs = layer->outputs / layer->groups,
                                         .out_sizes = {out->sizes[0]},
                                         .activation = layer->activation,
                                         .has_pairs = layer->uses_bfloat16};
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        problem.out_sizes[1 + a] = out_shape.sizes[2 + a];
        problem.input_sizes[a] = shape.sizes[2 + a];
    }
    const wk_tensor *packed = layer->packed, *filters = NULL;
    if (layer->filters) {
        problem.tile = wk_cpu_winograd_tile(&problem);
        packed = wk_packed_filters(c, layer->filters, problem.tile);
        if (problem.tile) filters = wk_unpacked_filters(layer->filters);
    }
    if (layer->uses_bfloat16) {
        input = in_pairs(c, input, 1);
        problem.channels /= 2;
    }
    if (!wk_ready(c) || !(input = laid_out(c, layer, input, !problem.tile))) return;
    problem.input_strides[0] = input->strides[0];
    for (int d = 2; d < input->ndim; d++)
        problem.input_strides[WK_PIXEL_DIMS - input->ndim + d] = input->strides[d];
    wk_problem_init(&problem.base, WK_PRIMITIVE_PACKED_PRODUCT,
                    (const wk_tensor *[]){out, input, packed, residual, filters},
                    WK_PACKED_OPERANDS);
    wk_run_problem(c, &problem.base);
}

static wk_tensor *multiply_pixels(wk_ctx *c, const void *product, wk_tensor *pixels) {
    return pixels ? wk_run_layer(c, product, pixels, NULL) : NULL;
}

static void run_transposed(wk_ctx *c, const wk_layer *layer, wk_tensor *out, wk_tensor *input,
                           WK_UNUSED const wk_tensor *residual) {
    const wk_window_axis one_tap = {1, 1, 0, 1};
    const wk_layer product = {.channels = layer->channels,
                              .outputs = layer->outputs * wk_tap_count(&layer->window),
                              .window = {{one_tap, one_tap, one_tap}},
                              .packed = layer->packed};
    const wk_activation *last = &layer->activation;
    const wk_folding folding = {&layer->window, multiply_pixels, &product,  layer->bias,
                                last->clamps,   last->low,       last->high};
    wk_multiply_and_fold(c, &folding, wk_as_images(c, out, layer->dims),
                         wk_as_images(c, input, layer->dims));
}

/** Of the result along an axis; under 1 if nothing is left. */
static int64_t result_length(const wk_layer *layer, int a, int64_t length) {
    const wk_window_axis *axis = &layer->window.axes[a];
    const int64_t growth = axis->padding + layer->padding_after[a] - wk_window_extent(axis);
    if (layer->is_transposed) return (length - 1) * axis->stride - growth;
    return length + growth < 0 ? 0 : (length + growth) / axis->stride + 1;
}

static wk_tensor *new_result(wk_ctx *c, const wk_layer *layer, const wk_tensor *input) {
    const int dim = layer->dims ? 1 : input->ndim - 1; // of the channels
    if (input->dtype != WK_FLOAT32 || !wk_is_on_host(input) || dim < 0 ||
        (layer->dims && input->ndim != 2 + layer->dims) || input->sizes[dim] != layer->channels)
        return wk_fail(c, WK_ESHAPE,
                       "a float32 layer of %" PRId64 " inputs is given %s of shape %s",
                       layer->channels, wk_dtype_name(input->dtype), wk_shape_text(input).chars);
    wk_shape shape = wk_shape_of(input);
    shape.sizes[dim] = layer->outputs;
    if (!layer->dims) return wk_empty(c, shape.sizes, (size_t)shape.ndim, WK_DTYPE(WK_FLOAT32));
    for (int d = 2, a = WK_SPATIAL_AXES - layer->dims; a < WK_SPATIAL_AXES; d++, a++) {
        shape.sizes[d] = result_length(layer, a, input->sizes[d]);
        if (shape.sizes[d] < 1 || !input->sizes[d])
            return wk_fail(c, WK_ESHAPE, "an input of shape %s is smaller than the %s",
                           wk_shape_text(input).chars, layer->is_transposed ? "padding" : "filter");
    }
    return new_channels_last(c, &shape);
}

wk_tensor *wk_run_layer(wk_ctx *c, const wk_layer *layer, wk_tensor *input, wk_tensor *residual) {
    wk_tensor *out = new_result(c, layer, input);
    if (!out) return NULL;
    // What the primitive cannot do in its last store is done afterwards.
    const bool adds_later = residual && (layer->is_transposed || !lies_like(residual, out));
    const bool only_clamps = layer->weight || layer->is_transposed;
    const bool activates_later = adds_later || (only_clamps && layer->activation.kernel);
    wk_layer first = *layer;
    if (activates_later) first.activation = (wk_activation){0};
    if (wk_tensor_numel(out))
        (layer->is_transposed ? run_transposed
         : layer->weight      ? run_narrow_groups
         : layer->dims        ? run_convolution
                              : run_linear)(c, &first, out, input, adds_later ? NULL : residual);
    if (adds_later) out = wk_add(c, out, residual);
    if (!wk_ready(c)) return NULL;
    return activates_later ? activate(c, &layer->activation, out) : out;
}
