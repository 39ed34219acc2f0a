/** What is to become of each tensor, decided from the header before any long work. */
#pragma once

#include "quantize/request.h"
#include "quantize/roles.h"

typedef struct wk_tensor_plan {
    const char *name;            // in the output
    struct wk_tensor_plan *tied; // the next plan for the same tensor, which only lends its name
    const int64_t *sizes;
    uint64_t former_bytes;
    wk_role role;
    int64_t bits; // 0 if it is left as it is
    bool is_transposed;
    const char *gram_name; // in the statistics, or NULL

    // Filled in by the work.
    uint64_t bytes;
    double error;        // RMS, relative to the matrix's
    double output_error; // the same for its layer's outputs, on the calibration's inputs
} wk_tensor_plan;

/** Applies the options to plans that have their names and roles. */
bool wk_choose_bits(wk_ctx *c, const wk_quantize_request *request, wk_tensor_plan *plans,
                    size_t count);

/** Fills in a plan for each tensor of the file. */
bool wk_plan_tensors(wk_ctx *c, const wk_quantize_request *request, const wk_file *file,
                     wk_tensor_plan *plans);
