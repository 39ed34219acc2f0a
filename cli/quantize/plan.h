/** What is to become of each tensor, decided from the header before any long work. */
#pragma once

#include "quantize/request.h"
#include "quantize/roles.h"

typedef struct {
    const char *name; // in the output
    wk_role role;
    int64_t bits; // 0 if it is left as it is
    bool is_transposed;

    // Filled in by the work.
    uint64_t bytes;
    double error; // RMS, relative to the matrix's
} wk_tensor_plan;

/** Fills in a plan for each tensor of the file. */
bool wk_plan_tensors(wk_ctx *c, const wk_quantize_request *request, const wk_file *file,
                     wk_tensor_plan *plans);
