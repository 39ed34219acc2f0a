/** x[...], x[...] = value, len(x) and iteration. */
#include "module.h"

// Each subscript uses up a dimension or makes one, but for one ellipsis.
enum { MOST_SUBSCRIPTS = 2 * WK_MAX_DIMS + 1 };

static bool is_position(PyObject *item) {
    if (PyLong_CheckExact(item)) return true;
    if (!py_is_tensor(item)) return !PyBool_Check(item) && PyIndex_Check(item);
    return wk_ndim(py_tensor_of(item)) == 0 && wk_dtype_of(py_tensor_of(item)) != WK_BOOL;
}

static bool read_subscript(PyObject *item, wk_subscript *subscript) {
    if (PySlice_Check(item)) {
        Py_ssize_t start, stop, step;
        if (PySlice_Unpack(item, &start, &stop, &step) < 0) return false;
        *subscript = WK_SLICE(start, stop, step);
    } else if (item == Py_None || item == Py_Ellipsis) {
        *subscript = item == Py_None ? WK_NEW_AXIS : WK_ELLIPSIS;
    } else if (is_position(item)) {
        *subscript = WK_AT(PyNumber_AsSsize_t(item, PyExc_IndexError));
        return subscript->start != -1 || !PyErr_Occurred();
    } else {
        bool is_advanced = py_is_tensor(item) || PyList_Check(item) || PyBool_Check(item);
        return py_raise_about(is_advanced             ? PyExc_NotImplementedError
                              : PyUnicode_Check(item) ? PyExc_TypeError
                                                      : PyExc_IndexError,
                              "an index is made of integers, slices, None and ..., not %U", item);
    }
    return true;
}

/** Their count, or -1 on an exception. */
static Py_ssize_t read_index(PyObject *index, wk_subscript *subscripts) {
    if (!PyTuple_Check(index)) return read_subscript(index, subscripts) ? 1 : -1;
    Py_ssize_t count = PyTuple_Size(index);
    if (count > MOST_SUBSCRIPTS) {
        PyErr_Format(PyExc_IndexError, "too many indices: %zd, for at most %d dimensions", count,
                     WK_MAX_DIMS);
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_subscript(PyTuple_GetItem(index, i), &subscripts[i])) return -1;
    return count;
}

static PyObject *view_at(PyObject *self, const wk_subscript *subscripts, size_t count) {
    py_scope scope = py_enter();
    return py_leave(scope,
                    py_wrap(scope.c, wk_index(scope.c, py_tensor_of(self), subscripts, count)));
}

static PyObject *get(PyObject *self, PyObject *index) {
    wk_subscript subscripts[MOST_SUBSCRIPTS];
    Py_ssize_t count = read_index(index, subscripts);
    return count < 0 ? NULL : view_at(self, subscripts, (size_t)count);
}

static int set(PyObject *self, PyObject *index, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "a tensor's elements cannot be deleted");
        return -1;
    }
    wk_subscript subscripts[MOST_SUBSCRIPTS];
    Py_ssize_t count = read_index(index, subscripts);
    if (count < 0) return -1;
    wk_arg args[] = {
        wk_arg_tensor(WK_KEY_POSITIONAL, py_tensor_of(self)),
        wk_arg_subscripts(WK_KEY_POSITIONAL, subscripts, (size_t)count),
        wk_arg_tensor(WK_KEY_POSITIONAL, py_is_tensor(value) ? py_tensor_of(value) : NULL), WK_END};
    int is_usable = py_is_tensor(value) ? 1 : py_as_number(value, &args[2]);
    if (!is_usable)
        py_raise_about(PyExc_TypeError, "only a tensor or a number can be assigned, not %U", value);
    if (is_usable <= 0) return -1;

    static const wk_op *assign;
    if (!assign) assign = wk_op_find("__setitem__");
    py_scope scope = py_enter();
    wk_arg results[WK_MAX_RESULTS];
    wk_call(scope.c, assign, args, results);
    PyObject *done = py_leave(scope, Py_NewRef(Py_None));
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static Py_ssize_t length(PyObject *self) {
    if (wk_ndim(py_tensor_of(self))) return wk_sizes(py_tensor_of(self))[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d tensor has no length, and cannot be iterated over");
    return -1;
}

static PyObject *item_at(PyObject *self, Py_ssize_t position) {
    return view_at(self, WK_INDEX(WK_AT(position)));
}

static PyObject *iterate(PyObject *self) { return length(self) < 0 ? NULL : PySeqIter_New(self); }

PyType_Slot py_subscript_slots[] = {
    {Py_mp_subscript, get},
    {Py_mp_ass_subscript, set},
    {Py_mp_length, length},
    {Py_sq_length, length},
    {Py_sq_item, item_at},
    {Py_tp_iter, iterate},
    {0},
};
