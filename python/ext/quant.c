/** The Quantized type. The functions of wick/quant.py call the rows of ops/quant.toml. */
#include "quant.h"

#include "constants.h"
#include "context.h"
#include "size.h"
#include "tensor.h"

typedef struct {
    PyObject_HEAD
    wk_quantized *weight;
} py_quantized;

static PyTypeObject *quantized_type;

wk_quantized *py_quantized_of(PyObject *object) {
    return Py_TYPE(object) == quantized_type ? ((py_quantized *)object)->weight : NULL;
}

PyObject *py_wrap_quantized(wk_ctx *c, wk_quantized *weight) {
    py_quantized *self = weight ? PyObject_New(py_quantized, quantized_type) : NULL;
    if (self) self->weight = wk_claim(c, weight);
    return (PyObject *)self;
}

static void dealloc(PyObject *self) {
    wk_release(py_quantized_of(self));
    PyObject_Free(self);
    Py_DECREF((PyObject *)quantized_type);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    const wk_quantized *weight = py_quantized_of(self);
    return py_size(WK_LIST(wk_quantized_rows(weight), wk_quantized_columns(weight)));
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return py_constant(WK_KIND_DTYPE, wk_quantized_dtype(py_quantized_of(self)));
}

static PyObject *get_count(PyObject *self, void *getter) {
    return PyLong_FromLongLong(((int64_t(*)(const wk_quantized *))getter)(py_quantized_of(self)));
}

static PyObject *get_flag(PyObject *self, void *getter) {
    return PyBool_FromLong(((bool (*)(const wk_quantized *))getter)(py_quantized_of(self)));
}

static PyObject *represent(PyObject *self) {
    const wk_quantized *weight = py_quantized_of(self);
    return PyUnicode_FromFormat(
        "Quantized(shape=(%lld, %lld), bits=%d, group_size=%lld, dtype=wick.%s%s%s)",
        (long long)wk_quantized_rows(weight), (long long)wk_quantized_columns(weight),
        (int)wk_quantized_bits(weight), (long long)wk_quantized_group_size(weight),
        wk_dtype_name(wk_quantized_dtype(weight)),
        wk_quantized_is_transposed(weight) ? ", transposed=True" : "",
        wk_quantized_is_rotated(weight) ? ", rotated=True" : "");
}

static PyObject *dequantize(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, py_wrap(scope.c, wk_dequantize(scope.c, py_quantized_of(self))));
}

static PyObject *parts(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    wk_tensor *scales, *zeros,
        *codes = wk_quantized_parts(scope.c, py_quantized_of(self), &scales, &zeros);
    if (!codes) return py_leave(scope, NULL);
    return py_leave(scope, Py_BuildValue("(NNN)", py_wrap(scope.c, codes), py_wrap(scope.c, scales),
                                         zeros ? py_wrap(scope.c, zeros) : Py_NewRef(Py_None)));
}

static PyObject *reduce(PyObject *self, PyObject *protocol) {
    py_scope scope = py_enter();
    PyObject *image =
        py_leave(scope, py_wrap(scope.c, wk_quantized_image(scope.c, py_quantized_of(self))));
    PyObject *module = image ? PyImport_ImportModule("wick.quant") : NULL;
    PyObject *answer =
        module ? PyObject_CallMethod(module, "_reduce", "OO", image, protocol) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(image);
    return answer;
}

static PyMethodDef methods[] = {
    {"dequantize", dequantize, METH_NOARGS, "The matrix that it stands for."},
    {"parts", parts, METH_NOARGS,
     "Its codes, scales, and zeros or None, as from_parts takes them."},
    {"__reduce_ex__", reduce, METH_O, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, NULL, NULL},
    {"dtype", get_dtype, NULL, "That of the matrix that it was made from.", NULL},
    {"bits", get_count, NULL, NULL, wk_quantized_bits},
    {"group_size", get_count, NULL, NULL, wk_quantized_group_size},
    {"transposed", get_flag, NULL,
     "Whether it is the transpose of the tensor that it was made from.",
     wk_quantized_is_transposed},
    {"rotated", get_flag, NULL, "Whether its codes meet scaled and rotated inputs.",
     wk_quantized_is_rotated},
    {"nbytes", get_count, NULL, "What its parts take in a file.", wk_quantized_bytes},
    {0},
};

bool py_init_quant(PyObject *module) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "A matrix of a few bits to an element, from quantize or from a file."},
        {Py_tp_dealloc, dealloc},
        {Py_tp_repr, represent},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    };
    PyType_Spec spec = {
        "wick.quant.Quantized", sizeof(py_quantized), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    quantized_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return quantized_type &&
           PyModule_AddObjectRef(module, "_Quantized", (PyObject *)quantized_type) == 0;
}
