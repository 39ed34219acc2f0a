/** Making and freeing Tensor objects. */
#include "tensor.h"

#include "context.h"
#include "module.h"

PyTypeObject *py_tensor_type;

py_tensor py_all_tensors = {.previous = &py_all_tensors, .next = &py_all_tensors};

// Dead objects are kept for reuse, since the collector's allocator is slow beside a small call.
enum { MAX_SPARES = 64 }; // more than the temporaries of an ordinary expression
static py_tensor *spares[MAX_SPARES];
static size_t spare_count;

PyObject *py_wrap(wk_ctx *c, wk_tensor *tensor) {
    if (!tensor) return NULL;
    py_tensor *self =
        spare_count ? (py_tensor *)PyObject_Init((PyObject *)spares[--spare_count], py_tensor_type)
                    : PyObject_GC_New(py_tensor, py_tensor_type);
    if (!self) return NULL;
    self->tensor = wk_claim(c, tensor);
    self->weak_references = self->grad = self->grad_owner = self->mirror = NULL;
    self->is_tracked = false;
    self->previous = &py_all_tensors;
    self->next = py_all_tensors.next;
    py_all_tensors.next = self->next->previous = self;
    return (PyObject *)self;
}

void py_track(py_tensor *self) {
    if (!self->is_tracked) PyObject_GC_Track(self);
    self->is_tracked = true;
}

/** Frees a chain of gradients, `a.grad.grad` and so on, in a loop: recursion could overflow the
 *  stack. Holding the next link keeps each deallocation from going on to it. */
static void release_grad(PyObject *grad) {
    while (grad) {
        PyObject *next = Py_REFCNT(grad) == 1 ? Py_XNewRef(((py_tensor *)grad)->grad) : NULL;
        Py_DECREF(grad);
        grad = next;
    }
}

void py_remember_grad(PyObject *self, PyObject *grad) {
    PyObject *former = ((py_tensor *)self)->grad;
    if (former && ((py_tensor *)former)->grad_owner == self)
        ((py_tensor *)former)->grad_owner = NULL;
    if (grad) {
        ((py_tensor *)grad)->grad_owner = self;
        py_track((py_tensor *)self);
    }
    ((py_tensor *)self)->grad = grad;
    release_grad(former);
}

/** Called before a Tensor dies: `a.grad = b; b.grad = a` makes a cycle inside the library too. */
static void forget_grad(PyObject *self) {
    wk_tensor *tensor = py_tensor_of(self);
    if (wk_reference_count(tensor) > 1) {
        // In a cycle, the gradient or a base of it has a gradient too.
        py_scope scope = py_enter();
        wk_tensor *link = wk_grad_of(scope.c, tensor);
        while (link && !wk_grad_of(scope.c, link)) link = wk_base(link);
        if (link) wk_set_grad(scope.c, tensor, NULL);
        wk_unwind(scope.c, scope.mark, WK_KEEP_NONE); // py_leave could raise a caller's error
    }
    py_remember_grad(self, NULL);
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((py_tensor *)self)->grad);
    Py_VISIT(((py_tensor *)self)->mirror);
    return 0;
}

static int clear(PyObject *self) {
    Py_CLEAR(((py_tensor *)self)->mirror);
    if (((py_tensor *)self)->grad) forget_grad(self);
    return 0;
}

static void dealloc(PyObject *object) {
    py_tensor *self = (py_tensor *)object;
    self->previous->next = self->next;
    self->next->previous = self->previous;
    if (self->is_tracked) PyObject_GC_UnTrack(self);
    if (self->weak_references) PyObject_ClearWeakRefs(object);
    if (self->is_tracked) clear(object);
    wk_release(self->tensor);
    if (spare_count < MAX_SPARES)
        spares[spare_count++] = self;
    else
        PyObject_GC_Del(self);
    Py_DECREF((PyObject *)py_tensor_type);
}

PyType_Slot py_lifetime_slots[] = {
    {Py_tp_dealloc, dealloc}, {Py_tp_traverse, traverse}, {Py_tp_clear, clear}, {0}};

bool py_read_tensors(PyObject *tuple, bool takes_none, wk_tensors *list) {
    const size_t count = (size_t)PyTuple_Size(tuple);
    wk_tensor **items = PyMem_Calloc(count + 1, sizeof(wk_tensor *));
    *list = (wk_tensors){items, items ? count : 0};
    if (!items) return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (py_is_tensor(item))
            items[i] = wk_retain(py_tensor_of(item));
        else if (!takes_none || item != Py_None)
            return py_raise_about(PyExc_TypeError, "a Tensor is needed, not %U", item);
    }
    return true;
}

void py_free_tensors(wk_tensors list) {
    for (size_t i = 0; i < list.count; i++) wk_release(list.items[i]);
    PyMem_Free((void *)list.items);
}

PyObject *py_tuple_of(wk_tensors list) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)list.count);
    for (size_t i = 0; tuple && i < list.count; i++) {
        PyObject *item = list.items[i] ? py_wrap(NULL, list.items[i]) : Py_NewRef(Py_None);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}
