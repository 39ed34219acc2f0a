/** cond, while_loop, and scan with map. The import has checked how many values each graph takes
 *  and gives. */
#include "program/arithmetic.h"
#include "program/interpreter.h"
#include "tensor/list.h"

#include <string.h>
#include <wick/ops.h>

static bool holds(wk_ctx *c, wk_arg predicate) {
    if (predicate.kind == WK_KIND_TENSOR)
        wk_item(c, wk_to_dtype(c, predicate.as.tensor, WK_BOOL), &predicate);
    return wk_ready(c) && wk_is_true(&predicate);
}

static wk_arg *copy_of(wk_ctx *c, const wk_arg *args, size_t count) {
    wk_arg *copy = wk_ready(c) ? wk_scratch(c, count * sizeof *copy) : NULL;
    return copy ? memcpy(copy, args, count * sizeof *copy) : NULL;
}

/** Makes a step's first results the next one's first inputs, and drops all else since `mark`. */
static void carry(wk_ctx *c, size_t mark, wk_arg *inputs, const wk_arg *results, uint32_t count) {
    if (!wk_ready(c) || !wk_scope_reserve(c, count)) return;
    for (uint32_t i = 0; i < count; i++) {
        inputs[i] = results[i];
        if (inputs[i].kind == WK_KIND_TENSOR) wk_retain(inputs[i].as.tensor);
    }
    wk_scope_drop(c, mark);
    for (uint32_t i = 0; i < count; i++)
        if (inputs[i].kind == WK_KIND_TENSOR) wk_scope_push(c, &inputs[i].as.tensor->object);
}

static bool run_while(wk_ctx *c, const wk_graph_node *node, const wk_arg *args, wk_arg *results) {
    wk_arg *inputs = copy_of(c, args, node->arg_count), predicate;
    if (!inputs) return false;
    const size_t mark = c->scope_count;
    bool has_run = false;
    while (wk_interpret(c, node->graphs[0], inputs, &predicate) && holds(c, predicate)) {
        wk_interpret(c, node->graphs[1], inputs, results);
        carry(c, mark, inputs, results, node->carried_count);
        has_run = true;
    }
    for (uint32_t i = 0; i < node->carried_count; i++) {
        results[i] = inputs[i];
        if (!has_run && inputs[i].kind == WK_KIND_TENSOR) // a result is never an operand itself
            results[i].as.tensor = wk_clone(c, inputs[i].as.tensor);
    }
    return wk_ready(c);
}

/** Cuts each sliced operand along its first dimension. Returns how many slices each has, or 0. */
static size_t cut(wk_ctx *c, const wk_arg *operands, uint32_t count, wk_list **slices) {
    for (uint32_t i = 0; i < count; i++) {
        slices[i] = wk_unbind(c, operands[i].kind == WK_KIND_TENSOR ? operands[i].as.tensor : NULL);
        if (!slices[i]) return 0;
        if (slices[i]->count != slices[0]->count) {
            wk_report(c, WK_ESHAPE, "the operands have %zu and %zu slices", slices[0]->count,
                      slices[i]->count);
            return 0;
        }
    }
    if (!slices[0]->count) wk_report(c, WK_ESHAPE, "the operands have no slices to loop over");
    return slices[0]->count;
}

static bool run_scan(wk_ctx *c, const wk_graph_node *node, const wk_arg *args, wk_arg *results) {
    const uint32_t carried = node->carried_count, sliced = node->sliced_count;
    const uint32_t stacked = node->output_count - carried;
    wk_arg *inputs = copy_of(c, args, node->arg_count);
    wk_list **slices = inputs ? wk_scratch(c, (sliced + stacked) * sizeof(wk_list *)) : NULL;
    const size_t length = slices ? cut(c, args + carried, sliced, slices) : 0;
    if (!length) return false;
    wk_list **parts = slices + sliced;
    for (uint32_t i = 0; i < stacked; i++)
        if (!(parts[i] = wk_list_new(c, (int64_t)length))) return false;

    const size_t mark = c->scope_count;
    for (size_t step = 0; step < length; step++) {
        for (uint32_t i = 0; i < sliced; i++)
            inputs[carried + i].as.tensor = slices[i]->items[step];
        if (!wk_interpret(c, node->graphs[0], inputs, results)) return false;
        for (uint32_t i = 0; i < stacked; i++) // None and numbers leave their lists empty
            if (results[carried + i].kind == WK_KIND_TENSOR)
                wk_list_append(parts[i], results[carried + i].as.tensor);
        carry(c, mark, inputs, results, carried);
    }
    for (uint32_t i = 0; i < stacked; i++)
        if (parts[i]->count)
            results[carried + i] = wk_arg_tensor(0, wk_stack(c, WK_ITEMS(parts[i])));
    return wk_ready(c);
}

bool wk_run_control_flow(wk_ctx *c, const wk_graph_node *node, const wk_arg *args,
                         wk_arg *results) {
    if (node->kind == WK_NODE_WHILE) return run_while(c, node, args, results);
    if (node->kind == WK_NODE_SCAN) return run_scan(c, node, args, results);
    return wk_interpret(c, node->graphs[!holds(c, args[0])], args + 1, results);
}
