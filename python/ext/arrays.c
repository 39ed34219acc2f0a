/** Tensors from buffers, and the usual cases of `tensor`, `as_tensor` and `from_numpy`. For the
 *  other cases these functions return None, and wick/_convert.py goes on. */
#include "arrays.h"

#include "constants.h"
#include "context.h"
#include "module.h"
#include "tensor.h"

#include <string.h>

/** May be called on any thread, by whichever library holds the last view. */
static void release_buffer(void *buffer) {
    if (!Py_IsInitialized()) return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(buffer);
    PyMem_Free(buffer);
    PyGILState_Release(state);
}

static wk_tensor *borrow_buffer(wk_ctx *c, Py_buffer *buffer, wk_dtype dtype) {
    int64_t sizes[PyBUF_MAX_NDIM], strides[PyBUF_MAX_NDIM], size = (int64_t)wk_dtype_size(dtype);
    bool is_whole = buffer->itemsize == size;
    for (int d = 0; d < buffer->ndim; d++) {
        sizes[d] = buffer->shape[d];
        strides[d] = buffer->strides[d] / size;
        is_whole &= sizes[d] <= 1 || buffer->strides[d] % size == 0;
    }
    if (!is_whole)
        wk_raise(c, WK_EARGUMENT, "the strides are not whole elements; pass a copy of the array");
    return wk_from_blob(c, buffer->buf, dtype, sizes, (size_t)buffer->ndim, strides,
                        buffer->readonly ? WK_READ_ONLY : 0, release_buffer, buffer);
}

static PyObject *from_buffer(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *array;
    const char *dtype_name;
    if (!PyArg_ParseTuple(args, "Os", &array, &dtype_name)) return NULL;
    wk_dtype dtype = wk_dtype_find(dtype_name);
    if (!dtype) return PyErr_Format(PyExc_TypeError, "no tensor has NumPy's dtype %s", dtype_name);

    Py_buffer *buffer = PyMem_Malloc(sizeof *buffer);
    if (!buffer) return PyErr_NoMemory();
    if (PyObject_GetBuffer(array, buffer, PyBUF_STRIDES) < 0) {
        PyMem_Free(buffer);
        return NULL;
    }
    py_scope scope = py_enter();
    wk_tensor *tensor = borrow_buffer(scope.c, buffer, dtype);
    if (!tensor) release_buffer(buffer);
    return py_leave(scope, py_wrap(scope.c, tensor));
}

/** One of NumPy's classes, or NULL if that has not been imported. */
static PyTypeObject *numpy_class(PyObject **known, const char *name) {
    PyObject *numpy = *known ? NULL : PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
    if (numpy && !(*known = PyObject_GetAttrString(numpy, name))) PyErr_Clear();
    return *known && PyType_Check(*known) ? (PyTypeObject *)*known : NULL;
}

/** Of a buffer whose format is a native one of the struct module's. */
static wk_dtype dtype_of_buffer(const Py_buffer *buffer) {
    static const wk_dtype SIGNED[] = {
        [1] = WK_INT8, [2] = WK_INT16, [4] = WK_INT32, [8] = WK_INT64};
    static const wk_dtype UNSIGNED[] = {
        [1] = WK_UINT8, [2] = WK_UINT16, [4] = WK_UINT32, [8] = WK_UINT64};
    const char *code = buffer->format;
    if (!code || !code[0] || code[1 + (code[0] == 'Z')]) return WK_NO_DTYPE;
    switch (code[0]) {
    case '?': return WK_BOOL;
    case 'e': return WK_FLOAT16;
    case 'f': return WK_FLOAT32;
    case 'd': return WK_FLOAT64;
    case 'Z': return code[1] == 'f' ? WK_COMPLEX64 : code[1] == 'd' ? WK_COMPLEX128 : WK_NO_DTYPE;
    default:
        if (strchr("bhilq", code[0])) return SIGNED[buffer->itemsize];
        return strchr("BHILQ", code[0]) ? UNSIGNED[buffer->itemsize] : WK_NO_DTYPE;
    }
}

