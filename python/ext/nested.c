/** Tensors from numbers, and nested lists of them. */
#include "arrays.h"
#include "context.h"
#include "elements.h"
#include "numbers.h"

typedef struct {
    size_t ndim;
    int64_t sizes[WK_MAX_DIMS];
    wk_dtype wanted; // WK_NO_DTYPE to infer it from the numbers
    elements into;
    bool starts_with_float;
    PyTypeObject *scalar_type; // of NumPy's, if the first number has one, and so must the others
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

/** The shape that the first items suggest, and the dtype if the first is a scalar of NumPy's. */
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
    r->starts_with_float = data && PyFloat_CheckExact(data);
    const wk_dtype own = data && !is_builtin_number(data) ? py_scalar_dtype(data) : WK_NO_DTYPE;
    if (own && !wk_dtype_is_complex(own)) {
        r->scalar_type = Py_TYPE(data); // which NumPy keeps alive
        r->wanted = own;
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
    if (r->scalar_type ? Py_TYPE(item) != r->scalar_type : !is_builtin_number(item)) return FOREIGN;
    wk_kind own = r->scalar_type               ? r->into.kind
                  : PyFloat_CheckExact(item)   ? WK_KIND_FLOAT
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

/** Reads a row's first numbers, for as long as they are of the usual types. Returns their count.
 *  That runs no Python code, so the list cannot change meanwhile. */
static int64_t read_plain_numbers(reader *r, PyObject *list, int64_t count) {
    const bool takes_floats =
        r->into.kind == WK_KIND_FLOAT && (!r->scalar_type || r->wanted == WK_FLOAT64);
    const bool takes_integers =
        r->into.kind == WK_KIND_INT && !r->scalar_type && (!r->wanted || r->wanted == WK_INT64);
    if (!PyList_CheckExact(list) || !(takes_floats || takes_integers)) return 0;
    PyTypeObject *type = r->scalar_type ? r->scalar_type
                         : takes_floats ? &PyFloat_Type
                                        : &PyLong_Type;
    int64_t done = 0;
    for (int overflow = 0; done < count; done++) {
        PyObject *item = PyList_GetItem(list, done);
        if (Py_TYPE(item) != type) break;
        if (takes_floats)
            ((double *)r->into.next)[done] = PyFloat_AsDouble(item);
        else
            ((int64_t *)r->into.next)[done] = PyLong_AsLongLongAndOverflow(item, &overflow);
        if (overflow) break;
    }
    r->into.next += done * (int64_t)sizeof(double);
    return done;
}

static outcome read_nested(reader *r, PyObject *data, size_t dim) {
    bool nested = is_nested(data);
    if (dim == r->ndim && !nested) return read_number(r, data);
    if (!nested && !is_builtin_number(data) && Py_TYPE(data) != r->scalar_type) return FOREIGN;
    if (dim == r->ndim || !nested || PySequence_Size(data) != r->sizes[dim]) {
        if (dim == r->ndim)
            py_raise_about(PyExc_ValueError, "tensor: a %U stands where others have a number",
                           data);
        else
            PyErr_Format(PyExc_ValueError, "tensor: every item at depth %zu must have %lld items",
                         dim, (long long)r->sizes[dim]);
        return FAILED;
    }
    const int64_t done = dim + 1 == r->ndim ? read_plain_numbers(r, data, r->sizes[dim]) : 0;
    for (int64_t i = done; i < r->sizes[dim]; i++) {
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

wk_tensor *py_read_nested(wk_ctx *c, PyObject *data, wk_dtype dtype) {
    reader r = {.wanted = dtype};
    if (!find_shape(&r, data)) return NULL;
    // A first float saves starting again.
    r.into.kind = r.wanted              ? kind_of_dtype(r.wanted)
                  : r.starts_with_float ? WK_KIND_FLOAT
                                        : WK_KIND_BOOL;
    const size_t mark = wk_mark(c);
    wk_tensor *wide;
    outcome result;
    do {
        wk_unwind(c, mark, WK_KEEP_NONE);
        wide =
            wk_empty(c, r.sizes, r.ndim, WK_DTYPE(dtype_of_kind[r.into.kind]), WK_DEVICE(WK_CPU));
        result = wide ? read_elements(c, &r, data, &wide) : FAILED;
    } while (result == WIDENED);
    if (result != DONE) return NULL;
    wide = wk_to_dtype(c, wide, final_dtype(c, &r, wide));
    return dtype && r.scalar_type ? wk_to_dtype(c, wide, dtype) : wide;
}
