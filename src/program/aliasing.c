/** Which values may share memory, and which of that memory is written to. Values that may share
 *  memory form a set, which is kept as a union-find forest. */
#include "program/builtins.h"

#include <string.h>

typedef struct {
    wk_value_id *parents;
    uint8_t *effects; // a wk_effect for each root
} alias_sets;

static wk_value_id root_of(const alias_sets *sets, wk_value_id value) {
    while (sets->parents[value] != value) {
        sets->parents[value] = sets->parents[sets->parents[value]];
        value = sets->parents[value];
    }
    return value;
}

static void raise_effect(const alias_sets *sets, wk_value_id value, wk_effect effect) {
    uint8_t *known = &sets->effects[root_of(sets, value)];
    if (*known < effect) *known = (uint8_t)effect;
}

static void unite(const alias_sets *sets, wk_value_id a, wk_value_id b) {
    raise_effect(sets, b, sets->effects[root_of(sets, a)]);
    sets->parents[root_of(sets, a)] = root_of(sets, b);
}

/** The node's results may share memory with an argument, which may be NULL, and the node has that
 *  effect on the argument. Without a node there is only the effect. */
static void relate(const alias_sets *sets, const wk_graph_node *node, wk_node_arg *arg,
                   wk_effect effect) {
    const wk_node_args list = arg ? wk_items_of(arg) : (wk_node_args){0};
    wk_value_id first = WK_NO_VALUE;
    for (uint32_t i = 0; i < list.count; i++) {
        const wk_value_id value = list.items[i].value;
        if (value == WK_NO_VALUE || list.items[i].fixed.kind != WK_KIND_TENSOR) continue;
        raise_effect(sets, value, effect);
        if (first == WK_NO_VALUE) first = value;
        if (node) unite(sets, value, first);
    }
    for (uint32_t i = 0; node && first != WK_NO_VALUE && i < node->output_count; i++)
        if (node->outputs[i] != WK_NO_VALUE) unite(sets, node->outputs[i], first);
}

/** Whether a norm updates its running statistics. */
static bool is_training(const wk_graph_node *node) {
    for (int i = 0; i < node->op->param_count; i++) {
        const wk_arg *fallback = &node->op->params[i].fallback;
        if (fallback->key != WK_KEY_TRAINING && fallback->key != WK_KEY_USE_INPUT_STATS) continue;
        const wk_node_arg *given = wk_node_argument(node, wk_key_name(fallback->key));
        if (!given) return fallback->as.integer;
        return given->value != WK_NO_VALUE || given->fixed.as.integer;
    }
    return false;
}

static void relate_operator(const alias_sets *sets, const wk_graph_node *node) {
    const bool is_in_place = node->op->flags & WK_OP_IN_PLACE;
    for (uint32_t i = 0; i < node->op->required_count && (is_in_place || node->op->may_alias);
         i++) {
        const wk_param_type type = node->op->params[i].type;
        if (type > WK_PARAM_OPERAND && type != WK_PARAM_TENSORS) continue;
        relate(sets, node, &node->args[i], is_in_place ? WK_WRITTEN : WK_ONLY_READ);
        break;
    }
    if (node->op->out_param) relate(sets, node, wk_node_argument(node, "out"), WK_WRITTEN);
    if (!is_training(node)) return;
    relate(sets, NULL, wk_node_argument(node, "running_mean"), WK_WRITTEN);
    relate(sets, NULL, wk_node_argument(node, "running_var"), WK_WRITTEN);
}

/** The results of control flow share no memory with its operands: PyTorch refuses such graphs. */
static void relate_control_flow(const alias_sets *sets, const wk_graph_node *node) {
    const uint32_t first = node->kind == WK_NODE_COND; // past the predicate
    for (int g = 0; g < 2 && node->graphs[g]; g++)
        for (uint32_t i = first; i < node->arg_count; i++)
            relate(sets, NULL, &node->args[i], node->graphs[g]->effects[i - first]);
}

static void relate_node(const alias_sets *sets, const wk_graph_node *node) {
    if (node->kind == WK_NODE_OPERATOR) relate_operator(sets, node);
    if (node->kind == WK_NODE_BUILTIN && node->builtin == &wk_restore_layout)
        relate(sets, node, &node->args[0], WK_ONLY_READ);
    for (uint32_t i = 0; node->kind == WK_NODE_CUSTOM && i < node->arg_count; i++)
        relate(sets, node, &node->args[i], WK_GIVEN_TO_CUSTOM);
    if (wk_is_control_flow(node)) relate_control_flow(sets, node);
}

/** A graph's views suit the strides that its values had when it was exported. An input may have
 *  others, and so may an operator's result here. A copy then serves as well as a view does, unless
 *  the memory is written to. */
static void allow_copies(const alias_sets *sets, wk_graph_node *node) {
    if (node->output_count != 1 || node->outputs[0] == WK_NO_VALUE) return;
    const bool is_written = sets->effects[root_of(sets, node->outputs[0])] == WK_WRITTEN;
    if (node->kind == WK_NODE_BUILTIN && node->builtin == &wk_restore_layout && is_written)
        node->args[1].fixed.kind = WK_KIND_NONE;
    if (node->kind == WK_NODE_OPERATOR && !is_written && strcmp(node->op->name, "view") == 0 &&
        node->op->params[1].type == WK_PARAM_INTS)
        node->op = wk_op_find("reshape");
}

bool wk_analyze_aliasing(wk_ctx *c, wk_arena *arena, wk_graph *graph) {
    const size_t mark = c->scope_count;
    graph->effects = wk_arena_allocate(c, arena, graph->input_count, 1);
    wk_value_id *parents =
        graph->effects ? wk_scratch(c, graph->value_count * (sizeof *parents + 1)) : NULL;
    if (!parents) return false;
    const alias_sets sets = {parents, (uint8_t *)(parents + graph->value_count)};
    for (wk_value_id value = 0; value < (wk_value_id)graph->value_count; value++) {
        sets.parents[value] = value;
        sets.effects[value] = WK_ONLY_READ;
    }
    for (uint32_t n = 0; n < graph->node_count; n++) relate_node(&sets, &graph->nodes[n]);
    for (uint32_t n = 0; n < graph->node_count; n++) allow_copies(&sets, &graph->nodes[n]);
    for (wk_value_id input = 0; input < (wk_value_id)graph->input_count; input++)
        graph->effects[input] = sets.effects[root_of(&sets, input)];
    wk_scope_drop(c, mark);
    return true;
}
