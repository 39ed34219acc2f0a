/** A Tensor's metadata: shape, strides, dtype and so on. */
#include "constants.h"
#include "context.h"
#include "module.h"
#include "size.h"
#include "tensor.h"

static wk_dtype dtype_of(PyObject *self) { return wk_dtype_of(py_tensor_of(self)); }

// Each of these serves as a getter, a method without arguments, or both.

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(none)) {
    return py_size(wk_sizes(py_tensor_of(self)), wk_ndim(py_tensor_of(self)));
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(none)) {
    return py_constant(WK_KIND_DTYPE, dtype_of(self));
}

static PyObject *is_on(PyObject *self, void *kind) {
    const char *name = wk_device_name(wk_device_of(py_tensor_of(self)));
    return PyBool_FromLong(strncmp(name, kind, strlen(kind)) == 0);
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(none)) {
    return py_constant(WK_KIND_DEVICE, wk_device_of(py_tensor_of(self)));
}

static PyObject *get_layout(PyObject *Py_UNUSED(self), void *Py_UNUSED(none)) {
    return py_constant(WK_KIND_LAYOUT, WK_STRIDED);
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromSize_t(wk_ndim(py_tensor_of(self)));
}

static PyObject *get_numel(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromLongLong(wk_numel(py_tensor_of(self)));
}

static PyObject *get_itemsize(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromSize_t(wk_dtype_size(dtype_of(self)));
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(none)) {
    PyObject *count = get_numel(self, NULL), *size = get_itemsize(self, NULL);
    PyObject *bytes = count && size ? PyNumber_Multiply(count, size) : NULL; // may pass 2**64
    Py_XDECREF(count);
    Py_XDECREF(size);
    return bytes;
}

static PyObject *get_storage_offset(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromLongLong(wk_storage_offset(py_tensor_of(self)));
}

static PyObject *get_storage_bytes(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromSize_t(wk_storage_bytes(py_tensor_of(self)));
}

static PyObject *get_data_ptr(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromSize_t((uintptr_t)wk_data(py_tensor_of(self)));
}

static PyObject *get_version(PyObject *self, void *Py_UNUSED(none)) {
    return PyLong_FromUnsignedLongLong(wk_write_count(py_tensor_of(self)));
}

static PyObject *is_floating_point(PyObject *self, void *Py_UNUSED(none)) {
    return PyBool_FromLong(wk_dtype_is_float(dtype_of(self)));
}

static PyObject *is_complex(PyObject *self, void *Py_UNUSED(none)) {
    return PyBool_FromLong(wk_dtype_is_complex(dtype_of(self)));
}

static PyObject *is_read_only(PyObject *self, void *Py_UNUSED(none)) {
    return PyBool_FromLong(wk_is_read_only(py_tensor_of(self)));
}

/** size() and stride(): all of them, or the one of a dimension. */
static PyObject *all_or_one(PyObject *self, PyObject *args, PyObject *keywords, bool sizes) {
    PyObject *chosen = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, sizes ? "|O:size" : "|O:stride",
                                     (char *[]){"dim", NULL}, &chosen))
        return NULL;
    wk_tensor *tensor = py_tensor_of(self);
    if (chosen == Py_None)
        return sizes ? get_shape(self, NULL) : py_int_tuple(wk_strides(tensor), wk_ndim(tensor));

    long long dim = PyLong_AsLongLong(chosen);
    if (dim == -1 && PyErr_Occurred()) return NULL;
    py_scope scope = py_enter();
    return py_leave(scope,
                    PyLong_FromLongLong((sizes ? wk_size : wk_stride)(scope.c, tensor, dim)));
}

static PyObject *size(PyObject *self, PyObject *args, PyObject *keywords) {
    return all_or_one(self, args, keywords, true);
}

static PyObject *stride(PyObject *self, PyObject *args, PyObject *keywords) {
    return all_or_one(self, args, keywords, false);
}

static PyObject *is_contiguous(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *given = NULL;
    wk_arg format = wk_arg_of(0, WK_KIND_MEMORY_FORMAT, WK_CONTIGUOUS_FORMAT);
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:is_contiguous",
                                     (char *[]){"memory_format", NULL}, &given))
        return NULL;
    if (given && (!py_as_constant(given, &format) || format.kind != WK_KIND_MEMORY_FORMAT))
        return py_raise_about(PyExc_TypeError, "is_contiguous: a memory_format is needed, not %U",
                              given);
    return PyBool_FromLong(
        wk_is_contiguous(py_tensor_of(self), (wk_memory_format)format.as.integer));
}

PyGetSetDef py_properties[] = {
    {"shape", get_shape, NULL, "The size of each dimension.", NULL},
    {"dtype", get_dtype, NULL, NULL, NULL},
    {"device", get_device, NULL, NULL, NULL},
    {"is_cpu", is_on, NULL, NULL, (void *)"cpu"},
    {"is_cuda", is_on, NULL, NULL, (void *)"cuda"},
    {"is_vulkan", is_on, NULL, NULL, (void *)"vulkan"},
    {"is_read_only", is_read_only, NULL, "Whether writing to it is refused.", NULL},
    {"layout", get_layout, NULL, NULL, NULL},
    {"ndim", get_ndim, NULL, "The number of dimensions.", NULL},
    {"itemsize", get_itemsize, NULL, "Bytes in one element.", NULL},
    {"nbytes", get_nbytes, NULL, "numel() times itemsize.", NULL},
    {"_storage_bytes", get_storage_bytes, NULL, NULL, NULL},
    {"_version", get_version, NULL, "Counts the writes to the tensor's memory.", NULL},
    {0},
};

PyMethodDef py_property_methods[] = {
    {"size", PY_METHOD(size), METH_VARARGS | METH_KEYWORDS, "The shape, or one size of it."},
    {"stride", PY_METHOD(stride), METH_VARARGS | METH_KEYWORDS, "The strides in elements, or one."},
    {"is_contiguous", PY_METHOD(is_contiguous), METH_VARARGS | METH_KEYWORDS,
     "Whether the elements lie without gaps, in the order of a memory format."},
    {"dim", PY_METHOD(get_ndim), METH_NOARGS, "The number of dimensions."},
    {"ndimension", PY_METHOD(get_ndim), METH_NOARGS, "The number of dimensions."},
    {"numel", PY_METHOD(get_numel), METH_NOARGS, "The number of elements."},
    {"nelement", PY_METHOD(get_numel), METH_NOARGS, "The number of elements."},
    {"element_size", PY_METHOD(get_itemsize), METH_NOARGS, "Bytes in one element."},
    {"storage_offset", PY_METHOD(get_storage_offset), METH_NOARGS,
     "Elements between the start of the memory and the first element."},
    {"data_ptr", PY_METHOD(get_data_ptr), METH_NOARGS, "The address of the first element."},
    {"is_floating_point", PY_METHOD(is_floating_point), METH_NOARGS, NULL},
    {"is_complex", PY_METHOD(is_complex), METH_NOARGS, NULL},
    {0},
};
