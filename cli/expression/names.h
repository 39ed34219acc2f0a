/** Binding names while parsing, so that a typing error costs no computation. */
#pragma once

#include "expression/syntax.h"

/** Makes a node with a name the variable or constant of that name. */
bool wk_bind_value(wk_pass *pass, wk_syntax_node *node);

/** Finds what the name of a function, method or attribute node stands for. */
bool wk_bind_operator(wk_pass *pass, wk_syntax_node *node);

/** Narrows a function to linalg's own, since PyTorch's linalg.norm, say, is not its norm. */
bool wk_bind_linalg(wk_pass *pass, wk_syntax_node *node);

/** The key of a keyword of `call`; WK_KEY_END and an error if there is none. */
wk_key wk_bind_keyword(wk_pass *pass, const wk_syntax_node *call, const char *name, size_t offset);

/** The index of an operator's result of that name, or -1. */
int wk_find_result(const wk_op *op, const char *name);
