/** Making one node of a linear layer or a convolution and its neighbours:
 *
 *      [pad] -> convolution or linear -> [batch norm] -> [add] -> [activation] */
#include "program/rewrite/lowbit_layer.h"
#include "program/rewrite/rewriter.h"
#include "tensor/generated/kernels.h"

#include <math.h>
#include <string.h>
#include <wick/ops.h>

enum {
    MAX_ABSORBED = 5,
    MAX_K = 1 << 20, // beyond this, the blocks' sums would need compensation
};

typedef struct {
    wk_layer layer;
    wk_tensor *weight, *bias;
    wk_lowbit_layer lowbit; // in place of the weight
    wk_node_arg input, residual;
    wk_graph_node *nodes[MAX_ABSORBED]; // that it replaces, in order
    int node_count;
} candidate;

static bool is_float32(const wk_rewriter *r, const wk_node_arg *arg) {
    return arg->value != WK_NO_VALUE && r->graph.types[arg->value].dtype == WK_FLOAT32;
}

/** Whether a value stays as it is from when it is made, so that a node may read it later. */
static bool is_stable(const wk_rewriter *r, wk_value_id value) {
    const unsigned effects = r->graph.effects[value];
    return !(effects & (WK_WRITTEN | WK_GIVEN_TO_CUSTOM)) &&
           !(effects & WK_SHARED_WITH_INPUT && r->writes_to_inputs);
}

static wk_tensor *float32_in(const wk_arg *arg) {
    wk_tensor *tensor = arg && arg->kind == WK_KIND_TENSOR ? arg->as.tensor : NULL;
    return tensor && tensor->dtype == WK_FLOAT32 && wk_tensor_numel(tensor) ? tensor : NULL;
}

static bool is_vector(const wk_arg *arg, int64_t size, wk_tensor **vector) {
    *vector = float32_in(arg);
    return *vector ? wk_has_sizes(*vector, 1, &size) : arg && arg->kind == WK_KIND_NONE;
}

/** Reads a constant that has one element for each output, or is None. */
static bool read_vector(const wk_graph_node *node, const char *name, int64_t size,
                        wk_tensor **vector) {
    return is_vector(wk_constant_argument(node, name), size, vector);
}

/** Whether the argument is that constant, or is none of the row's. */
static bool has_number(const wk_graph_node *node, const char *name, double wanted) {
    const wk_arg *arg = wk_constant_argument(node, name);
    if (!arg) return !wk_node_argument(node, name);
    return arg->kind <= WK_KIND_FLOAT && (arg->kind ? wk_number_real(arg) : 0) == wanted;
}

static bool is_finite(wk_ctx *c, wk_tensor *tensor) {
    return isfinite(wk_item_float(c, wk_sum(c, tensor))) && wk_ready(c);
}

// The layer itself

bool wk_read_product(const wk_graph_node *node, wk_product_args *product) {
    const bool is_linear = wk_calls(node, "linear"),
               adds = wk_calls(node, "addmm") && !node->consumes_self;
    if ((!is_linear && !adds && !wk_calls(node, "mm") && !wk_calls(node, "matmul")) ||
        wk_node_argument(node, "out_dtype") ||
        (adds && !(has_number(node, "alpha", 1) && has_number(node, "beta", 1))))
        return false;
    *product = (wk_product_args){&node->args[adds], &node->args[1 + adds],
                                 adds ? node->args : wk_node_argument(node, "bias"), !is_linear};
    return true;
}

/** Reads an addend that is absent, or is a constant with one element for each output. */
static bool read_bias(const wk_node_arg *addend, candidate *found) {
    if (!addend) return true;
    return addend->value == WK_NO_VALUE &&
           is_vector(&addend->fixed, found->layer.outputs, &found->bias);
}

