/** What each kind of node does with `operands`, the values of its children. */
#pragma once

#include "expression/syntax.h"

bool wk_apply_symbol(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                     wk_value *result);

/** For a function, a method or an attribute. */
bool wk_apply_name(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                   wk_value *result);

/** Calls a table operator. An error is placed at `offset`. */
bool wk_apply_operator(wk_pass *pass, size_t offset, const wk_op *op, const wk_arg *args,
                       wk_value *result);

/** Whether a call is of a pointwise function on plain numbers. Then wk_apply_to_numbers gives a
 *  number again, of full precision, so that x / sqrt(2) promotes as x / 1.41 does. */
bool wk_is_math_on_numbers(const wk_syntax_node *node, const wk_value *operands);
bool wk_apply_to_numbers(wk_pass *pass, const wk_syntax_node *node, const wk_arg *args,
                         wk_value *result);

/** The value of a slice is the sequence of its three parts. */
bool wk_apply_subscripts(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                         wk_value *result);
