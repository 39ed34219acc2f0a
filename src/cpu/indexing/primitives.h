/** The CPU's indexing primitives; tensor/primitives/indexing.h describes them. */
#pragma once

#include "cpu/indexing/kernels.h"
#include "cpu/primitives.h"

bool wk_cpu_check_indices(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, bool *any_negative);
bool wk_cpu_gather(wk_ctx *c, const wk_plan *plan, const wk_axis *axis);
bool wk_cpu_scatter(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, wk_combiner combiner);
wk_tensor *wk_cpu_compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values);
bool wk_cpu_count(wk_ctx *c, wk_tensor *counts, const wk_tensor *numbers);

/** Reports the first bad index in an operand, after some thread has met one. Returns false. */
bool wk_cpu_refuse_first_index(wk_ctx *c, const wk_plan *plan, int operand, const wk_axis *axis);
