/** Size: a tuple of integers, whose slices, sums and repeats are Sizes too. */
#include "size.h"

#include "module.h"

static PyTypeObject *size_type;

static void *tuple_slot(int slot) { return PyType_GetSlot(&PyTuple_Type, slot); }

/** Takes a new reference to a tuple of Python's integers. Passes NULL on. */
static PyObject *from_ints(PyObject *tuple) {
    PyObject *args = tuple ? PyTuple_Pack(1, tuple) : NULL;
    PyObject *size = args ? ((newfunc)tuple_slot(Py_tp_new))(size_type, args, NULL) : NULL;
    Py_XDECREF(args);
    Py_XDECREF(tuple);
    return size;
}

/** The same for a tuple of anything that can be an index. */
static PyObject *from_indices(PyObject *tuple) {
    PyObject *ints = tuple ? PyTuple_New(PyTuple_Size(tuple)) : NULL;
    for (Py_ssize_t i = 0; ints && i < PyTuple_Size(tuple); i++) {
        PyObject *item = PyNumber_Index(PyTuple_GetItem(tuple, i));
        if (!item || PyTuple_SetItem(ints, i, item) < 0) Py_CLEAR(ints);
    }
    Py_XDECREF(tuple);
    return from_ints(ints);
}

PyObject *py_int_tuple(const int64_t *items, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(items[i]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *py_size(const int64_t *sizes, size_t count) {
    // A Size never changes, and a program asks for the same few over and over.
    enum { KEPT = 64, MAX_KEPT_DIMS = 5 };
    static struct known_size {
        PyObject *size;
        size_t count;
        int64_t sizes[MAX_KEPT_DIMS];
    } kept[KEPT];
    if (count > MAX_KEPT_DIMS) return from_ints(py_int_tuple(sizes, count));
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) hash = (hash + (uint64_t)sizes[i] + 1) * 0x9e3779b97f4a7c15;
    struct known_size *known = &kept[(hash >> 32) % KEPT], made = {NULL, count, {0}};
    bool is_known = known->size && known->count == count;
    for (size_t i = 0; i < count; i++) is_known &= (made.sizes[i] = sizes[i]) == known->sizes[i];
    if (!is_known) {
        if (!(made.size = from_ints(py_int_tuple(made.sizes, count)))) return NULL;
        PyObject *former = known->size;
        *known = made;
        Py_XDECREF(former);
    }
    return Py_NewRef(known->size);
}

static PyObject *size_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    return from_indices(PyObject_Call((PyObject *)&PyTuple_Type, args, keywords));
}

static PyObject *size_subscript(PyObject *self, PyObject *index) {
    PyObject *found = ((binaryfunc)tuple_slot(Py_mp_subscript))(self, index);
    return PySlice_Check(index) ? from_ints(found) : found;
}

static PyObject *size_add(PyObject *left, PyObject *right) {
    if (!PyTuple_Check(left) || !PyTuple_Check(right)) return Py_NewRef(Py_NotImplemented);
    return from_indices(((binaryfunc)tuple_slot(Py_sq_concat))(left, right));
}

static PyObject *size_repeat(PyObject *self, Py_ssize_t count) {
    return from_ints(((ssizeargfunc)tuple_slot(Py_sq_repeat))(self, count));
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

bool py_init_size(PyObject *module) {
    PyType_Slot slots[] = {{Py_tp_new, size_new},
                           {Py_mp_subscript, size_subscript},
                           {Py_nb_add, size_add},
                           {Py_sq_repeat, size_repeat},
                           {Py_tp_repr, size_repr},
                           {Py_tp_methods, size_methods},
                           {0}};
    PyType_Spec spec = {"wick.Size", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    size_type = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)&PyTuple_Type);
    return size_type && PyModule_AddType(module, size_type) == 0;
}
