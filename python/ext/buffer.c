/** A Tensor's memory through the buffer protocol, for memoryview, NumPy and file objects. */
#include "context.h"
#include "module.h"
#include "tensor.h"

#if __has_include(<execinfo.h>)
#include <dlfcn.h>
#include <execinfo.h>

/** torch.asarray takes any buffer for a row of float32, and tries no other protocol first. It asks
 *  just as a file's `readinto` does, so only the code that is calling tells them apart. */
static bool is_asked_by_pytorch(void) {
    // Two frames outside this module: PyObject_GetBuffer, unless it is a tail call, and its caller.
    enum { MAX_FRAMES = 6, CALLERS = 2 };
    if (!PyDict_GetItemString(PyImport_GetModuleDict(), "torch")) return false;
    void *frames[MAX_FRAMES];
    const int count = backtrace(frames, MAX_FRAMES);
    Dl_info own, found;
    if (!dladdr(py_buffer_slots, &own)) return false;
    for (int i = 0, callers = 0; i < count && callers < CALLERS; i++) {
        if (!dladdr(frames[i], &found)) return false;
        if (strstr(found.dli_fname, "libtorch_python")) return true;
        callers += found.dli_fbase != own.dli_fbase;
    }
    return false;
}
#else
static bool is_asked_by_pytorch(void) { return false; }
#endif

typedef struct {
    struct DLManagedTensorVersioned *pin; // keeps the memory from being moved
    Py_ssize_t shape[WK_MAX_DIMS], strides[WK_MAX_DIMS];
} exported_buffer;

// As the struct module spells them. `long` has 64 bits on every system that wick runs on.
static const char *const formats[] = {
    [WK_BOOL] = "?",    [WK_UINT8] = "B",      [WK_UINT16] = "H",      [WK_UINT32] = "I",
    [WK_UINT64] = "L",  [WK_INT8] = "b",       [WK_INT16] = "h",       [WK_INT32] = "i",
    [WK_INT64] = "l",   [WK_FLOAT16] = "e",    [WK_BFLOAT16] = NULL,   [WK_FLOAT32] = "f",
    [WK_FLOAT64] = "d", [WK_COMPLEX64] = "Zf", [WK_COMPLEX128] = "Zd",
};

static bool asks_for(int flags, int feature) { return (flags & feature) == feature; }

/** Why the consumer cannot have the buffer as it asks for it, or NULL. */
static const char *refusal_reason(const Py_buffer *view, int flags) {
    if (!view->format)
        return "bfloat16 has no buffer format; convert the tensor, or view it as int16";
    if (view->len < 0) return "the tensor's size in bytes overflows";
    if (asks_for(flags, PyBUF_WRITABLE) && view->readonly) return "the tensor is read-only";
    if (!asks_for(flags, PyBUF_ND) && is_asked_by_pytorch())
        return "PyTorch would lose the tensor's dtype and shape; use torch.from_dlpack";
    char order = asks_for(flags, PyBUF_C_CONTIGUOUS) || !asks_for(flags, PyBUF_STRIDES) ? 'C'
                 : asks_for(flags, PyBUF_F_CONTIGUOUS)                                  ? 'F'
                 : asks_for(flags, PyBUF_ANY_CONTIGUOUS)                                ? 'A'
                                                                                        : 0;
    return order && !PyBuffer_IsContiguous(view, order) ? "the tensor is not contiguous" : NULL;
}

static void describe(const wk_tensor *tensor, exported_buffer *exported, Py_buffer *view) {
    Py_ssize_t size = (Py_ssize_t)wk_dtype_size(wk_dtype_of(tensor));
    *view = (Py_buffer){.buf = (void *)wk_data(tensor),
                        .itemsize = size,
                        .readonly = wk_is_read_only(tensor),
                        .ndim = (int)wk_ndim(tensor),
                        .format = (char *)formats[wk_dtype_of(tensor)],
                        .shape = wk_ndim(tensor) ? exported->shape : NULL,
                        .strides = wk_ndim(tensor) ? exported->strides : NULL,
                        .internal = exported};
    if (__builtin_mul_overflow(wk_numel(tensor), size, &view->len)) view->len = -1;
    for (int d = 0; d < view->ndim; d++) {
        exported->shape[d] = wk_sizes(tensor)[d];
        // Only a stride that reaches no element can overflow.
        if (__builtin_mul_overflow(wk_strides(tensor)[d], size, &exported->strides[d]))
            exported->strides[d] = 0;
    }
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    view->obj = NULL;
    exported_buffer *exported = PyMem_Malloc(sizeof *exported);
    if (!exported) {
        PyErr_NoMemory();
        return -1;
    }
    describe(py_tensor_of(self), exported, view);
    const char *refusal = refusal_reason(view, flags);
    py_scope scope = py_enter();
    if (wk_device_of(py_tensor_of(self)) != WK_CPU)
        refusal = "the tensor is on a GPU; copy it with .cpu() first";
    if (wk_requires_grad(py_tensor_of(self)))
        refusal = "the tensor requires grad; share the memory of tensor.detach() instead";
    if (refusal) wk_raise(scope.c, WK_EEXCHANGE, refusal);
    exported->pin = wk_to_dlpack(scope.c, py_tensor_of(self));
    view->obj = py_leave(scope, Py_NewRef(self));
    if (!view->obj) {
        PyMem_Free(exported);
        return -1;
    }

    if (!asks_for(flags, PyBUF_FORMAT)) view->format = NULL;
    if (!asks_for(flags, PyBUF_STRIDES)) view->strides = NULL;
    if (!asks_for(flags, PyBUF_ND)) {
        view->ndim = 1;
        view->shape = NULL;
    }
    return 0;
}

static void release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
    exported_buffer *exported = view->internal;
    wk_dlpack_delete(exported->pin);
    PyMem_Free(exported);
}

PyType_Slot py_buffer_slots[] = {
    {Py_bf_getbuffer, get_buffer}, {Py_bf_releasebuffer, release_buffer}, {0}};
