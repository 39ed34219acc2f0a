/** Single numbers, to and from Python. */
#include "numbers.h"

#include "tensor.h"

static int from_integer(PyObject *integer, wk_arg *arg) {
    int overflow;
    arg->kind = WK_KIND_INT;
    arg->as.integer = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow) return arg->as.integer == -1 && PyErr_Occurred() ? -1 : 1;

    arg->kind = WK_KIND_UINT;
    arg->as.natural = PyLong_AsUnsignedLongLong(integer);
    if (!PyErr_Occurred()) return 1;
    PyErr_SetString(PyExc_OverflowError, "an integer must be from -2**63 to 2**64 - 1");
    return -1;
}

static int from_builtin(PyObject *object, wk_arg *arg) {
    if (PyBool_Check(object)) {
        arg->kind = WK_KIND_BOOL;
        arg->as.integer = object == Py_True;
    } else if (PyLong_CheckExact(object) || (!PyFloat_CheckExact(object) && PyLong_Check(object))) {
        return from_integer(object, arg);
    } else if (PyFloat_Check(object)) {
        arg->kind = WK_KIND_FLOAT;
        arg->as.real = PyFloat_AsDouble(object);
    } else if (PyComplex_Check(object)) {
        arg->kind = WK_KIND_COMPLEX;
        arg->as.parts[0] = PyComplex_RealAsDouble(object);
        arg->as.parts[1] = PyComplex_ImagAsDouble(object);
    } else {
        return 0;
    }
    return 1;
}

/** NumPy's scalars, and its 0-d arrays, show themselves as buffers of no dimensions. */
static bool is_array_scalar(PyObject *object) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_FULL_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    bool is_0d = buffer.ndim == 0;
    PyBuffer_Release(&buffer);
    return is_0d && PyObject_HasAttrString(object, "item");
}

int py_as_number(PyObject *object, wk_arg *arg) {
    int found = from_builtin(object, arg);
    if (found || py_is_tensor(object)) return found;

    bool is_array = PyObject_CheckBuffer(object);
    if (is_array ? !is_array_scalar(object) : !PyIndex_Check(object)) return 0;
    PyObject *builtin =
        is_array ? PyObject_CallMethod(object, "item", NULL) : PyNumber_Index(object);
    if (!builtin) return -1;
    found = from_builtin(builtin, arg);
    Py_DECREF(builtin);
    return found;
}

PyObject *py_from_number(const wk_arg *number) {
    switch (number->kind) {
    case WK_KIND_BOOL: return PyBool_FromLong(number->as.integer != 0);
    case WK_KIND_INT: return PyLong_FromLongLong(number->as.integer);
    case WK_KIND_UINT: return PyLong_FromUnsignedLongLong(number->as.natural);
    case WK_KIND_FLOAT: return PyFloat_FromDouble(number->as.real);
    default: return PyComplex_FromDoubles(number->as.parts[0], number->as.parts[1]);
    }
}
