/** The _Program type, on which wick/export builds. */
#include "constants.h"
#include "context.h"
#include "custom_operators.h"
#include "module.h"
#include "numbers.h"
#include "profile.h"
#include "tensor.h"

typedef struct {
    PyObject_HEAD
    wk_program *program;
    PyObject *operators; // the tuple of (name, callable) that the program borrows from
    PyObject *weights;   // a tuple with a Tensor for each
    wk_tensor **given;   // what the program has for each of those
} py_program;

static PyTypeObject *program_type;

static wk_program *program_of(PyObject *self) { return ((py_program *)self)->program; }

static int traverse(PyObject *object, visitproc visit, void *arg) {
    py_program *self = (py_program *)object;
    Py_VISIT(self->operators);
    Py_VISIT(self->weights);
    Py_VISIT(program_type);
    return 0;
}

static void dealloc(PyObject *object) {
    py_program *self = (py_program *)object;
    PyObject_GC_UnTrack(object);
    wk_release(self->program);
    Py_XDECREF(self->operators);
    Py_XDECREF(self->weights);
    PyMem_Free(self->given);
    PyObject_GC_Del(object);
    Py_DECREF((PyObject *)program_type);
}

// Weights

/** Tied weights get one Tensor. */
static bool wrap_weights(wk_ctx *c, py_program *self, size_t count) {
    PyObject *by_address = PyDict_New();
    bool is_done = by_address != NULL;
    for (size_t i = 0; is_done && i < count; i++) {
        self->given[i] = wk_get_weight(c, self->program, wk_program_weight(self->program, i)->name);
        PyObject *key = PyLong_FromVoidPtr(self->given[i]);
        PyObject *known = key ? PyDict_GetItem(by_address, key) : NULL;
        PyObject *tensor = known ? Py_NewRef(known) : key ? py_wrap(c, self->given[i]) : NULL;
        is_done = tensor && PyTuple_SetItem(self->weights, (Py_ssize_t)i, tensor) == 0 &&
                  PyDict_SetItem(by_address, key, tensor) == 0;
        Py_XDECREF(key);
    }
    Py_XDECREF(by_address);
    return is_done;
}

static PyObject *wrap_program(wk_ctx *c, wk_program *program, PyObject *operators) {
    py_program *self = program ? (py_program *)PyType_GenericAlloc(program_type, 0) : NULL;
    if (!self) return NULL;
    const size_t count = wk_program_weight_count(program);
    self->program = wk_claim(c, program);
    self->operators = Py_NewRef(operators);
    self->weights = PyTuple_New((Py_ssize_t)count);
    self->given = PyMem_Calloc(count, sizeof(wk_tensor *));
    if (!self->given) PyErr_NoMemory();
    if (!self->weights || !self->given || !wrap_weights(c, self, count)) Py_CLEAR(self);
    return (PyObject *)self;
}

/** Enters a scope, and gives the program any weight whose `data` has been assigned to. */
static py_scope enter_with_weights(PyObject *object) {
    py_program *self = (py_program *)object;
    py_scope scope = py_enter();
    for (Py_ssize_t i = 0, count = PyTuple_Size(self->weights); i < count; i++) {
        wk_tensor *tensor = py_tensor_of(PyTuple_GetItem(self->weights, i));
        if (tensor != self->given[i] &&
            wk_set_weight(scope.c, self->program, wk_program_weight(self->program, (size_t)i)->name,
                          tensor))
            self->given[i] = tensor;
    }
    return scope;
}

static PyObject *get_weights(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(((py_program *)self)->weights);
}

static int set_weights(PyObject *object, PyObject *weights, void *Py_UNUSED(closure)) {
    py_program *self = (py_program *)object;
    const Py_ssize_t count = PyTuple_Size(self->weights);
    bool fits = weights && PyTuple_Check(weights) && PyTuple_Size(weights) == count;
    for (Py_ssize_t i = 0; fits && i < count; i++) fits = py_is_tensor(PyTuple_GetItem(weights, i));
    if (!fits) {
        PyErr_SetString(PyExc_TypeError, "weights must be a tuple with a Tensor for each");
        return -1;
    }
    PyObject *former = self->weights;
    self->weights = Py_NewRef(weights);
    Py_DECREF(former);
    return 0;
}

// Running