wk_dtype py_scalar_dtype(PyObject *object) {
    static PyObject *generic;
    Py_buffer buffer;
    // A class made in Python could say anything of its value.
    if (!numpy_class(&generic, "generic") || !PyObject_TypeCheck(object, (PyTypeObject *)generic) ||
        PyType_GetFlags(Py_TYPE(object)) & Py_TPFLAGS_HEAPTYPE)
        return WK_NO_DTYPE;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return WK_NO_DTYPE;
    }
    const wk_dtype dtype = buffer.ndim ? WK_NO_DTYPE : dtype_of_buffer(&buffer);
    PyBuffer_Release(&buffer);
    return dtype;
}

static bool is_array(PyObject *object) {
    static PyObject *ndarray;
    return Py_TYPE(object) == numpy_class(&ndarray, "ndarray");
}

/** A tensor on the array's memory. NULL with no error if it has an unusual dtype or layout. */
static wk_tensor *borrow_array(wk_ctx *c, PyObject *array) {
    Py_buffer *buffer = PyMem_Malloc(sizeof *buffer);
    if (!buffer || PyObject_GetBuffer(array, buffer, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        PyMem_Free(buffer);
        return NULL;
    }
    const wk_dtype dtype = dtype_of_buffer(buffer);
    wk_tensor *tensor = dtype ? borrow_buffer(c, buffer, dtype) : NULL;
    if (tensor) return tensor;
    release_buffer(buffer);
    wk_clear(c);
    return NULL;
}

static PyObject *leave_with(py_scope scope, wk_tensor *made) {
    return py_leave(scope, made || PyErr_Occurred() ? py_wrap(scope.c, made) : Py_NewRef(Py_None));
}

static PyObject *from_array(PyObject *Py_UNUSED(module), PyObject *array) {
    py_scope scope = py_enter();
    return leave_with(scope, is_array(array) ? borrow_array(scope.c, array) : NULL);
}

static bool read_arguments(PyObject *const *args, Py_ssize_t count, Py_ssize_t wanted,
                           wk_dtype *dtype) {
    *dtype = WK_NO_DTYPE;
    if (count != wanted) return PyErr_Format(PyExc_TypeError, "needs %zd arguments", wanted);
    return args[1] == Py_None || py_to_dtype(args[1], dtype);
}

/** _from_nested(data, dtype) */
static PyObject *from_nested(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    wk_dtype dtype;
    if (!read_arguments(args, count, 2, &dtype)) return NULL;
    py_scope scope = py_enter();
    return leave_with(scope, py_read_nested(scope.c, args[0], dtype));
}

/** _convert_data(data, dtype, copies), if the default device is the CPU. */
static PyObject *convert(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    wk_dtype dtype;
    if (!read_arguments(args, count, 3, &dtype)) return NULL;
    py_scope scope = py_enter();
    PyObject *data = args[0];
    if (wk_default_device(scope.c) != WK_CPU) return leave_with(scope, NULL);
    if (PyList_CheckExact(data) || PyTuple_CheckExact(data) || PyFloat_CheckExact(data) ||
        PyLong_CheckExact(data))
        return leave_with(scope, py_read_nested(scope.c, data, dtype));
    wk_tensor *made = is_array(data) ? borrow_array(scope.c, data) : NULL;
    if (made && (dtype || args[2] == Py_True))
        made = wk_to_dtype(scope.c, made, dtype ? dtype : wk_dtype_of(made),
                           WK_COPY_IF(args[2] == Py_True));
    return leave_with(scope, made);
}

PyMethodDef py_array_functions[] = {
    {"_from_buffer", from_buffer, METH_VARARGS,
     "A tensor on an array's memory, given its dtype's name."},
    {"_from_array", from_array, METH_O, NULL},
    {"_from_nested", PY_METHOD(from_nested), METH_FASTCALL, NULL},
    {"_convert_data", PY_METHOD(convert), METH_FASTCALL, NULL},
    {0},
};
