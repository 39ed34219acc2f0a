/** The part of a pointwise operator's row that validation and the back ends read. */
#pragma once

#include "base/dtype.h"

enum { WK_MAX_INPUTS = 4 };

/** How the dtype of a computation follows from its inputs. */
typedef enum {
    WK_PROMOTE_COMMON,   // their common dtype
    WK_PROMOTE_TO_FLOAT, // the same, but the default dtype in place of an integer or bool
    WK_PROMOTE_TO_BOOL,  // bool, whatever they are
} wk_promotion;

/** How the dtype of the result follows from that of the computation. */
typedef enum { WK_RESULT_SAME, WK_RESULT_BOOL, WK_RESULT_REAL } wk_result;

typedef struct {
    uint16_t id;               // from 0 to WK_KERNEL_COUNT - 1
    uint8_t tensors;           // inputs that broadcast and promote
    uint8_t scalars;           // numbers after them, converted to the dtype of the computation
    bool has_condition;        // the first input is bool, and stays so
    bool is_cpu_only;          // no GPU has the kernel
    uint8_t promotion;         // a wk_promotion
    uint8_t result;            // a wk_result
    uint16_t cost;             // time for an element, where float32 addition takes 1
    uint32_t dtypes;           // bit d is set if there is a kernel for dtype d
    const char *integer_fault; // what an integer kernel may report, or NULL
} wk_pointwise;

WK_INLINE wk_dtype wk_kernel_result_dtype(const wk_pointwise *kernel, wk_dtype dtype) {
    if (kernel->result == WK_RESULT_SAME) return dtype;
    return kernel->result == WK_RESULT_BOOL ? WK_BOOL : wk_part_dtype(dtype);
}
