#include "autograd/record.h"

#include "autograd/arguments.h"
#include "autograd/generated/derivatives.h"
#include "tensor/list.h"

enum { USUAL_INPUTS = 8 }; // a call with no more inputs than this lists them on the stack

static uint32_t what_to_save(const wk_recorded_call *call, uint32_t wanted) {
    return call->derivative->saves ? call->derivative->saves(call->args, wanted) : 0;
}

/** Saves a copy if the row asks for one, or if the call is about to overwrite the input. */
static bool save_input(wk_ctx *c, const wk_recorded_call *call, int param, wk_node_operand *operand,
                       wk_tensor *input) {
    if (call->derivative->copies >> param & 1 ||
        (call->writes_self && input->storage == call->args[0].as.tensor->storage)) {
        input = wk_op_clone(c, input, WK_PRESERVE_FORMAT);
        if (!input) return false;
        wk_set_meta(operand, input);
    }
    wk_save_operand(operand, input);
    return true;
}

/** `room` holds USUAL_INPUTS. */
static wk_tensors inputs_of(wk_ctx *c, const wk_recorded_call *call, wk_tensor **room) {
    size_t count = 0;
    for (int i = 0; i < call->arg_count; i++) count += wk_tensors_in(&call->args[i], NULL);
    wk_tensor **items = count <= USUAL_INPUTS ? room : wk_scratch(c, count * sizeof(wk_tensor *));
    count = 0;
    for (int i = 0; items && i < call->arg_count; i++)
        count += wk_tensors_in(&call->args[i], items + count);
    return (wk_tensors){items, count};
}

static wk_grad_node *node_for(wk_ctx *c, const wk_recorded_call *call, uint32_t wanted,
                              uint32_t saves, wk_tensors inputs, wk_tensors results) {
    wk_grad_node *node = wk_node_new(c, call->derivative, inputs, results,
                                     wk_room_for_arguments(call->args, call->arg_count));
    if (!node) return NULL;
    wk_store_arguments(node, call->args, call->arg_count);
    size_t at = 0;
    for (int i = 0; i < call->arg_count; i++)
        for (size_t end = at + wk_tensors_in(&call->args[i], NULL); at < end; at++) {
            wk_assume(at < inputs.count);
            wk_tensor *input = inputs.items[at];
            if (wanted >> i & 1) wk_node_connect(node, at, wk_edge_of(c, input));
            if (!wk_ready(c) ||
                (saves >> i & 1 && !save_input(c, call, i, &node->operands[at], input)))
                return NULL;
        }
    return node;
}

static void record_in_place(wk_ctx *c, const wk_recorded_call *call, uint32_t wanted,
                            wk_tensors inputs, wk_arg *results) {
    wk_tensor *self = call->args[0].as.tensor;
    const uint32_t saves = what_to_save(call, wanted);
    wk_grad_node *node = node_for(c, call, wanted, saves, inputs, (wk_tensors){&self, 1});
    wk_rewrite rewrite;
    if (!node ||
        !wk_begin_rewrite(c, &rewrite, self, (wk_edge){node, 0}, call->derivative->reshapes))
        return;
    call->run(c, call->args, results);
    if (!wk_ready(c)) return;
    wk_node_operand *result = wk_result_at(rewrite.edge);
    wk_set_meta(result, self);
    if (saves & WK_SAVES_RESULT) wk_save_operand(result, self);
    wk_end_rewrite(&rewrite);
}

static bool shares_memory(const wk_tensor *result, wk_tensors inputs) {
    for (size_t i = 0; i < inputs.count; i++)
        if (inputs.items[i]->storage == result->storage) return true;
    return false;
}

/** as_strided is left out, since it may reach memory that is no element of its input. */
static bool is_view(const wk_recorded_call *call, uint32_t wanted, wk_tensors inputs,
                    wk_tensors results) {
    const wk_tensor *self = inputs.items[0], *result = results.items[0];
    return result->storage == self->storage && result->dtype == self->dtype && wanted == 1 &&
           call->args[0].kind == WK_KIND_TENSOR && call->derivative != &wk_derivative_as_strided;
}

static void record_results(wk_ctx *c, const wk_recorded_call *call, uint32_t wanted,
                           wk_tensors inputs, wk_tensors results) {
    if (!results.count || !wk_is_inexact(results.items[0]->dtype)) return;
    if (results.items[0] == inputs.items[0]) return; // there was nothing to do
    const uint32_t saves = what_to_save(call, wanted);
    wk_grad_node *node = node_for(c, call, wanted, saves, inputs, results);
    if (!node) return;
    node->is_view = is_view(call, wanted, inputs, results);
    for (size_t i = 0; i < results.count; i++) {
        wk_tensor *result = results.items[i];
        const wk_edge edge = {node, i};
        if (i < (size_t)call->result_count && saves & WK_SAVES_RESULT << i)
            wk_save_operand(wk_result_at(edge), result);
        if (!wk_is_inexact(result->dtype)) continue;
        if (!wk_ensure_history(c, result)) return;
        if (!shares_memory(result, inputs)) result->follows_base = false; // a temporary's view
        wk_set_edge(result, edge);
    }
}

void wk_record_call(wk_ctx *c, const wk_recorded_call *call, uint32_t wanted, wk_arg *results) {
    wk_tensor *room[USUAL_INPUTS] = {0}, *made[WK_MAX_RECORDED_RESULTS];
    const wk_tensors inputs = inputs_of(c, call, room);
    if (!inputs.items) return;
    if (call->writes_self && wk_is_inexact(call->args[0].as.tensor->dtype)) {
        record_in_place(c, call, wanted, inputs, results);
        return;
    }
    call->run(c, call->args, results);
    if (!wk_ready(c)) return;
    wk_assume(call->result_count > 0);
    for (int i = 0; i < call->result_count; i++) made[i] = results[i].as.tensor;
    record_results(c, call, wanted, inputs,
                   results[0].kind == WK_KIND_LIST
                       ? (wk_tensors){results[0].as.list->items, results[0].as.list->count}
                       : (wk_tensors){made, (size_t)call->result_count});
}
