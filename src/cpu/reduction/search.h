#pragma once

#include "tensor/primitives/reduction.h"

/** Prepares a reduction that only asks whether a dense mask holds a value. False for any other. */
bool wk_cpu_prepare_search(const wk_reduction *problem, wk_task *task);