static bool read_linear(wk_rewriter *r, wk_graph_node *node, candidate *found) {
    wk_product_args product;
    if (!wk_read_product(node, &product) || product.factor->value != WK_NO_VALUE) return false;
    wk_tensor *weight = float32_in(&product.factor->fixed);
    if (!weight || weight->ndim != 2) return false;
    found->input = *product.input;
    found->weight = product.is_transposed ? wk_t(r->c, weight) : weight;
    if (!found->weight) return false;
    found->layer.outputs = found->weight->sizes[0];
    found->layer.channels = found->weight->sizes[1];
    // Panels are padded to whole vectors, which would waste a long product of few outputs.
    enum { FEW_OUTPUTS = 8, LONG_K = 1024 };
    if (found->layer.outputs < FEW_OUTPUTS && found->layer.channels > LONG_K) return false;
    return read_bias(product.addend, found);
}

static bool read_lowbit_linear(wk_rewriter *r, const wk_graph_node *node, candidate *found) {
    const wk_node_arg *image = &node->args[1];
    found->input = node->args[0];
    return image->value == WK_NO_VALUE &&
           wk_read_lowbit_layer(r->c, image->fixed.as.tensor, &found->layer, &found->lowbit) &&
           read_bias(&node->args[2], found);
}

/** Sets a number for each of the layer's axes, from one or `dims` of them. */
static bool read_axes(const wk_graph_node *node, const char *name, int dims, int64_t least,
                      int64_t *numbers) {
    const wk_arg *arg = wk_constant_argument(node, name);
    if (!arg || arg->kind != WK_KIND_INTS ||
        (arg->as.ints.count != 1 && arg->as.ints.count != (size_t)dims))
        return false;
    for (int a = 0; a < dims; a++) {
        numbers[a] = arg->as.ints.items[arg->as.ints.count > 1 ? a : 0];
        if (numbers[a] < least || numbers[a] > INT16_MAX) return false;
    }
    return true;
}

static bool read_window(const wk_graph_node *node, candidate *found) {
    wk_layer *layer = &found->layer;
    int64_t strides[WK_SPATIAL_AXES], dilations[WK_SPATIAL_AXES], paddings[WK_SPATIAL_AXES] = {0};
    const wk_arg *padding = wk_constant_argument(node, "padding");
    const char *name = padding && padding->kind == WK_KIND_TEXT ? padding->as.text : NULL;
    const bool keeps_size = name && strcmp(name, "same") == 0;
    if (!read_axes(node, "stride", layer->dims, 1, strides) ||
        !read_axes(node, "dilation", layer->dims, 1, dilations) ||
        (name ? !keeps_size && strcmp(name, "valid") != 0
              : !read_axes(node, "padding", layer->dims, 0, paddings)))
        return false;
    for (int a = 0, own = WK_SPATIAL_AXES - layer->dims; a < layer->dims; a++, own++) {
        wk_window_axis *axis = &layer->window.axes[own];
        *axis =
            (wk_window_axis){found->weight->sizes[2 + a], strides[a], paddings[a], dilations[a]};
        if (keeps_size) axis->padding = (wk_window_extent(axis) - 1) / 2;
        layer->padding_after[own] =
            keeps_size ? wk_window_extent(axis) - 1 - axis->padding : paddings[a];
    }
    return true;
}

/** One of stride 1 whose result is no larger than its input is a convolution by reversed taps. */
static bool read_transposition(wk_ctx *c, const wk_graph_node *node, candidate *found) {
    wk_layer *layer = &found->layer;
    int64_t added[WK_SPATIAL_AXES] = {0};
    if (!read_axes(node, "output_padding", layer->dims, 0, added + WK_SPATIAL_AXES - layer->dims))
        return false;
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &layer->window.axes[a];
        const int64_t span = wk_window_extent(axis) - 1;
        if (added[a] >= wk_imax(axis->stride, axis->dilation)) return false;
        layer->padding_after[a] -= added[a];
        layer->is_transposed |=
            axis->stride > 1 || axis->padding > span || 2 * axis->padding < span;
    }
    if (layer->is_transposed) return wk_suits_folding(&layer->window);
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        wk_window_axis *axis = &layer->window.axes[a];
        axis->padding = wk_window_extent(axis) - 1 - axis->padding;
        layer->padding_after[a] = axis->padding + added[a];
    }
    static const int64_t TAP_DIMS[] = {2, 3, 4};
    found->weight = wk_flip(c, found->weight, TAP_DIMS, (size_t)layer->dims);
    return found->weight;
}

