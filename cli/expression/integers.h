/** Exact results of the pointwise functions whose kernels would wrap plain integers around, or
 *  round them for lack of a dtype that holds both -1 and 2^63. */
#pragma once

#include <wick/wick.h>

/** Returns false unless `op` is such a function and `args`, which end with WK_END, are integers
 *  that it takes. Otherwise `failure` is NULL, or says why there is no result. */
bool wk_calculate_function(const wk_op *op, const wk_arg *args, wk_arg *result,
                           const char **failure);
