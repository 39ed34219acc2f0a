/** Shapes as Python objects. */
#pragma once

#include "common.h"

/** A wick.Size. */
PyObject *py_size(const int64_t *sizes, size_t count);
PyObject *py_int_tuple(const int64_t *items, size_t count);