static bool read_convolution(const wk_rewriter *r, wk_graph_node *node, candidate *found) {
    const bool is_either = wk_calls(node, "convolution");
    const bool is_plain = wk_calls(node, "conv1d") || wk_calls(node, "conv2d") ||
                          wk_calls(node, "conv3d") ||
                          (is_either && has_number(node, "transposed", 0));
    const bool is_transposed =
        wk_calls(node, "conv_transpose1d") || wk_calls(node, "conv_transpose2d") ||
        wk_calls(node, "conv_transpose3d") || (is_either && has_number(node, "transposed", 1));
    if (r->graph.needs_exact_strides || !(is_plain || is_transposed)) return false;
    const wk_arg *groups = wk_constant_argument(node, "groups");
    wk_layer *layer = &found->layer;
    found->input = node->args[0];
    found->weight = float32_in(wk_constant_argument(node, "weight"));
    if (!found->weight || !is_float32(r, &found->input) || !groups || groups->kind != WK_KIND_INT)
        return false;
    layer->dims = found->weight->ndim - 2;
    if (is_transposed && (layer->dims < 1 || groups->as.integer != 1 ||
                          !(found->weight = wk_transpose(r->c, found->weight, 0, 1))))
        return false;
    layer->outputs = found->weight->sizes[0];
    layer->groups = groups->as.integer;
    if (layer->dims < 1 || layer->dims > WK_SPATIAL_AXES || layer->groups < 1 ||
        layer->outputs % layer->groups ||
        r->graph.types[found->input.value].ndim != found->weight->ndim)
        return false;
    layer->channels = found->weight->sizes[1] * layer->groups;
    return read_vector(node, "bias", layer->outputs, &found->bias) && read_window(node, found) &&
           (!is_transposed || read_transposition(r->c, node, found));
}

// Its neighbours

static void absorb(candidate *found, wk_graph_node *node) {
    found->nodes[found->node_count++] = node;
}

static void absorb_padding(const wk_rewriter *r, candidate *found) {
    wk_graph_node *node = r->producers[found->input.value];
    if (!(wk_calls(node, "pad") || wk_calls(node, "constant_pad_nd")) ||
        r->use_counts[found->input.value] != 1)
        return;
    const wk_arg *pad = wk_constant_argument(node, "pad"),
                 *mode = wk_constant_argument(node, "mode");
    if (!pad || pad->kind != WK_KIND_INTS || pad->as.ints.count % 2 ||
        pad->as.ints.count > 2 * (size_t)found->layer.dims ||
        (mode && (mode->kind != WK_KIND_TEXT || strcmp(mode->as.text, "constant") != 0)) ||
        !has_number(node, "value", 0) || !is_float32(r, node->args) ||
        !is_stable(r, node->args->value))
        return;
    const int64_t *amounts = pad->as.ints.items;
    for (size_t i = 0; i < pad->as.ints.count; i++)
        if (amounts[i] < 0 || amounts[i] > INT16_MAX) return;
    for (size_t i = 0, a = WK_AXIS_W; i < pad->as.ints.count; i += 2, a--) {
        found->layer.window.axes[a].padding += amounts[i];
        found->layer.padding_after[a] += amounts[i + 1];
    }
    found->input = node->args[0];
    absorb(found, node);
}

static wk_value_id result_of(const candidate *found) {
    return found->nodes[found->node_count - 1]->outputs[0];
}

/** The only node that reads the result so far, if it has a float32 result of its own. */
static wk_graph_node *next_node(const wk_rewriter *r, const candidate *found) {
    const wk_value_id value = result_of(found);
    wk_graph_node *node = r->use_counts[value] == 1 ? r->users[value] : NULL;
    if (!node || node->kind != WK_NODE_OPERATOR || !node->output_count ||
        *node->outputs == WK_NO_VALUE)
        return NULL;
    return r->graph.types[*node->outputs].dtype == WK_FLOAT32 && is_stable(r, value) ? node : NULL;
}

