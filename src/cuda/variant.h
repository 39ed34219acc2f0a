/** Compiling a file of cuda/kernels for one use. */
#pragma once

#include "cuda/device.h"

/** All that a kernel is specialised on. Its source sees each field as a macro in capitals. The
 *  strings must be literals, because they are compared by address. */
typedef struct {
    const char *file;
    const char *operation; // a function or type of that file, or NULL
    uint8_t dtype;
    uint8_t width; // the elements in a pack
    uint8_t has_64bit_indices;
    uint8_t options;
    uint8_t packed, by_value, rounded;  // a bit for each operand
    uint8_t operands[WK_CUDA_OPERANDS]; // their dtypes, and then zeros
} wk_cuda_variant;

enum { WK_CUDA_VARIANT_BYTES = offsetof(wk_cuda_variant, operands) + WK_CUDA_OPERANDS };

typedef struct {
    wk_code code;
    char message[WK_MESSAGE_BYTES];
} wk_cuda_failure;

/** Loads a variant from the disk cache, or compiles it with NVRTC. It uses no wk_ctx, so it may run
 *  between wk_long_work_begin and wk_long_work_end. */
wk_cu_function wk_cuda_build(wk_cuda_device *device, const wk_cuda_variant *variant,
                             wk_cuda_failure *failure);
