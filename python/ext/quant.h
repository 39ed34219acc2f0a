/** The Quantized object. */
#pragma once

#include "common.h"

/** NULL if the object is no Quantized. */
wk_quantized *py_quantized_of(PyObject *object);
PyObject *py_wrap_quantized(wk_ctx *c, wk_quantized *weight);
