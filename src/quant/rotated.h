/** The rule 'rotated', which docs/quant.md describes. The weights are W = Q H diag(factors), where
 *  Q is what the codes stand for and H has blocks of Hadamard's matrix. Tensors are dense float32
 *  and finite, and `gram` may be NULL. */
#pragma once

#include "quant/quant.h"

wk_quantized *wk_quantize_rotated(wk_ctx *c, const wk_quantized_meta *meta, wk_tensor *weight,
                                  wk_tensor *gram, int64_t gram_rows);

/** Also sets the vector with which Q = W diag(to_rotated) H. */
wk_tensor *wk_choose_factors(wk_ctx *c, const wk_tensor *weight, wk_tensor *gram,
                             wk_tensor **to_rotated);

/** (rows diag(factors) H).T, as a view. */
wk_tensor *wk_rotated_columns(wk_ctx *c, wk_tensor *rows, const wk_tensor *factors);

/** Sets the order in which to fit the columns. Returns the lower triangle F for which F F.T is the
 *  inverse of the rotated inputs' Gram matrix, in that order. */
wk_tensor *wk_find_feedback(wk_ctx *c, wk_tensor *gram, int64_t gram_rows, const wk_tensor *factors,
                            int64_t group_size, wk_tensor **order);
