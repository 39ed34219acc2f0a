/** A new primitive needs a name in NAMES. Until it has a case in wk_describe_problem too, it counts
 *  no FLOPs, and is taken to touch the whole of each operand's buffer. */
#include "program/profile/describe.h"

#include "cpu/conv/chain.h"
#include "iter/plan.h"
#include "tensor/primitives/attention.h"
#include "tensor/primitives/layers.h"
#include "tensor/primitives/lowbit_product.h"
#include "tensor/primitives/matmul.h"
#include "tensor/primitives/nn.h"
#include "tensor/primitives/packed_product.h"
#include "tensor/primitives/reduction.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const NAMES[WK_PRIMITIVE_COUNT] = {
    [WK_PRIMITIVE_COPY] = "copy",
    [WK_PRIMITIVE_POINTWISE] = "pointwise",
    [WK_PRIMITIVE_REDUCE] = "reduce",
    [WK_PRIMITIVE_MATMUL] = "matmul",
    [WK_PRIMITIVE_SOFTMAX] = "softmax",
    [WK_PRIMITIVE_NORMALIZE] = "normalize",
    [WK_PRIMITIVE_NORMALIZE_BACKWARD] = "normalize backward",
    [WK_PRIMITIVE_STANDARDIZE] = "standardize",
    [WK_PRIMITIVE_CONVOLVE] = "convolution",
    [WK_PRIMITIVE_POOL] = "pool",
    [WK_PRIMITIVE_BOXES] = "boxes",
    [WK_PRIMITIVE_PAD] = "pad",
    [WK_PRIMITIVE_TRIANGLE] = "triangle",
    [WK_PRIMITIVE_ATTENTION] = "attention",
    [WK_PRIMITIVE_PACKED_PRODUCT] = "packed product",
    [WK_PRIMITIVE_LOWBIT_PRODUCT] = "low-bit product",
    [WK_PRIMITIVE_RECUR] = "recurrence",
    [WK_PRIMITIVE_SAMPLE_GRID] = "sample grid",
    [WK_PRIMITIVE_RESAMPLE] = "resample",
    [WK_PRIMITIVE_SUM_BAGS] = "sum bags",
    [WK_PRIMITIVE_CTC] = "ctc",
};

// Each function below sets the `elements` that the operands have, where it knows better than their
// buffers do.

void wk_label_add(wk_label *label, const char *format, ...) {
    const size_t used = strlen(label->chars);
    va_list args;
    va_start(args, format);
    vsnprintf(label->chars + used, sizeof label->chars - used, format, args);
    va_end(args);
}

// Pointwise work

/** Of sizes that come innermost first. */
static void add_iteration_shape(wk_label *label, int ndim, const int64_t *sizes) {
    for (int d = ndim - 1; d >= 0; d--)
        wk_label_add(label, "%s%" PRId64 "%s", d == ndim - 1 ? "[" : "", sizes[d], d ? ", " : "]");
}

/** Leaves out the dimensions that are broadcast. */
static double distinct_elements(int ndim, const int64_t *sizes, const int64_t *strides) {
    double count = 1;
    for (int d = 0; d < ndim; d++) count *= strides[d] ? (double)sizes[d] : 1;
    return count;
}

static void describe_map(wk_description *d, const wk_plan *plan, double *elements) {
    bool is_strided = false;
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        elements[i] = distinct_elements(plan->ndim, plan->sizes, operand->strides);
        is_strided |= operand->strides[0] && operand->strides[0] != wk_item_size(operand->dtype);
    }
    if (is_strided) wk_label_add(&d->kernel, " strided");
    add_iteration_shape(&d->shapes, plan->ndim, plan->sizes);
}

static void add_bytes(wk_description *d, wk_operand_buffer buffer, wk_dtype dtype,
                      double elements) {
    if (!buffer.bytes) return;
    const double bytes = fmin(elements * (double)wk_item_size(dtype), (double)buffer.bytes);
    d->bytes += bytes;
    if (buffer.is_constant) d->weight_bytes += bytes;
}

