/** The one binder behind every operator. It only tags Python's values by their own types; the
 *  library matches them to a signature. */
#include "call.h"

#include "constants.h"
#include "context.h"
#include "generator.h"
#include "module.h"
#include "numbers.h"
#include "quant.h"
#include "tensor.h"

enum { STACK_WORDS = 96 }; // holds the arguments and short lists of nearly every call

/** Memory that must last for one call: small arrays on the stack, and a list that keeps other
 *  objects alive. */
typedef struct {
    const wk_op *op;
    PyObject *held;
    size_t words_used;
    int64_t stack[STACK_WORDS];
} call;

static PyObject *keys_by_name, *result_types_by_name;

bool py_init_call(void) {
    keys_by_name = PyDict_New();
    result_types_by_name = PyDict_New();
    return keys_by_name && result_types_by_name;
}

static bool refuse(const call *state, const char *what, PyObject *object) {
    PyObject *name = py_type_name(object);
    if (name)
        PyErr_Format(PyExc_TypeError, "%s: %s cannot be a %U", wk_op_name(state->op), what, name);
    Py_XDECREF(name);
    return false;
}

/** Takes a new reference, and gives it back borrowed until the call ends. Passes NULL on. */
static PyObject *hold(call *state, PyObject *object) {
    if (!object) return NULL;
    if (!state->held) state->held = PyList_New(0);
    bool is_held = state->held && PyList_Append(state->held, object) == 0;
    Py_DECREF(object);
    return is_held ? object : NULL;
}

static void *reserve(call *state, size_t bytes) {
    size_t words = (bytes + sizeof(int64_t) - 1) / sizeof(int64_t);
    if (words <= STACK_WORDS - state->words_used) {
        state->words_used += words;
        return state->stack + state->words_used - words;
    }
    PyObject *block = hold(state, PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes));
    return block ? PyByteArray_AsString(block) : NULL;
}

static bool tag_tensors(call *state, PyObject *tuple, size_t count, wk_arg *arg) {
    wk_tensor **items = reserve(state, count * sizeof(wk_tensor *));
    for (size_t i = 0; items && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (!py_is_tensor(item)) return refuse(state, "an item in a list of tensors", item);
        items[i] = py_tensor_of(item);
    }
    *arg = wk_arg_tensors(arg->key, items, count);
    return items != NULL;
}

static bool tag_floats(call *state, PyObject *tuple, size_t count, wk_arg *arg) {
    double *items = reserve(state, count * sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (!PyNumber_Check(item)) return refuse(state, "an item in a list of numbers", item);
        items[i] = PyFloat_AsDouble(item);
        if (items[i] == -1 && PyErr_Occurred()) return false;
    }
    *arg = wk_arg_floats(arg->key, items, count);
    return items != NULL;
}

static bool tag_numbers(call *state, PyObject *tuple, size_t count, wk_arg *arg) {
    int64_t *items = reserve(state, count * sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (!PyLong_CheckExact(item) && !PyIndex_Check(item))
            return tag_floats(state, tuple, count, arg);
        items[i] = PyLong_AsLongLong(item);
        if (items[i] == -1 && PyErr_Occurred()) return false;
    }
    *arg = wk_arg_ints(arg->key, items, count);
    return items != NULL;
}

/** A 0-d tensor may also be the first of several sizes. */
static bool is_of_tensors(PyObject *tuple, size_t count) {
    PyObject *first = PyTuple_GetItem(tuple, 0);
    if (!py_is_tensor(first)) return false;
    for (size_t i = 1; i < count && !wk_ndim(py_tensor_of(first)); i++)
        if (!py_is_tensor(PyTuple_GetItem(tuple, (Py_ssize_t)i))) return false;
    return true;
}

static bool tag_sequence(call *state, PyObject *sequence, wk_arg *arg) {
    // A list is copied, since another thread may change it while this one does long work.
    PyObject *tuple = PyTuple_Check(sequence) ? sequence : hold(state, PySequence_Tuple(sequence));
    if (!tuple) return false;
    size_t count = (size_t)PyTuple_Size(tuple);
    return count && is_of_tensors(tuple, count) ? tag_tensors(state, tuple, count, arg)
                                                : tag_numbers(state, tuple, count, arg);
}

