/** Functions for ops/division.toml. */
#include "ops/ops.h"

#include <string.h>

wk_tensor *wk_op_div(wk_ctx *c, wk_tensor *self, wk_tensor *other, const char *rounding_mode,
                     wk_tensor *out) {
    const wk_pointwise *kernel = !rounding_mode                    ? &wk_kernel_div
                                 : !strcmp(rounding_mode, "trunc") ? &wk_kernel_div_trunc
                                 : !strcmp(rounding_mode, "floor") ? &wk_kernel_floor_divide
                                                                   : NULL;
    if (!kernel)
        return wk_fail(c, WK_EVALUE, "rounding_mode must be 'trunc', 'floor' or None, not %s",
                       wk_quote(rounding_mode).chars);
    return wk_apply(c, kernel, (wk_tensor *[]){self, other}, out);
}
