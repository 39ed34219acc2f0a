/** Calling table operators with an expression's values. */
#include "expression/apply.h"
#include "expression/builtins.h"
#include "expression/names.h"
#include "expression/numbers.h"

#include <string.h>

// Arguments

static bool holds_only(const wk_value *sequence, wk_kind kind, wk_kind other) {
    for (size_t i = 0; i < sequence->count; i++)
        if (sequence->items[i].arg.kind != kind && sequence->items[i].arg.kind != other)
            return false;
    return true;
}

static bool make_argument(wk_pass *pass, const wk_syntax_node *node, const wk_value *value,
                          wk_arg *arg) {
    size_t count = value->count;
    if (!wk_is_sequence(value)) {
        *arg = value->arg;
        arg->key = node->key;
        return true;
    }
    if (holds_only(value, WK_KIND_INT, WK_KIND_INT)) {
        int64_t *ints = wk_pass_allocate(pass, count, sizeof *ints);
        for (size_t i = 0; ints && i < count; i++) ints[i] = value->items[i].arg.as.integer;
        *arg = wk_arg_ints(node->key, ints, count);
        return ints != NULL;
    }
    if (holds_only(value, WK_KIND_INT, WK_KIND_FLOAT)) {
        double *floats = wk_pass_allocate(pass, count, sizeof *floats);
        for (size_t i = 0; floats && i < count; i++) {
            const wk_arg *item = &value->items[i].arg;
            floats[i] = item->kind == WK_KIND_INT ? (double)item->as.integer : item->as.real;
        }
        *arg = wk_arg_floats(node->key, floats, count);
        return floats != NULL;
    }
    if (holds_only(value, WK_KIND_TENSOR, WK_KIND_TENSOR)) {
        wk_tensor **tensors = wk_pass_allocate(pass, count, sizeof *tensors);
        for (size_t i = 0; tensors && i < count; i++) tensors[i] = value->items[i].arg.as.tensor;
        *arg = wk_arg_tensors(node->key, tensors, count);
        return tensors != NULL;
    }
    return wk_fail_at(pass, node->offset, WK_ETYPE,
                      "a sequence that is an argument must hold only real numbers or only tensors");
}

/** The list ends with a zeroed argument, which is WK_END. */
static wk_arg *make_arguments(wk_pass *pass, const wk_syntax_node *call, const wk_value *operands) {
    wk_arg *args = wk_pass_allocate(pass, call->count + 1, sizeof *args);
    size_t i = 0;
    for (const wk_syntax_node *child = call->first; args && child; child = child->next, i++)
        if (!make_argument(pass, child, &operands[i], &args[i])) return NULL;
    return args;
}

// Results

static wk_value value_of(wk_pass *pass, wk_arg result) {
    if (result.kind != WK_KIND_LIST) return (wk_value){.arg = result};
    size_t count = wk_list_count(result.as.list);
    wk_value *items = wk_pass_allocate(pass, count, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i].arg = wk_arg_tensor(WK_KEY_POSITIONAL, wk_list_items(result.as.list)[i]);
    return (wk_value){.arg.kind = WK_KIND_LIST, .items = items, .count = count};
}

/** wk_call does not say which signature it took, so use the first that has as many named results.
 */
static const wk_op *signature_naming(const wk_op *op, size_t count) {
    while (op && (!wk_op_result_name(op, count - 1) || wk_op_result_name(op, count)))
        op = wk_op_overload(op);
    return op;
}

bool wk_apply_operator(wk_pass *pass, size_t offset, const wk_op *op, const wk_arg *args,
                       wk_value *result) {
    wk_arg results[WK_MAX_RESULTS];
    size_t count = wk_call(pass->c, op, args, results);
    if (count == 1) {
        *result = value_of(pass, results[0]);
    } else if (count > 1) {
        wk_value *items = wk_pass_allocate(pass, count, sizeof *items);
        for (size_t i = 0; items && i < count; i++) items[i] = value_of(pass, results[i]);
        *result = (wk_value){{.kind = WK_KIND_LIST}, items, count, signature_naming(op, count)};
    }
    return wk_succeeded_at(pass, offset);
}

// Symbols

static bool refuse_operands(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands) {
    bool is_binary = node->count == 2;
    return wk_fail_at(pass, node->offset, WK_ETYPE, "'%s' cannot take %s%s%s",
                      node->symbol->spelling, wk_describe(&operands[0]), is_binary ? " and " : "",
                      is_binary ? wk_describe(&operands[1]) : "");
}

