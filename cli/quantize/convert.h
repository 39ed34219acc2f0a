/** Carrying out the plans, one tensor at a time. */
#pragma once

#include "quantize/plan.h"

/** A file of tensors, or a program. */
typedef struct {
    const void *model;
    wk_tensor *(*read)(wk_ctx *c, const void *model, const wk_tensor_plan *plan, size_t index);
} wk_tensor_source;

/** Sets either a tensor or a quantised matrix for each plan, in lists that start as NULL. The
 *  caller hides the progress bar. */
bool wk_convert_tensors(wk_ctx *c, const wk_quantize_request *request, wk_tensor_plan *plans,
                        size_t count, wk_tensor_source source, wk_tensor **tensors,
                        wk_quantized **weights);

/** The RMS of the errors, relative to that of the exact values. */
double wk_relative_error(wk_ctx *c, wk_tensor *errors, wk_tensor *exact);
