#include "program/interpreter.h"

#include "program/arithmetic.h"
#include "program/builtins.h"
#include "program/plan/segment.h"
#include "program/profile/hook.h"
#include "program/rewrite/layer.h"
#include "tensor/list.h"
#include "tensor/number.h"

#include <stdio.h>
#include <string.h>
#include <wick/autograd.h>

// A node with no more arguments or results than this keeps them on the stack.
enum { FEW = WK_MAX_PARAMS + 1 };

/** The tensor of a value that is live, past the graph's inputs, is retained. */
typedef wk_arg *frame;

// Arguments

static wk_arg item_of(frame values, const wk_node_arg *item) {
    return item->value == WK_NO_VALUE ? item->fixed : values[item->value];
}

/** Stores one item of a list of that kind. Returns false if it is of the wrong kind. */
static bool store_item(wk_kind kind, void *items, uint32_t i, const wk_arg *item) {
    const bool is_integer = item->kind == WK_KIND_INT || item->kind == WK_KIND_BOOL;
    wk_tensor *tensor = item->kind == WK_KIND_TENSOR ? item->as.tensor : NULL;
    switch (kind) {
    case WK_KIND_INTS: ((int64_t *)items)[i] = item->as.integer; return is_integer;
    case WK_KIND_FLOATS:
        if (!is_integer && item->kind != WK_KIND_FLOAT) return false;
        ((double *)items)[i] = wk_number_real(item);
        return true;
    case WK_KIND_TENSORS: ((wk_tensor **)items)[i] = tensor; break;
    default: ((wk_subscript *)items)[i] = tensor ? WK_BY(tensor) : WK_ALL;
    }
    return tensor || item->kind == WK_KIND_NONE;
}

static bool gather_list(wk_ctx *c, frame values, const wk_node_arg *list, wk_arg *arg) {
    const size_t size = arg->kind == WK_KIND_SUBSCRIPTS ? sizeof(wk_subscript) : sizeof(int64_t);
    void *items = wk_scratch(c, list->item_count * size);
    for (uint32_t i = 0; items && i < list->item_count; i++) {
        const wk_arg item = item_of(values, &list->items[i]);
        if (!store_item(arg->kind, items, i, &item))
            return wk_fail(c, WK_ETYPE, "item %" PRIu32 " of a list is of the wrong type", i);
    }
    arg->as.ints = (wk_ints){items, list->item_count}; // every kind of list is laid out alike
    return items != NULL;
}

/** Ends them with WK_END. */
static bool gather_args(wk_ctx *c, frame values, const wk_graph_node *node, wk_arg *args) {
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const wk_node_arg *given = &node->args[i];
        args[i] = item_of(values, given);
        args[i].key = given->fixed.key;
        if (args[i].kind == WK_KIND_DEVICE) args[i].as.integer = c->default_device;
        if (given->items && !gather_list(c, values, given, &args[i])) return false;
    }
    args[node->arg_count] = WK_END;
    return true;
}

// Calls. Each sets a result for every output of the node.

static bool run_operator(wk_ctx *c, const wk_graph_node *node, wk_arg *args, wk_arg *results) {
    const wk_op *op = node->op;
    for (int i = 0; i < op->required_count; i++) // ATen takes a number for any tensor
        if (op->params[i].type == WK_PARAM_TENSOR && args[i].kind >= WK_KIND_BOOL &&
            args[i].kind <= WK_KIND_COMPLEX)
            args[i] = wk_arg_tensor(0, wk_number_tensor(c, &args[i]));
    wk_arg made[WK_MAX_RESULTS];
    wk_dispatch(c, op, args, args + op->required_count, made);
    if (!wk_ready(c)) return false;
    const wk_list *list = made[0].kind == WK_KIND_LIST ? made[0].as.list : NULL;
    if (list && list->count != node->output_count)
        return wk_fail(c, WK_ESHAPE, "%s gives %zu tensors, and gave %" PRIu32 " when exported",
                       op->name, list->count, node->output_count);
    for (uint32_t i = 0; i < node->output_count && (list || i < op->result_count); i++)
        results[i] = list ? wk_arg_tensor(0, list->items[i]) : made[i];
    return true;
}

static bool run_custom(wk_ctx *c, const wk_graph_node *node, const wk_arg *args, wk_arg *results) {
    const wk_operator_call call = {node->arg_count, node->positional_count, args,
                                   node->arg_names, node->output_count,     results};
    wk_mark(c); // so that the function's claims leave the scope below this point as it is
    node->custom->function(c, node->custom->state, &call);
    return wk_ready(c);
}

static bool run_layer(wk_ctx *c, const wk_graph_node *node, const wk_arg *args, wk_arg *results) {
    if (args[0].kind != WK_KIND_TENSOR || (args[1].kind && args[1].kind != WK_KIND_TENSOR))
        return wk_fail(c, WK_ETYPE, "a layer takes only tensors");
    wk_tensor *residual = args[1].kind ? args[1].as.tensor : NULL;
    results[0] = wk_arg_tensor(0, wk_run_layer(c, node->layer, args[0].as.tensor, residual));
    return wk_ready(c);
}

