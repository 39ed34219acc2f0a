/** What every file of the extension module wick._C starts from. The module is a client of the
 * public C API, on Python's stable ABI. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

// From 3.12 on these take no reference, whatever Py_LIMITED_API says, so a build there would free
// None on 3.11. Return Py_NewRef(Py_None), and so on.
#undef Py_RETURN_NONE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_RICHCOMPARE
#pragma GCC poison Py_RETURN_NONE Py_RETURN_NOTIMPLEMENTED Py_RETURN_TRUE Py_RETURN_FALSE
#pragma GCC poison Py_RETURN_RICHCOMPARE

#define PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/** The name of an object's type, for a message: a new reference. */
static inline PyObject *py_type_name(PyObject *object) { return PyType_GetName(Py_TYPE(object)); }

/** Raises `type` with a message whose one %U is the name of the object's type. Returns NULL. */
static inline PyObject *py_raise_about(PyObject *type, const char *format, PyObject *object) {
    PyObject *name = py_type_name(object);
    if (name) PyErr_Format(type, format, name);
    Py_XDECREF(name);
    return NULL;
}
