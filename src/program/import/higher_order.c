/** Operators that take graphs. Control flow becomes a node with graphs of its own. A wrapper, which
 *  runs its graph once in some mode, is replaced by that graph's nodes. */
#include "program/import/importer.h"

#include <string.h>

typedef struct {
    const char *target;
    wk_graph_node_kind kind; // WK_NODE_UNBOUND for a wrapper
    /** A letter for each argument: g a graph, p the predicate, c, s and e a list of carried, sliced
     *  and extra operands, r whether to record gradients, a whether to autocast, and - one that
     *  does not matter. A wrapper's operands follow these. */
    const char *arguments;
} higher_order;

static const higher_order OPERATORS[] = {
    {"higher_order.cond", WK_NODE_COND, "pgge"},
    {"higher_order.while_loop", WK_NODE_WHILE, "ggce"},
    {"higher_order.map_impl", WK_NODE_SCAN, "gse"},
    {"higher_order.scan", WK_NODE_SCAN, "gcse"},
    {"higher_order.wrap_with_set_grad_enabled", WK_NODE_UNBOUND, "rg"},
    {"higher_order.wrap_with_autocast", WK_NODE_UNBOUND, "--a-g"},
    {"higher_order.invoke_subgraph", WK_NODE_UNBOUND, "g-"},
};

static const higher_order *find(const char *target) {
    for (size_t i = 0; i < WK_COUNT_OF(OPERATORS); i++)
        if (strcmp(OPERATORS[i].target, target) == 0) return &OPERATORS[i];
    return NULL;
}

bool wk_is_higher_order(const char *target) { return find(target) != NULL; }

typedef struct {
    const wk_json_value *graphs[2];
    wk_node_args operands;
    uint32_t carried_count, sliced_count;
    wk_grad_mode grad_mode;
    bool is_autocast;
} call;

static call read_call(wk_importer *m, const wk_namespace *names, const higher_order *op,
                      const wk_json_value *json) {
    const wk_json_value *inputs = wk_json_get(&m->json, json, "inputs", WK_JSON_LIST);
    const size_t listed = strlen(op->arguments);
    if (inputs->count < listed || (op->kind != WK_NODE_UNBOUND && inputs->count > listed))
        wk_refuse_program(m, "its graph gives %" PRIu32 " arguments to %s, which takes %zu",
                          inputs->count, op->target, listed);
    call found = {0};
    wk_buffer operands = {0};
    for (uint32_t i = 0; i < inputs->count && wk_ready(m->c); i++) {
        const wk_json_value *given =
            wk_json_get(&m->json, &inputs->items[i], "arg", WK_JSON_OBJECT);
        const int letter = i < listed ? op->arguments[i] : 'e';
        if (letter == '-') continue;
        if (letter == 'g') {
            given = wk_json_get(&m->json, given, "as_graph", WK_JSON_OBJECT);
            found.graphs[!!found.graphs[0]] = wk_json_get(&m->json, given, "graph", WK_JSON_OBJECT);
            continue;
        }
        wk_node_arg arg = wk_read_argument(m, names, given);
        const uint32_t count = wk_items_of(&arg).count;
        if (letter == 'r') found.grad_mode = arg.fixed.as.integer ? WK_GRAD_ON : WK_GRAD_OFF;
        if (letter == 'a') found.is_autocast = arg.fixed.as.integer;
        if (letter == 'c') found.carried_count = count;
        if (letter == 's') found.sliced_count = count;
        if ((letter == 'p' && count != 1) || (letter == 's' && !count))
            wk_refuse_program(m, "its graph gives %s no operand to act on", op->target);
        if (letter != 'r' && letter != 'a') wk_add_items(m, &operands, &arg);
    }
    found.operands = wk_keep_items(m, &operands);
    return found;
}

static void check_count(wk_importer *m, const wk_graph_node *node, const char *verb, uint32_t count,
                        uint32_t wanted) {
    if (count != wanted)
        wk_refuse_program(m, "a graph of its node %s %s %" PRIu32 " values, not %" PRIu32,
                          wk_quote(node->name).chars, verb, count, wanted);
}

