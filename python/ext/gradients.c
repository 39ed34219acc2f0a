/** A Tensor's autograd properties, and the calls that start a backward pass. */
#include "context.h"
#include "module.h"
#include "tensor.h"

static bool check_not_deleted(PyObject *value, const char *name) {
    if (!value) PyErr_Format(PyExc_TypeError, "a tensor's %s cannot be deleted", name);
    return value != NULL;
}

/** py_leave for a setter, which returns 0 or -1. */
static int leave_setter(py_scope scope) {
    PyObject *done = py_leave(scope, Py_NewRef(Py_None));
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *get_requires_grad(PyObject *self, void *Py_UNUSED(none)) {
    return PyBool_FromLong(wk_requires_grad(py_tensor_of(self)));
}

static int set_requires_grad(PyObject *self, PyObject *value, void *Py_UNUSED(none)) {
    if (!check_not_deleted(value, "requires_grad")) return -1;
    if (!PyBool_Check(value)) {
        py_raise_about(PyExc_TypeError, "requires_grad must be a bool, not %U", value);
        return -1;
    }
    py_scope scope = py_enter();
    wk_set_requires_grad(scope.c, py_tensor_of(self), value == Py_True);
    return leave_setter(scope);
}

static PyObject *requires_grad_(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *value = Py_True;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:requires_grad_",
                                     (char *[]){"requires_grad", NULL}, &value))
        return NULL;
    return set_requires_grad(self, value, NULL) ? NULL : Py_NewRef(self);
}

static PyObject *get_is_leaf(PyObject *self, void *Py_UNUSED(none)) {
    return PyBool_FromLong(wk_is_leaf(py_tensor_of(self)));
}

static PyObject *get_retains_grad(PyObject *self, void *Py_UNUSED(none)) {
    return PyBool_FromLong(wk_retains_grad(py_tensor_of(self)));
}

static PyObject *get_grad_fn_name(PyObject *self, void *Py_UNUSED(none)) {
    return Py_BuildValue("z", wk_grad_fn_name(py_tensor_of(self)));
}

static PyObject *get_grad(PyObject *self, void *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    wk_tensor *tensor = py_tensor_of(self), *grad = wk_grad_of(scope.c, tensor);
    PyObject *known = ((py_tensor *)self)->grad;
    if (grad && known && py_tensor_of(known) == grad) return py_leave(scope, Py_NewRef(known));
    const bool is_never_kept = !grad && !wk_is_leaf(tensor) && !wk_retains_grad(tensor);
    PyObject *result = py_leave(scope, grad ? py_wrap(scope.c, grad) : Py_NewRef(Py_None));
    py_remember_grad(self, grad ? Py_XNewRef(result) : NULL);
    if (result && is_never_kept &&
        PyErr_WarnEx(PyExc_UserWarning,
                     "the .grad attribute of a Tensor that is not a leaf is being accessed; it is "
                     "None unless retain_grad() was called before the backward pass",
                     1))
        Py_CLEAR(result);
    return result;
}

static int set_grad(PyObject *self, PyObject *value, void *Py_UNUSED(none)) {
    if (value == Py_None) value = NULL;
    if (value && !py_is_tensor(value)) {
        py_raise_about(PyExc_TypeError, "grad must be a Tensor or None, not %U", value);
        return -1;
    }
    py_scope scope = py_enter();
    wk_set_grad(scope.c, py_tensor_of(self), value ? py_tensor_of(value) : NULL);
    if (leave_setter(scope)) return -1;
    py_remember_grad(self, Py_XNewRef(value));
    return 0;
}

static PyObject *get_data(PyObject *self, void *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, py_wrap(scope.c, wk_detach(scope.c, py_tensor_of(self))));
}

/** Makes `self` wrap another tensor, and leaves the scope. If `self` is some Tensor's gradient,
 * that gradient is replaced too. */
static int rebind(py_scope scope, PyObject *self, wk_tensor *tensor) {
    PyObject *owner = ((py_tensor *)self)->grad_owner;
    if (tensor && owner && wk_grad_of(scope.c, py_tensor_of(owner)) == py_tensor_of(self) &&
        !wk_set_grad(scope.c, py_tensor_of(owner), tensor))
        tensor = NULL;
    PyObject *former = py_leave(scope, py_wrap(scope.c, tensor));
    if (!former) return -1;
    ((py_tensor *)former)->tensor = py_tensor_of(self);
    ((py_tensor *)self)->tensor = tensor;
    py_retire(former);
    return 0;
}

static int set_data(PyObject *self, PyObject *value, void *Py_UNUSED(none)) {
    if (!check_not_deleted(value, "data")) return -1;
    if (!py_is_tensor(value)) {
        py_raise_about(PyExc_TypeError, "data must be a Tensor, not %U", value);
        return -1;
    }
    py_scope scope = py_enter();
    return rebind(scope, self, wk_with_data(scope.c, py_tensor_of(self), py_tensor_of(value)));
}

