/** What embedding_bag shares with its derivative. */
#pragma once

#include "ops/nn/nn.h"

/** The bag of each index. */
wk_tensor *wk_bag_numbers(wk_ctx *c, wk_tensor *bounds, const wk_tensor *indices);

/** A column of what each bag's mean divides by. */
wk_tensor *wk_bag_divisors(wk_ctx *c, wk_tensor *bounds, wk_tensor *indices, int64_t padding_idx);
