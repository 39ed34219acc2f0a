/** Questions about dtypes. */
#include "constants.h"
#include "context.h"
#include "module.h"
#include "numbers.h"
#include "tensor.h"

/** A tensor, or a number of the same kind: its value does not matter to promotion. */
static wk_tensor *as_operand(wk_ctx *c, PyObject *object) {
    if (py_is_tensor(object)) return py_tensor_of(object);
    wk_arg number;
    int is_number = py_as_number(object, &number);
    if (!is_number)
        py_raise_about(PyExc_TypeError, "result_type: a %U is no tensor or number", object);
    if (is_number <= 0) return NULL;
    switch (number.kind) {
    case WK_KIND_BOOL: return wk_bool(c, false);
    case WK_KIND_FLOAT: return wk_float(c, 0);
    case WK_KIND_COMPLEX: return wk_complex(c, 0, 0);
    default: return wk_int(c, 0);
    }
}

static PyObject *result_type(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *first, *second;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO:result_type",
                                     (char *[]){"tensor1", "tensor2", NULL}, &first, &second))
        return NULL;
    py_scope scope = py_enter();
    wk_tensor *a = as_operand(scope.c, first), *b = a ? as_operand(scope.c, second) : NULL;
    wk_dtype dtype = b ? wk_result_type(scope.c, a, b) : WK_NO_DTYPE;
    return py_leave(scope, dtype ? py_constant(WK_KIND_DTYPE, dtype) : NULL);
}

static PyObject *promote_types(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    wk_dtype a, b;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&O&:promote_types",
                                     (char *[]){"type1", "type2", NULL}, py_to_dtype, &a,
                                     py_to_dtype, &b))
        return NULL;
    wk_dtype dtype = wk_promote_types(a, b);
    if (dtype) return py_constant(WK_KIND_DTYPE, dtype);
    return PyErr_Format(PyExc_RuntimeError, "promote_types: no dtype holds both %s and %s",
                        wk_dtype_name(a), wk_dtype_name(b));
}

static PyObject *can_cast(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    wk_dtype from, to;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&O&:can_cast",
                                     (char *[]){"from_", "to", NULL}, py_to_dtype, &from,
                                     py_to_dtype, &to))
        return NULL;
    return PyBool_FromLong(wk_can_cast(from, to));
}

static PyObject *float_limits(PyObject *Py_UNUSED(module), PyObject *object) {
    wk_dtype dtype;
    if (!py_to_dtype(object, &dtype)) return NULL;
    return Py_BuildValue("ddd", wk_dtype_greatest(dtype), wk_dtype_smallest_normal(dtype),
                         wk_dtype_epsilon(dtype));
}

PyMethodDef py_promotion_functions[] = {
    {"result_type", PY_METHOD(result_type), METH_VARARGS | METH_KEYWORDS,
     "The dtype of the sum of two tensors or numbers."},
    {"promote_types", PY_METHOD(promote_types), METH_VARARGS | METH_KEYWORDS,
     "The dtype that tensors of two dtypes combine in."},
    {"can_cast", PY_METHOD(can_cast), METH_VARARGS | METH_KEYWORDS,
     "Whether a result of one dtype may be written to an output of another."},
    {"_float_limits", float_limits, METH_O, "The greatest, the smallest normal, and epsilon."},
    {0},
};