wk_description wk_describe_fused(const wk_fused_map *map, const wk_operand_buffer *buffers) {
    const wk_fused_instruction *last = &map->instructions[map->instruction_count - 1];
    wk_description d = {.kernel = {"fused pointwise"}, .dtype = map->slots[last->slots[0]].dtype};
    add_iteration_shape(&d.shapes, map->ndim, map->sizes);
    wk_label_add(&d.shapes, ", %d operations", map->instruction_count);
    for (int s = 0; s < map->slot_count; s++)
        add_bytes(&d, buffers[s], map->slots[s].dtype,
                  distinct_elements(map->ndim, map->sizes, map->slots[s].strides));
    return d;
}

// Work along lines

static void describe_reduction(wk_description *d, const wk_reduction *p, double *elements) {
    elements[WK_REDUCE_INPUT] = (double)p->kept.count * (double)p->reduced.count;
    elements[WK_REDUCE_FIRST] = elements[WK_REDUCE_SECOND] = (double)p->kept.count;
    wk_label_add(&d->shapes, "%" PRId64 " lines of %" PRId64, p->kept.count, p->reduced.count);
}

static void describe_lines(wk_description *d, int64_t lines, int64_t length, double *elements) {
    elements[WK_NN_RESULT] = elements[WK_NN_INPUT] = (double)lines * (double)length;
    wk_label_add(&d->shapes, "%" PRId64 " lines of %" PRId64, lines, length);
}

// Products

static void add_product_shape(wk_description *d, int64_t batch, int64_t m, int64_t n, int64_t k) {
    d->flops = 2 * (double)batch * (double)m * (double)n * (double)k;
    if (batch > 1) wk_label_add(&d->shapes, "%" PRId64 " x ", batch);
    wk_label_add(&d->shapes, "m %" PRId64 ", n %" PRId64 ", k %" PRId64, m, n, k);
}

static void describe_matmul(wk_description *d, const wk_matmul_problem *p, double *elements) {
    const int64_t sizes[WK_MATMUL_OPERANDS][2] = {[WK_MATMUL_OUT] = {p->m, p->n},
                                                  [WK_MATMUL_A] = {p->m, p->k},
                                                  [WK_MATMUL_B] = {p->k, p->n},
                                                  [WK_MATMUL_C] = {p->m, p->n}};
    for (int i = 0; i < WK_MATMUL_OPERANDS; i++) {
        if (i >= p->base.operand_count || !p->base.operands[i].storage) continue;
        const wk_matrix_strides *strides = &p->strides[i];
        elements[i] = distinct_elements(p->batch_ndim, p->batch_sizes, strides->batch) *
                      distinct_elements(2, sizes[i], (int64_t[]){strides->row, strides->column});
    }
    add_product_shape(d, wk_product(p->batch_sizes, p->batch_ndim), p->m, p->n, p->k);
}

/** A causal mask hides the keys past each query's own position, and those are not counted. */
static void describe_attention(wk_description *d, const wk_attention_problem *p, double *elements) {
    const int64_t head_count = wk_product(p->sizes, p->ndim);
    const double heads = (double)head_count, queries = (double)p->queries, keys = (double)p->keys;
    const double side = p->is_causal ? fmin(queries, keys) : 0;
    const double scores =
        p->is_causal ? side * (side + 1) / 2 + (queries - side) * keys : queries * keys;
    d->flops = 2 * heads * scores * (double)(p->features + p->value_features);
    elements[WK_ATTENTION_OUT] = heads * queries * (double)p->value_features;
    elements[WK_ATTENTION_QUERY] = heads * queries * (double)p->features;
    elements[WK_ATTENTION_KEY] = heads * keys * (double)p->features;
    elements[WK_ATTENTION_VALUE] = heads * keys * (double)p->value_features;
    elements[WK_ATTENTION_MASK] = heads * queries * keys;
    for (int dim = 0; dim < p->ndim; dim++)
        for (int i = WK_ATTENTION_KEY; i <= WK_ATTENTION_VALUE; i++)
            elements[i] /= (double)p->heads[i].sharers[dim];
    if (p->is_causal) wk_label_add(&d->kernel, " causal");
    wk_label_add(&d->shapes,
                 "%" PRId64 " heads of %" PRId64 ", %" PRId64 " queries, %" PRId64 " keys",
                 head_count, p->features, p->queries, p->keys);
}

