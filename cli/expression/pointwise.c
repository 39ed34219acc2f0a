/** Pointwise functions of plain numbers, which go through tensors of no dimensions. */
#include "expression/apply.h"
#include "expression/integers.h"
#include "expression/numbers.h"

#include <string.h>

static bool is_inexact(wk_arg arg) {
    return arg.kind == WK_KIND_FLOAT || arg.kind == WK_KIND_COMPLEX;
}

bool wk_is_math_on_numbers(const wk_syntax_node *node, const wk_value *operands) {
    for (size_t i = 0; i < node->count; i++)
        if (wk_is_tensor(&operands[i]) || wk_is_sequence(&operands[i])) return false;
    return node->count > 0 && node->first->key == WK_KEY_POSITIONAL && wk_is_number(operands) &&
           (wk_op_flags(node->op) & WK_OP_POINTWISE);
}

/** The narrowest kind that a number is converted to. */
typedef enum { AS_IT_IS, TO_INTEGER, TO_FLOAT } widening;

static wk_arg as_tensor(wk_ctx *c, wk_arg number, widening least) {
    wk_dtype dtype = number.kind == WK_KIND_UINT ? WK_UINT64 : WK_INT64;
    if (number.kind == WK_KIND_COMPLEX) {
        dtype = WK_COMPLEX128;
    } else if (least == TO_FLOAT) {
        dtype = WK_FLOAT64;
        number.as.real = wk_real_value(number);
    } else if (least == AS_IT_IS && number.kind == WK_KIND_BOOL) {
        dtype = WK_BOOL;
    }
    return wk_arg_tensor(number.key, wk_from_data(c, &number.as, dtype, WK_EMPTY_LIST));
}

/** The first number becomes a tensor, and then as many more as the operator needs. */
static bool call_widened(wk_pass *pass, const wk_syntax_node *node, const wk_arg *numbers,
                         widening least, wk_value *result) {
    wk_arg *args = wk_pass_allocate(pass, node->count + 1, sizeof *args);
    if (!args) return false;
    memcpy(args, numbers, node->count * sizeof *args);
    for (wk_arg *next = args;;) {
        *next = as_tensor(pass->c, *next, least);
        if (wk_apply_operator(pass, node->offset, node->op, args, result)) break;
        next++;
        if (wk_status(pass->c) != WK_ETYPE || !(wk_is_integer(*next) || is_inexact(*next)))
            return false;
        wk_clear(pass->c);
    }
    if (wk_is_tensor(result)) wk_item(pass->c, result->arg.as.tensor, &result->arg);
    return wk_succeeded_at(pass, node->offset);
}

/** Clears an error that wider numbers may avoid. That holds for pow(2, -1), but not for a division
 * by zero. */
static bool may_widen(wk_pass *pass, const wk_syntax_node *node) {
    wk_code status = wk_status(pass->c);
    if (status == WK_ENOMEM || (status == WK_EVALUE && strcmp(node->name, "pow") != 0))
        return false;
    wk_clear(pass->c);
    return true;
}

bool wk_apply_to_numbers(wk_pass *pass, const wk_syntax_node *node, const wk_arg *args,
                         wk_value *result) {
    const char *failure;
    if (wk_calculate_function(node->op, args, &result->arg, &failure))
        return !failure || wk_fail_at(pass, node->offset, WK_EVALUE, "%s: %s", node->name, failure);

    widening least = args[0].kind == WK_KIND_BOOL ? AS_IT_IS : TO_INTEGER;
    for (size_t i = 0; i < node->count; i++)
        if (is_inexact(args[i])) least = TO_FLOAT;
    for (; least < TO_FLOAT; least++) {
        if (call_widened(pass, node, args, least, result) && wk_is_integer(result->arg))
            return true;
        if (!may_widen(pass, node)) return false;
    }
    return call_widened(pass, node, args, TO_FLOAT, result);
}
