/** Multiplying activations by a quantised matrix. */
#include "quant/quant.h"

/** The tensors are dense, and the output has elements. */
static bool multiply(wk_ctx *c, const wk_quantized *weight, const wk_tensor *input, wk_tensor *bias,
                     wk_tensor *output) {
    const int64_t n = weight->meta.rows, k = weight->meta.columns;
    if (!k) return bias ? wk_copy_(c, output, bias) : wk_zero_(c, output);
    wk_lowbit_product_problem problem = {.m = wk_tensor_numel(output) / n,
                                         .n = n,
                                         .k = k,
                                         .input_stride = k,
                                         .format = weight->format};
    wk_problem_init(&problem.base, WK_PRIMITIVE_LOWBIT_PRODUCT,
                    (const wk_tensor *[]){output, input, weight->image, bias, NULL},
                    WK_LOWBIT_OPERANDS);
    return wk_run_problem(c, &problem.base);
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
    wk_shape shape = wk_shape_of(input);
    shape.sizes[shape.ndim - 1] = weight->meta.rows;
    if (bias) bias = wk_tensor_alias(c, bias); // keeps its shape while other threads run
    input = wk_dense_as(c, input, WK_FLOAT32);
    bias = wk_dense_as(c, bias, WK_FLOAT32);
    if (!wk_ready(c)) return NULL;
    wk_tensor *output = wk_new_with(c, (wk_ints){shape.sizes, (size_t)shape.ndim},
                                    &(wk_options){.device = WK_CPU}, WK_FLOAT32);
    if (!output || (wk_tensor_numel(output) && !multiply(c, weight, input, bias, output)))
        return NULL;
    return dtype == WK_FLOAT32 ? output : wk_to_dtype(c, output, dtype);
}
