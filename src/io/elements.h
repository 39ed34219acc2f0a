/** Writing a tensor's elements to a file, in row-major order. */
#pragma once

#include "io/output.h"
#include "tensor/tensor.h"

/** Takes a few megabytes of memory at most, whatever the tensor's size and strides. */
bool wk_write_elements(wk_ctx *c, wk_output_file *output, wk_tensor *tensor);

/** For a tensor whose size in bytes is known to fit. */
WK_INLINE uint64_t wk_saved_bytes(const wk_tensor *tensor) {
    return (uint64_t)(wk_tensor_numel(tensor) * wk_item_size(tensor->dtype));
}
