/** The tree that the parser builds and the evaluator walks, and what else they share. */
#pragma once

#include "expression/expression.h"
#include "expression/symbols.h"

typedef enum {
    WK_NODE_CONSTANT,
    WK_NODE_VARIABLE,
    WK_NODE_SYMBOL,    // one or two operands
    WK_NODE_FUNCTION,  // the arguments
    WK_NODE_METHOD,    // the object, then the arguments
    WK_NODE_ATTRIBUTE, // the object
    WK_NODE_SEQUENCE,  // the items
    WK_NODE_SUBSCRIPT, // the object, then the subscripts
    WK_NODE_SLICE,     // start, stop and step, with None for one that is left out
    WK_NODE_ELLIPSIS,
} wk_node_kind;

typedef struct wk_syntax_node wk_syntax_node;

struct wk_syntax_node {
    wk_node_kind kind;
    size_t offset;                // where the caret points
    wk_syntax_node *first, *last; // its children, which the kinds above describe
    size_t count;
    int height;

    wk_syntax_node *next; // among its parent's children
    wk_key key;           // as its parent's argument

    wk_arg constant;
    size_t variable;
    const wk_symbol *symbol;
    const char *name; // of a function, method or attribute
    const wk_op *op;  // its row in the operator table, if it has one
};

typedef struct wk_block wk_block;

struct wk_expression {
    const char *text;
    const wk_syntax_node *root;
    wk_block *blocks; // all the memory that it owns
};

/** One parsing or one evaluation. */
typedef struct {
    wk_ctx *c;
    wk_expression *expression;
    size_t *error_offset;
    const char *const *variables; // while parsing
    size_t variable_count;
    wk_tensor *const *tensors; // while evaluating
} wk_pass;

/** Zeroed memory that lasts as long as the expression. NULL and an error on failure. */
void *wk_pass_allocate(wk_pass *pass, size_t count, size_t size);

/** A copy of `length` bytes, with a zero after them. */
char *wk_pass_copy(wk_pass *pass, const char *text, size_t length);

/** Sets an error at `offset`, unless one is pending, and returns false. */
__attribute__((format(printf, 4, 5))) bool wk_fail_at(wk_pass *pass, size_t offset, wk_code code,
                                                      const char *format, ...);

/** Whether the library's last calls succeeded. If not, adds `offset` to their error. */
bool wk_succeeded_at(wk_pass *pass, size_t offset);
