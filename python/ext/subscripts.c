/** x[...], x[...] = value, len(x) and iteration. */
#include "context.h"
#include "module.h"
#include "numbers.h"
#include "tensor.h"

// Each subscript uses up a dimension or makes one, except for one ellipsis.
enum { MAX_SUBSCRIPTS = 2 * WK_MAX_DIMS + 1 };

typedef struct {
    size_t count;
    wk_subscript items[MAX_SUBSCRIPTS];
    PyObject *kept; // NULL, or a list of the objects that were made on the way
} index_parts;

/** Takes a reference, and holds it until the parts have been used. Passes NULL on. */
static PyObject *keep(index_parts *parts, PyObject *made) {
    if (made && !parts->kept) parts->kept = PyList_New(0);
    bool is_kept = made && parts->kept && PyList_Append(parts->kept, made) == 0;
    Py_XDECREF(made);
    return is_kept ? made : NULL;
}

/** On the CPU, whatever the default device: indices there suit a tensor anywhere. */
static PyObject *as_tensor(PyObject *item) {
    static PyObject *function;
    if (!function) {
        PyObject *module = PyImport_ImportModule("wick._convert");
        function = module ? PyObject_GetAttrString(module, "as_tensor") : NULL;
        Py_XDECREF(module);
    }
    PyObject *made = function ? PyObject_CallFunction(function, "OOs", item, Py_None, "cpu") : NULL;
    if (!made || py_is_tensor(made)) return made;
    py_raise_about(PyExc_TypeError, "as_tensor returned %U", made);
    Py_DECREF(made);
    return NULL;
}

/** A list or an array as a Tensor of int64, unless it holds a mask or no integers. */
static PyObject *to_index_tensor(PyObject *item) {
    PyObject *made = as_tensor(item);
    if (!made) return NULL;
    wk_tensor *tensor = py_tensor_of(made);
    wk_dtype dtype = wk_dtype_of(tensor);
    bool is_inexact = wk_dtype_is_float(dtype) || wk_dtype_is_complex(dtype);
    if (dtype == WK_BOOL || dtype == WK_UINT8 || (is_inexact && wk_numel(tensor))) return made;

    py_scope scope = py_enter();
    if (dtype == WK_UINT64) // so that one past int64's range is not taken to count from the end
        tensor = wk_clamp_max(scope.c, tensor, wk_int(scope.c, INT64_MAX));
    PyObject *positions = py_wrap(scope.c, wk_to_dtype(scope.c, tensor, WK_INT64));
    positions = py_leave(scope, positions);
    Py_DECREF(made);
    return positions;
}

static bool is_array(PyObject *item) {
    return PySequence_Check(item) && !PyUnicode_Check(item) && !PyBytes_Check(item);
}

static bool read_position(PyObject *item, wk_subscript *subscript) {
    *subscript = WK_AT(PyNumber_AsSsize_t(item, PyExc_IndexError));
    return subscript->start != -1 || !PyErr_Occurred();
}

static bool read_subscript(index_parts *parts, PyObject *item) {
    wk_subscript *subscript = &parts->items[parts->count++];
    if (PyLong_CheckExact(item)) return read_position(item, subscript);
    if (PySlice_Check(item)) {
        Py_ssize_t start, stop, step;
        if (PySlice_Unpack(item, &start, &stop, &step) < 0) return false;
        *subscript = WK_SLICE(start, stop, step);
    } else if (item == Py_None || item == Py_Ellipsis) {
        *subscript = item == Py_None ? WK_NEW_AXIS : WK_ELLIPSIS;
    } else if (py_is_tensor(item)) {
        *subscript = WK_BY(py_tensor_of(item));
    } else if (PyBool_Check(item) || is_array(item)) {
        PyObject *tensor = keep(parts, to_index_tensor(item));
        if (!tensor) return false;
        *subscript = WK_BY(py_tensor_of(tensor));
    } else if (PyIndex_Check(item)) {
        return read_position(item, subscript);
    } else {
        return py_raise_about(
            PyUnicode_Check(item) ? PyExc_TypeError : PyExc_IndexError,
            "an index is made of integers, slices, None, ..., bools, lists and tensors, not %U",
            item);
    }
    return true;
}

