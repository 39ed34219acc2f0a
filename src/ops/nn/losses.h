/** What the loss functions share. Each computes in the compute dtype, and rounds at the end. */
#pragma once

#include "ops/nn/nn.h"

/** Fails unless the reduction is 'none', 'mean' or 'sum'. */
bool wk_check_reduction(wk_ctx *c, const char *reduction);

/** The reduction that PyTorch's deprecated flags stand for, if either is given. */
const char *wk_reduction_by_flags(wk_ctx *c, const bool *size_average, const bool *reduce,
                                  const char *reduction);

/** Reduces the losses, and converts them to `dtype`. A mean divides by the sum of the weights, or
 *  by the count if those are NULL. */
wk_tensor *wk_reduce_losses(wk_ctx *c, wk_tensor *losses, wk_tensor *weights, const char *reduction,
                            wk_dtype dtype);