static void describe_lowbit_product(wk_description *d, const wk_lowbit_product_problem *p,
                                    double *elements) {
    elements[WK_LOWBIT_INPUT] = (double)p->m * (double)p->k;
    elements[WK_LOWBIT_OUT] = elements[WK_LOWBIT_RESIDUAL] = (double)p->m * (double)p->n;
    add_product_shape(d, 1, p->m, p->n, p->k);
    wk_label_add(&d->shapes, ", %d bits%s", p->format.bits,
                 p->activation.kernel ? ", activation" : "");
}

static void describe_recurrence(wk_description *d, const wk_recur_problem *p) {
    add_product_shape(d, 1, p->rows, wk_gate_count(p->kind) * p->units, p->outputs);
    wk_label_add(&d->shapes, ", in %" PRId64 " steps", p->steps);
}

// Windows

/** Such as "56x56": a size for each spatial axis from `first` on. */
static void add_axes(wk_label *label, int first, const int64_t *sizes) {
    for (int a = first; a < WK_SPATIAL_AXES; a++)
        wk_label_add(label, "%s%" PRId64, a > first ? "x" : "", sizes[a]);
}

/** `channels` and `outputs` are of all groups. `pixels` are the result's, along each axis. */
static void describe_window(wk_description *d, const wk_window *window, int64_t batch,
                            const int64_t *pixels, int64_t channels, int64_t outputs) {
    int64_t taps[WK_SPATIAL_AXES], stride = 1, dilation = 1;
    int first = WK_AXIS_W; // a call with fewer axes has sizes of 1 for the first ones
    for (int a = WK_AXIS_W; a >= 0; a--) {
        taps[a] = window->axes[a].taps;
        if (taps[a] > 1 || pixels[a] > 1) first = a;
        stride = wk_imax(stride, window->axes[a].stride);
        dilation = wk_imax(dilation, window->axes[a].dilation);
    }
    wk_label_add(&d->kernel, " ");
    add_axes(&d->kernel, wk_tap_count(window) == 1 ? WK_AXIS_H : first, taps);
    if (stride > 1) wk_label_add(&d->kernel, " stride %" PRId64, stride);
    if (dilation > 1) wk_label_add(&d->kernel, " dilated");
    wk_label_add(&d->shapes, "%" PRId64 " -> %" PRId64 " channels, ", channels, outputs);
    if (batch > 1) wk_label_add(&d->shapes, "%" PRId64 " x ", batch);
    add_axes(&d->shapes, first, pixels);
}

static void describe_groups(wk_description *d, int64_t groups, int64_t channels) {
    if (groups == 1) return;
    wk_label_add(&d->kernel, groups == channels ? " depthwise" : " grouped");
    if (groups != channels) wk_label_add(&d->shapes, ", %" PRId64 " groups", groups);
}

static void describe_convolution(wk_description *d, const wk_conv_problem *p, double *elements) {
    const int64_t channels = p->input_sizes[1];
    elements[WK_CONV_INPUT] = (double)wk_product(p->input_sizes, WK_IMAGE_DIMS);
    elements[WK_CONV_OUT] = (double)wk_product(p->out_sizes, WK_IMAGE_DIMS);
    elements[WK_CONV_RESIDUAL] = elements[WK_CONV_OUT];
    if (p->kind != WK_WINDOW_CONVOLVE)
        wk_label_add(&d->kernel, p->kind == WK_WINDOW_SUM         ? " sum"
                                 : p->kind == WK_WINDOW_FOLD      ? " fold"
                                 : p->kind == WK_WINDOW_CORRELATE ? " weight gradient"
                                                                  : " max");
    describe_window(d, &p->window, p->out_sizes[0], p->out_sizes + WK_FIRST_SPATIAL_DIM, channels,
                    p->out_sizes[1]);
    if (p->kind != WK_WINDOW_CONVOLVE) return;
    const int64_t filter = channels / p->groups * wk_tap_count(&p->window);
    d->flops = 2 * elements[WK_CONV_OUT] * (double)filter;
    elements[WK_CONV_WEIGHT] = (double)p->out_sizes[1] * (double)filter;
    describe_groups(d, p->groups, channels);
}

