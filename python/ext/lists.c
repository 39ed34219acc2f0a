/** Tensors to and from Python's numbers, and nested lists of them. */
#include "lists.h"

#include "constants.h"
#include "context.h"
#include "module.h"
#include "numbers.h"
#include "tensor.h"

/** The elements of one number kind, in the widest dtype that Python's numbers convert to. */
typedef struct {
    wk_kind kind;
    char *next;
} elements;

static const wk_dtype dtype_of_kind[] = {
    [WK_KIND_BOOL] = WK_BOOL,     [WK_KIND_INT] = WK_INT64,          [WK_KIND_UINT] = WK_UINT64,
    [WK_KIND_FLOAT] = WK_FLOAT64, [WK_KIND_COMPLEX] = WK_COMPLEX128,
};

static size_t width_of(wk_kind kind) {
    return kind == WK_KIND_BOOL ? 1 : kind == WK_KIND_COMPLEX ? 16 : 8;
}

static wk_kind kind_of_dtype(wk_dtype dtype) {
    if (dtype == WK_BOOL) return WK_KIND_BOOL;
    if (dtype == WK_UINT64) return WK_KIND_UINT;
    if (wk_dtype_is_complex(dtype)) return WK_KIND_COMPLEX;
    return wk_dtype_is_float(dtype) ? WK_KIND_FLOAT : WK_KIND_INT;
}

// From a tensor to Python

PyObject *py_item(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    wk_arg number;
    return py_leave(scope,
                    wk_item(scope.c, py_tensor_of(self), &number) ? py_from_number(&number) : NULL);
}

