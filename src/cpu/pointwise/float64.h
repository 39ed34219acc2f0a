/** Rows with `in_float64`, whose kernels are compiled for that dtype alone. */
#pragma once

#include "cpu/kernels.h"

/** The row's wk_loop for a narrower float: runs its float64 loop on widened blocks. */
bool wk_map_as_float64(const wk_pointwise *row, wk_dtype dtype, char *const *operands,
                       int64_t count, unsigned repeated);
