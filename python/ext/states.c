#include "states.h"

#include "constants.h"
#include "numbers.h"
#include "tensor.h"

typedef struct {
    PyObject *tensors, *build;
    PyObject *made; // by the nodes' addresses, so that what was one object is one again
} converter;

static PyObject *convert(const converter *v, const wk_state *state);

static PyObject *convert_items(const converter *v, const wk_state *state) {
    PyObject *items = PyList_New((Py_ssize_t)state->count);
    for (size_t i = 0; items && i < state->count; i++) {
        PyObject *item = convert(v, state->items[i]);
        if (!item || PyList_SetItem(items, (Py_ssize_t)i, item) < 0) Py_CLEAR(items);
    }
    return items;
}

static PyObject *convert_new(const converter *v, const wk_state *state) {
    PyObject *content = state->type >= WK_STATE_TUPLE
                            ? convert_items(v, state)
                            : PyBytes_FromStringAndSize(state->bytes, (Py_ssize_t)state->count);
    PyObject *attributes = !content            ? NULL
                           : state->attributes ? convert(v, state->attributes)
                                               : Py_NewRef(Py_None);
    PyObject *made = attributes
                         ? PyObject_CallFunction(v->build, "iOO", state->type, content, attributes)
                         : NULL;
    Py_XDECREF(content);
    Py_XDECREF(attributes);
    return made;
}

static PyObject *convert_tensor(const converter *v, const wk_state *state) {
    PyObject *tensor = PyList_GetItem(v->tensors, (Py_ssize_t)state->value.as.integer);
    return tensor && state->requires_grad ? PyObject_CallMethod(tensor, "requires_grad_", NULL)
                                          : Py_XNewRef(tensor);
}

static PyObject *convert(const converter *v, const wk_state *state) {
    const wk_arg *value = &state->value;
    if (state->type == WK_STATE_TENSOR) return convert_tensor(v, state);
    if (state->type == WK_STATE_VALUE)
        return value->kind == WK_KIND_NONE    ? Py_NewRef(Py_None)
               : value->kind == WK_KIND_DTYPE ? py_constant(value->kind, (int32_t)value->as.integer)
                                              : py_from_number(value);

    PyObject *address = PyLong_FromVoidPtr((void *)state);
    if (!address) return NULL;
    PyObject *made = Py_XNewRef(PyDict_GetItem(v->made, address));
    if (!made && (made = convert_new(v, state)) && PyDict_SetItem(v->made, address, made) < 0)
        Py_CLEAR(made);
    Py_DECREF(address);
    return made;
}

PyObject *py_from_state(const wk_state *root, PyObject *tensors, PyObject *build) {
    const converter v = {tensors, build, PyDict_New()};
    PyObject *made = v.made ? convert(&v, root) : NULL;
    Py_XDECREF(v.made);
    return made;
}

static const wk_state *earlier_node(PyObject *position, const wk_state *first,
                                    const wk_state *node) {
    const Py_ssize_t index = PyLong_AsSsize_t(position);
    if (index >= 0 && index < node - first) return first + index;
    if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "a node must follow its items");
    return NULL;
}

/** `room` is where the next container's items go. */
static bool read_node(PyObject *record, const wk_state *first, wk_state *node,
                      const wk_state ***room) {
    PyObject *content, *attributes;
    if (!PyArg_ParseTuple(record, "iOO", &node->type, &content, &attributes)) return false;
    if (attributes != Py_None && !(node->attributes = earlier_node(attributes, first, node)))
        return false;
    if (node->type >= WK_STATE_TUPLE) {
        node->items = *room;
        for (; (Py_ssize_t)node->count < PyTuple_Size(content); node->count++)
            *(*room)++ =
                earlier_node(PyTuple_GetItem(content, (Py_ssize_t)node->count), first, node);
    } else if (node->type > WK_STATE_TENSOR) {
        if ((node->bytes = PyBytes_AsString(content))) node->count = (size_t)PyBytes_Size(content);
    } else if (py_is_tensor(content)) {
        node->value = wk_arg_tensor(0, py_tensor_of(content));
        node->requires_grad = wk_requires_grad(node->value.as.tensor);
    } else if (content != Py_None && !py_as_constant(content, &node->value) &&
               py_as_number(content, &node->value) == 0) {
        py_raise_about(PyExc_TypeError, "save: a checkpoint cannot hold a %U", content);
    }
    return !PyErr_Occurred();
}

wk_state *py_to_states(PyObject *nodes) {
    const Py_ssize_t count = PyTuple_Size(nodes);
    size_t item_count = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *content = PyTuple_GetItem(PyTuple_GetItem(nodes, i), 1);
        if (!content) return NULL;
        if (PyTuple_Check(content)) item_count += (size_t)PyTuple_Size(content);
    }
    wk_state *states =
        PyMem_Calloc(1, (size_t)count * sizeof *states + item_count * sizeof(wk_state *));
    if (!states) return (wk_state *)PyErr_NoMemory();
    const wk_state **room = (const wk_state **)(states + count);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (read_node(PyTuple_GetItem(nodes, i), states, &states[i], &room)) continue;
        PyMem_Free(states);
        return NULL;
    }
    return states;
}
