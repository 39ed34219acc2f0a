#include "program/graph.h"

wk_node_arg *wk_node_argument(const wk_graph_node *node, const char *name) {
    const wk_key key = wk_key_find(name);
    for (uint32_t i = 0; i < node->arg_count; i++)
        if (node->args[i].fixed.key == key) return &node->args[i];
    return NULL;
}
