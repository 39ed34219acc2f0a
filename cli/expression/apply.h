/** What each kind of node does with `operands`, the values of its children. */
#pragma once

#include "expression/syntax.h"

bool wk_apply_symbol(wk_pass *pass, const wk_node *node, const wk_value *operands,
                     wk_value *result);

/** For a function, a method or an attribute. */
bool wk_apply_name(wk_pass *pass, const wk_node *node, const wk_value *operands, wk_value *result);

/** The value of a slice is the sequence of its three parts. */
bool wk_apply_subscripts(wk_pass *pass, const wk_node *node, const wk_value *operands,
                         wk_value *result);
