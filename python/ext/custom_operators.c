#include "custom_operators.h"

#include "constants.h"
#include "context.h"
#include "numbers.h"
#include "tensor.h"

static wk_arg item_at(const wk_arg *list, size_t i) {
    if (list->kind == WK_KIND_INTS) return wk_arg_int(0, list->as.ints.items[i]);
    if (list->kind == WK_KIND_FLOATS) return wk_arg_float(0, list->as.floats.items[i]);
    return wk_arg_tensor(0, list->as.tensors.items[i]);
}

static PyObject *from_list(const wk_arg *list) {
    PyObject *items = PyList_New((Py_ssize_t)list->as.ints.count);
    for (size_t i = 0; items && i < list->as.ints.count; i++) {
        const wk_arg item = item_at(list, i);
        PyObject *object = py_from_arg(&item);
        if (!object || PyList_SetItem(items, (Py_ssize_t)i, object) < 0) Py_CLEAR(items);
    }
    return items;
}

PyObject *py_from_arg(const wk_arg *arg) {
    switch (arg->kind) {
    case WK_KIND_NONE: return Py_NewRef(Py_None);
    case WK_KIND_TEXT: return PyUnicode_FromString(arg->as.text);
    case WK_KIND_TENSOR: return arg->as.tensor ? py_wrap(NULL, arg->as.tensor) : Py_NewRef(Py_None);
    case WK_KIND_INTS:
    case WK_KIND_FLOATS:
    case WK_KIND_TENSORS: return from_list(arg);
    case WK_KIND_DTYPE:
    case WK_KIND_DEVICE:
    case WK_KIND_MEMORY_FORMAT:
    case WK_KIND_LAYOUT: return py_constant(arg->kind, (int32_t)arg->as.integer);
    default: return py_from_number(arg);
    }
}

static PyObject *call_function(PyObject *callable, const wk_operator_call *call) {
    PyObject *args = PyList_New(0), *keywords = PyDict_New();
    bool is_read = args && keywords;
    for (size_t i = 0; is_read && i < call->count; i++) {
        PyObject *value = py_from_arg(&call->args[i]);
        is_read = value && (i < call->positional_count
                                ? PyList_Append(args, value)
                                : PyDict_SetItemString(keywords, call->names[i], value)) == 0;
        Py_XDECREF(value);
    }
    PyObject *results =
        is_read ? PyObject_CallFunctionObjArgs(callable, args, keywords, NULL) : NULL;
    Py_XDECREF(args);
    Py_XDECREF(keywords);
    return results;
}

static bool read_result(wk_ctx *c, PyObject *object, wk_arg *result) {
    if (object == Py_None) return true;
    if (py_is_tensor(object)) {
        *result = wk_arg_tensor(0, py_tensor_of(object));
        wk_unwind(c, wk_mark(c), WK_KEEP(result->as.tensor)); // so that it outlives the object
        return true;
    }
    const int is_number = py_as_number(object, result);
    if (!is_number)
        py_raise_about(PyExc_TypeError, "an operator must return Tensors or numbers, not %U",
                       object);
    return is_number > 0;
}

void py_run_custom_operator(wk_ctx *c, void *callable, const wk_operator_call *call) {
    PyObject *results = call_function(callable, call);
    const size_t count = results ? (size_t)PyTuple_Size(results) : 0;
    if (results && call->result_count && count != call->result_count)
        PyErr_Format(PyExc_TypeError, "an operator returned %zu results, and its program takes %zu",
                     count, call->result_count);
    for (size_t i = 0; !PyErr_Occurred() && i < call->result_count; i++)
        read_result(c, PyTuple_GetItem(results, (Py_ssize_t)i), &call->results[i]);
    Py_XDECREF(results);
    py_graph_version++;
    if (PyErr_Occurred()) py_stop_for_exception(c);
}