static bool tag_text(const call *state, PyObject *string, wk_arg *arg) {
    Py_ssize_t length;
    *arg = wk_arg_text(arg->key, PyUnicode_AsUTF8AndSize(string, &length));
    if (!arg->as.text) return false;
    if (strlen(arg->as.text) == (size_t)length) return true;
    PyErr_Format(PyExc_ValueError, "%s: a string cannot hold a NUL", wk_op_name(state->op));
    return false;
}

static bool tag_other(call *state, PyObject *object, wk_arg *arg) {
    arg->kind = WK_KIND_NONE;
    if (object == Py_None || py_as_constant(object, arg)) return true;
    if (!PyLong_CheckExact(object) && !PyFloat_CheckExact(object)) {
        if (PyTuple_Check(object) || PyList_Check(object)) return tag_sequence(state, object, arg);
        if (PyUnicode_Check(object)) return tag_text(state, object, arg);
        if (py_as_generator(object, arg)) return true;
        if (py_quantized_of(object)) {
            *arg = wk_arg_quantized(arg->key, py_quantized_of(object));
            return true;
        }
    }
    int is_number = py_as_number(object, arg);
    return is_number ? is_number > 0 : refuse(state, "an argument", object);
}

static inline bool tag(call *state, wk_key key, PyObject *object, wk_arg *arg) {
    arg->key = key;
    if (!py_is_tensor(object)) return tag_other(state, object, arg);
    arg->kind = WK_KIND_TENSOR;
    arg->as.tensor = py_tensor_of(object);
    return true;
}

/** WK_KEY_END on an exception. */
static wk_key key_of(const call *state, PyObject *name) {
    PyObject *known = PyDict_GetItem(keys_by_name, name);
    if (known) return (wk_key)PyLong_AsLong(known);

    wk_arg text = WK_END;
    if (!tag_text(state, name, &text)) return WK_KEY_END;
    wk_key key = wk_key_find(text.as.text);
    if (!key) {
        PyErr_Format(PyExc_TypeError, "%s: unexpected keyword %R; the signature is %s",
                     wk_op_name(state->op), name, wk_op_signature(state->op));
        return WK_KEY_END;
    }
    PyObject *number = PyLong_FromLong(key);
    if (!number || PyDict_SetItem(keys_by_name, name, number) < 0) key = WK_KEY_END;
    Py_XDECREF(number);
    return key;
}

/** The arguments as Python holds them. */
typedef struct {
    PyObject *self, *const *args;
    Py_ssize_t count; // with the keywords' values
} given;

static bool holds(PyObject *object, const wk_tensor *tensor) {
    return py_is_tensor(object) && py_tensor_of(object) == tensor;
}

/** A result that is one of the arguments comes back as the same object. */
static PyObject *wrap_tensor(wk_ctx *c, wk_tensor *tensor, given in) {
    if (in.self && holds(in.self, tensor)) return Py_NewRef(in.self);
    for (Py_ssize_t i = 0; i < in.count; i++)
        if (holds(in.args[i], tensor)) return Py_NewRef(in.args[i]);
    return py_wrap(c, tensor);
}

/** The same, for tensors that were passed in a tuple or a list. */
static PyObject *wrap_one_of_several(wk_ctx *c, wk_tensor *tensor, given in) {
    for (Py_ssize_t i = 0; i < in.count; i++) {
        PyObject *outs = in.args[i];
        bool is_list = PyList_Check(outs);
        for (Py_ssize_t j = 0; (is_list || PyTuple_Check(outs)) && j < Py_SIZE(outs); j++) {
            PyObject *item = is_list ? PyList_GetItem(outs, j) : PyTuple_GetItem(outs, j);
            if (holds(item, tensor)) return Py_NewRef(item);
        }
    }
    return wrap_tensor(c, tensor, in);
}

