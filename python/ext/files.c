/** The library's side of load and save. wick/_files.py checks what users pass. */
#include "constants.h"
#include "context.h"
#include "module.h"
#include "quant.h"
#include "states.h"
#include "tensor.h"

#include <string.h>

static bool take_tensor(wk_ctx *c, void *list, size_t index, wk_tensor *tensor) {
    PyObject *wrapped = py_wrap(c, tensor);
    // A large model takes long enough for someone to press Ctrl-C.
    return wrapped && PyList_SetItem(list, (Py_ssize_t)index, wrapped) == 0 &&
           PyErr_CheckSignals() == 0;
}

/** Each matrix takes the place of its codes. Its other parts leave None. */
static bool take_with_quantized(wk_ctx *c, const wk_file *file, PyObject *list, bool is_mapped,
                                wk_device device) {
    for (size_t i = 0; i < wk_file_count(file); i++) {
        const char *name = wk_file_name(file, i);
        if (wk_file_is_quantized(file, name)) {
            PyObject *matrix = py_wrap_quantized(c, wk_get_quantized(c, file, name));
            if (!matrix || PyList_SetItem(list, (Py_ssize_t)i, matrix) < 0 || PyErr_CheckSignals())
                return false;
        } else if (!wk_file_is_quantized_part(file, i)) {
            wk_tensor *tensor = (is_mapped ? wk_get : wk_get_copy)(c, file, name);
            if (!take_tensor(c, list, i, wk_to(c, tensor, WK_DEVICE(device)))) return false;
        }
    }
    return true;
}

static PyObject *list_of_tensors(wk_ctx *c, const wk_file *file, bool is_mapped, wk_device device) {
    PyObject *list = PyList_New(0);
    bool has_quantized = false;
    for (size_t i = 0; list && i < wk_file_count(file); i++) {
        has_quantized |= wk_file_is_quantized(file, wk_file_name(file, i));
        if (PyList_Append(list, Py_None) < 0) Py_CLEAR(list);
    }
    if (list && !(has_quantized ? take_with_quantized(c, file, list, is_mapped, device)
                                : wk_get_each(c, file, take_tensor, list, WK_COPY_IF(!is_mapped),
                                              WK_DEVICE(device))))
        Py_CLEAR(list);
    return list;
}

static PyObject *contents_of(const wk_file *file, PyObject *tensors, PyObject *build) {
    if (wk_file_state(file)) return py_from_state(wk_file_state(file), tensors, build);
    if (!wk_file_has_names(file)) return PySequence_GetItem(tensors, 0);
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < wk_file_count(file); i++) {
        PyObject *item = PyList_GetItem(tensors, (Py_ssize_t)i);
        if (item != Py_None && PyDict_SetItemString(dict, wk_file_name(file, i), item) < 0)
            Py_CLEAR(dict);
    }
    return dict;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    Py_ssize_t size;
    PyObject *source, *place, *build;
    int is_path, is_mapped;
    wk_arg device = wk_arg_int(0, WK_CPU);
    if (!PyArg_ParseTuple(args, "SppOO", &source, &is_path, &is_mapped, &place, &build) ||
        PyBytes_AsStringAndSize(source, (char **)&path, is_path ? NULL : &size) < 0)
        return NULL;
    py_as_constant(place, &device);

    py_scope scope = py_enter();
    wk_file *file = is_path ? wk_open(scope.c, path) : wk_open_memory(scope.c, path, (size_t)size);
    PyObject *tensors =
        file ? list_of_tensors(scope.c, file, is_mapped, (wk_device)device.as.integer) : NULL;
    PyObject *contents = tensors ? contents_of(file, tensors, build) : NULL;
    Py_XDECREF(tensors);
    return py_leave(scope, contents);
}

static PyObject *load_metadata(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path, *key;
    if (!PyArg_ParseTuple(args, "y", &path)) return NULL;
    py_scope scope = py_enter();
    wk_file *file = wk_open(scope.c, path);
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && (key = wk_file_metadata_key(file, i)); i++) {
        if (strncmp(key, WK_QUANTIZED_KEY_PREFIX, strlen(WK_QUANTIZED_KEY_PREFIX)) == 0) continue;
        PyObject *text = PyUnicode_FromString(wk_file_metadata(file, key));
        if (!text || PyDict_SetItemString(dict, key, text) < 0) Py_CLEAR(dict);
        Py_XDECREF(text);
    }
    return py_leave(scope, dict);
}

