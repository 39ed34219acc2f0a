/** dtype, device, memory_format and layout, each value of which is one object. */
#include "constants.h"

#include "context.h"
#include "module.h"

typedef struct {
    PyObject_HEAD
    wk_kind kind;
    int32_t value;
    const char *name;
} constant;

enum { TYPE_COUNT = WK_KIND_LAYOUT - WK_KIND_DTYPE + 1, DEVICES_OF_A_KIND = 16, MAX_VALUES = 64 };

static PyTypeObject *types[TYPE_COUNT];
static PyObject *objects[TYPE_COUNT][MAX_VALUES]; // a device is made when it is first needed

static PyObject *new_constant(wk_kind kind, int32_t value, const char *name) {
    constant *made = PyObject_New(constant, types[kind - WK_KIND_DTYPE]);
    if (!made) return NULL;
    made->kind = kind;
    made->value = value;
    made->name = name;
    return (PyObject *)made;
}

PyObject *py_constant(wk_kind kind, int32_t value) {
    PyObject **of_kind = objects[kind - WK_KIND_DTYPE];
    if (kind != WK_KIND_DEVICE) return Py_NewRef(of_kind[value]);
    PyObject **device = &of_kind[value / WK_CUDA * DEVICES_OF_A_KIND + value % WK_CUDA];
    if (!*device) *device = new_constant(kind, value, wk_device_name(value));
    return Py_XNewRef(*device);
}

/** As in PyTorch, Python's own types of number name the dtypes that hold them. */
static bool as_builtin_dtype(const PyTypeObject *type, wk_arg *arg) {
    wk_dtype dtype = type == &PyBool_Type      ? WK_BOOL
                     : type == &PyLong_Type    ? WK_INT64
                     : type == &PyFloat_Type   ? WK_FLOAT64
                     : type == &PyComplex_Type ? WK_COMPLEX128
                                               : WK_NO_DTYPE;
    if (!dtype) return false;
    arg->kind = WK_KIND_DTYPE;
    arg->as.integer = dtype;
    return true;
}

bool py_as_constant(PyObject *object, wk_arg *arg) {
    for (int i = 0; i < TYPE_COUNT; i++) {
        if (Py_TYPE(object) != types[i]) continue;
        arg->kind = ((constant *)object)->kind;
        arg->as.integer = ((constant *)object)->value;
        return true;
    }
    return as_builtin_dtype((PyTypeObject *)object, arg);
}

int py_to_dtype(PyObject *object, void *dtype) {
    wk_arg arg;
    if (!py_as_constant(object, &arg) || arg.kind != WK_KIND_DTYPE) {
        py_raise_about(PyExc_TypeError, "a wick.dtype is needed, not %U", object);
        return 0;
    }
    *(wk_dtype *)dtype = (wk_dtype)arg.as.integer;
    return 1;
}

static int32_t value_of(PyObject *self) { return ((constant *)self)->value; }
static PyObject *name_of(PyObject *self) { return PyUnicode_FromString(((constant *)self)->name); }

static PyObject *constant_repr(PyObject *self) {
    return PyUnicode_FromFormat("wick.%s", ((constant *)self)->name);
}

// A name from __reduce__ makes pickle and copy refer to the object in its module.
static PyObject *constant_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    return name_of(self);
}

static PyMethodDef constant_methods[] = {{"__reduce__", constant_reduce, METH_NOARGS, NULL}, {0}};

// dtype

static PyObject *dtype_itemsize(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(wk_dtype_size(value_of(self)));
}

static PyObject *dtype_is_floating_point(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(wk_dtype_is_float(value_of(self)));
}

static PyObject *dtype_is_complex(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(wk_dtype_is_complex(value_of(self)));
}

static PyObject *dtype_is_signed(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(wk_dtype_is_signed(value_of(self)));
}

static PyGetSetDef dtype_properties[] = {
    {"itemsize", dtype_itemsize, NULL, "Bytes in one element.", NULL},
    {"is_floating_point", dtype_is_floating_point, NULL, NULL, NULL},
    {"is_complex", dtype_is_complex, NULL, NULL, NULL},
    {"is_signed", dtype_is_signed, NULL, NULL, NULL},
    {0},
};

// device

