/** The extension module wick._C, a client of the public C API on Python's stable ABI.
 *
 *  A function that uses the library goes
 *
 *      py_scope scope = py_enter();
 *      wk_tensor *result = wk_sin(scope.c, py_tensor_of(self));
 *      return py_leave(scope, py_wrap(scope.c, result));
 *
 *  and py_leave turns a pending error into an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

// From 3.12 on these take no reference, whatever Py_LIMITED_API says, so a build there would free
// None on 3.11. Return Py_NewRef(Py_None), and so on.
#undef Py_RETURN_NONE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_RICHCOMPARE
#pragma GCC poison Py_RETURN_NONE Py_RETURN_NOTIMPLEMENTED Py_RETURN_TRUE Py_RETURN_FALSE
#pragma GCC poison Py_RETURN_RICHCOMPARE

#define PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

// context.c

typedef struct {
    wk_ctx *c; // this thread's; NULL if there was no memory for it, which every call reports
    size_t mark;
} py_scope;

py_scope py_enter(void);

/** Drops what the scope made, and returns `result`, whose reference it takes. If the library
 *  failed, or a warning is an error, sets the exception and returns NULL instead. `result` may be
 *  NULL if one of those is so, or if an exception is set already. */
PyObject *py_leave(py_scope scope, PyObject *result);

/** Drops a reference once no call on another thread can still be using what the object holds. */
void py_retire(PyObject *object);

// tensor.c

typedef struct py_tensor {
    PyObject_HEAD
    wk_tensor *tensor;
    struct py_tensor *previous, *next; // in the ring of all of them
    PyObject *mirror;                  // see cycles.c; NULL outside a collection
    bool is_tracked;                   // by the collector, once it has a mirror or a `grad`
    PyObject *weak_references;
    PyObject *grad;       // what `.grad` last gave or took, so that it stays one object; or NULL
    PyObject *grad_owner; // the last Tensor to have this as its `grad`, borrowed; or NULL
} py_tensor;

/** Sets the `grad` above. Takes a new reference, or NULL. */
void py_remember_grad(PyObject *self, PyObject *grad);

/** Before a Tensor dies: `a.grad = b; b.grad = a` makes a cycle inside the library too. */
void py_forget_grad(PyObject *self);

void py_track(py_tensor *self);

extern PyTypeObject *py_tensor_type;
extern py_tensor py_all_tensors; // the head of the ring, and no object itself

static inline bool py_is_tensor(PyObject *object) { return Py_TYPE(object) == py_tensor_type; }
static inline wk_tensor *py_tensor_of(PyObject *object) { return ((py_tensor *)object)->tensor; }

/** A new Tensor that claims a result, or with no context retains any tensor. Passes NULL on,
 *  without an exception. */
PyObject *py_wrap(wk_ctx *c, wk_tensor *tensor);

// cycles.c

/** Counts what may have added a reference to a graph, or freed a callback. */
extern size_t py_graph_version;

/** A new reference to a callable, for a graph to hold. NULL on an exception. */
PyObject *py_retain_callback(PyObject *callable);

/** Drops that reference, on any thread. */
void py_release_callback(void *callable);

// constants.c: dtypes, devices, memory formats and layouts

/** The object of a value of kind DTYPE, DEVICE, MEMORY_FORMAT or LAYOUT, as a new reference. */
PyObject *py_constant(wk_kind kind, int32_t value);

/** Whether the object is one of those, and if so its kind and value. */
bool py_as_constant(PyObject *object, wk_arg *arg);

/** A converter for PyArg_Parse's "O&", to a wk_dtype. */
int py_to_dtype(PyObject *object, void *dtype);

// size.c

/** A wick.Size. */
PyObject *py_size(const int64_t *sizes, size_t count);
PyObject *py_int_tuple(const int64_t *items, size_t count);

// devices.c

/** WK_NO_DEVICE, which the library refuses, unless the object is a wick.device. */
wk_device py_device_of(PyObject *object);

// generator.c

/** Every thread's context draws from it. NULL until the module has made it. */
extern wk_generator *py_default_generator;

/** Whether the object is a Generator, and if so its kind and value. */
bool py_as_generator(PyObject *object, wk_arg *arg);

// gradients.c

/** Retains the tensors of a tuple, with NULL for None. The caller frees the list, on failure too.
 */
bool py_read_tensors(PyObject *tuple, bool takes_none, wk_tensors *list);
void py_free_tensors(wk_tensors list);

/** The reverse. */
PyObject *py_tuple_of(wk_tensors list);

// numbers.c

/** 1 if the object is a number, Python's or NumPy's; 0 if not; -1 on an exception. */
int py_as_number(PyObject *object, wk_arg *arg);
PyObject *py_from_number(const wk_arg *number);

// lists.c

/** Tensor.item */
PyObject *py_item(PyObject *self, PyObject *none);
/** The same for int(), float() and complex(), whose failure is a ValueError. */
PyObject *py_item_to_convert(PyObject *self);

// quant.c

/** NULL if the object is no Quantized. */
wk_quantized *py_quantized_of(PyObject *object);
PyObject *py_wrap_quantized(wk_ctx *c, wk_quantized *weight);

// call.c

/** Calls an operator with vectorcall arguments, after `self` unless that is NULL. */
PyObject *py_call(const wk_op *op, PyObject *self, PyObject *const *args, Py_ssize_t count,
                  PyObject *names);

/** The name of an object's type, for a message: a new reference. */
static inline PyObject *py_type_name(PyObject *object) { return PyType_GetName(Py_TYPE(object)); }

/** Raises `type` with a message whose one %U is the name of the object's type. Returns NULL. */
PyObject *py_raise_about(PyObject *type, const char *format, PyObject *object);

// What each file adds to the module or to Tensor. The tables end with an entry of zeros.

typedef struct {
    const char *name;
    uint32_t spelling; // a WK_OP_ flag
} py_op_name;

extern const py_op_name py_op_names[];
extern const wk_op *py_ops[]; // of those names
extern PyMethodDef py_op_functions[], py_op_methods[], py_op_linalg[], py_op_functional[];
extern PyGetSetDef py_op_properties[];

extern PyMethodDef py_setting_functions[], py_promotion_functions[], py_call_functions[];
extern PyMethodDef py_list_functions[], py_list_methods[];
extern PyMethodDef py_exchange_functions[], py_exchange_methods[];
extern PyMethodDef py_file_functions[], py_device_functions[];
extern PyMethodDef py_property_methods[];
extern PyMethodDef py_gradient_functions[], py_gradient_methods[], py_callback_functions[];
extern PyGetSetDef py_properties[], py_gradient_properties[];
extern PyType_Slot py_operator_slots[], py_subscript_slots[], py_buffer_slots[];

bool py_init_context(PyObject *module);
bool py_init_constants(PyObject *module);
bool py_init_size(PyObject *module);
bool py_init_generator(PyObject *module);
bool py_init_call(void);
bool py_init_tensor(PyObject *module);
bool py_init_quant(PyObject *module);
