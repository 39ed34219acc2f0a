/** Tensors from NumPy's arrays and scalars, and from lists. */
#pragma once

#include "common.h"

/** WK_NO_DTYPE for any other object, and for a scalar whose dtype no tensor has (arrays.c). */
wk_dtype py_scalar_dtype(PyObject *object);

/** A new tensor on the CPU. `dtype` may be WK_NO_DTYPE. NULL with no error or exception if the
 *  lists hold anything but Python's numbers, or NumPy's of one type (nested.c). */
wk_tensor *py_read_nested(wk_ctx *c, PyObject *data, wk_dtype dtype);
