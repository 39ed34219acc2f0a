/** Reading a Generator argument. */
#pragma once

#include "common.h"

/** Whether the object is a Generator, and if so its kind and value. */
bool py_as_generator(PyObject *object, wk_arg *arg);
