/** dtype, device, memory_format and layout, each value of which is one object; and Size. */
#include "module.h"

typedef struct {
    PyObject_HEAD
    wk_kind kind;
    int32_t value;
    const char *name;
} constant;

enum { TYPE_COUNT = WK_KIND_LAYOUT - WK_KIND_DTYPE + 1, MOST_VALUES = 32 };

static PyTypeObject *types[TYPE_COUNT], *size_type;
static PyObject *objects[TYPE_COUNT][MOST_VALUES]; // devices by position, the rest by value

static int32_t place_of(wk_kind kind, int32_t value) {
    if (kind != WK_KIND_DEVICE) return value;
    int32_t place = 0;
    while (wk_device_at((size_t)place) != value) place++;
    return place;
}

PyObject *py_constant(wk_kind kind, int32_t value) {
    return Py_NewRef(objects[kind - WK_KIND_DTYPE][place_of(kind, value)]);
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
    PyObject *name;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:device", (char *[]){"type", NULL}, &name))
        return NULL;
    if (Py_TYPE(name) == type) return Py_NewRef(name);
    const char *text;
    if (!PyArg_Parse(name, "s:device", &text)) return NULL;
    py_scope scope = py_enter();
    wk_device device = wk_device_find(scope.c, text);
    return py_leave(scope, device == WK_NO_DEVICE ? NULL : py_constant(WK_KIND_DEVICE, device));
}

static PyObject *device_repr(PyObject *self) {
    return PyUnicode_FromFormat("device(type='%s')", ((constant *)self)->name);
}

static PyObject *device_type(PyObject *self, void *Py_UNUSED(closure)) { return name_of(self); }
static PyObject *device_index(PyObject *Py_UNUSED(self), void *Py_UNUSED(closure)) {
    Py_RETURN_NONE;
}

static PyObject *device_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("O(N)", Py_TYPE(self), name_of(self));
}

static PyMethodDef device_methods[] = {{"__reduce__", device_reduce, METH_NOARGS, NULL}, {0}};

static PyGetSetDef device_properties[] = {
    {"type", device_type, NULL, NULL, NULL}, {"index", device_index, NULL, NULL, NULL}, {0}};

// Size

PyObject *py_int_tuple(const int64_t *items, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(items[i]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *py_size(const int64_t *sizes, size_t count) {
    return PyObject_CallFunction((PyObject *)size_type, "(N)", py_int_tuple(sizes, count));
}

static PyObject *size_repr(PyObject *self) {
    PyObject *list = PySequence_List(self);
    PyObject *text = list ? PyUnicode_FromFormat("wick.Size(%R)", list) : NULL;
    Py_XDECREF(list);
    return text;
}

static PyObject *size_numel(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *product = PyLong_FromLong(1);
    for (Py_ssize_t i = 0; product && i < PyTuple_Size(self); i++) {
        PyObject *next = PyNumber_Multiply(product, PyTuple_GetItem(self, i));
        Py_DECREF(product);
        product = next;
    }
    return product;
}

static PyMethodDef size_methods[] = {{"numel", size_numel, METH_NOARGS, "The sizes' product."},
                                     {0}};

// Setting up

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static bool add_constant_type(PyObject *module, wk_kind kind, const char *name,
                              PyType_Slot *slots) {
    unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE |
                     (kind == WK_KIND_DEVICE ? 0 : Py_TPFLAGS_DISALLOW_INSTANTIATION);
    PyType_Spec spec = {name, sizeof(constant), 0, flags, slots};
    types[kind - WK_KIND_DTYPE] = add_type(module, &spec, NULL);
    return types[kind - WK_KIND_DTYPE];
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
    PyType_Slot size[] = {{Py_tp_repr, size_repr}, {Py_tp_methods, size_methods}, {0}};
    PyType_Spec size_spec = {"wick.Size", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
                             size};
    size_type = add_type(module, &size_spec, &PyTuple_Type);
    return size_type && add_constant_type(module, WK_KIND_DTYPE, "wick.dtype", dtype) &&
           add_constant_type(module, WK_KIND_DEVICE, "wick.device", device) &&
           add_constant_type(module, WK_KIND_MEMORY_FORMAT, "wick.memory_format", plain) &&
           add_constant_type(module, WK_KIND_LAYOUT, "wick.layout", plain);
}

static bool add_constant(PyObject *module, wk_kind kind, int32_t value, const char *name) {
    constant *made = PyObject_New(constant, types[kind - WK_KIND_DTYPE]);
    if (!made) return false;
    made->kind = kind;
    made->value = value;
    made->name = name;
    objects[kind - WK_KIND_DTYPE][place_of(kind, value)] = (PyObject *)made;
    return kind == WK_KIND_DEVICE || PyModule_AddObjectRef(module, name, (PyObject *)made) == 0;
}

bool py_init_constants(PyObject *module) {
    if (!add_types(module)) return false;
    for (wk_dtype dtype = WK_BOOL; wk_dtype_name(dtype); dtype++)
        if (!add_constant(module, WK_KIND_DTYPE, dtype, wk_dtype_name(dtype))) return false;
    for (size_t i = 0; i < MOST_VALUES && wk_device_at(i) != WK_NO_DEVICE; i++)
        if (!add_constant(module, WK_KIND_DEVICE, wk_device_at(i), wk_device_name(wk_device_at(i))))
            return false;
    const wk_kind format = WK_KIND_MEMORY_FORMAT;
    return add_constant(module, format, WK_CONTIGUOUS_FORMAT, "contiguous_format") &&
           add_constant(module, format, WK_PRESERVE_FORMAT, "preserve_format") &&
           add_constant(module, format, WK_CHANNELS_LAST, "channels_last") &&
           add_constant(module, format, WK_CHANNELS_LAST_3D, "channels_last_3d") &&
           add_constant(module, WK_KIND_LAYOUT, WK_STRIDED, "strided");
}
