/** Products of three tensors. */
#include "ops/matmul/product.h"
#include "ops/nn/nn.h"

#include <wick/ops.h>

wk_tensor *wk_op_bilinear(wk_ctx *c, wk_tensor *input1, wk_tensor *input2, wk_tensor *weight,
                          wk_tensor *bias) {
    bool fits = input1->ndim && input1->ndim == input2->ndim && weight->ndim == 3 &&
                wk_size_from_end(input1, 1) == weight->sizes[1] &&
                wk_size_from_end(input2, 1) == weight->sizes[2];
    for (int d = 0; fits && d < input1->ndim - 1; d++) fits = input1->sizes[d] == input2->sizes[d];
    if (!fits)
        return wk_fail(c, WK_ESHAPE, "inputs of shapes %s and %s do not suit a weight of shape %s",
                       wk_shape_text(input1).chars, wk_shape_text(input2).chars,
                       wk_shape_text(weight).chars);
    if (bias && !wk_has_sizes(bias, 1, weight->sizes))
        return wk_fail(c, WK_ESHAPE, "a bias of shape %s does not suit a weight of shape %s",
                       wk_shape_text(bias).chars, wk_shape_text(weight).chars);
    if (!wk_check_one_dtype(c, input1, weight) || !wk_check_one_dtype(c, input2, weight))
        return NULL;
    wk_tensor *halfway =
        wk_linear(c, wk_widened(c, input2), wk_flatten(c, wk_widened(c, weight), WK_END_DIM(1)));
    wk_tensor *result = wk_matmul(c, wk_unflatten(c, halfway, -1, weight->sizes, 2),
                                  wk_unsqueeze(c, wk_widened(c, input1), -1));
    result = wk_select(c, result, -1, 0);
    return wk_to_dtype(c, bias ? wk_add(c, result, bias) : result, weight->dtype);
}

/** Writes a letter for each of `ndim` dimensions but those listed, and returns the end. */
static char *letters_except(wk_ctx *c, char *text, size_t ndim, wk_ints dims) {
    uint32_t listed = 0;
    wk_wrap_dims(c, (int)ndim, dims, NULL, &listed);
    for (size_t d = 0; d < ndim; d++)
        if (!(listed >> d & 1)) *text++ = (char)('a' + d);
    return text;
}

wk_tensor *wk_op_trilinear(wk_ctx *c, wk_tensor *i1, wk_tensor *i2, wk_tensor *i3, wk_ints expand1,
                           wk_ints expand2, wk_ints expand3, wk_ints sumdim) {
    const size_t ndim = (size_t)i1->ndim + expand1.count;
    if (!wk_check_ndim(c, ndim)) return NULL;
    const wk_ints absent[] = {expand1, expand2, expand3, sumdim};
    char equation[4 * (WK_MAX_DIMS + 2)], *end = equation;
    for (int i = 0; i < 4; i++) {
        if (i) *end++ = i < 3 ? ',' : '-';
        if (i == 3) *end++ = '>';
        end = letters_except(c, end, ndim, absent[i]);
    }
    *end = 0;
    return wk_einsum(c, equation, WK_TENSORS(i1, i2, i3));
}
