/** Which values may share memory, and which of that memory is written to. Values that may share
 *  memory form a set, which is kept as a union-find forest. */
#include "program/builtins.h"

#include <string.h>

typedef struct {
    wk_value_id *parents;
    uint32_t *use_counts;
    uint8_t *effects; // for each root
    bool *is_private; // no other value that is still to be read shares its memory
} alias_sets;

static wk_value_id root_of(const alias_sets *sets, wk_value_id value) {
    while (sets->parents[value] != value) {
        sets->parents[value] = sets->parents[sets->parents[value]];
        value = sets->parents[value];
    }
    return value;
}

static void raise_effect(const alias_sets *sets, wk_value_id value, unsigned effect) {
    sets->effects[root_of(sets, value)] |= (uint8_t)effect;
}

static void unite(const alias_sets *sets, wk_value_id a, wk_value_id b) {
    raise_effect(sets, b, sets->effects[root_of(sets, a)]);
    sets->parents[root_of(sets, a)] = root_of(sets, b);
}

/** The node's results may share memory with an argument, which may be NULL, and the node has that
 *  effect on the argument. Without a node there is only the effect. */
static void relate(const alias_sets *sets, const wk_graph_node *node, wk_node_arg *arg,
                   unsigned effect) {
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

bool wk_updates_statistics(const wk_graph_node *node) {
    for (int i = 0; i < node->op->param_count; i++) {
        const wk_arg *fallback = &node->op->params[i].fallback;
        if (fallback->key != WK_KEY_TRAINING && fallback->key != WK_KEY_USE_INPUT_STATS) continue;
        const wk_node_arg *given = wk_node_argument(node, wk_key_name(fallback->key));
        if (!given) return fallback->as.integer;
        return given->value != WK_NO_VALUE || given->fixed.as.integer;
    }
    return false;
}

wk_node_arg *wk_aliased_argument(const wk_graph_node *node) {
    if (node->kind == WK_NODE_BUILTIN)
        return node->builtin == &wk_restore_layout ? node->args : NULL;
    if (node->kind != WK_NODE_OPERATOR ||
        !(node->op->flags & WK_OP_IN_PLACE || node->op->may_alias))
        return NULL;
    for (uint32_t i = 0; i < node->op->required_count; i++) {
        const wk_param_type type = node->op->params[i].type;
        if (type <= WK_PARAM_OPERAND || type == WK_PARAM_TENSORS) return &node->args[i];
    }
    return NULL;
}

static void relate_operator(const alias_sets *sets, wk_graph_node *node) {
    wk_node_arg *source = wk_aliased_argument(node);
    wk_node_arg *out = node->op->out_param ? wk_node_argument(node, "out") : NULL;
    const bool is_in_place = node->op->flags & WK_OP_IN_PLACE;
    const bool is_private =
        !source || (source->value != WK_NO_VALUE && sets->is_private[source->value] &&
                    sets->use_counts[source->value] == 1);
    node->consumes_self = is_in_place && is_private;
    if (node->consumes_self)
        relate(sets, NULL, source, WK_CONSUMED);
    else
        relate(sets, node, source, is_in_place ? WK_WRITTEN : 0);
    relate(sets, node, out, WK_WRITTEN);
    if (node->output_count == 1 && *node->outputs != WK_NO_VALUE)
        sets->is_private[*node->outputs] = is_private && !out;
    if (!wk_updates_statistics(node)) return;
    relate(sets, NULL, wk_node_argument(node, "running_mean"), WK_WRITTEN);
    relate(sets, NULL, wk_node_argument(node, "running_var"), WK_WRITTEN);
}

/** The results of control flow share no memory with its operands: PyTorch refuses such graphs. */
static void relate_control_flow(const alias_sets *sets, const wk_graph_node *node) {
    const uint32_t first = node->kind == WK_NODE_COND; // past the predicate
    for (int g = 0; g < 2 && node->graphs[g]; g++)
        for (uint32_t i = first; i < node->arg_count; i++)
            relate(sets, NULL, &node->args[i],
                   node->graphs[g]->effects[i - first] &
                       (WK_WRITTEN | WK_GIVEN_TO_CUSTOM | WK_RETURNED));
}

static void relate_node(const alias_sets *sets, wk_graph_node *node) {
    if (node->kind == WK_NODE_OPERATOR) relate_operator(sets, node);
    if (node->kind == WK_NODE_BUILTIN) relate(sets, node, wk_aliased_argument(node), 0);
    for (uint32_t i = 0; node->kind == WK_NODE_CUSTOM && i < node->arg_count; i++)
        relate(sets, node, &node->args[i], WK_GIVEN_TO_CUSTOM);
    if (wk_is_control_flow(node)) relate_control_flow(sets, node);
}

/** A graph's views suit the strides that its values had when it was exported. An input may have
 *  others, and so may an operator's result here. A copy then serves as well as a view does, unless
 *  the memory is written to. Returns whether the node depends on its input's strides even so. */
static bool allow_copies(const alias_sets *sets, wk_graph_node *node) {
    if (node->output_count != 1 || node->outputs[0] == WK_NO_VALUE) return false;
    const bool is_written = sets->effects[root_of(sets, node->outputs[0])] & WK_WRITTEN;
    if (node->kind == WK_NODE_BUILTIN) {
        if (node->builtin == &wk_restore_layout && is_written)
            node->args[1].fixed.kind = WK_KIND_NONE;
        return node->builtin->reads_strides;
    }
    if (node->kind != WK_NODE_OPERATOR) return false;
    const char *name = node->op->name;
    if (!is_written && strcmp(name, "view") == 0 && node->op->params[1].type == WK_PARAM_INTS) {
        node->op = wk_op_find("reshape");
        return false;
    }
    if (!is_written && strcmp(name, "view_as") == 0) {
        node->op = wk_op_find("reshape_as");
        return false;
    }
    // Whether a reshape is a view or a copy shows only if it is written to.
    return strncmp(name, "as_strided", strlen("as_strided")) == 0 || strcmp(name, "view") == 0 ||
           strcmp(name, "view_as_complex") == 0 ||
           (is_written &&
            (strstr(name, "view") || strstr(name, "reshape") || strstr(name, "flatten") ||
             strstr(name, "contiguous") || strstr(name, "ravel") ||
             (node->op->may_alias && wk_node_argument(node, "memory_format"))));
}

static void count_uses(const alias_sets *sets, const wk_node_arg *args, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (args[i].items) count_uses(sets, args[i].items, args[i].item_count);
        if (args[i].value != WK_NO_VALUE) sets->use_counts[args[i].value]++;
    }
}

