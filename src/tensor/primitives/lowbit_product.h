/** A linear layer whose weights are low-bit. Only the CPU has it. */
#pragma once

#include "tensor/primitives/packed_product.h"

/** Operand 0 is the result. */
typedef struct {
    wk_problem base;
} wk_lowbit_product_problem;