bool wk_apply_symbol(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                     wk_value *result) {
    const wk_symbol *symbol = node->symbol;
    const wk_value *left = &operands[0], *right = &operands[node->count - 1];
    if (!(wk_is_number(left) || wk_is_tensor(left)) ||
        !(wk_is_number(right) || wk_is_tensor(right)))
        return refuse_operands(pass, node, operands);
    if (wk_is_number(left) && wk_is_number(right)) {
        const char *failure = wk_calculate(symbol, left->arg, right->arg, &result->arg);
        return !failure ||
               wk_fail_at(pass, node->offset, WK_EVALUE, "'%s': %s", symbol->spelling, failure);
    }

    // PyTorch compares with the tensor first: 2 < x is gt(x, 2).
    bool is_mirrored = symbol->mirrored && wk_is_number(left);
    const char *function = is_mirrored ? symbol->mirrored : symbol->function;
    const wk_op *op = wk_op_find(function);
    if (!op && symbol->id == WK_POSITIVE) {
        *result = *left;
        return true;
    }
    if (!op)
        return wk_fail_at(pass, node->offset, WK_EUNSUPPORTED,
                          "'%s' on a tensor needs the operator %s, which wick %s does not have",
                          symbol->spelling, function, wk_version());

    wk_arg args[] = {(is_mirrored ? right : left)->arg, (is_mirrored ? left : right)->arg, WK_END};
    args[0].key = WK_KEY_POSITIONAL;
    args[1].key = node->count == 2 ? WK_KEY_POSITIONAL : WK_KEY_END;
    return wk_apply_operator(pass, node->offset, op, args, result);
}

// Functions, methods and attributes

static bool takes_dims(const wk_syntax_node *node) {
    return strcmp(node->name, "tensordot") == 0 && node->count >= 2 &&
           node->first->next->key == WK_KEY_POSITIONAL &&
           (node->count == 2 || (node->count == 3 && (node->last->key == WK_KEY_POSITIONAL ||
                                                      node->last->key == wk_key_find("dims"))));
}

/** PyTorch's `dims`, a count or a pair of lists, as the two lists that the table's row takes. */
static bool call_tensordot(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                           wk_value *result) {
    wk_value dims = node->count == 3 ? operands[2] : (wk_value){.arg = wk_arg_int(0, 2)};
    int64_t count = dims.arg.as.integer, places[2 * WK_MAX_DIMS];
    for (int i = 0; i < 2 * WK_MAX_DIMS; i++) places[i] = i - WK_MAX_DIMS;
    const wk_syntax_node positional = {.offset = node->offset, .key = WK_KEY_POSITIONAL};
    wk_arg args[5] = {WK_END};
    if (dims.arg.kind == WK_KIND_INT && count >= 0 && count <= WK_MAX_DIMS) {
        args[2] = wk_arg_ints(WK_KEY_POSITIONAL, places + WK_MAX_DIMS - count, (size_t)count);
        args[3] = wk_arg_ints(WK_KEY_POSITIONAL, places + WK_MAX_DIMS, (size_t)count);
    } else if (!wk_is_sequence(&dims) || dims.count != 2 ||
               !make_argument(pass, &positional, &dims.items[0], &args[2]) ||
               !make_argument(pass, &positional, &dims.items[1], &args[3])) {
        return wk_fail_at(pass, node->offset, WK_ETYPE,
                          "tensordot: dims must be a count of dimensions, or two lists of them");
    }
    return make_argument(pass, &positional, &operands[0], &args[0]) &&
           make_argument(pass, &positional, &operands[1], &args[1]) &&
           wk_apply_operator(pass, node->offset, node->op, args, result);
}

static bool call_builtin(wk_pass *pass, const wk_syntax_node *node, const wk_builtin *builtin,
                         const wk_value *operands, wk_value *result) {
    bool has_dim = builtin->takes_dim && node->count == 2 && operands[1].arg.kind == WK_KIND_INT;
    if (node->count > 1 && !has_dim)
        return wk_fail_at(pass, node->offset, WK_ETYPE, "%s takes %s", node->name,
                          builtin->takes_dim ? "one int, or nothing" : "no arguments");
    const int64_t *dim = has_dim ? &operands[1].arg.as.integer : NULL;
    *result = builtin->answer(&(wk_request){pass, operands[0].arg.as.tensor, dim});
    return wk_succeeded_at(pass, node->offset);
}

static bool refuse_member(wk_pass *pass, const wk_syntax_node *node, const wk_value *object) {
    return wk_fail_at(pass, node->offset, WK_ETYPE, "%s has no %s '%s'", wk_describe(object),
                      node->kind == WK_NODE_METHOD ? "method" : "property", node->name);
}

bool wk_apply_name(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                   wk_value *result) {
    if (node->kind != WK_NODE_FUNCTION && !wk_is_tensor(&operands[0])) {
        int index = wk_find_result(operands[0].names_from, node->name);
        if (index < 0 || node->kind == WK_NODE_METHOD) return refuse_member(pass, node, operands);
        *result = operands[0].items[index];
        return true;
    }
    if (!node->op) {
        uint32_t form = node->kind == WK_NODE_METHOD ? WK_OP_METHOD : WK_OP_PROPERTY;
        const wk_builtin *builtin = wk_builtin_find(node->name, form);
        return builtin ? call_builtin(pass, node, builtin, operands, result)
                       : refuse_member(pass, node, operands);
    }

    if (takes_dims(node)) return call_tensordot(pass, node, operands, result);
    wk_arg *args = make_arguments(pass, node, operands);
    if (!args) return false;
    if (wk_is_math_on_numbers(node, operands)) return wk_apply_to_numbers(pass, node, args, result);
    return wk_apply_operator(pass, node->offset, node->op, args, result);
}