/** PyTorch's old rule: a short list with more than numbers in it is read as a tuple. */
static bool stands_for_tuple(PyObject *list) {
    enum { MIN_LONG_LIST = 32 };
    Py_ssize_t count = PyList_Size(list);
    for (Py_ssize_t i = 0; i < count && count < MIN_LONG_LIST; i++) {
        PyObject *item = PyList_GetItem(list, i);
        if (PySequence_Check(item) || PySlice_Check(item) || item == Py_None || item == Py_Ellipsis)
            return true;
    }
    return false;
}

/** The caller releases parts->kept, whether this succeeds or not. */
static bool read_index(index_parts *parts, PyObject *index) {
    parts->count = 0;
    parts->kept = NULL;
    if (!PyTuple_CheckExact(index) && !PyTuple_Check(index)) {
        if (PyLong_CheckExact(index) || !PyList_Check(index) || !stands_for_tuple(index))
            return read_subscript(parts, index);
        index = keep(parts, PyList_AsTuple(index));
        if (!index || PyErr_WarnEx(PyExc_UserWarning,
                                   "a list of sequences or slices is read as a tuple, which is "
                                   "deprecated; index with a tuple, or with a tensor",
                                   1) < 0)
            return false;
    }
    Py_ssize_t count = PyTuple_Size(index);
    if (count > MAX_SUBSCRIPTS) {
        PyErr_Format(PyExc_IndexError, "too many indices: %zd, for at most %d dimensions", count,
                     WK_MAX_DIMS);
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_subscript(parts, PyTuple_GetItem(index, i))) return false;
    return true;
}

static PyObject *read_at(PyObject *self, const wk_subscript *subscripts, size_t count) {
    py_scope scope = py_enter();
    return py_leave(scope,
                    py_wrap(scope.c, wk_index(scope.c, py_tensor_of(self), subscripts, count)));
}

static PyObject *get(PyObject *self, PyObject *index) {
    index_parts parts;
    PyObject *result = read_index(&parts, index) ? read_at(self, parts.items, parts.count) : NULL;
    Py_XDECREF(parts.kept);
    return result;
}

static bool write_at(PyObject *self, const index_parts *parts, PyObject *value) {
    wk_arg args[] = {
        wk_arg_tensor(WK_KEY_POSITIONAL, py_tensor_of(self)),
        wk_arg_subscripts(WK_KEY_POSITIONAL, parts->items, parts->count),
        wk_arg_tensor(WK_KEY_POSITIONAL, py_is_tensor(value) ? py_tensor_of(value) : NULL), WK_END};
    int is_usable = py_is_tensor(value) ? 1 : py_as_number(value, &args[2]);
    if (!is_usable)
        py_raise_about(PyExc_TypeError, "only a tensor or a number can be assigned, not %U", value);
    if (is_usable <= 0) return false;

    static const wk_op *assign;
    if (!assign) assign = wk_op_find("__setitem__");
    py_scope scope = py_enter();
    wk_arg results[WK_MAX_RESULTS];
    wk_call(scope.c, assign, args, results);
    PyObject *done = py_leave(scope, Py_NewRef(Py_None));
    Py_XDECREF(done);
    return done != NULL;
}

static int set(PyObject *self, PyObject *index, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "a tensor's elements cannot be deleted");
        return -1;
    }
    index_parts parts;
    bool done = read_index(&parts, index) && write_at(self, &parts, value);
    Py_XDECREF(parts.kept);
    return done ? 0 : -1;
}

static Py_ssize_t length(PyObject *self) {
    if (wk_ndim(py_tensor_of(self))) return wk_sizes(py_tensor_of(self))[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d tensor has no length, and cannot be iterated over");
    return -1;
}

static PyObject *item_at(PyObject *self, Py_ssize_t position) {
    return read_at(self, WK_INDEX(WK_AT(position)));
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
