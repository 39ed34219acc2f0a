/** What the kernels for tensor/primitives/borders.h are given. */
#pragma once

#include "tensor/primitives/borders.h"

typedef struct {
    const wk_problem *problem;
    char *const *operands;
} wk_border_job;
