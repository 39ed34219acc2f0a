/** The dtype that the inputs of an operator combine in. */
#pragma once

#include "tensor/tensor.h"

/** As in PyTorch, a 0-d tensor counts only if it is of a higher category than every tensor with
 *  dimensions, and a number only if it is above both. WK_NO_DTYPE and an error if there is none. */
wk_dtype wk_common_dtype(wk_ctx *c, wk_tensor *const *tensors, size_t count);
