/** Sums of products over labelled dimensions, which implement einsum and tensordot. */
#pragma once

#include "ops/ops.h"

/** Enough for the letters of both cases, and the dimensions of an ellipsis. */
enum { WK_LABELS = 52 + WK_MAX_DIMS };

typedef struct {
    int count;
    uint8_t of[WK_MAX_DIMS];
} wk_labels;

/** A tensor with a label for each dimension. A repeated label stands for a diagonal. */
typedef struct {
    wk_tensor *tensor;
    wk_labels labels;
} wk_labelled;

/** Multiplies the operands, and sums over each label that the result lacks. The caller has checked
 *  that all dimensions of a label have one size, or else 1. Overwrites `operands`.
 * `dest` is NULL, or row-major with the result's shape. It needs two operands with no batch label,
 * whose labels the result lists in order. */
wk_tensor *wk_contract(wk_ctx *c, wk_labelled *operands, size_t count, const wk_labels *result,
                       wk_tensor *dest);
