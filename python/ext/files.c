/** The library's side of load and save. wick/_files.py checks what users pass. */
#include "context.h"
#include "module.h"
#include "quant.h"
#include "tensor.h"

#include <string.h>

typedef wk_tensor *tensor_reader(wk_ctx *c, const wk_file *file, const char *name);

static PyObject *dict_of_tensors(wk_ctx *c, const wk_file *file, tensor_reader *get) {
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < wk_file_count(file); i++) {
        const char *name = wk_file_name(file, i);
        bool is_quantized = wk_file_is_quantized(file, name);
        if (!is_quantized && wk_file_is_quantized_part(file, i)) continue;
        PyObject *key = PyUnicode_FromString(name);
        PyObject *tensor = !key           ? NULL
                           : is_quantized ? py_wrap_quantized(c, wk_get_quantized(c, file, name))
                                          : py_wrap(c, get(c, file, name));
        // A large model takes long enough for someone to press Ctrl-C.
        if (!tensor || PyDict_SetItem(dict, key, tensor) < 0 || PyErr_CheckSignals() < 0)
            Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(tensor);
    }
    return dict;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    int mapped;
    if (!PyArg_ParseTuple(args, "yp", &path, &mapped)) return NULL;
    tensor_reader *get = mapped ? wk_get : wk_get_copy;

    py_scope scope = py_enter();
    wk_file *file = wk_open(scope.c, path);
    if (wk_file_has_names(file)) return py_leave(scope, dict_of_tensors(scope.c, file, get));
    return py_leave(scope, py_wrap(scope.c, get(scope.c, file, NULL)));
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

PyMethodDef py_file_functions[] = {
    {"_load", load, METH_VARARGS, "The tensor or the dict of tensors in a file, mapped or not."},
    {"_load_metadata", load_metadata, METH_VARARGS, "A file's metadata, as a dict."},
    {"_save", save, METH_VARARGS, "Saves one tensor."},
    {"_save_named", save_named, METH_VARARGS, "Saves named tensors, and metadata."},
    {0},
};