static PyObject *wrap_list(wk_ctx *c, const wk_list *list, given in) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)wk_list_count(list));
    for (size_t i = 0; tuple && i < wk_list_count(list); i++) {
        wk_tensor *tensor = wk_list_items(list)[i];
        const bool is_new = wk_reference_count(tensor) == 1;
        PyObject *item = is_new ? py_wrap(c, tensor) : wrap_one_of_several(c, tensor, in);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static bool is_only_in_linalg(const wk_op *op) {
    return (wk_op_flags(op) & (WK_OP_LINALG | WK_OP_FUNCTION)) == WK_OP_LINALG;
}

/** The named tuple of an operator's results, made when it is first needed, or None. Borrowed. */
static PyObject *result_type(const wk_op *op) {
    while (op && !wk_op_result_name(op, 0)) op = wk_op_overload(op);
    if (!op) return Py_None;
    char name[96] = "wick.return_types.linalg_", *key = name + strlen("wick.return_types.");
    strcpy(is_only_in_linalg(op) ? key + strlen(key) : key, wk_op_name(op));
    PyObject *type = PyDict_GetItemString(result_types_by_name, key);
    if (type) return type;

    PyStructSequence_Field fields[WK_MAX_RESULTS + 1] = {{0}};
    int count = 0;
    while ((fields[count].name = wk_op_result_name(op, (size_t)count))) count++;
    type =
        (PyObject *)PyStructSequence_NewType(&(PyStructSequence_Desc){name, NULL, fields, count});
    bool is_kept = type && PyDict_SetItemString(result_types_by_name, key, type) == 0;
    Py_XDECREF(type);
    return is_kept ? type : NULL;
}

static PyObject *wrap_results(wk_ctx *c, const wk_op *op, const wk_arg *results, size_t count,
                              given in) {
    if (count == 0) return NULL;
    if (results[0].kind == WK_KIND_LIST) return wrap_list(c, results[0].as.list, in);
    if (results[0].kind == WK_KIND_BOOL) return py_from_number(&results[0]);
    if (results[0].kind == WK_KIND_QUANTIZED) return py_wrap_quantized(c, wk_quantized_in(results));
    if (count == 1) return wrap_tensor(c, results[0].as.tensor, in);

    PyObject *type = result_type(op);
    PyObject *tuple = type ? PyStructSequence_New((PyTypeObject *)type) : NULL;
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = wrap_one_of_several(c, results[i].as.tensor, in);
        PyStructSequence_SetItem(tuple, (Py_ssize_t)i, item);
        if (!item) Py_CLEAR(tuple);
    }
    return tuple;
}

static wk_arg *tag_all(call *state, given in, Py_ssize_t positional, PyObject *names) {
    wk_arg *tagged = reserve(state, (size_t)(in.count + 2) * sizeof *tagged), *next = tagged;
    if (!tagged || (in.self && !tag(state, WK_KEY_POSITIONAL, in.self, next++))) return NULL;
    for (Py_ssize_t i = 0; i < in.count; i++) {
        wk_key key = i < positional ? WK_KEY_POSITIONAL
                                    : key_of(state, PyTuple_GetItem(names, i - positional));
        if (!key || !tag(state, key, in.args[i], next++)) return NULL;
    }
    next->key = WK_KEY_END;
    return tagged;
}

PyObject *py_call(const wk_op *op, PyObject *self, PyObject *const *args, Py_ssize_t count,
                  PyObject *names) {
    call state; // not zeroed, since its stack is large
    state.op = op;
    state.held = NULL;
    state.words_used = 0;
    given in = {self, args, count + (names ? PyTuple_Size(names) : 0)};

    PyObject *result = NULL;
    const wk_arg *tagged = tag_all(&state, in, count, names);
    if (tagged) {
        py_scope scope = py_enter();
        wk_arg results[WK_MAX_RESULTS];
        size_t result_count = wk_call(scope.c, op, tagged, results);
        result = py_leave(scope, wrap_results(scope.c, op, results, result_count, in));
    }
    Py_XDECREF(state.held);
    return result;
}

static PyObject *find_result_type(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name)) return NULL;
    const size_t prefix = strncmp(name, "linalg_", strlen("linalg_")) ? 0 : strlen("linalg_");
    const wk_op *op = wk_op_find(name + prefix);
    while (op && prefix && !is_only_in_linalg(op)) op = wk_op_overload(op);
    return Py_XNewRef(result_type(op));
}

static PyObject *parameters_of(const wk_op *op) {
    size_t count = 0;
    while (wk_op_parameter_name(op, count)) count++;
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = Py_BuildValue("(ssI)", wk_op_parameter_name(op, i),
                                       wk_op_parameter_type(op, i), wk_op_parameter_flags(op, i));
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

/** For each signature of the operator table: (name, flags, ((name, type, flags), ...)). */
static PyObject *list_operators(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    PyObject *list = PyList_New(0);
    const wk_op *op;
    for (size_t i = 0; list && (op = wk_op_at(i)); i++) {
        PyObject *item = Py_BuildValue("(sIN)", wk_op_name(op), wk_op_flags(op), parameters_of(op));
        if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

PyMethodDef py_call_functions[] = {
    {"_result_type", find_result_type, METH_VARARGS, NULL},
    {"_operators", list_operators, METH_NOARGS, NULL},
    {0},
};
