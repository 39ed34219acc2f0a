/** A wick context for each thread, and the library's errors as exceptions.
 *
 *  A function that uses the library goes
 *
 *      py_scope scope = py_enter();
 *      wk_tensor *result = wk_sin(scope.c, py_tensor_of(self));
 *      return py_leave(scope, py_wrap(scope.c, result));
 *
 *  and py_leave turns a pending error into an exception. */
#pragma once

#include "common.h"

typedef struct {
    wk_ctx *c; // this thread's; NULL if there was no memory for it, which every call reports
    size_t mark;
} py_scope;

py_scope py_enter(void);

/** Drops what the scope made, and returns `result`, whose reference it takes. If the library
 *  failed, or a warning is an error, sets the exception and returns NULL instead. `result` may be
 *  NULL if one of those is so, or if an exception is set already. */
PyObject *py_leave(py_scope scope, PyObject *result);

/** For a callback whose Python code has raised: stops the library's call. The exception stays set,
 *  for the function below to raise. */
static inline void py_stop_for_exception(wk_ctx *c) {
    wk_raise(c, WK_EVALUE, "a Python function raised an exception");
}

/** py_leave for a call that may have run callbacks. Their exception prevails. */
static inline PyObject *py_leave_after_callbacks(py_scope scope, PyObject *result) {
    if (PyErr_Occurred()) wk_clear(scope.c);
    return py_leave(scope, result);
}

/** Drops a reference once no call on another thread can still be using what the object holds. */
void py_retire(PyObject *object);

/** Every thread's context draws from this generator. NULL until the module has made it. */
extern wk_generator *py_default_generator;

/** Counts the events that may have changed an autograd graph: calls of the library, and callbacks
 *  being freed. cycles.c reads it to tell whether its mirror of the graphs is out of date. */
extern size_t py_graph_version;

/** Like py_leave with None. Unless the call failed, this context's thread count, default dtype and
 *  default device then become those of every thread. */
PyObject *py_publish_settings(py_scope scope);
