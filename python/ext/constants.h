/** The objects for dtypes, devices, memory formats and layouts. */
#pragma once

#include "common.h"

/** The object of a value of kind DTYPE, DEVICE, MEMORY_FORMAT or LAYOUT, as a new reference. */
PyObject *py_constant(wk_kind kind, int32_t value);

/** Whether the object is one of those, and if so its kind and value. */
bool py_as_constant(PyObject *object, wk_arg *arg);

/** A converter for PyArg_Parse's "O&", to a wk_dtype. */
int py_to_dtype(PyObject *object, void *dtype);
