#include "program/expression.h"

#include "tensor/number.h"
#include "tensor/tensor.h"

// A spelling comes before those that it starts with.
const wk_infix wk_infix_operators[] = {
    {"**", WK_PRECEDENCE_POWER, WK_PY_POWER},
    {"*", 10, WK_PY_MULTIPLY},
    {"//", 10, WK_PY_FLOOR_DIVIDE},
    {"/", 10, WK_PY_DIVIDE},
    {"%", 10, WK_PY_MODULO},
    {"+", 9, WK_PY_ADD},
    {"-", 9, WK_PY_SUBTRACT},
    {"<<", 8, WK_PY_SHIFT_LEFT},
    {">>", 8, WK_PY_SHIFT_RIGHT},
    {"&", 7, WK_PY_AND},
    {"^", 6, WK_PY_XOR},
    {"|", 5, WK_PY_OR},
    {"==", WK_PRECEDENCE_COMPARISON, WK_PY_EQUAL},
    {"!=", WK_PRECEDENCE_COMPARISON, WK_PY_NOT_EQUAL},
    {"<=", WK_PRECEDENCE_COMPARISON, WK_PY_LESS_EQUAL},
    {">=", WK_PRECEDENCE_COMPARISON, WK_PY_GREATER_EQUAL},
    {"<", WK_PRECEDENCE_COMPARISON, WK_PY_LESS},
    {">", WK_PRECEDENCE_COMPARISON, WK_PY_GREATER},
    {"and", WK_PRECEDENCE_AND, WK_PY_NO_OPERATION},
    {"or", WK_PRECEDENCE_OR, WK_PY_NO_OPERATION},
    {0},
};

static bool evaluate_operation(wk_ctx *c, const wk_size_expression *e, const wk_arg *inputs,
                               wk_arg *value) {
    wk_arg args[WK_MAX_ARITY];
    if (!wk_evaluate(c, e->operands[0], inputs, args)) return false;
    if (e->kind != WK_EXPRESSION_OPERATION) {
        *value = args[0];
        const bool is_settled = wk_is_true(args) == (e->kind == WK_EXPRESSION_OR);
        return is_settled || wk_evaluate(c, e->operands[1], inputs, value);
    }
    if (e->operation == WK_PY_IF_THEN_ELSE)
        return wk_evaluate(c, e->operands[wk_is_true(args) ? 1 : 2], inputs, value);
    return (!e->operands[1] || wk_evaluate(c, e->operands[1], inputs, &args[1])) &&
           wk_size_arithmetic(c, e->operation, args, value);
}

bool wk_evaluate(wk_ctx *c, const wk_size_expression *e, const wk_arg *inputs, wk_arg *value) {
    switch (e->kind) {
    case WK_EXPRESSION_NUMBER: *value = e->number; break;
    case WK_EXPRESSION_SYMBOL: return wk_evaluate(c, e->symbol->definition, inputs, value);
    case WK_EXPRESSION_INPUT: *value = inputs[e->input]; break;
    case WK_EXPRESSION_SIZE:
        *value = wk_arg_int(0, inputs[e->input].as.tensor->sizes[e->dim]);
        break;
    case WK_EXPRESSION_STRIDE:
        *value = wk_arg_int(0, inputs[e->input].as.tensor->strides[e->dim]);
        break;
    case WK_EXPRESSION_OFFSET: *value = wk_arg_int(0, inputs[e->input].as.tensor->offset); break;
    default: return evaluate_operation(c, e, inputs, value);
    }
    return true;
}

static bool has_operands(const wk_size_expression *e) {
    return e->kind >= WK_EXPRESSION_OPERATION && e->kind <= WK_EXPRESSION_OR;
}

wk_size_symbol *wk_find_undefined_symbol(const wk_size_expression *e) {
    if (e->kind == WK_EXPRESSION_SYMBOL) return e->symbol->definition ? NULL : e->symbol;
    wk_size_symbol *found = NULL;
    for (int i = 0; has_operands(e) && !found && i < WK_MAX_ARITY && e->operands[i]; i++)
        found = wk_find_undefined_symbol(e->operands[i]);
    return found;
}

bool wk_is_constant(const wk_size_expression *e) {
    if (e->kind == WK_EXPRESSION_SYMBOL)
        return e->symbol->definition && wk_is_constant(e->symbol->definition);
    for (int i = 0; has_operands(e) && i < WK_MAX_ARITY && e->operands[i]; i++)
        if (!wk_is_constant(e->operands[i])) return false;
    return e->kind < WK_EXPRESSION_INPUT;
}

// Printing

typedef struct {
    wk_ctx *c;
    wk_buffer *text;
    bool names_symbols;
} printer;

static void add(const printer *p, const char *text) { wk_buffer_add_text(p->c, p->text, text); }

static const wk_infix *infix_of(const wk_size_expression *e) {
    for (const wk_infix *infix = wk_infix_operators; infix->spelling; infix++)
        if (e->kind == WK_EXPRESSION_OPERATION
                ? infix->operation == e->operation
                : infix->precedence ==
                      (e->kind == WK_EXPRESSION_OR ? WK_PRECEDENCE_OR : WK_PRECEDENCE_AND))
            return infix;
    return NULL;
}

/** In parentheses if it binds less tightly than `least`. */
static void print(const printer *p, const wk_size_expression *e, int least);

static void print_operation(const printer *p, const wk_size_expression *e, int least) {
    const wk_infix *infix = infix_of(e);
    if (!infix) {
        add(p, e->operation == WK_PY_NEGATE ? "-" : wk_number_operation_name(e->operation).chars);
        for (int i = 0; i < WK_MAX_ARITY && e->operands[i]; i++) {
            add(p, i ? ", " : "(");
            print(p, e->operands[i], 0);
        }
        add(p, ")");
        return;
    }
    const int precedence = infix->precedence;
    const bool is_left_associative =
        precedence != WK_PRECEDENCE_POWER && precedence != WK_PRECEDENCE_COMPARISON;
    const char *space = infix->operation == WK_PY_MULTIPLY ? "" : " ";
    if (precedence < least) add(p, "(");
    print(p, e->operands[0], precedence + !is_left_associative);
    add(p, space);
    add(p, infix->spelling);
    add(p, space);
    print(p, e->operands[1], precedence + 1);
    if (precedence < least) add(p, ")");
}

static void print_input(const printer *p, const wk_size_expression *e) {
    add(p, e->input_name);
    if (e->kind == WK_EXPRESSION_OFFSET) add(p, ".storage_offset()");
    if (e->kind != WK_EXPRESSION_SIZE && e->kind != WK_EXPRESSION_STRIDE) return;
    add(p, e->kind == WK_EXPRESSION_SIZE ? ".size(" : ".stride(");
    wk_buffer_add_decimal(p->c, p->text, (uint64_t)e->dim);
    add(p, ")");
}

static void print(const printer *p, const wk_size_expression *e, int least) {
    if (has_operands(e))
        print_operation(p, e, least);
    else if (e->kind == WK_EXPRESSION_NUMBER)
        add(p, wk_number_text(&e->number).chars);
    else if (e->kind != WK_EXPRESSION_SYMBOL)
        print_input(p, e);
    else if (p->names_symbols)
        add(p, e->symbol->name);
    else
        print(p, e->symbol->definition, least);
}

void wk_print_expression(wk_ctx *c, wk_buffer *text, const wk_size_expression *expression,
                         bool names_symbols) {
    print(&(printer){c, text, names_symbols}, expression, 0);
}
