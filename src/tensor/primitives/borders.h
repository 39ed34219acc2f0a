/** Copies that treat the edges of rows otherwise than their middles. The operands are dense, of one
 *  dtype, and not empty. */
#pragma once

#include "tensor/primitives/conv.h"

typedef enum { WK_PAD_CONSTANT, WK_PAD_REFLECT, WK_PAD_REPLICATE, WK_PAD_CIRCULAR } wk_pad_mode;

enum { WK_BORDER_RESULT, WK_BORDER_INPUT, WK_BORDER_OPERANDS };

/** Pads the three middle dimensions of [outer, sizes..., inner], whose elements are of up to 8
 *  bytes. No amount is negative, nor more than the mode allows. */
typedef struct {
    wk_problem base;
    wk_pad_mode mode;
    int64_t outer, inner;
    int64_t sizes[WK_SPATIAL_AXES], before[WK_SPATIAL_AXES], after[WK_SPATIAL_AXES];
    char value[sizeof(uint64_t)]; // an element
} wk_pad_problem;

/** Keeps the elements on and above a diagonal, or on and below it, and zeroes the others. The
 *  result may be the input. */
typedef struct {
    wk_problem base;
    int64_t matrices, rows, columns;
    int64_t diagonal; // from -rows to columns
    bool upper;
} wk_triangle_problem;
