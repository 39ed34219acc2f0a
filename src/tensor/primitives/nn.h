/** Softmax and the norms. Their operands are row-major, floating-point and not empty. A result is
 * of the input's dtype, and overlaps nothing. */
#pragma once

#include "tensor/task.h"

/** The operands, of which each primitive takes some. Those that are not a result, an input or a
 *  gradient are of the compute dtype. */
enum {
    WK_NN_RESULT,
    WK_NN_INPUT,
    WK_NN_WEIGHT,
    WK_NN_BIAS,
    WK_NN_MEAN,

    // In place of those, for the backward pass.
    WK_NN_GRAD = WK_NN_BIAS,
    WK_NN_WEIGHT_SUMS = WK_NN_MEAN,
};

/** Along the middle dimension of [outer, length, inner] elements. A line that holds NaN or +inf, or
 *  nothing but -inf, becomes NaN. */
typedef struct {
    wk_problem base;
    bool takes_log;
    int64_t outer, length, inner;
} wk_softmax_problem;

/** (x - mean) / sqrt(mean((x - mean)^2) + eps) * weight + bias, for each of [lines, length]
 *  elements, without overflow or underflow on the way. The weight and the bias are each one line,
 * or absent.
 *
 *  In the backward pass, the result is the input's gradient. The lines go in parts of
 *  `lines_in_part`, and each part adds its share of the weight's gradient to a line of the weight
 *  sums. Those are absent if the weight is. */
typedef struct {
    wk_problem base;
    bool centers; // if not, the mean is taken as 0
    double eps;
    int64_t lines, length, lines_in_part;
} wk_normalize_problem;

/** (x - mean) * weight + bias, for each of [lines, length] elements. Line i takes element i % count
 *  of each of those three, which may have different counts. */
typedef struct {
    wk_problem base;
    int64_t lines, length;
    int64_t mean_count, weight_count, bias_count;
} wk_standardize_problem;
