/** Walking the tree, from left to right, and dropping each temporary once it has been used. */
#include "expression/apply.h"

/** Counts the tensors in a value, and lists them in `tensors` unless that is NULL. */
static size_t list_tensors(const wk_value *value, void **tensors) {
    if (wk_is_tensor(value)) {
        if (tensors) *tensors = value->arg.as.tensor;
        return 1;
    }
    size_t count = 0;
    for (size_t i = 0; i < value->count; i++)
        count += list_tensors(&value->items[i], tensors ? tensors + count : NULL);
    return count;
}

static bool keep_only(wk_pass *pass, const wk_syntax_node *node, size_t mark,
                      const wk_value *value) {
    void **tensors = wk_pass_allocate(pass, list_tensors(value, NULL), sizeof *tensors);
    if (tensors) wk_unwind(pass->c, mark, tensors, list_tensors(value, tensors));
    return wk_succeeded_at(pass, node->offset);
}

static bool apply(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                  wk_value *result) {
    switch (node->kind) {
    case WK_NODE_CONSTANT: result->arg = node->constant; return true;
    case WK_NODE_VARIABLE:
        result->arg = wk_arg_tensor(WK_KEY_POSITIONAL, pass->tensors[node->variable]);
        return true;
    case WK_NODE_SYMBOL: return wk_apply_symbol(pass, node, operands, result);
    case WK_NODE_FUNCTION:
    case WK_NODE_METHOD:
    case WK_NODE_ATTRIBUTE: return wk_apply_name(pass, node, operands, result);
    case WK_NODE_SUBSCRIPT: return wk_apply_subscripts(pass, node, operands, result);
    default:
        *result = (wk_value){.arg.kind = WK_KIND_LIST, .items = operands, .count = node->count};
        return true;
    }
}

static bool evaluate(wk_pass *pass, const wk_syntax_node *node, wk_value *result) {
    size_t mark = wk_mark(pass->c);
    wk_value *operands = wk_pass_allocate(pass, node->count, sizeof *operands), *next = operands;
    if (!operands) return false;
    for (const wk_syntax_node *child = node->first; child; child = child->next)
        if (!evaluate(pass, child, next++)) return false;
    return apply(pass, node, operands, result) && keep_only(pass, node, mark, result);
}

typedef struct {
    wk_pass pass;
    wk_value *result;
} evaluation;

static void evaluate_root(wk_ctx *c, void *state) {
    (void)c;
    evaluation *whole = state;
    evaluate(&whole->pass, whole->pass.expression->root, whole->result);
}

bool wk_expression_evaluate(wk_ctx *c, wk_expression *expression, wk_tensor *const *tensors,
                            wk_value *result, size_t *error_offset) {
    *result = (wk_value){0};
    if (wk_status(c)) return false;
    *error_offset = 0;
    evaluation whole = {
        {.c = c, .expression = expression, .error_offset = error_offset, .tensors = tensors},
        result};
    return wk_run_deferred(c, evaluate_root, &whole);
}
