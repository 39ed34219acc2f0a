/** Python functions that a backward pass calls: hooks, and the derivatives of autograd.Function.
 *  The pass runs on the thread that started it, which holds the GIL whenever it is between kernels.
 */
#include "context.h"
#include "cycles.h"
#include "module.h"
#include "tensor.h"

/** Gives the context a reference to each tensor, so that they outlive their Python objects. */
static void hand_over(wk_ctx *c, wk_tensors tensors) {
    py_graph_version++;
    wk_unwind(c, wk_mark(c), (void *const *)tensors.items, tensors.count);
}

static wk_tensor *run_hook(wk_ctx *c, void *callable, wk_tensor *grad) {
    PyObject *given = py_wrap(NULL, grad);
    PyObject *result = given ? PyObject_CallFunctionObjArgs(callable, given, NULL) : NULL;
    if (result && result != Py_None && !py_is_tensor(result))
        py_raise_about(PyExc_TypeError, "a hook must return a Tensor or None, not %U", result);
    wk_tensor *replacement = result && py_is_tensor(result) ? py_tensor_of(result) : NULL;
    hand_over(c, (wk_tensors){&replacement, 1});
    if (!wk_status(c) && PyErr_Occurred()) py_stop_for_exception(c);
    Py_XDECREF(given);
    Py_XDECREF(result);
    return wk_status(c) ? NULL : replacement;
}

static PyObject *add_hook(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor, *callable;
    if (!PyArg_ParseTuple(args, "O!O", py_tensor_type, &tensor, &callable) ||
        !py_retain_callback(callable))
        return NULL;
    py_scope scope = py_enter();
    if (!wk_add_grad_hook(scope.c, py_tensor_of(tensor), run_hook, py_release_callback, callable))
        py_release_callback(callable);
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyObject *remove_hook(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor, *callable;
    if (!PyArg_ParseTuple(args, "O!O", py_tensor_type, &tensor, &callable)) return NULL;
    py_scope scope = py_enter();
    wk_remove_grad_hook(scope.c, py_tensor_of(tensor), run_hook, callable);
    return py_leave(scope, Py_NewRef(Py_None));
}

/** The callable takes the saved tensors and the gradients, and returns a tuple of the right length:
 *  wick.autograd sees to that. */
static void run_derivative(wk_ctx *c, void *callable, const wk_function_call *call) {
    PyObject *saved = py_tuple_of(call->saved), *grads = saved ? py_tuple_of(call->grads) : NULL;
    PyObject *result = grads ? PyObject_CallFunctionObjArgs(callable, saved, grads, NULL) : NULL;
    wk_tensors found = {0};
    if (result && PyTuple_Size(result) >= 0 && py_read_tensors(result, true, &found)) {
        hand_over(c, found);
        for (size_t i = 0; i < found.count && i < call->input_count; i++)
            call->input_grads[i] = found.items[i];
    } else {
        py_stop_for_exception(c);
    }
    py_free_tensors(found);
    Py_XDECREF(saved);
    Py_XDECREF(grads);
    Py_XDECREF(result);
}

/** _record(name, derivative, inputs, results, saved, changed) */
static PyObject *record(PyObject *Py_UNUSED(module), PyObject *args) {
    wk_function f = {.derivative = run_derivative, .deleter = py_release_callback};
    PyObject *callable, *tuples[4], *result = NULL;
    if (!PyArg_ParseTuple(args, "sOO!O!O!O!", &f.name, &callable, &PyTuple_Type, &tuples[0],
                          &PyTuple_Type, &tuples[1], &PyTuple_Type, &tuples[2], &PyTuple_Type,
                          &tuples[3]))
        return NULL;
    wk_tensors *lists[] = {&f.inputs, &f.results, &f.saved, &f.changed};
    bool is_read = true;
    for (int i = 0; i < 4 && is_read; i++) is_read = py_read_tensors(tuples[i], false, lists[i]);
    f.state = is_read ? py_retain_callback(callable) : NULL;
    if (f.state) {
        py_scope scope = py_enter();
        const wk_list *results = wk_record(scope.c, &f);
        result = py_leave(scope, results ? py_tuple_of((wk_tensors){WK_ITEMS(results)}) : NULL);
        if (!results) py_release_callback(callable);
    }
    for (int i = 0; i < 4; i++) py_free_tensors(*lists[i]);
    return result;
}

PyMethodDef py_callback_functions[] = {
    {"_add_hook", add_hook, METH_VARARGS, NULL},
    {"_remove_hook", remove_hook, METH_VARARGS, NULL},
    {"_record", record, METH_VARARGS, NULL},
    {0},
};
