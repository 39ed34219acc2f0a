/** Internal operators that only derivatives call. They are rows so that they have derivatives of
 *  their own. */
#include "ops/indexing/advanced.h"

#include <wick/ops.h>

/** Adds the gradient at the chosen elements. index_put_ needs the indexed dimensions first in the
 *  view, and the indices' common shape first in the gradient. */
static bool add_to_choice(wk_ctx *c, const wk_choice *choice, wk_tensor *grad) {
    wk_tensor *view = choice->view, *tensors[WK_MAX_DIMS];
    int64_t chosen[WK_MAX_DIMS], leading[WK_MAX_DIMS];
    int count = 0;
    for (int i = 0; i < choice->count; i++) {
        const wk_chooser *chooser = &choice->items[i];
        tensors[i] = chooser->tensor;
        for (int d = 0; d < (wk_is_mask(tensors[i]) ? tensors[i]->ndim : 1); d++)
            chosen[count++] = chooser->dim + d;
    }
    wk_assume(count > 0);
    for (int d = 0; d < WK_MAX_DIMS; d++) leading[d] = d;
    const size_t common = (size_t)(grad->ndim - (view->ndim - count));
    if (chosen[count - 1] - chosen[0] == count - 1)
        grad = wk_movedim(c, grad, leading + chosen[0], common, leading, common);
    view = wk_movedim(c, view, chosen, (size_t)count, leading, (size_t)count);
    return wk_index_put_(c, view, tensors, (size_t)choice->count, grad, WK_ACCUMULATE);
}

wk_tensor *wk_op_index_backward(wk_ctx *c, wk_tensor *self, wk_ints size,
                                wk_subscripts subscripts) {
    wk_tensor *result = wk_new_zeros(c, self, size.items, size.count);
    wk_choice choice;
    if (!result || !wk_apply_basic_subscripts(c, result, subscripts, &choice)) return NULL;
    if (choice.count) return add_to_choice(c, &choice, self) ? result : NULL;
    return wk_copy_(c, choice.view, self) ? result : NULL;
}

wk_tensor *wk_op_with_zero_slope(wk_ctx *c, wk_tensor *self, WK_UNUSED wk_tensor *other) {
    return wk_op_clone(c, self, WK_PRESERVE_FORMAT);
}