static bool call(wk_ctx *c, const wk_graph_node *node, wk_arg *args, wk_arg *results) {
    switch (node->kind) {
    case WK_NODE_OPERATOR: return run_operator(c, node, args, results);
    case WK_NODE_ARITHMETIC: return wk_size_arithmetic(c, node->operation, args, results);
    case WK_NODE_BUILTIN:
        if (node->builtin->takes_tensor && args->kind != WK_KIND_TENSOR)
            return wk_fail(c, WK_ETYPE, "the first argument must be a tensor");
        return node->builtin->run(c, args, results);
    case WK_NODE_LAYER: return run_layer(c, node, args, results);
    case WK_NODE_SEGMENT: return wk_run_segment(c, node->segment, args, results);
    case WK_NODE_CUSTOM: return run_custom(c, node, args, results);
    default: return wk_run_control_flow(c, node, args, results);
    }
}

bool wk_call_node(wk_ctx *c, wk_arg *values, const wk_graph_node *node, wk_arg *results) {
    wk_arg few_args[FEW];
    wk_arg *args =
        node->arg_count < FEW ? few_args : wk_scratch(c, (node->arg_count + 1) * sizeof *args);
    for (uint32_t i = 0; i < node->output_count; i++) results[i].kind = WK_KIND_NONE;
    if (!args || !gather_args(c, values, node, args)) return false;
    if (WK_UNLIKELY(c->profiler)) return wk_profile_node(c, call, node, args, results);
    return call(c, node, args, results);
}

// The frame

static void drop(frame values, wk_value_id value) {
    if (values[value].kind == WK_KIND_TENSOR) wk_object_release(&values[value].as.tensor->object);
    values[value].kind = WK_KIND_NONE;
}

static bool store_results(wk_ctx *c, frame values, const wk_graph_node *node,
                          const wk_arg *results) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == WK_NO_VALUE) continue;
        const wk_arg *result = &results[i];
        const bool is_tensor = result->kind == WK_KIND_TENSOR && result->as.tensor;
        if (!is_tensor && (result->kind < WK_KIND_BOOL || result->kind > WK_KIND_COMPLEX))
            return wk_fail(c, WK_ETYPE, "result %" PRIu32 " is neither a tensor nor a number", i);
        if (is_tensor) wk_object_retain(&result->as.tensor->object);
        values[node->outputs[i]] = *result;
    }
    return true;
}

static bool run_node(wk_ctx *c, frame values, const wk_graph_node *node) {
    const size_t mark = c->scope_count;
    wk_arg few[FEW];
    wk_arg *results =
        node->output_count <= FEW ? few : wk_scratch(c, node->output_count * sizeof *few);
    if (results && wk_call_node(c, values, node, results)) store_results(c, values, node, results);
    wk_scope_drop(c, mark);
    for (uint32_t i = 0; i < node->drop_count; i++) drop(values, node->drops[i]);
    return wk_ready(c);
}

static WK_COLD void name_the_node(wk_ctx *c, const wk_graph_node *node) {
    const size_t used = strlen(c->message);
    snprintf(c->message + used, sizeof c->message - used, " (in node %s, %s)",
             wk_quote(node->name).chars, wk_quote(node->target).chars);
}

static bool run_nodes(wk_ctx *c, const wk_graph *graph, frame values) {
    const bool caller_records = c->is_grad_enabled;
    for (uint32_t n = 0; n < graph->node_count && wk_ready(c); n++) {
        const wk_graph_node *node = &graph->nodes[n];
        const bool records = node->grad_mode ? node->grad_mode == WK_GRAD_ON : caller_records;
        if (records != c->is_grad_enabled) wk_set_grad_enabled(c, records);
        if (c->recorder) c->recorder->node_name = node->name;
        if (WK_UNLIKELY(c->observer) && c->observer->graph == graph)
            c->observer->see(c, c->observer, n, values);
        if (!run_node(c, values, node) && node->name) name_the_node(c, node);
    }
    if (caller_records != c->is_grad_enabled) wk_set_grad_enabled(c, caller_records);
    return wk_ready(c);
}

bool wk_interpret(wk_ctx *c, const wk_graph *graph, const wk_arg *inputs, wk_arg *outputs) {
    enum { FEW_VALUES = 32 };
    wk_arg few[FEW_VALUES];
    const size_t bytes = graph->value_count * sizeof *few;
    if (!wk_ready(c)) return false;
    frame values = graph->value_count <= FEW_VALUES ? few : wk_allocate(c, bytes);
    if (!values) return false;
    for (uint32_t i = 0; i < graph->value_count; i++)
        values[i] = i < graph->input_count ? inputs[i] : (wk_arg){0};

    if (run_nodes(c, graph, values) && wk_scope_reserve(c, graph->output_count))
        for (uint32_t i = 0; i < graph->output_count; i++) {
            outputs[i] = item_of(values, &graph->outputs[i]);
            if (outputs[i].kind == WK_KIND_TENSOR)
                wk_scope_push(c, wk_retain(outputs[i].as.tensor));
        }
    for (uint32_t i = graph->input_count; i < graph->value_count; i++) drop(values, (wk_value_id)i);
    if (values != few) wk_free(c->allocator, values, bytes);
    return wk_ready(c);
}