static void analyze(const alias_sets *sets, wk_graph *graph) {
    for (wk_value_id value = 0; value < (wk_value_id)graph->value_count; value++) {
        sets->parents[value] = value;
        sets->effects[value] = value < (wk_value_id)graph->input_count ? WK_SHARED_WITH_INPUT : 0;
    }
    wk_graph_node *first = graph->nodes, *end = first + graph->node_count;
    for (wk_graph_node *node = first; node < end; node++)
        count_uses(sets, node->args, node->arg_count);
    count_uses(sets, graph->outputs, graph->output_count);
    for (wk_graph_node *node = first; node < end; node++) relate_node(sets, node);
    for (uint32_t i = 0; i < graph->output_count; i++)
        relate(sets, NULL, &graph->outputs[i], WK_RETURNED);
    for (wk_graph_node *node = first; node < end; node++) {
        graph->needs_exact_strides |= allow_copies(sets, node);
        for (int g = 0; wk_is_control_flow(node) && g < 2 && node->graphs[g]; g++)
            graph->needs_exact_strides |= node->graphs[g]->needs_exact_strides;
    }
    for (wk_value_id value = 0; value < (wk_value_id)graph->value_count; value++)
        graph->effects[value] = sets->effects[root_of(sets, value)];
}

bool wk_analyze_aliasing(wk_ctx *c, wk_arena *arena, wk_graph *graph) {
    const size_t count = graph->value_count;
    wk_arena temporaries = {0};
    alias_sets sets;
    sets.parents = wk_arena_allocate(c, &temporaries, count, sizeof *sets.parents);
    sets.use_counts = wk_arena_allocate(c, &temporaries, count, sizeof *sets.use_counts);
    sets.effects = wk_arena_allocate(c, &temporaries, count, sizeof *sets.effects);
    sets.is_private = wk_arena_allocate(c, &temporaries, count, sizeof *sets.is_private);
    graph->effects = wk_arena_allocate(c, arena, count, sizeof *graph->effects);
    if (graph->effects) analyze(&sets, graph);
    wk_arena_free(c->allocator, &temporaries);
    return wk_ready(c);
}