static PyObject *device_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *kind, *index = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O:device",
                                     (char *[]){"type", "index", NULL}, &kind, &index))
        return NULL;
    if (Py_TYPE(kind) == type && index == Py_None) return Py_NewRef(kind);
    const char *text;
    long long number = 0;
    if (!PyArg_Parse(kind, "s:device", &text) ||
        (index != Py_None && !PyArg_Parse(index, "L:device", &number)))
        return NULL;
    char name[64];
    if (index != Py_None) snprintf(name, sizeof name, "%.32s:%lld", text, number);
    py_scope scope = py_enter();
    wk_device device = wk_device_find(scope.c, index == Py_None ? text : name);
    return py_leave(scope, device == WK_NO_DEVICE ? NULL : py_constant(WK_KIND_DEVICE, device));
}

static PyObject *device_type(PyObject *self, void *Py_UNUSED(closure)) {
    const char *name = ((constant *)self)->name;
    return PyUnicode_FromStringAndSize(name, (Py_ssize_t)strcspn(name, ":"));
}

static PyObject *device_index(PyObject *self, void *Py_UNUSED(closure)) {
    const char *colon = strchr(((constant *)self)->name, ':');
    return colon ? PyLong_FromString(colon + 1, NULL, 10) : Py_NewRef(Py_None);
}

static PyObject *device_repr(PyObject *self) {
    char kind[16];
    const char *name = ((constant *)self)->name, *colon = strchr(name, ':');
    if (!colon) return PyUnicode_FromFormat("device(type='%s')", name);
    snprintf(kind, sizeof kind, "%.*s", (int)(colon - name), name);
    return PyUnicode_FromFormat("device(type='%s', index=%s)", kind, colon + 1);
}

static PyObject *device_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("O(N)", Py_TYPE(self), name_of(self));
}

static PyMethodDef device_methods[] = {{"__reduce__", device_reduce, METH_NOARGS, NULL}, {0}};

static PyGetSetDef device_properties[] = {
    {"type", device_type, NULL, NULL, NULL}, {"index", device_index, NULL, NULL, NULL}, {0}};

// Setting up

static bool add_constant_type(PyObject *module, wk_kind kind, const char *name,
                              PyType_Slot *slots) {
    unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE |
                     (kind == WK_KIND_DEVICE ? 0 : Py_TPFLAGS_DISALLOW_INSTANTIATION);
    PyType_Spec spec = {name, sizeof(constant), 0, flags, slots};
    PyTypeObject *type = types[kind - WK_KIND_DTYPE] = (PyTypeObject *)PyType_FromSpec(&spec);
    return type && PyModule_AddType(module, type) == 0;
}

static bool add_types(PyObject *module) {
    PyType_Slot dtype[] = {{Py_tp_getset, dtype_properties},
                           {Py_tp_repr, constant_repr},
                           {Py_tp_methods, constant_methods},
                           {0}};
    PyType_Slot *plain = dtype + 1;
    PyType_Slot device[] = {
        {Py_tp_new, device_new},         {Py_tp_repr, device_repr},         {Py_tp_str, name_of},

        {Py_tp_methods, device_methods}, {Py_tp_getset, device_properties}, {0}};
    return add_constant_type(module, WK_KIND_DTYPE, "wick.dtype", dtype) &&
           add_constant_type(module, WK_KIND_DEVICE, "wick.device", device) &&
           add_constant_type(module, WK_KIND_MEMORY_FORMAT, "wick.memory_format", plain) &&
           add_constant_type(module, WK_KIND_LAYOUT, "wick.layout", plain);
}

static bool add_constant(PyObject *module, wk_kind kind, int32_t value, const char *name) {
    PyObject *made = objects[kind - WK_KIND_DTYPE][value] = new_constant(kind, value, name);
    return made && PyModule_AddObjectRef(module, name, made) == 0;
}

bool py_init_constants(PyObject *module) {
    if (!add_types(module)) return false;
    for (wk_dtype dtype = WK_BOOL; wk_dtype_name(dtype); dtype++)
        if (!add_constant(module, WK_KIND_DTYPE, dtype, wk_dtype_name(dtype))) return false;
    const wk_kind format = WK_KIND_MEMORY_FORMAT;
    return add_constant(module, format, WK_CONTIGUOUS_FORMAT, "contiguous_format") &&
           add_constant(module, format, WK_PRESERVE_FORMAT, "preserve_format") &&
           add_constant(module, format, WK_CHANNELS_LAST, "channels_last") &&
           add_constant(module, format, WK_CHANNELS_LAST_3D, "channels_last_3d") &&
           add_constant(module, WK_KIND_LAYOUT, WK_STRIDED, "strided");
}
