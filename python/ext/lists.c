/** Tensors as Python's numbers, and nested lists of them. */
#include "lists.h"

#include "context.h"
#include "elements.h"
#include "module.h"
#include "numbers.h"
#include "tensor.h"

PyObject *py_item(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    wk_arg number;
    return py_leave(scope,
                    wk_item(scope.c, py_tensor_of(self), &number) ? py_from_number(&number) : NULL);
}

/** The usual kinds of row, with no test for each element. */
static inline PyObject *build_row(elements *from, int64_t count, bool is_float) {
    const double *reals = (const double *)from->next;
    const int64_t *integers = (const int64_t *)from->next;
    from->next += count * (int64_t)sizeof *reals;
    PyObject *list = PyList_New(count);
    for (int64_t i = 0; list && i < count; i++) {
        PyObject *item = is_float ? PyFloat_FromDouble(reals[i]) : PyLong_FromLongLong(integers[i]);
        if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *build_list(elements *from, const int64_t *sizes, size_t ndim) {
    if (ndim == 0) {
        wk_arg number = {.kind = from->kind};
        memcpy(&number.as, from->next, width_of(from->kind));
        from->next += width_of(from->kind);
        return py_from_number(&number);
    }
    if (ndim == 1 && from->kind == WK_KIND_FLOAT) return build_row(from, sizes[0], true);
    if (ndim == 1 && from->kind == WK_KIND_INT) return build_row(from, sizes[0], false);
    PyObject *list = PyList_New(sizes[0]);
    for (int64_t i = 0; list && i < sizes[0]; i++) {
        PyObject *item = build_list(from, sizes + 1, ndim - 1);
        if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *tolist(PyObject *self, PyObject *Py_UNUSED(none)) {
    wk_tensor *tensor = py_tensor_of(self);
    wk_kind kind = kind_of_dtype(wk_dtype_of(tensor));
    py_scope scope = py_enter();
    // A copy, since making objects can run code that changes the tensor.
    wk_tensor *copy = wk_to(scope.c, tensor, WK_DEVICE(WK_CPU), WK_DTYPE(dtype_of_kind[kind]),
                            WK_COPY, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    elements from = {kind, wk_mutable_data(scope.c, copy)};
    return py_leave(scope, copy ? build_list(&from, wk_sizes(copy), wk_ndim(copy)) : NULL);
}

PyObject *py_item_to_convert(PyObject *self) {
    long long count = wk_numel(py_tensor_of(self));
    if (count == 1) return py_item(self, NULL);
    return PyErr_Format(PyExc_ValueError, "a tensor of %lld elements is not one number", count);
}

static PyObject *to_complex(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyObject_CallFunction((PyObject *)&PyComplex_Type, "N", py_item_to_convert(self));
}

static PyObject *format(PyObject *self, PyObject *spec) {
    PyObject *shown = wk_ndim(py_tensor_of(self)) ? PyObject_Str(self) : py_item(self, NULL);
    PyObject *text = shown ? PyObject_Format(shown, spec) : NULL;
    Py_XDECREF(shown);
    return text;
}

PyMethodDef py_list_methods[] = {
    {"item", py_item, METH_NOARGS, "The only element, as a Python number."},
    {"tolist", tolist, METH_NOARGS, "The elements, as nested lists of Python numbers."},
    {"__complex__", to_complex, METH_NOARGS, NULL},
    {"__format__", format, METH_O, NULL},
    {0},
};