static PyObject *save(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    PyObject *tensor;
    if (!PyArg_ParseTuple(args, "yO!", &path, py_tensor_type, &tensor)) return NULL;
    py_scope scope = py_enter();
    wk_save(scope.c, path, py_tensor_of(tensor));
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyObject *pair_at(PyObject *pairs, size_t index) {
    return PyTuple_GetItem(pairs, (Py_ssize_t)index);
}

static bool read_items(PyObject *items, size_t count, const char **names, wk_tensor **tensors,
                       wk_quantized **weights) {
    for (size_t i = 0; i < count; i++) {
        PyObject *value;
        if (!PyArg_ParseTuple(pair_at(items, i), "sO", &names[i], &value)) return false;
        tensors[i] = py_is_tensor(value) ? py_tensor_of(value) : NULL;
        weights[i] = py_quantized_of(value);
    }
    return true;
}

static bool read_metadata(PyObject *metadata, size_t count, wk_arg *keywords) {
    for (size_t i = 0; i < count; i++) {
        const char *key, *text;
        if (!PyArg_ParseTuple(pair_at(metadata, i), "ss", &key, &text)) return false;
        *keywords++ = wk_arg_text(WK_KEY_METADATA_KEY, key);
        *keywords++ = wk_arg_text(WK_KEY_METADATA_TEXT, text);
    }
    *keywords = WK_END;
    return true;
}

/** Takes tuples of pairs: other threads run during the writing, and cannot change those. */
static PyObject *save_named(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    PyObject *items, *metadata;
    if (!PyArg_ParseTuple(args, "yO!O!", &path, &PyTuple_Type, &items, &PyTuple_Type, &metadata))
        return NULL;
    size_t count = (size_t)PyTuple_Size(items), note_count = (size_t)PyTuple_Size(metadata);
    const char **names = PyMem_Calloc(count, sizeof *names);
    wk_tensor **tensors = PyMem_Calloc(count, sizeof *tensors);
    wk_quantized **weights = PyMem_Calloc(count, sizeof *weights);
    wk_arg *keywords = PyMem_Calloc(2 * note_count + 1, sizeof *keywords);

    PyObject *result = NULL;
    if (!names || !tensors || !weights || !keywords) {
        PyErr_NoMemory();
    } else if (read_items(items, count, names, tensors, weights) &&
               read_metadata(metadata, note_count, keywords)) {
        py_scope scope = py_enter();
        (wk_save_quantized)(scope.c, path, names, tensors, weights, count, keywords);
        result = py_leave(scope, Py_NewRef(Py_None));
    }
    PyMem_Free(names);
    PyMem_Free(tensors);
    PyMem_Free(weights);
    PyMem_Free(keywords);
    return result;
}

static PyObject *save_state(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *nodes;
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "O!|y", &PyTuple_Type, &nodes, &path)) return NULL;
    wk_state *states = py_to_states(nodes);
    if (!states) return NULL;
    const wk_state *root = PyTuple_Size(nodes) ? &states[PyTuple_Size(nodes) - 1] : NULL;
    py_scope scope = py_enter();
    if (path) wk_save_state(scope.c, path, root);
    PyObject *result = path ? Py_NewRef(Py_None) : py_wrap(scope.c, wk_state_bytes(scope.c, root));
    PyMem_Free(states);
    return py_leave(scope, result);
}

PyMethodDef py_file_functions[] = {
    {"_load", load, METH_VARARGS, "What a file holds, from its path or its bytes."},
    {"_load_metadata", load_metadata, METH_VARARGS, "A file's metadata, as a dict."},
    {"_save", save, METH_VARARGS, "Saves one tensor."},
    {"_save_named", save_named, METH_VARARGS, "Saves named tensors, and metadata."},
    {"_save_state", save_state, METH_VARARGS, "Saves a checkpoint, or returns its bytes."},
    {0},
};
