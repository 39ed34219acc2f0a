#pragma once

#include "cpu/primitives.h"
#include "cpu/random/kernels.h"

bool wk_cpu_fill_random(wk_ctx *c, wk_tensor *target, const wk_law *law, const wk_stream *stream);
bool wk_cpu_choose(wk_ctx *c, wk_tensor *draws, wk_tensor *weights, wk_tensor *max_weight);
