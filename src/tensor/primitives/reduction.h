/** The primitives that combine elements along dimensions: reduce and scan. */
#pragma once

#include "tensor/task.h"

/** Floats of any width are rounded to the result's dtype once, at the end. Integers wrap. */
typedef enum {
    // For bool, integers and floats.
    WK_REDUCE_SUM,
    WK_REDUCE_PRODUCT, // for complex numbers too: the real part; then the imaginary
    WK_REDUCE_MIN,     // NaN if any is
    WK_REDUCE_MAX,
    WK_REDUCE_ARGMIN, // the first least element, or the first NaN; then its position
    WK_REDUCE_ARGMAX,

    // For floats. None overflows or underflows on the way to a result that is in range.
    WK_REDUCE_MEAN,
    WK_REDUCE_NANSUM,
    WK_REDUCE_NANMEAN,
    WK_REDUCE_VAR, // the variance; then the mean
    WK_REDUCE_STD,
    WK_REDUCE_NORM_1,
    WK_REDUCE_NORM_2,
    WK_REDUCE_NORM_INF,
    WK_REDUCE_LOGSUMEXP,

    WK_REDUCE_END
} wk_reduce_kind;

/** Some of a tensor's dimensions, from the innermost in memory outwards, and merged where they can
 *  be. There is at least one. */
typedef struct {
    int ndim;
    int64_t count; // of elements
    int64_t sizes[WK_MAX_DIMS];
    int64_t strides[WK_MAX_DIMS]; // in the tensor, in elements
    int64_t steps[WK_MAX_DIMS];   // in a row-major count of these dimensions alone
} wk_axes;

/** The results are row-major, and absent where they are not wanted. The input is not empty. */
enum { WK_REDUCE_FIRST, WK_REDUCE_SECOND, WK_REDUCE_INPUT, WK_REDUCE_OPERANDS };

typedef struct {
    wk_problem base;
    wk_reduce_kind kind;
    wk_dtype dtype; // the input is read as this, or as something that holds all of it
    double divisor; // of a mean's sum, or a variance's squares
    wk_axes kept;
    wk_axes reduced; // its steps count only where positions are wanted
} wk_reduction;

typedef enum {
    WK_SCAN_SUM,     // in int64, float32, float64 or the device's widest complex dtype
    WK_SCAN_PRODUCT, // likewise
    WK_SCAN_MIN,     // in int64, uint64, float32 or float64, with the last position that has it
    WK_SCAN_MAX,
    WK_SCAN_END
} wk_scan_kind;

/** Along the middle dimension of row-major tensors of [outer, length, inner] elements. The result
 *  has the input's dtype, and may be the input. Neither is empty. */
typedef struct wk_scan {
    wk_scan_kind kind;
    int64_t outer, length, inner;
    const wk_tensor *input;
    wk_tensor *result, *positions;
} wk_scan;
