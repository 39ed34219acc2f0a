/** Python functions that a program calls as operators. */
#pragma once

#include "common.h"

/** A wk_operator's function. The state is a callable that takes a tuple of positional arguments and
 *  a dict of keywords, and returns a flat tuple of results. */
void py_run_custom_operator(wk_ctx *c, void *callable, const wk_operator_call *call);

/** Any argument of such an operator, or a key or a constant of a pytree. */
PyObject *py_from_arg(const wk_arg *arg);
