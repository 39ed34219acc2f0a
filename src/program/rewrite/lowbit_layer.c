/** Linear layers whose weights are low-bit. */
#include "program/rewrite/layer.h"

void wk_run_lowbit_layer(wk_ctx *c, WK_UNUSED const wk_layer *layer, WK_UNUSED wk_tensor *out,
                         WK_UNUSED wk_tensor *rows, WK_UNUSED const wk_tensor *residual) {
    wk_report(c, WK_EUNSUPPORTED, "a program's layers cannot have low-bit weights");
}