static void absorb_batch_norm(const wk_rewriter *r, candidate *found) {
    wk_ctx *c = r->c;
    wk_graph_node *node = next_node(r, found);
    const wk_value_id input = result_of(found);
    const int64_t n = found->layer.outputs;
    wk_tensor *mean, *variance, *gain, *shift;
    if (!wk_calls(node, "batch_norm") || node->args->value != input ||
        !has_number(node, "training", 0) ||
        (!found->layer.dims && r->graph.types[input].ndim != 2) ||
        !read_vector(node, "running_mean", n, &mean) ||
        !read_vector(node, "running_var", n, &variance) || !read_vector(node, "weight", n, &gain) ||
        !read_vector(node, "bias", n, &shift))
        return;
    const wk_arg *eps = wk_constant_argument(node, "eps");
    if (!mean || !variance || !eps || eps->kind != WK_KIND_FLOAT) return;

    wk_tensor *scale =
        wk_rsqrt(c, wk_add(c, wk_to_dtype(c, variance, WK_FLOAT64), wk_float(c, eps->as.real)));
    if (gain) scale = wk_mul(c, scale, gain);
    wk_tensor *bias = wk_mul(
        c, found->bias ? wk_sub(c, wk_to_dtype(c, found->bias, WK_FLOAT64), mean) : wk_neg(c, mean),
        scale);
    bias = wk_to_dtype(c, shift ? wk_add(c, bias, shift) : bias, WK_FLOAT32);
    const int64_t column[] = {n, 1, 1, 1, 1};
    scale = wk_reshape(c, wk_to_dtype(c, scale, WK_FLOAT32), column, (size_t)found->weight->ndim);
    wk_tensor *weight = wk_mul(c, found->weight, scale);
    if (!is_finite(c, weight) || !is_finite(c, bias)) return;
    found->weight = weight;
    found->bias = bias;
    absorb(found, node);
}

static void absorb_residual(const wk_rewriter *r, candidate *found) {
    wk_graph_node *node = next_node(r, found);
    if (r->graph.needs_exact_strides || !wk_calls(node, "add") || !has_number(node, "alpha", 1))
        return;
    const wk_node_arg *other = &node->args[node->args[0].value == result_of(found)];
    if (!is_float32(r, other)) return;
    found->residual = *other;
    absorb(found, node);
}

static bool read_activation(const wk_graph_node *node, wk_activation *activation) {
    static const struct {
        const char *name;
        const wk_pointwise *kernel;
    } KERNELS[] = {{"silu", &wk_kernel_silu},           {"tanh", &wk_kernel_tanh},
                   {"sigmoid", &wk_kernel_sigmoid},     {"mish", &wk_kernel_mish},
                   {"hardswish", &wk_kernel_hardswish}, {"gelu", &wk_kernel_gelu}};
    for (size_t i = 0; i < WK_COUNT_OF(KERNELS); i++)
        if (wk_calls(node, KERNELS[i].name)) activation->kernel = KERNELS[i].kernel;
    if (wk_calls(node, "gelu")) {
        const wk_arg *form = wk_constant_argument(node, "approximate");
        const char *name = form && form->kind == WK_KIND_TEXT ? form->as.text : "";
        if (strcmp(name, "none") != 0)
            activation->kernel = strcmp(name, "tanh") == 0 ? &wk_kernel_gelu_tanh : NULL;
    }
    if (wk_calls(node, "relu")) *activation = (wk_activation){true, 0, INFINITY, NULL};
    if (wk_calls(node, "relu6")) *activation = (wk_activation){true, 0, 6, NULL};
    if (wk_calls(node, "hardtanh")) {
        const wk_arg *low = wk_constant_argument(node, "min_val"),
                     *high = wk_constant_argument(node, "max_val");
        const bool are_real = low && high && low->kind && low->kind <= WK_KIND_FLOAT &&
                              high->kind && high->kind <= WK_KIND_FLOAT;
        if (are_real && wk_number_real(low) <= wk_number_real(high))
            *activation = (wk_activation){true, wk_number_real(low), wk_number_real(high), NULL};
    }
    return activation->kernel || activation->clamps;
}

