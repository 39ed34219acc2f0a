/** Linear layers and embeddings whose weight is the image of a quantised matrix. */
#pragma once

#include "program/builtins.h"
#include "program/rewrite/layer.h"
#include "tensor/primitives/lowbit_product.h"

typedef struct wk_lowbit_layer {
    wk_tensor *image;
    wk_lowbit_format format;
} wk_lowbit_layer;

/** Checks an image, and sets `lowbit` and the layer's sizes from it. Its tensor is in the scope. */
bool wk_read_lowbit_layer(wk_ctx *c, wk_tensor *image, wk_layer *layer, wk_lowbit_layer *lowbit);

/** The nodes that stand for the file's operators. Each takes an input and an image. The first also
 *  takes None or a tensor to add, and the rewrites make a layer of it where they can. */
extern const wk_graph_builtin wk_lowbit_linear, wk_lowbit_embedding;

WK_INLINE bool wk_calls_builtin(const wk_graph_node *node, const wk_graph_builtin *builtin) {
    return node->kind == WK_NODE_BUILTIN && node->builtin == builtin;
}
