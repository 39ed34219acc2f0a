/** What wick.cuda and wick.vulkan ask of a device. */
#include "devices.h"

#include "constants.h"
#include "context.h"
#include "module.h"

wk_device py_device_of(PyObject *object) {
    wk_arg arg;
    bool is_device = py_as_constant(object, &arg) && arg.kind == WK_KIND_DEVICE;
    return is_device ? (wk_device)arg.as.integer : WK_NO_DEVICE;
}

static PyObject *count(PyObject *Py_UNUSED(module), PyObject *kind) {
    return PyLong_FromLong(wk_device_count(py_device_of(kind)));
}

static PyObject *model(PyObject *Py_UNUSED(module), PyObject *device) {
    py_scope scope = py_enter();
    const char *name = wk_device_model(scope.c, py_device_of(device));
    return py_leave(scope,
                    name ? PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "replace") : NULL);
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *device) {
    py_scope scope = py_enter();
    wk_synchronize(scope.c, py_device_of(device));
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyObject *empty_cache(PyObject *Py_UNUSED(module), PyObject *device) {
    py_scope scope = py_enter();
    wk_empty_device_cache(scope.c, py_device_of(device));
    return py_leave(scope, Py_NewRef(Py_None));
}

PyMethodDef py_device_functions[] = {
    {"_device_count", count, METH_O, NULL},
    {"_device_model", model, METH_O, NULL},
    {"_synchronize", synchronize, METH_O, NULL},
    {"_empty_device_cache", empty_cache, METH_O, NULL},
    {0},
};