/** The layer takes the place of the last node, where its residual has been made. */
static void replace_nodes(wk_rewriter *r, candidate *found, const wk_graph_node *main) {
    wk_ctx *c = r->c;
    wk_arena *arena = &r->optimized->arena;
    wk_layer *layer = &found->layer;
    layer->uses_bfloat16 = r->optimized->uses_bfloat16 && !layer->lowbit;
    if (layer->lowbit) {
        wk_keep_constant(c, r->optimized, found->lowbit.image);
        layer->lowbit = wk_arena_copy(c, arena, &found->lowbit, 1, sizeof found->lowbit);
        layer->bias = found->bias ? wk_contiguous(c, found->bias) : NULL;
    } else if (!wk_pack_layer(c, layer, found->weight, found->bias)) {
        return;
    }
    wk_keep_object(c, r->optimized, layer->filters);
    wk_keep_constant(c, r->optimized, layer->packed);
    wk_keep_constant(c, r->optimized, layer->weight);
    wk_keep_constant(c, r->optimized, layer->bias);
    const wk_node_arg args[] = {found->input, found->residual};
    wk_graph_node *last = found->nodes[found->node_count - 1];
    const wk_graph_node made = {.kind = WK_NODE_LAYER,
                                .target = main->target,
                                .name = main->name,
                                .arg_count = WK_COUNT_OF(args),
                                .output_count = 1,
                                .args =
                                    wk_arena_copy(c, arena, args, WK_COUNT_OF(args), sizeof *args),
                                .outputs = last->outputs,
                                .layer = wk_arena_copy(c, arena, layer, 1, sizeof *layer)};
    for (int i = 0; i < found->node_count; i++) wk_remove_node(found->nodes[i]);
    *last = made;
    r->has_changed_layouts |= layer->dims > 0;
}

static void try_node(wk_rewriter *r, wk_graph_node *node) {
    const wk_window_axis one_tap = {1, 1, 0, 1};
    const candidate blank = {.layer = {.groups = 1, .window = {{one_tap, one_tap, one_tap}}},
                             .residual.value = WK_NO_VALUE};
    candidate found = blank;
    if (wk_calls_builtin(node, &wk_lowbit_linear)) {
        if (!read_lowbit_linear(r, node, &found)) return;
    } else if (!read_linear(r, node, &found)) {
        found = blank;
        if (!read_convolution(r, node, &found)) return;
    }
    const wk_tensor *original = found.weight;
    if (!is_float32(r, &found.input) ||
        (original && wk_tensor_numel(original) / found.layer.outputs > MAX_K))
        return;
    // A product multiplies the padding's zeros, which a convolution must leave out.
    if (found.layer.dims && !is_finite(r->c, found.weight)) return;
    const bool may_move = is_stable(r, found.input.value);
    if (found.layer.dims && !found.layer.is_transposed) absorb_padding(r, &found);
    absorb(&found, node);
    if (may_move) {
        if (original) absorb_batch_norm(r, &found);
        absorb_residual(r, &found);
        wk_graph_node *next = next_node(r, &found);
        if ((found.residual.value == WK_NO_VALUE || is_stable(r, found.residual.value)) &&
            read_activation(next, &found.layer.activation))
            absorb(&found, next);
    }
    if (!wk_ready(r->c)) return;
    replace_nodes(r, &found, node);
    if (found.layer.weight != original) wk_evict_weight(original);
}

void wk_make_layers(wk_rewriter *r) {
    for (uint32_t n = 0; n < r->graph.node_count && wk_ready(r->c); n++) {
        wk_graph_node *node = &r->graph.nodes[n];
        if (node->output_count != 1 || *node->outputs == WK_NO_VALUE) continue;
        const size_t mark = r->c->scope_count;
        try_node(r, node);
        wk_scope_drop(r->c, mark);
    }
}
