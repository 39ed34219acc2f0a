/** The Tensor object: a Python wrapper of one wk_tensor. */
#pragma once

#include "common.h"

typedef struct py_tensor {
    PyObject_HEAD
    wk_tensor *tensor;
    struct py_tensor *previous, *next; // in the circular list of all live Tensors
    PyObject *mirror;                  // see cycles.c; NULL outside a collection
    bool is_tracked;                   // by the collector, once it has a mirror or a `grad`
    PyObject *weak_references;
    PyObject *grad;       // what `.grad` last gave or took, so that it stays one object; or NULL
    PyObject *grad_owner; // the last Tensor to have this as its `grad`, borrowed; or NULL
} py_tensor;

/** Sets the `grad` above. Takes a new reference, or NULL. */
void py_remember_grad(PyObject *self, PyObject *grad);

/** Registers a Tensor with Python's collector. Most Tensors hold no object, and never need it. */
void py_track(py_tensor *self);

extern PyTypeObject *py_tensor_type;
extern py_tensor py_all_tensors; // the list's sentinel, which is not a Python object

static inline bool py_is_tensor(PyObject *object) { return Py_TYPE(object) == py_tensor_type; }
static inline wk_tensor *py_tensor_of(PyObject *object) { return ((py_tensor *)object)->tensor; }

/** A new Tensor that claims a result, or with no context retains any tensor. Given NULL, it
 *  returns NULL and sets no exception. */
PyObject *py_wrap(wk_ctx *c, wk_tensor *tensor);

/** Retains the tensors of a tuple, with NULL for None. The caller frees the list, on failure too.
 */
bool py_read_tensors(PyObject *tuple, bool takes_none, wk_tensors *list);
void py_free_tensors(wk_tensors list);

/** A tuple of new Tensors, with None for NULL. */
PyObject *py_tuple_of(wk_tensors list);
