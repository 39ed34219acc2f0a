/** Python callables that an autograd graph holds, in a way that the collector can see. */
#pragma once

#include "common.h"

/** A new reference to a callable, for a graph to hold. NULL on an exception. */
PyObject *py_retain_callback(PyObject *callable);

/** Drops that reference, on any thread. */
void py_release_callback(void *callable);
