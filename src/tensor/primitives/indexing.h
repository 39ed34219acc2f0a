/** Reading and writing where indices say, and picking what a mask chooses. */
#pragma once

#include "tensor/backend.h"
#include "tensor/tensor.h"

/** The dimension that indices choose positions in. */
typedef struct {
    int64_t size, stride; // in elements
    bool wraps;           // a negative index counts from the end
    int dim;              // for a message; WK_ALL_ELEMENTS if it is the flattened tensor
    wk_code refusal;      // the error for an index outside it, which PyTorch varies
} wk_axis;

enum { WK_ALL_ELEMENTS = -1 };

/** The operands of the plan of a gather or a scatter. Each element of the list pairs with the
 *  table's element that lies `index` positions along the axis from where the plan points. The
 *  index is int64, and the other two are of one dtype. */
enum { WK_LIST_OPERAND, WK_TABLE_OPERAND, WK_INDEX_OPERAND, WK_LOOKUP_OPERANDS };

/** What a scatter makes of the element that is there and the one that arrives. */
typedef enum { WK_REPLACE, WK_ADD, WK_MULTIPLY, WK_KEEP_LEAST, WK_KEEP_GREATEST } wk_combiner;

enum { WK_COMBINER_COUNT = WK_KEEP_GREATEST + 1 };

/** None touches memory outside the table, whatever the indices hold. One that meets a bad index
 *  reports the first in the plan's order, and may have written some elements. */
struct wk_indexing_primitives {
    /** Only looks at the indices, which are the plan's one operand. Sets *any_negative unless it
     *  knows that none is. */
    bool (*check)(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, bool *any_negative);

    /** Fills the list from the table. */
    bool (*gather)(wk_ctx *c, const wk_plan *plan, const wk_axis *axis);

    /** Combines the list into the table, as if one element at a time in the plan's order. Elements
     *  can meet only along dimensions in which the table's stride is 0. 16-bit floats are only
     *  replaced, and complex numbers have no least or greatest. */
    bool (*scatter)(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, wk_combiner combiner);

    /** A new vector of the values where the bool mask holds; both are row-major, of one shape and
     *  not empty. With NULL for the values it is the coordinates of those places instead: int64,
     *  with a row for each dimension. */
    wk_tensor *(*compact)(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values);

    /** Sets element i of `counts` to how many of the numbers are i. Both are dense int64 vectors,
     *  and not empty. It may be NULL, and a scatter is then used. */
    bool (*count)(wk_ctx *c, wk_tensor *counts, const wk_tensor *numbers);
};

/** Sets the error for an index that is outside the axis, and returns false. */
bool wk_refuse_index(wk_ctx *c, const wk_axis *axis, int64_t index);