static PyObject *build_list(elements *from, const int64_t *sizes, size_t ndim) {
    if (ndim == 0) {
        wk_arg number = {.kind = from->kind};
        memcpy(&number.as, from->next, width_of(from->kind));
        from->next += width_of(from->kind);
        return py_from_number(&number);
    }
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

// From Python to a tensor

typedef struct {
    size_t ndim;
    int64_t sizes[WK_MAX_DIMS];
    wk_dtype wanted; // WK_NO_DTYPE to infer it from the numbers
    elements into;
} reader;

typedef enum {
    FAILED,
    DONE,
    WIDENED, // a number of a higher kind came up, and into.kind is now that: start again
    FOREIGN, // an item is no sequence and none of Python's numbers
} outcome;

static bool is_nested(PyObject *object) {
    return PyList_Check(object) || PyTuple_Check(object) || Py_TYPE(object) == &PyRange_Type;
}

static bool is_builtin_number(PyObject *object) {
    // NumPy's float64 derives from float, but brings a dtype with it.
    return PyFloat_CheckExact(object) || PyLong_Check(object) || PyComplex_CheckExact(object);
}

/** The shape that the first items suggest. */
static bool find_shape(reader *r, PyObject *data) {
    for (Py_INCREF(data); data && is_nested(data); r->ndim++) {
        Py_ssize_t size = r->ndim < WK_MAX_DIMS ? PySequence_Size(data) : -1;
        if (r->ndim == WK_MAX_DIMS)
            PyErr_Format(PyExc_ValueError, "tensor: lists are nested more than %d deep",
                         WK_MAX_DIMS);
        else
            r->sizes[r->ndim] = size;
        PyObject *first = size > 0 ? PySequence_GetItem(data, 0) : NULL;
        Py_DECREF(data);
        data = first;
    }
    Py_XDECREF(data);
    return !PyErr_Occurred();
}

static bool fits(wk_arg number, wk_dtype dtype) {
    int value_bits = 8 * (int)wk_dtype_size(dtype) - wk_dtype_is_signed(dtype);
    uint64_t highest = UINT64_MAX >> (64 - value_bits);
    if (number.kind == WK_KIND_UINT || number.as.integer >= 0) return number.as.natural <= highest;
    return wk_dtype_is_signed(dtype) && ~number.as.natural <= highest;
}

static outcome read_integer(const reader *r, PyObject *item, wk_arg *number) {
    PyObject *whole = PyNumber_Long(item);
    int converted = whole ? py_as_number(whole, number) : -1;
    Py_XDECREF(whole);
    if (converted < 0) return FAILED;
    wk_dtype dtype = r->wanted ? r->wanted : WK_INT64;
    if (fits(*number, dtype)) return DONE;
    PyErr_Format(PyExc_RuntimeError, "tensor: %R cannot be converted to %s without overflow", item,
                 wk_dtype_name(dtype));
    return FAILED;
}

static outcome read_number(reader *r, PyObject *item) {
    if (!is_builtin_number(item)) return FOREIGN;
    wk_kind own = PyFloat_CheckExact(item)     ? WK_KIND_FLOAT
                  : PyComplex_CheckExact(item) ? WK_KIND_COMPLEX
                  : PyBool_Check(item)         ? WK_KIND_BOOL
                                               : WK_KIND_INT;
    if (!r->wanted && own > r->into.kind) {
        r->into.kind = own;
        return WIDENED;
    }

    wk_arg number = WK_END;
    if (r->into.kind == WK_KIND_BOOL) {
        number.as.integer = PyObject_IsTrue(item);
    } else if (r->into.kind < WK_KIND_FLOAT) {
        if (!read_integer(r, item, &number)) return FAILED;
    } else if (own == WK_KIND_COMPLEX && r->into.kind == WK_KIND_COMPLEX) {
        py_as_number(item, &number);
    } else {
        number.as.real = PyFloat_AsDouble(item);
    }
    if (PyErr_Occurred()) return FAILED;
    memcpy(r->into.next, &number.as, width_of(r->into.kind));
    r->into.next += width_of(r->into.kind);
    return DONE;
}

static outcome read_nested(reader *r, PyObject *data, size_t dim) {
    bool nested = is_nested(data);
    if (dim == r->ndim && !nested) return read_number(r, data);
    if (!nested && !is_builtin_number(data)) return FOREIGN;
    if (dim == r->ndim || !nested || PySequence_Size(data) != r->sizes[dim]) {
        if (dim == r->ndim)
            py_raise_about(PyExc_ValueError, "tensor: a %U stands where others have a number",
                           data);
        else
            PyErr_Format(PyExc_ValueError, "tensor: every item at depth %zu must have %lld items",
                         dim, (long long)r->sizes[dim]);
        return FAILED;
    }
    for (int64_t i = 0; i < r->sizes[dim]; i++) {
        PyObject *item = PySequence_GetItem(data, i);
        outcome result = item ? read_nested(r, item, dim + 1) : FAILED;
        Py_XDECREF(item);
        if (result != DONE) return result;
    }
    return DONE;
}

static wk_dtype final_dtype(const wk_ctx *c, const reader *r, const wk_tensor *wide) {
    wk_dtype usual = wk_default_dtype(c);
    if (r->wanted) return r->wanted;
    if (r->into.kind == WK_KIND_COMPLEX) return usual == WK_FLOAT64 ? WK_COMPLEX128 : WK_COMPLEX64;
    return r->into.kind == WK_KIND_FLOAT || !wk_numel(wide) ? usual : wk_dtype_of(wide);
}

/** Fills a new tensor. A captured function could not be replayed once it had been given the
 *  tensor's address, so there the tensor is replaced with a copy of other memory. */
static outcome read_elements(wk_ctx *c, reader *r, PyObject *data, wk_tensor **wide) {
    if (!wk_is_capturing(c)) {
        r->into.next = wk_mutable_data(c, *wide);
        return read_nested(r, data, 0);
    }
    char *memory = r->into.next = PyMem_Calloc((size_t)wk_numel(*wide), width_of(r->into.kind));
    if (!memory) PyErr_NoMemory();
    const outcome result = memory ? read_nested(r, data, 0) : FAILED;
    if (result == DONE) *wide = wk_from_data(c, memory, wk_dtype_of(*wide), r->sizes, r->ndim);
    PyMem_Free(memory);
    return result;
}

static PyObject *from_nested(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *data, *dtype;
    reader r = {.wanted = WK_NO_DTYPE};
    if (!PyArg_ParseTuple(args, "OO", &data, &dtype) ||
        (dtype != Py_None && !py_to_dtype(dtype, &r.wanted)))
        return NULL;
    r.into.kind = r.wanted ? kind_of_dtype(r.wanted) : WK_KIND_BOOL;
    if (!find_shape(&r, data)) return NULL;

    py_scope scope = py_enter();
    wk_tensor *wide;
    outcome result;
    do {
        wk_unwind(scope.c, scope.mark, WK_KEEP_NONE);
        wide = wk_empty(scope.c, r.sizes, r.ndim, WK_DTYPE(dtype_of_kind[r.into.kind]),
                        WK_DEVICE(WK_CPU));
        result = wide ? read_elements(scope.c, &r, data, &wide) : FAILED;
    } while (result == WIDENED);

    if (result != DONE) return py_leave(scope, result == FOREIGN ? Py_NewRef(Py_None) : NULL);
    return py_leave(scope,
                    py_wrap(scope.c, wk_to_dtype(scope.c, wide, final_dtype(scope.c, &r, wide))));
}

PyMethodDef py_list_functions[] = {
    {"_from_nested", from_nested, METH_VARARGS,
     "A tensor of Python numbers in nested lists; None if they hold anything else."},
    {0},
};