static const wk_declaration *read_inputs(wk_importer *m, const wk_graph_node *node,
                                         const wk_json_value *graph, uint32_t wanted) {
    uint32_t count;
    const wk_declaration *inputs =
        wk_read_declarations(m, wk_json_get(&m->json, graph, "inputs", WK_JSON_LIST), &count);
    check_count(m, node, "takes", count, wanted);
    return inputs;
}

static void inline_graph(wk_importer *m, wk_namespace *names, const call *wrapper,
                         const wk_graph_node *node, const wk_declaration *results) {
    const wk_json_value *graph = wrapper->graphs[0];
    wk_namespace inner = wk_open_namespace(m, names, names->builder, graph);
    if (wrapper->grad_mode) inner.grad_mode = wrapper->grad_mode;
    inner.is_autocast |= wrapper->is_autocast;
    const wk_declaration *inputs = read_inputs(m, node, graph, wrapper->operands.count);
    for (uint32_t i = 0; i < wrapper->operands.count && wk_ready(m->c); i++)
        wk_bind_name(m, &inner, inputs[i].name, wrapper->operands.items[i]);
    wk_read_nodes(m, &inner, graph);
    const wk_node_args outputs = wk_read_outputs(m, &inner, graph);
    // A wrapper with no results has one output, which is None.
    if (outputs.count || node->output_count != 1 || results->name)
        check_count(m, node, "gives", outputs.count, node->output_count);
    for (uint32_t i = 0; i < outputs.count && wk_ready(m->c); i++)
        wk_bind_name(m, names, results[i].name, outputs.items[i]);
}

static wk_graph *read_subgraph(wk_importer *m, const wk_namespace *names, const wk_graph_node *node,
                               const wk_json_value *graph, uint32_t output_count) {
    const uint32_t input_count = node->arg_count - (node->kind == WK_NODE_COND);
    wk_builder builder = {0};
    wk_namespace inner = wk_open_namespace(m, names, &builder, graph);
    const wk_declaration *inputs = read_inputs(m, node, graph, input_count);
    for (uint32_t i = 0; i < input_count && wk_ready(m->c); i++)
        if (inputs[i].name)
            wk_declare(m, &inner, inputs[i]);
        else
            wk_new_value(m, &builder, WK_KIND_NONE, NULL);
    wk_read_nodes(m, &inner, graph);
    const wk_node_args outputs = wk_read_outputs(m, &inner, graph);
    check_count(m, node, "gives", outputs.count, output_count);
    return wk_finish_graph(m, &builder, input_count, outputs);
}

void wk_read_higher_order(wk_importer *m, wk_namespace *names, const wk_json_value *json,
                          wk_graph_node node, const wk_declaration *results) {
    const higher_order *op = find(node.target);
    const call given = read_call(m, names, op, json);
    if (!wk_ready(m->c)) return;
    if (op->kind == WK_NODE_UNBOUND) {
        inline_graph(m, names, &given, &node, results);
        return;
    }
    node.kind = op->kind;
    node.args = given.operands.items;
    node.arg_count = given.operands.count;
    node.carried_count = given.carried_count;
    node.sliced_count = given.sliced_count;
    if (op->kind == WK_NODE_WHILE || node.output_count < node.carried_count)
        check_count(m, &node, "gives", node.output_count, node.carried_count);
    for (int g = 0; g < 2 && given.graphs[g]; g++) {
        const bool is_condition = op->kind == WK_NODE_WHILE && g == 0;
        node.graphs[g] =
            read_subgraph(m, names, &node, given.graphs[g], is_condition ? 1 : node.output_count);
    }
    for (uint32_t i = 0; i < node.output_count; i++)
        node.outputs[i] = wk_declare(m, names, results[i]).value;
    wk_add_node(m, names, node);
}
