/** The Tensor type, put together from the tables of the other files. */
#include "context.h"
#include "module.h"
#include "tensor.h"

#include <structmember.h>

static PyObject *refuse_construction(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(args),
                                     PyObject *Py_UNUSED(keywords)) {
    PyErr_SetString(PyExc_TypeError,
                    "make a Tensor with wick.tensor, or a factory such as wick.empty");
    return NULL;
}

static PyObject *repr(PyObject *self) {
    py_scope scope = py_enter();
    size_t size = wk_format(scope.c, py_tensor_of(self), NULL, 0) + 1;
    char *text = PyMem_Malloc(size);
    if (text) wk_format(scope.c, py_tensor_of(self), text, size);
    PyObject *result = text ? PyUnicode_FromString(text) : PyErr_NoMemory();
    PyMem_Free(text);
    return py_leave(scope, result);
}

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(py_tensor, weak_references), READONLY, NULL}, {0}};

/** Concatenates tables. Each ends with an entry of zeros, and so does the result. */
static void *joined(size_t entry_size, void *const *tables, size_t count) {
    static const char zeros[sizeof(PyGetSetDef)];
    char *all = NULL;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = 0;
        while (memcmp((char *)tables[i] + size, zeros, entry_size) != 0) size += entry_size;
        char *grown = PyMem_Realloc(all, used + size + entry_size);
        if (!grown) {
            PyMem_Free(all);
            return PyErr_NoMemory();
        }
        all = grown;
        memcpy(all + used, tables[i], size + entry_size);
        used += size;
    }
    return all;
}

bool py_init_tensor(PyObject *module) {
    static PyType_Slot own[] = {
        {Py_tp_methods, NULL},
        {Py_tp_getset, NULL},
        {Py_tp_doc, "A strided view of memory, of one dtype, on one device."},
        {Py_tp_new, refuse_construction},
        {Py_tp_repr, repr},
        {Py_tp_members, members},
        {0},
    };
    own[0].pfunc = joined(sizeof(PyMethodDef),
                          WK_COUNTED_(void *, py_op_methods, py_property_methods, py_list_methods,
                                      py_exchange_methods, py_gradient_methods));
    own[1].pfunc = joined(sizeof(PyGetSetDef), WK_COUNTED_(void *, py_op_properties, py_properties,
                                                           py_gradient_properties));
    PyType_Slot *slots =
        joined(sizeof(PyType_Slot), WK_COUNTED_(void *, own, py_lifetime_slots, py_operator_slots,
                                                py_subscript_slots, py_buffer_slots));
    if (!own[0].pfunc || !own[1].pfunc || !slots) return false;

    PyType_Spec spec = {"wick.Tensor", sizeof(py_tensor), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots};
    py_tensor_type = (PyTypeObject *)PyType_FromSpec(&spec);
    PyMem_Free(slots);
    return py_tensor_type && PyModule_AddType(module, py_tensor_type) == 0;
}
