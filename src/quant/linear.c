/** Multiplying activations by a quantised matrix. */
#include "quant/quant.h"
#include "tensor/list.h"

#include <wick/autograd.h>

/** The tensors are dense, and have elements. */
static void pose(wk_lowbit_product_problem *problem, const wk_quantized *weight,
                 const wk_tensor *input, const wk_tensor *bias, const wk_tensor *output) {
    const int64_t n = weight->meta.rows, k = weight->meta.columns;
    *problem = (wk_lowbit_product_problem){.m = wk_tensor_numel(output) / n,
                                           .n = n,
                                           .k = k,
                                           .input_stride = k,
                                           .format = weight->format};
    wk_problem_init(&problem->base, WK_PRIMITIVE_LOWBIT_PRODUCT,
                    (const wk_tensor *[]){output, input, weight->image, bias, NULL},
                    WK_LOWBIT_OPERANDS);
}

static bool multiply(wk_ctx *c, const wk_quantized *weight, const wk_tensor *input, wk_tensor *bias,
                     wk_tensor *output) {
    if (!weight->meta.columns) return bias ? wk_copy_(c, output, bias) : wk_zero_(c, output);
    wk_lowbit_product_problem problem;
    pose(&problem, weight, input, bias, output);
    return wk_run_problem(c, &problem.base);
}

static wk_tensor *new_output(wk_ctx *c, const wk_tensor *input, const wk_quantized *weight) {
    wk_shape shape = wk_shape_of(input);
    shape.sizes[shape.ndim - 1] = weight->meta.rows;
    return wk_new_with(c, (wk_ints){shape.sizes, (size_t)shape.ndim},
                       &(wk_options){.device = WK_CPU}, WK_FLOAT32);
}

static bool check_shapes(wk_ctx *c, const wk_tensor *input, const wk_quantized *weight,
                         const wk_tensor *bias) {
    int64_t sizes[] = {weight->meta.rows, weight->meta.columns};
    if (!input->ndim || input->sizes[input->ndim - 1] != sizes[1])
        return wk_fail(c, WK_ESHAPE,
                       "the input, of shape %s, must end in the last size of the weight's %s",
                       wk_shape_text(input).chars, wk_ints_text(sizes, 2).chars);
    if (bias && !wk_has_sizes(bias, 1, sizes))
        return wk_fail(c, WK_ESHAPE, "the bias must have shape %s, not %s",
                       wk_ints_text(sizes, 1).chars, wk_shape_text(bias).chars);
    const wk_tensor *wrong = !wk_dtype_is_float(input->dtype)          ? input
                             : bias && !wk_dtype_is_float(bias->dtype) ? bias
                                                                       : NULL;
    return !wrong || wk_fail(c, WK_EDTYPE, "the %s must be of a floating-point dtype, not %s",
                             wrong == input ? "input" : "bias", wk_dtype_name(wrong->dtype));
}

wk_tensor *wk_op_quantized_linear(wk_ctx *c, wk_tensor *input, const wk_quantized *weight,
                                  wk_tensor *bias) {
    if (!check_shapes(c, input, weight, bias)) return NULL;
    wk_dtype dtype = input->dtype;
    if (bias) bias = wk_tensor_alias(c, bias); // keeps its shape while other threads run
    input = wk_dense_as(c, input, WK_FLOAT32);
    bias = wk_dense_as(c, bias, WK_FLOAT32);
    if (!wk_ready(c)) return NULL;
    wk_tensor *output = new_output(c, input, weight);
    if (!output || (wk_tensor_numel(output) && !multiply(c, weight, input, bias, output)))
        return NULL;
    return dtype == WK_FLOAT32 ? output : wk_to_dtype(c, output, dtype);
}

static bool is_ready_as_it_is(const wk_tensor *self) {
    return self->dtype == WK_FLOAT32 && self->ndim && wk_is_on_host(self) &&
           wk_is_row_major(self) && !wk_requires_grad(self);
}

/** Whether nothing needs converting, refusing or recording, and the rows are few. */
static bool can_be_joined(const wk_ctx *c, const wk_tensor *input, wk_quantized *const *weights,
                          wk_tensor *const *biases, size_t count) {
    if (c->recorder || c->profiler || count > WK_MAX_JOINED || !input || !is_ready_as_it_is(input))
        return false;
    const int64_t columns = wk_size_from_end(input, 1), elements = wk_tensor_numel(input);
    bool can = elements && elements / columns <= WK_FEW_ROWS;
    for (size_t i = 0; can && i < count; i++) {
        const wk_tensor *bias = biases ? biases[i] : NULL;
        can = weights[i] && weights[i]->meta.rows && weights[i]->meta.columns == columns &&
              (!bias || (is_ready_as_it_is(bias) && wk_has_sizes(bias, 1, &weights[i]->meta.rows)));
    }
    return can;
}

wk_list *wk_quantized_linear_each(wk_ctx *c, wk_tensor *input, wk_quantized *const *weights,
                                  wk_tensor *const *biases, size_t count) {
    if (!wk_ready(c)) return NULL;
    if (count && !weights) return wk_fail(c, WK_ETYPE, "quantized_linear_each: the list is NULL");
    const size_t mark = c->scope_count;
    const bool joins = can_be_joined(c, input, weights, biases, count);
    wk_lowbit_product_problem problems[WK_MAX_JOINED];
    wk_list *results = wk_list_new(c, (int64_t)count);
    for (size_t i = 0; i < count && wk_ready(c); i++) {
        wk_tensor *bias = biases ? biases[i] : NULL;
        wk_tensor *output = joins ? new_output(c, input, weights[i])
                                  : wk_quantized_linear(c, input, weights[i], WK_BIAS(bias));
        if (wk_list_append(results, output) && joins)
            pose(&problems[i], weights[i], input, bias, output);
    }
    if (joins && wk_ready(c)) wk_cpu_multiply_joined(c, problems, (int)count);
    return wk_scope_drop_but(c, mark, wk_ready(c) ? results : NULL);
}