static void describe_packed_product(wk_description *d, const wk_packed_product_problem *p,
                                    double *elements) {
    const int64_t rows = wk_product(p->out_sizes, WK_PIXEL_DIMS);
    const int64_t channels = p->channels << p->has_pairs, k = channels * wk_tap_count(&p->window);
    elements[WK_PACKED_OUT] = (double)rows * (double)(p->groups * p->outputs);
    elements[WK_PACKED_RESIDUAL] = elements[WK_PACKED_OUT];
    elements[WK_PACKED_INPUT] = (double)rows * (double)(p->groups * k); // more, if windows overlap
    const bool is_linear = !p->input_strides[0] && p->groups == 1 && k == channels;
    if (is_linear) {
        add_product_shape(d, 1, rows, p->outputs, k);
    } else {
        d->flops = 2 * elements[WK_PACKED_OUT] * (double)k;
        describe_window(d, &p->window, p->out_sizes[0], p->out_sizes + 1, p->groups * channels,
                        p->groups * p->outputs);
        describe_groups(d, p->groups, p->groups * channels);
    }
    if (p->has_pairs) wk_label_add(&d->kernel, " bfloat16");
    if (p->tile) wk_label_add(&d->kernel, " Winograd %d", p->tile);
    if (p->activation.kernel) wk_label_add(&d->shapes, ", activation");
}

static wk_description describe_chain(const wk_chain_problem *p, const wk_operand_buffer *buffers) {
    wk_description d = {.kernel = {"chain of layers"}, .dtype = WK_FLOAT32};
    for (int i = 0; i < p->count; i++, buffers += WK_MAX_OPERANDS) {
        const wk_description link = wk_describe_problem(p->links[i]->problem, buffers);
        if (!i) wk_label_add(&d.shapes, "%s, and %d more", link.shapes.chars, p->count - 1);
        d.flops += link.flops;
        d.bytes += link.bytes;
        d.weight_bytes += link.weight_bytes;
    }
    return d;
}

wk_description wk_describe_problem(const wk_problem *problem, const wk_operand_buffer *buffers) {
    if (problem->primitive == WK_PRIMITIVE_CHAIN)
        return describe_chain((const wk_chain_problem *)problem, buffers);
    wk_description d = {.dtype = problem->operands[0].dtype};
    if (NAMES[problem->primitive])
        wk_label_add(&d.kernel, "%s", NAMES[problem->primitive]);
    else
        wk_label_add(&d.kernel, "primitive %d", (int)problem->primitive);

    double elements[WK_MAX_OPERANDS];
    for (int i = 0; i < WK_MAX_OPERANDS; i++) elements[i] = INFINITY;
    const void *any = problem;
    switch (problem->primitive) {
    case WK_PRIMITIVE_COPY:
    case WK_PRIMITIVE_POINTWISE:
        describe_map(&d, &((const wk_map_problem *)problem)->plan, elements);
        break;
    case WK_PRIMITIVE_REDUCE: describe_reduction(&d, any, elements); break;
    case WK_PRIMITIVE_SOFTMAX: {
        const wk_softmax_problem *p = any;
        describe_lines(&d, p->outer * p->inner, p->length, elements);
        break;
    }
    case WK_PRIMITIVE_NORMALIZE: {
        const wk_normalize_problem *p = any;
        describe_lines(&d, p->lines, p->length, elements);
        break;
    }
    case WK_PRIMITIVE_STANDARDIZE: {
        const wk_standardize_problem *p = any;
        describe_lines(&d, p->lines, p->length, elements);
        break;
    }
    case WK_PRIMITIVE_MATMUL: describe_matmul(&d, any, elements); break;
    case WK_PRIMITIVE_ATTENTION: describe_attention(&d, any, elements); break;
    case WK_PRIMITIVE_RECUR: describe_recurrence(&d, any); break;
    case WK_PRIMITIVE_CONVOLVE:
    case WK_PRIMITIVE_POOL: describe_convolution(&d, any, elements); break;
    case WK_PRIMITIVE_PACKED_PRODUCT: describe_packed_product(&d, any, elements); break;
    case WK_PRIMITIVE_LOWBIT_PRODUCT: describe_lowbit_product(&d, any, elements); break;
    case WK_PRIMITIVE_SUM_BAGS: {
        const wk_bags_problem *p = any;
        elements[WK_BAGS_WEIGHT] = (double)p->indices * (double)p->columns;
        break;
    }
    default: break;
    }
    for (int i = 0; i < problem->operand_count; i++)
        add_bytes(&d, buffers[i], problem->operands[i].dtype, elements[i]);
    return d;
}
