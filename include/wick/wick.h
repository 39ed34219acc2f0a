/** wick: PyTorch's tensor operators in C.
 *
 *      wk_ctx *c = wk_ctx_new(NULL);
 *      wk_tensor *w = wk_get(c, wk_open(c, "model.safetensors"), "wte.weight");
 *      wk_tensor *y = wk_add(c, wk_sin(c, w), wk_float(c, 1), WK_ALPHA(0.5));
 *      wk_print(c, wk_index(c, y, WK_INDEX(WK_FROM(1), WK_AT(2))));      // y[1:, 2]
 *      if (wk_status(c)) fprintf(stderr, "%s\n", wk_message(c));         // the only check needed
 *      wk_ctx_free(c);                                                   // frees every result
 *
 *  This header includes all the others. docs/c.md is the guide. */
#ifndef WICK_WICK_H
#define WICK_WICK_H

#include <wick/args.h>
#include <wick/autograd.h>
#include <wick/calibration.h>
#include <wick/capture.h>
#include <wick/context.h>
#include <wick/dlpack.h>
#include <wick/generator.h>
#include <wick/io.h>
#include <wick/ops.h>
#include <wick/program.h>
#include <wick/quant.h>
#include <wick/runtime.h>
#include <wick/schema.h>
#include <wick/tensor.h>
#include <wick/types.h>

#endif
