/** Formulas over the sizes of a program's inputs. */
#pragma once

#include "io/buffer.h"
#include "program/arithmetic.h"

typedef struct wk_size_expression wk_size_expression;

/** A free size. */
typedef struct {
    const char *name;
    const wk_size_expression *definition; // with no symbols in it; NULL if no input determines it
} wk_size_symbol;

typedef enum {
    WK_EXPRESSION_NUMBER,
    WK_EXPRESSION_SYMBOL,
    WK_EXPRESSION_OPERATION,
    WK_EXPRESSION_AND, // these two evaluate their second operand only if they need it
    WK_EXPRESSION_OR,
    // Of an input
    WK_EXPRESSION_INPUT, // which is a number
    WK_EXPRESSION_SIZE,
    WK_EXPRESSION_STRIDE,
    WK_EXPRESSION_OFFSET,
} wk_expression_kind;

struct wk_size_expression {
    wk_expression_kind kind;
    int height;   // of the tree, which bounds all recursion over it
    bool has_and; // anywhere in the tree
    union {
        wk_arg number;
        wk_size_symbol *symbol;
        struct {
            wk_number_operation operation;
            const wk_size_expression *operands[WK_MAX_ARITY]; // NULL past the last
        };
        struct {
            const char *input_name;
            size_t input;
            int dim;
        };
    };
};

/** `inputs` are the program's, with the right kinds and numbers of dimensions. Every symbol must be
 *  defined. */
bool wk_evaluate(wk_ctx *c, const wk_size_expression *expression, const wk_arg *inputs,
                 wk_arg *value);

/** Its first symbol that has no definition, or NULL. */
wk_size_symbol *wk_find_undefined_symbol(const wk_size_expression *expression);

/** Whether it can be evaluated with no inputs. */
bool wk_is_constant(const wk_size_expression *expression);

/** Adds it as Python would spell it, with symbols by name or else by their definitions. */
void wk_print_expression(wk_ctx *c, wk_buffer *text, const wk_size_expression *expression,
                         bool names_symbols);

/** One of Python's binary operators. The list ends with a NULL spelling. */
typedef struct {
    const char *spelling;
    int precedence; // higher binds tighter
    wk_number_operation operation;
} wk_infix;

extern const wk_infix wk_infix_operators[];

enum {
    WK_PRECEDENCE_OR = 1,
    WK_PRECEDENCE_AND = 2,
    WK_PRECEDENCE_NOT = 3,
    WK_PRECEDENCE_COMPARISON = 4,
    WK_PRECEDENCE_SIGN = 11,
    WK_PRECEDENCE_POWER = 12,
};