static wk_tensor *input_from(wk_ctx *c, const wk_value_info *input, PyObject *object) {
    if (py_is_tensor(object)) return py_tensor_of(object);
    wk_arg number = {0};
    const bool wants_tensor = input->kind == WK_KIND_TENSOR;
    if (!wants_tensor && py_as_number(object, &number) < 0) return NULL;
    if (number.kind == WK_KIND_BOOL) return wk_bool(c, number.as.integer);
    if (number.kind == WK_KIND_INT) return wk_int(c, number.as.integer);
    if (number.kind == WK_KIND_FLOAT) return wk_float(c, number.as.real);
    PyObject *type = PyObject_Repr((PyObject *)Py_TYPE(object));
    if (type)
        PyErr_Format(PyExc_TypeError, "input '%s' must be a %s, not %U", input->name,
                     wants_tensor ? "wick.Tensor" : "real number", type);
    Py_XDECREF(type);
    return NULL;
}

/** A tuple, with Python's numbers for the values that `describe` says are numbers. */
static PyObject *wrap_values(wk_ctx *c, const wk_program *program, const wk_list *list,
                             const wk_value_info *(*describe)(const wk_program *, size_t)) {
    PyObject *tuple = list ? PyTuple_New((Py_ssize_t)wk_list_count(list)) : NULL;
    for (size_t i = 0; tuple && i < wk_list_count(list); i++) {
        wk_arg value = wk_arg_tensor(0, wk_list_items(list)[i]);
        if (describe(program, i)->kind != WK_KIND_TENSOR) wk_item(c, value.as.tensor, &value);
        PyObject *item = py_from_arg(&value);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static bool read_inputs(py_scope scope, const wk_program *program, PyObject *const *args,
                        wk_tensor **inputs, size_t count) {
    for (size_t i = 0; i < count && i < wk_program_input_count(program); i++)
        if (!(inputs[i] = input_from(scope.c, wk_program_input(program, i), args[i]))) return false;
    // A user's operator may run any Python code, which could give an input other data.
    wk_unwind(scope.c, scope.mark, (void *const *)inputs, count);
    return true;
}

bool py_is_program(PyObject *object) { return object && Py_IS_TYPE(object, program_type); }

PyObject *py_run_program(PyObject *self, PyObject *const *args, Py_ssize_t given) {
    enum { FEW = 16 };
    const wk_program *program = program_of(self);
    const size_t count = (size_t)given;
    wk_tensor *few[FEW] = {0},
              **inputs = count <= FEW ? few : PyMem_Calloc(count, sizeof(wk_tensor *));
    if (!inputs) return PyErr_NoMemory();
    py_scope scope = enter_with_weights(self);
    const bool is_read = read_inputs(scope, program, args, inputs, count);
    const wk_list *results = is_read ? wk_run(scope.c, program, inputs, count) : NULL;
    if (inputs != few) PyMem_Free(inputs);
    return py_leave_after_callbacks(scope,
                                    wrap_values(scope.c, program, results, wk_program_output));
}

/** profile(seconds, trace, *inputs) */
static PyObject *profile(PyObject *self, PyObject *const *args, Py_ssize_t given) {
    double seconds;
    const char *trace = NULL;
    if (given < 2) return PyErr_Format(PyExc_TypeError, "profile takes a time and a path");
    if (!PyArg_Parse(args[0], "d", &seconds) ||
        (args[1] != Py_None && !PyArg_Parse(args[1], "y", &trace)))
        return NULL;
    const size_t count = (size_t)given - 2;
    wk_tensor **inputs = PyMem_Calloc(count, sizeof(wk_tensor *));
    if (!inputs) return PyErr_NoMemory();
    py_scope scope = enter_with_weights(self);
    const bool is_read = read_inputs(scope, program_of(self), args + 2, inputs, count);
    const wk_profile *made =
        is_read ? wk_profile_program(scope.c, program_of(self), inputs, count, seconds) : NULL;
    PyMem_Free(inputs);
    if (made && trace) wk_save_profile_trace(scope.c, trace, made);
    return py_leave_after_callbacks(scope, py_from_profile(made));
}

/** Keeps only the Gram matrices in the scope. */
static bool calibrate_on(py_scope scope, const wk_program *program, PyObject *batch,
                         wk_tensor **grams, int64_t *rows) {
    const size_t weights = wk_program_weight_count(program);
    const Py_ssize_t count = PyTuple_Size(batch);
    if (count < 0) return false;
    PyObject **args = PyMem_Calloc((size_t)count, sizeof(PyObject *));
    wk_tensor **inputs = PyMem_Calloc((size_t)count, sizeof(wk_tensor *));
    for (Py_ssize_t i = 0; args && i < count; i++) args[i] = PyTuple_GetItem(batch, i);
    if (!args || !inputs)
        PyErr_NoMemory();
    else if (read_inputs((py_scope){scope.c, wk_mark(scope.c)}, program, args, inputs,
                         (size_t)count))
        wk_calibrate_program(scope.c, program, inputs, (size_t)count, grams, rows, weights);
    PyMem_Free(args);
    PyMem_Free(inputs);
    wk_unwind(scope.c, scope.mark, (void *const *)grams, weights);
    return !wk_status(scope.c) && !PyErr_Occurred();
}

/** calibrate(path, batches), for an iterator of tuples of inputs. */
static PyObject *calibrate(PyObject *self, PyObject *args) {
    const char *path;
    PyObject *batches, *batch;
    if (!PyArg_ParseTuple(args, "yO", &path, &batches)) return NULL;
    if (!PyIter_Check(batches)) return PyErr_Format(PyExc_TypeError, "needs an iterator");
    const wk_program *program = program_of(self);
    const size_t count = wk_program_weight_count(program);
    const char **names = PyMem_Calloc(count, sizeof *names);
    wk_tensor **grams = PyMem_Calloc(count, sizeof(wk_tensor *));
    int64_t *rows = PyMem_Calloc(count, sizeof *rows);
    py_scope scope = enter_with_weights(self);
    if (!names || !grams || !rows) PyErr_NoMemory();
    bool is_well =
        names && grams && rows && wk_save_calibration(scope.c, path, NULL, NULL, NULL, 0);
    while (is_well && (batch = PyIter_Next(batches))) {
        is_well = calibrate_on(scope, program, batch, grams, rows);
        Py_DECREF(batch);
    }
    for (size_t i = 0; is_well && i < count; i++) names[i] = wk_program_weight(program, i)->name;
    if (is_well && !PyErr_Occurred()) wk_save_calibration(scope.c, path, names, grams, rows, count);
    PyMem_Free(names);
    PyMem_Free(grams);
    PyMem_Free(rows);
    return py_leave_after_callbacks(scope, PyErr_Occurred() ? NULL : Py_NewRef(Py_None));
}

static PyObject *sample_inputs(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    const wk_list *samples = wk_program_sample_inputs(scope.c, program_of(self));
    return py_leave(scope, wrap_values(scope.c, program_of(self), samples, wk_program_input));
}

// Copying and saving

static PyObject *clone_on(PyObject *self, PyObject *name) {
    const char *device = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!device) return NULL;
    py_scope scope = enter_with_weights(self);
    wk_program *copy =
        wk_clone_program(scope.c, program_of(self), wk_arg_text(WK_KEY_DEVICE, device));
    return py_leave(scope, wrap_program(scope.c, copy, ((py_program *)self)->operators));
}

static PyObject *save(PyObject *self, PyObject *args) {
    const char *path;
    if (!PyArg_ParseTuple(args, "y", &path)) return NULL;
    py_scope scope = enter_with_weights(self);
    wk_save_program(scope.c, path, program_of(self));
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyObject *save_quantized(PyObject *self, PyObject *args) {
    const char *path, *rule, *calibration = NULL;
    long long bits, group_size;
    if (!PyArg_ParseTuple(args, "yLLs|y", &path, &bits, &group_size, &rule, &calibration))
        return NULL;
    py_scope scope = enter_with_weights(self);
    wk_quantize_program(scope.c, path, program_of(self), bits, WK_GROUP_SIZE(group_size),
                        WK_RULE(rule), WK_CALIBRATION(calibration));
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyObject *to_bytes(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = enter_with_weights(self);
    const wk_tensor *bytes = wk_program_bytes(scope.c, program_of(self));
    return py_leave(scope,
                    bytes ? PyBytes_FromStringAndSize(wk_data(bytes), wk_numel(bytes)) : NULL);
}

// Describing

/** Takes the reference to `item`, and clears the list on failure. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *describe_weights(PyObject *self, PyObject *Py_UNUSED(none)) {
    static const char *const ROLES[] = {[WK_VALUE_PARAMETER] = "parameter",
                                        [WK_VALUE_BUFFER] = "buffer",
                                        [WK_VALUE_NON_PERSISTENT_BUFFER] = "non-persistent buffer",
                                        [WK_VALUE_CONSTANT] = "constant"};
    PyObject *list = PyList_New(0);
    const wk_value_info *info;
    for (size_t i = 0; list && (info = wk_program_weight(program_of(self), i)); i++)
        append(&list, Py_BuildValue("(ssN)", info->name, ROLES[info->role],
                                    PyBool_FromLong(info->requires_grad)));
    return list;
}

static PyObject *describe_tree(const wk_pytree_node *node) {
    PyObject *list = PyList_New(0);
    for (size_t left = 1; list && left; left += node++->child_count - 1)
        append(&list, Py_BuildValue("(znNLN)", node->type, (Py_ssize_t)node->child_count,
                                    py_from_arg(&node->key), (long long)node->index,
                                    py_from_arg(&node->fixed)));
    return list;
}

static PyObject *describe_trees(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *arguments = describe_tree(wk_program_argument_tree(program_of(self)));
    if (!arguments) return NULL;
    return Py_BuildValue("(NN)", arguments,
                         describe_tree(wk_program_result_tree(program_of(self))));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return py_constant(WK_KIND_DEVICE, wk_program_device(program_of(self)));
}

// Loading

/** _load_program(path, data, model, copies, interprets, uses_bfloat16, operators) */
static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path, *model;
    Py_buffer data;
    int copies, interprets, uses_bfloat16;
    PyObject *operators, *result = NULL;
    if (!PyArg_ParseTuple(args, "yy*zpppO!", &path, &data, &model, &copies, &interprets,
                          &uses_bfloat16, &PyTuple_Type, &operators))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(operators);
    wk_operator *customs = PyMem_Calloc((size_t)count + 1, sizeof *customs);
    bool is_read = customs != NULL;
    if (!is_read) PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_read && i < count; i++) {
        PyObject *callable = NULL;
        is_read =
            PyArg_ParseTuple(PyTuple_GetItem(operators, i), "sO", &customs[i].name, &callable);
        customs[i].function = py_run_custom_operator;
        customs[i].state = callable;
    }
    if (is_read) {
        const wk_arg keywords[] = {WK_OPERATORS(customs),
                                   WK_COPY_IF(copies),
                                   WK_MODEL(model),
                                   wk_arg_bool(WK_KEY_INTERPRET, interprets),
                                   wk_arg_bool(WK_KEY_BFLOAT16_PRODUCTS, uses_bfloat16),
                                   WK_END};
        py_scope scope = py_enter();
        wk_program *program =
            data.len ? (wk_load_program_from_memory)(scope.c, data.buf, (size_t)data.len, keywords)
                     : (wk_load_program)(scope.c, path, keywords);
        result = py_leave(scope, wrap_program(scope.c, program, operators));
    }
    PyMem_Free(customs);
    PyBuffer_Release(&data);
    return result;
}

PyMethodDef py_program_functions[] = {
    {"_load_program", load, METH_VARARGS, "A program from a path, or from bytes if there are any."},
    {0},
};

bool py_init_program(PyObject *module) {
    static PyMethodDef methods[] = {
        {"run", PY_METHOD(py_run_program), METH_FASTCALL, NULL},
        {"profile", PY_METHOD(profile), METH_FASTCALL, NULL},
        {"sample_inputs", sample_inputs, METH_NOARGS, NULL},
        {"clone", clone_on, METH_O, NULL},
        {"save", save, METH_VARARGS, NULL},
        {"calibrate", calibrate, METH_VARARGS, NULL},
        {"save_quantized", save_quantized, METH_VARARGS, NULL},
        {"to_bytes", to_bytes, METH_NOARGS, NULL},
        {"describe_weights", describe_weights, METH_NOARGS, NULL},
        {"describe_trees", describe_trees, METH_NOARGS, NULL},
        {0},
    };
    static PyGetSetDef properties[] = {
        {"weights", get_weights, set_weights, NULL, NULL},
        {"device", get_device, NULL, NULL, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_dealloc, dealloc},
        {Py_tp_traverse, traverse},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    };
    PyType_Spec spec = {"wick._C._Program", sizeof(py_program), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC |
                            Py_TPFLAGS_DISALLOW_INSTANTIATION,
                        slots};
    program_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return program_type && PyModule_AddObjectRef(module, "_Program", (PyObject *)program_type) == 0;
}
