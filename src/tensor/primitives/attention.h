/** Attention in one pass. */
#pragma once

#include "tensor/task.h"

/** `out` has dense rows, and is float64 if the query is and otherwise float32. The query, key and
 *  value have one dtype. The mask may be absent. It has the dtype of `out`, and is added to the
 *  scores; minus infinity hides a key, whatever its score. */
enum {
    WK_ATTENTION_OUT,
    WK_ATTENTION_QUERY,
    WK_ATTENTION_KEY,
    WK_ATTENTION_VALUE,
    WK_ATTENTION_MASK,
    WK_ATTENTION_OPERANDS
};

/** The matrices of one operand, with strides in elements. Along dimension d of the heads, head i of
 *  the output has this operand's head i / sharers[d]. */
typedef struct {
    int64_t row_stride, column_stride;
    int64_t strides[WK_MAX_DIMS], sharers[WK_MAX_DIMS];
} wk_heads;

/** No size is 0. */
typedef struct {
    wk_problem base;
    int ndim; // of the heads
    int64_t sizes[WK_MAX_DIMS];
    int64_t queries, keys, features, value_features;
    wk_heads heads[WK_ATTENTION_OPERANDS];
    double scale;
    bool is_causal;

    /** A hidden key's value may be multiplied by 0. So a task sets this if a result is NaN, for the
     *  operator to look into, and otherwise leaves it. */
    bool *has_nan;
} wk_attention_problem;
