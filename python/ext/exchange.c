/** Sharing memory with other libraries by DLPack capsules. */
#include "context.h"
#include "module.h"
#include "tensor.h"

// A consumer renames the capsule, to say that the tensor is now its own to delete.
static const char VERSIONED[] = "dltensor_versioned", USED_VERSIONED[] = "used_dltensor_versioned";
static const char UNVERSIONED[] = "dltensor", USED_UNVERSIONED[] = "used_dltensor";

enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_VULKAN = 7 };
enum { NO_WAITING = -1, LEGACY_STREAM = 1 }; // 2, the thread's own, is also CUDA's handle for it

static void delete_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED))
        wk_dlpack_delete(PyCapsule_GetPointer(capsule, VERSIONED));
    if (PyCapsule_IsValid(capsule, UNVERSIONED))
        wk_dlpack_delete_unversioned(PyCapsule_GetPointer(capsule, UNVERSIONED));
}

static PyObject *capsule_of(wk_ctx *c, wk_tensor *tensor, bool versioned, bool is_copy) {
    void *managed =
        versioned ? (void *)wk_to_dlpack(c, tensor) : wk_to_dlpack_unversioned(c, tensor);
    if (!managed) return NULL;
    if (versioned && is_copy) wk_dlpack_mark_copied(managed);
    PyObject *capsule =
        PyCapsule_New(managed, versioned ? VERSIONED : UNVERSIONED, delete_if_unused);
    if (!capsule && versioned) wk_dlpack_delete(managed);
    if (!capsule && !versioned) wk_dlpack_delete_unversioned(managed);
    return capsule;
}

typedef struct {
    int type, id;
} dlpack_place;

static dlpack_place place_of(PyObject *self) {
    wk_device device = wk_device_of(py_tensor_of(self));
    if (device >= WK_VULKAN) return (dlpack_place){DLPACK_VULKAN, device - WK_VULKAN};
    return device >= WK_CUDA ? (dlpack_place){DLPACK_CUDA, device - WK_CUDA}
                             : (dlpack_place){DLPACK_CPU, 0};
}

/** The array API's number for a consumer's stream. Sets *stream to NULL if it need not wait. */
static bool read_stream(PyObject *object, dlpack_place place, void **stream) {
    *stream = NULL;
    if (object == Py_None) return true;
    if (place.type != DLPACK_CUDA) {
        PyErr_SetString(PyExc_BufferError,
                        "only a tensor on a CUDA device is exported with a stream");
        return false;
    }
    long long number = PyLong_AsLongLong(object);
    if (number == -1 && PyErr_Occurred()) return false;
    if (number == 0 || number < NO_WAITING) {
        PyErr_Format(PyExc_BufferError, "%lld is no stream; the legacy default one is 1", number);
        return false;
    }
    if (number > LEGACY_STREAM) *stream = (void *)(uintptr_t)number;
    return true;
}

/** Why the tensor cannot be exported to that place, or NULL. */
static const char *refusal_reason(PyObject *self, dlpack_place wanted, bool moves, bool may_copy) {
    if (wk_requires_grad(py_tensor_of(self)))
        return "the tensor requires grad; export tensor.detach() instead";
    if (moves && wanted.type != DLPACK_CPU)
        return "a tensor is exported on its own device, or as a copy on the CPU";
    return moves && !may_copy ? "an export to the CPU needs a copy, but copy is False" : NULL;
}

static PyObject *dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *number = Py_None, *max_version = Py_None, *device = Py_None, *copy = Py_None;
    const dlpack_place own = place_of(self);
    dlpack_place wanted = own;
    int major = 0, minor;
    void *stream;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO:__dlpack__",
                                     (char *[]){"stream", "max_version", "dl_device", "copy", NULL},
                                     &number, &max_version, &device, &copy) ||
        (max_version != Py_None && !PyArg_Parse(max_version, "(ii)", &major, &minor)) ||
        (device != Py_None && !PyArg_Parse(device, "(ii)", &wanted.type, &wanted.id)) ||
        !read_stream(number, wanted, &stream))
        return NULL;
    const int must_copy = PyObject_IsTrue(copy);
    if (must_copy < 0) return NULL;
    const bool moves = wanted.type != own.type || (wanted.id != own.id && own.type != DLPACK_CPU);
    const char *refusal = refusal_reason(self, wanted, moves, must_copy || copy == Py_None);
    py_scope scope = py_enter();
    if (refusal) wk_raise(scope.c, WK_EEXCHANGE, refusal);
    wk_tensor *tensor = py_tensor_of(self);
    if (moves)
        tensor = wk_to(scope.c, tensor, WK_DEVICE(WK_CPU));
    else if (must_copy)
        tensor = wk_clone(scope.c, tensor);
    if (stream) wk_make_stream_wait(scope.c, tensor, stream);
    return py_leave(scope, capsule_of(scope.c, tensor, major >= 1, moves || must_copy));
}

static PyObject *dlpack_device(PyObject *self, PyObject *Py_UNUSED(none)) {
    dlpack_place place = place_of(self);
    return Py_BuildValue("(ii)", place.type, place.id);
}

static PyObject *holds_copy(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return PyBool_FromLong(PyCapsule_IsValid(capsule, VERSIONED) &&
                           wk_dlpack_is_copied(PyCapsule_GetPointer(capsule, VERSIONED)));
}

static PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!versioned && !PyCapsule_IsValid(capsule, UNVERSIONED)) {
        if (!PyCapsule_CheckExact(capsule))
            return py_raise_about(PyExc_TypeError, "from_dlpack: a %U has no __dlpack__", capsule);
        PyErr_SetString(PyExc_RuntimeError,
                        "from_dlpack: the capsule is not DLPack's, or is used up");
        return NULL;
    }
    void *managed = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : UNVERSIONED);
    py_scope scope = py_enter();
    wk_tensor *tensor =
        versioned ? wk_from_dlpack(scope.c, managed) : wk_from_dlpack_unversioned(scope.c, managed);
    if (tensor) PyCapsule_SetName(capsule, versioned ? USED_VERSIONED : USED_UNVERSIONED);
    return py_leave(scope, py_wrap(scope.c, tensor));
}

PyMethodDef py_exchange_methods[] = {
    {"__dlpack__", PY_METHOD(dlpack), METH_VARARGS | METH_KEYWORDS,
     "A DLPack capsule of the tensor."},
    {"__dlpack_device__", dlpack_device, METH_NOARGS, "DLPack's type and number for the device."},
    {0},
};

PyMethodDef py_exchange_functions[] = {
    {"_from_capsule", from_capsule, METH_O, "Takes the tensor out of a DLPack capsule."},
    {"_holds_copy", holds_copy, METH_O, "Whether a DLPack capsule has the IS_COPIED flag."},
    {0},
};
