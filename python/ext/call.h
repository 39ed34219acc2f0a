/** Calling an operator with Python's arguments. */
#pragma once

#include "common.h"

/** Calls an operator with vectorcall arguments, after `self` unless that is NULL. */
PyObject *py_call(const wk_op *op, PyObject *self, PyObject *const *args, Py_ssize_t count,
                  PyObject *names);