static PyObject *detach_(PyObject *self, PyObject *Py_UNUSED(none)) {
    if (wk_is_leaf(py_tensor_of(self)))
        return set_requires_grad(self, Py_False, NULL) ? NULL : Py_NewRef(self);
    py_scope scope = py_enter();
    return rebind(scope, self, wk_detach(scope.c, py_tensor_of(self))) ? NULL : Py_NewRef(self);
}

static PyObject *retain_grad(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    wk_retain_grad(scope.c, py_tensor_of(self));
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyObject *set_grad_enabled(PyObject *Py_UNUSED(module), PyObject *mode) {
    if (!PyBool_Check(mode))
        return py_raise_about(PyExc_TypeError, "set_grad_enabled: needs a bool, not %U", mode);
    py_scope scope = py_enter();
    return py_leave(scope, PyBool_FromLong(wk_set_grad_enabled(scope.c, mode == Py_True)));
}

static PyObject *is_grad_enabled(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, PyBool_FromLong(wk_is_grad_enabled(scope.c)));
}

/** With `grads`, which has room for each input, returns a tuple of those. */
static PyObject *run_pass(wk_tensors outputs, wk_tensors inputs, wk_tensor **grads,
                          wk_arg *keywords) {
    py_scope scope = py_enter();
    const bool is_done = grads ? (wk_gradients)(scope.c, outputs.items, outputs.count, inputs.items,
                                                inputs.count, grads, keywords)
                               : (wk_backward_all)(scope.c, outputs.items, outputs.count, keywords);
    return py_leave_after_callbacks(scope, !is_done ? NULL
                                           : grads  ? py_tuple_of((wk_tensors){grads, inputs.count})
                                                    : Py_NewRef(Py_None));
}

/** _backward(outputs, seeds, inputs, retain_graph, create_graph, returns, allow_unused) */
static PyObject *backward(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tuples[3], *result = NULL;
    int retain_graph, create_graph, returns, allow_unused;
    if (!PyArg_ParseTuple(args, "O!O!O!pppp", &PyTuple_Type, &tuples[0], &PyTuple_Type, &tuples[1],
                          &PyTuple_Type, &tuples[2], &retain_graph, &create_graph, &returns,
                          &allow_unused))
        return NULL;
    wk_tensors outputs = {0}, seeds = {0}, inputs = {0};
    if (py_read_tensors(tuples[0], false, &outputs) && py_read_tensors(tuples[1], true, &seeds) &&
        py_read_tensors(tuples[2], false, &inputs)) {
        wk_arg keywords[] = {wk_arg_tensors(WK_KEY_GRAD_OUTPUTS, seeds.items, seeds.count),
                             WK_RETAIN_GRAPH_IF(retain_graph), WK_CREATE_GRAPH_IF(create_graph),
                             returns ? WK_ALLOW_UNUSED_IF(allow_unused)
                             : inputs.count
                                 ? wk_arg_tensors(WK_KEY_INPUTS, inputs.items, inputs.count)
                                 : WK_END,
                             WK_END};
        wk_tensor **grads = returns ? PyMem_Calloc(inputs.count + 1, sizeof(wk_tensor *)) : NULL;
        result = returns && !grads ? PyErr_NoMemory() : run_pass(outputs, inputs, grads, keywords);
        PyMem_Free((void *)grads);
    }
    py_free_tensors(outputs);
    py_free_tensors(seeds);
    py_free_tensors(inputs);
    return result;
}

PyGetSetDef py_gradient_properties[] = {
    {"requires_grad", get_requires_grad, set_requires_grad,
     "Whether operators on it are recorded, for its gradient.", NULL},
    {"grad", get_grad, set_grad, "What backward passes have added up for it, or None.", NULL},
    {"data", get_data, set_data, "The same memory, with no history.", NULL},
    {"is_leaf", get_is_leaf, NULL, "Whether it is the result of no recorded operator.", NULL},
    {"retains_grad", get_retains_grad, NULL, "Whether it keeps its gradient, though no leaf.",
     NULL},
    {"_grad_fn_name", get_grad_fn_name, NULL, NULL, NULL},
    {0},
};

PyMethodDef py_gradient_methods[] = {
    {"requires_grad_", PY_METHOD(requires_grad_), METH_VARARGS | METH_KEYWORDS,
     "Sets requires_grad, and returns the tensor."},
    {"retain_grad", retain_grad, METH_NOARGS, "Makes a tensor that is no leaf keep its gradient."},
    {"detach_", detach_, METH_NOARGS, "Makes the tensor a leaf that requires no gradient."},
    {0},
};

PyMethodDef py_gradient_functions[] = {
    {"_set_grad_enabled", set_grad_enabled, METH_O, "Returns the former setting."},
    {"is_grad_enabled", is_grad_enabled, METH_NOARGS, "Whether this thread records operators."},
    {"_backward", backward, METH_VARARGS, NULL},
    {0},
};
