/** Which way round a model keeps each of its matrices. docs/quant.md gives the rules. */
#pragma once

#include <wick/wick.h>

typedef enum {
    WK_OUTPUTS_FIRST = 1, // as nn.Linear has it
    WK_INPUTS_FIRST = 2,  // as GPT-2's Conv1D has it
    WK_EITHER_FIRST = WK_OUTPUTS_FIRST | WK_INPUTS_FIRST,
} wk_matrix_layout;

/** What the file's shapes and names say of a matrix; WK_EITHER_FIRST if they leave it open. */
wk_matrix_layout wk_layout_of_matrix(const wk_file *file, size_t index);
