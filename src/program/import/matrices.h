/** How a graph reads its weights, which decides whether each may be a quantised matrix. */
#pragma once

#include "program/program.h"

/** The ways in which a weight is read. */
enum {
    WK_AS_TABLE = 1,
    WK_AS_LAYER = 2,      // of [outputs, inputs]
    WK_AS_TRANSPOSED = 4, // a layer of [inputs, outputs]
    WK_AS_OTHER = 8,
    WK_BY_POSITION = 16, // a table whose indices depend on no input's elements
};

/** A node that is an embedding or a linear layer of a weight, or that only transposes one. */
typedef struct {
    wk_value_id weight; // WK_NO_VALUE for any other node
    unsigned use;       // 0 for one that transposes
    const wk_node_arg *input, *addend;
} wk_matrix_reader;

/** All is in scratch memory. */
typedef struct {
    wk_matrix_reader *readers; // by node
    size_t *firsts;            // by weight: the first that is the same tensor
    unsigned *uses;            // by weight, with those of the weights tied to it
} wk_matrix_uses;

bool wk_find_matrix_uses(wk_ctx *c, const wk_graph *graph, const wk_list *weights,
                         wk_matrix_uses *found);

/** Whether a quantised matrix of that orientation serves all those uses. */
WK_INLINE bool wk_serves_uses(unsigned uses, bool is_transposed) {
    return !(uses &
             ~(is_transposed ? WK_AS_TRANSPOSED : WK_AS_TABLE | WK_BY_POSITION | WK_AS_LAYER));
}

/** Checks that a quantised matrix can stand for a weight that has those uses (quantized.c). */
bool wk_check_stand_in(wk_ctx *c, const wk_value_info *weight, unsigned uses,
                       const wk_quantized *matrix);

/** Whether a stored tensor is the image of a quantised matrix, for a weight of floats. */
bool wk_is_image_for(const wk_value_info *weight, const wk_tensor *stored);

/** Makes a definition that is being loaded, and its graph, take such images (quantized.c). */
void wk_adopt_images(wk_ctx *c, wk_definition *definition, wk_list *weights);
