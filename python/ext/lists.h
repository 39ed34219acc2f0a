/** A Tensor's only element as a Python number. */
#pragma once

#include "common.h"

/** Tensor.item */
PyObject *py_item(PyObject *self, PyObject *none);
/** The same for int(), float() and complex(), whose failure is a ValueError. */
PyObject *py_item_to_convert(PyObject *self);
