/** Single numbers, to and from Python. */
#pragma once

#include "common.h"

/** 1 if the object is a number, Python's or NumPy's; 0 if not; -1 on an exception. */
int py_as_number(PyObject *object, wk_arg *arg);
PyObject *py_from_number(const wk_arg *number);
