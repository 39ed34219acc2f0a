/** The functions that read and change process-wide settings. */
#include "constants.h"
#include "context.h"
#include "devices.h"
#include "module.h"

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *count) {
    long long threads = PyLong_AsLongLong(count);
    if (threads == -1 && PyErr_Occurred()) return NULL;
    py_scope scope = py_enter();
    wk_set_threads(scope.c, threads);
    return py_publish_settings(scope);
}

static PyObject *get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, PyLong_FromLong(wk_threads(scope.c)));
}

static PyObject *set_default_dtype(PyObject *Py_UNUSED(module), PyObject *object) {
    wk_dtype dtype;
    if (PyType_Check(object)) { // elsewhere float means float64, but PyTorch refuses it here
        PyErr_SetString(PyExc_TypeError,
                        "set_default_dtype: needs a wick.dtype, not a Python type");
        return NULL;
    }
    if (!py_to_dtype(object, &dtype)) return NULL;
    py_scope scope = py_enter();
    wk_set_default_dtype(scope.c, dtype);
    return py_publish_settings(scope);
}

static PyObject *get_default_dtype(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, scope.c ? py_constant(WK_KIND_DTYPE, wk_default_dtype(scope.c)) : NULL);
}

static PyObject *set_default_device(PyObject *Py_UNUSED(module), PyObject *device) {
    py_scope scope = py_enter();
    wk_set_default_device(scope.c, py_device_of(device));
    return py_publish_settings(scope);
}

static PyObject *get_default_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope,
                    scope.c ? py_constant(WK_KIND_DEVICE, wk_default_device(scope.c)) : NULL);
}

static PyObject *get_isa(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyUnicode_FromString(wk_isa());
}

static PyObject *empty_cache(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    wk_empty_cache();
    return Py_NewRef(Py_None);
}

PyMethodDef py_setting_functions[] = {
    {"set_num_threads", set_num_threads, METH_O, "Limits the threads that one call uses."},
    {"get_num_threads", get_num_threads, METH_NOARGS, "The most threads that one call uses."},
    {"set_default_dtype", set_default_dtype, METH_O,
     "Sets the dtype of new floating-point tensors."},
    {"get_default_dtype", get_default_dtype, METH_NOARGS,
     "The dtype of new floating-point tensors."},
    {"_set_default_device", set_default_device, METH_O, NULL},
    {"get_default_device", get_default_device, METH_NOARGS, "Where factories put new tensors."},
    {"get_isa", get_isa, METH_NOARGS, "The instruction set that kernels run on."},
    {"empty_cache", empty_cache, METH_NOARGS,
     "Gives the memory kept for reuse back to the system."},
    {0},
};
