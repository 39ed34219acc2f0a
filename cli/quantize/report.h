/** What wick quantize prints when it is done. */
#pragma once

#include "quantize/plan.h"

void wk_print_quantize_report(const wk_tensor_plan *plans, size_t count);
