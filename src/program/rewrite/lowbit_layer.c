#include "program/rewrite/lowbit_layer.h"

#include "quant/quant.h"

#include <wick/autograd.h>

bool wk_read_lowbit_layer(wk_ctx *c, wk_tensor *image, wk_layer *layer, wk_lowbit_layer *lowbit) {
    const wk_quantized *weight = wk_quantized_from_image(c, image);
    if (!weight) return false;
    if (!weight->meta.rows || !weight->meta.columns)
        return wk_fail(c, WK_ESHAPE, "a layer's quantised matrix is empty");
    *lowbit = (wk_lowbit_layer){wk_tensor_alias(c, weight->image), weight->format};
    layer->outputs = weight->meta.rows;
    layer->channels = weight->meta.columns;
    layer->lowbit = lowbit;
    return wk_ready(c);
}

void wk_run_lowbit_layer(wk_ctx *c, const wk_layer *layer, wk_tensor *out, wk_tensor *rows,
                         const wk_tensor *residual) {
    wk_lowbit_product_problem problem = {.m = rows->sizes[0],
                                         .n = layer->outputs,
                                         .k = layer->channels,
                                         .input_stride = rows->strides[0],
                                         .format = layer->lowbit->format,
                                         .activation = layer->activation};
    wk_problem_init(&problem.base, WK_PRIMITIVE_LOWBIT_PRODUCT,
                    (const wk_tensor *[]){out, rows, layer->lowbit->image, layer->bias, residual},
                    WK_LOWBIT_OPERANDS);
    wk_run_problem(c, &problem.base);
}

static wk_tensor *multiply(wk_ctx *c, wk_tensor *input, wk_tensor *image) {
    // Rounding has no gradient, so a recorded run multiplies by what the codes stand for.
    if (c->is_grad_enabled && wk_requires_grad(input))
        return wk_linear(c, input, wk_dequantize(c, wk_quantized_from_image(c, image)));
    wk_layer layer = {0};
    wk_lowbit_layer lowbit;
    wk_tensor *widened = wk_to_dtype(c, input, WK_FLOAT32);
    if (!widened || !wk_read_lowbit_layer(c, image, &layer, &lowbit)) return NULL;
    return wk_run_layer(c, &layer, widened, NULL);
}

static bool linear(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    if (args[2].kind && args[2].kind != WK_KIND_TENSOR)
        return wk_fail(c, WK_ETYPE, "a layer takes only tensors");
    const wk_dtype dtype = args[0].as.tensor->dtype;
    wk_tensor *sums = multiply(c, args[0].as.tensor, args[1].as.tensor);
    if (args[2].kind) sums = wk_add(c, sums, args[2].as.tensor);
    *result = wk_arg_tensor(0, wk_to_dtype(c, sums, dtype));
    return wk_ready(c);
}

static bool embedding(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    const wk_quantized *table = wk_quantized_from_image(c, args[1].as.tensor);
    *result = wk_arg_tensor(0, wk_quantized_embedding(c, args[0].as.tensor, table));
    return wk_ready(c);
}

// Both read an image's header on the host, so no plan may hold them.
const wk_graph_builtin wk_lowbit_linear = {"lowbit_linear",
                                           {"input", "weight", "bias"},
                                           linear,
                                           .takes_tensor = true,
                                           .reads_memory = true};
const wk_graph_builtin wk_lowbit_embedding = {
    "lowbit_embedding", {"self", "weight"}, embedding, .takes_tensor = true, .reads_memory = true};
