/** The part of wick.capture that runs a function of positional tensors; see wick/_capture.py. */
#include "context.h"
#include "module.h"
#include "tensor.h"

static const char CAPSULE_NAME[] = "wick.capture";

typedef struct {
    wk_captured *captured;
    /** How the tensors of a replay are put together: None for one alone, Ellipsis for a tuple of
     *  them, or else what `take_apart` gave. NULL until a call has been recorded. */
    PyObject *form;
} capture;

typedef struct {
    capture *own;
    PyObject *function, *args, *take_apart, *put_together;
    PyObject *result; // the function's, if it is to be returned as it is
} captured_call;

static _Thread_local captured_call *current_call; // a handle's state is shared by all its calls

static Py_ssize_t references_to_items(PyObject *tuple) {
    Py_ssize_t total = 0;
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++)
        total += Py_REFCNT(PyTuple_GetItem(tuple, i));
    return total;
}

/** The tensors of a result, which is dropped, if it has the same form as earlier ones. */
static PyObject *take_result_apart(captured_call *call) {
    PyObject *pair = PyObject_CallFunctionObjArgs(call->take_apart, call->result, NULL);
    PyObject *form, *tensors = NULL;
    if (pair && pair != Py_None && PyArg_ParseTuple(pair, "OO!", &form, &PyTuple_Type, &tensors)) {
        if (!call->own->form) call->own->form = Py_NewRef(form);
        const bool is_same = PyObject_RichCompareBool(form, call->own->form, Py_EQ) > 0;
        tensors = is_same ? Py_NewRef(tensors) : NULL;
    }
    Py_XDECREF(pair);
    if (tensors) Py_CLEAR(call->result);
    return tensors;
}

static PyObject *put_together(const captured_call *call, PyObject *tensors) {
    PyObject *form = call->own->form;
    if (form == Py_Ellipsis) return Py_NewRef(tensors);
    return PyObject_CallFunctionObjArgs(call->put_together, form, tensors, NULL);
}

/** Moves the result's tensors to a list, so that the library can tell whether anything else holds
 *  them. A result that Python code still holds is left as it is, and gives NULL. */
static wk_list *hand_over_result(wk_ctx *c, captured_call *call) {
    PyObject *tensors = Py_REFCNT(call->result) == 1 ? take_result_apart(call) : NULL;
    if (!tensors) return NULL;
    wk_list *list = NULL;
    wk_tensors items = {0};
    if (references_to_items(tensors) > PyTuple_Size(tensors))
        call->result = put_together(call, tensors);
    else if (py_read_tensors(tensors, false, &items))
        list = wk_list_of(c, items.items, items.count);
    py_free_tensors(items);
    Py_DECREF(tensors);
    return list;
}

static wk_list *call_function(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count) {
    (void)state, (void)inputs, (void)count;
    captured_call *call = current_call;
    const bool is_recorded = wk_is_capturing(c);
    const Py_ssize_t references = is_recorded ? references_to_items(call->args) : 0;
    call->result = PyObject_Call(call->function, call->args, NULL);
    wk_list *results = call->result && is_recorded ? hand_over_result(c, call) : NULL;
    if (PyErr_Occurred()) {
        py_stop_for_exception(c);
    } else if (is_recorded && (!results || references_to_items(call->args) > references)) {
        wk_prevent_replay(c); // in the second case it has stored an argument
    }
    return results ? results : wk_list_of(c, NULL, 0);
}

static PyObject *wrap_results(const captured_call *call, const wk_list *results) {
    if (call->own->form == Py_None) return py_wrap(NULL, wk_list_items(results)[0]);
    PyObject *tensors = py_tuple_of((wk_tensors){WK_ITEMS(results)});
    PyObject *whole = tensors ? put_together(call, tensors) : NULL;
    Py_XDECREF(tensors);
    return whole;
}

static bool are_tensors(PyObject *tuple) {
    Py_ssize_t left = PyTuple_Size(tuple);
    while (left > 0 && py_is_tensor(PyTuple_GetItem(tuple, left - 1))) left--;
    return left == 0;
}

static PyObject *run(py_scope scope, captured_call *call) {
    enum { FEW = 16 };
    const size_t count = (size_t)PyTuple_Size(call->args);
    wk_tensor *few[FEW], **inputs = count <= FEW ? few : PyMem_Calloc(count, sizeof(wk_tensor *));
    if (!inputs) return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        inputs[i] = py_tensor_of(PyTuple_GetItem(call->args, (Py_ssize_t)i));
    captured_call *outer = current_call;
    current_call = call;
    const wk_list *results = wk_run_captured(scope.c, call->own->captured, inputs, count);
    current_call = outer;
    if (inputs != few) PyMem_Free(inputs);
    return call->result || !results ? call->result : wrap_results(call, results);
}

/** _run_captured(handle, function, tensors, take_apart, put_together) */
static PyObject *run_captured(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
    if (count != 5 || !PyTuple_Check(args[2]) || !are_tensors(args[2]))
        return PyErr_Format(PyExc_TypeError,
                            "_run_captured takes a tuple of Tensors third of five");
    capture *own = PyCapsule_GetPointer(args[0], CAPSULE_NAME);
    if (!own) return NULL;
    captured_call call = {own, args[1], args[2], args[3], args[4], NULL};
    py_scope scope = py_enter();
    // Within another captured function, this one's operators become a part of that.
    PyObject *result = wk_is_capturing(scope.c) ? PyObject_Call(call.function, call.args, NULL)
                                                : run(scope, &call);
    return py_leave_after_callbacks(scope, result);
}

static PyObject *all_are_tensors(PyObject *Py_UNUSED(module), PyObject *tuple) {
    return PyBool_FromLong(PyTuple_Check(tuple) && are_tensors(tuple));
}

static void free_capture(capture *own) {
    wk_release(own->captured);
    Py_XDECREF(own->form);
    PyMem_Free(own);
}

static void destroy_capsule(PyObject *capsule) {
    free_capture(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static PyObject *new_capture(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    capture *own = PyMem_Calloc(1, sizeof *own);
    if (!own) return PyErr_NoMemory();
    py_scope scope = py_enter();
    own->captured = wk_claim(scope.c, wk_capture(scope.c, call_function, NULL));
    PyObject *capsule = PyCapsule_New(own, CAPSULE_NAME, destroy_capsule);
    if (!capsule) free_capture(own);
    return py_leave(scope, capsule);
}

PyMethodDef py_capture_functions[] = {
    {"_new_capture", new_capture, METH_NOARGS, NULL},
    {"_run_captured", PY_METHOD(run_captured), METH_FASTCALL, NULL},
    {"_are_tensors", all_are_tensors, METH_O, NULL},
    {0},
};
