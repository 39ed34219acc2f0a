/** Python's operators on a Tensor, and its conversion to a number. */
#include "module.h"

enum { ADD, SUB, MUL, DIV, ADD_, SUB_, MUL_, DIV_, NEG, ABS, OPERATOR_COUNT };

static const char *const names[OPERATOR_COUNT] = {"add",  "sub",  "mul",  "div", "add_",
                                                  "sub_", "mul_", "div_", "neg", "abs"};
static const wk_op *ops[OPERATOR_COUNT];

bool py_init_operators(void) {
    for (int i = 0; i < OPERATOR_COUNT; i++) ops[i] = wk_op_find(names[i]);
    return true;
}

static PyObject *binary(int which, PyObject *left, PyObject *right) {
    PyObject *other = py_is_tensor(left) ? right : left;
    if (!py_is_tensor(other) && !PyFloat_CheckExact(other) && !PyLong_CheckExact(other)) {
        wk_arg number;
        int is_number = py_as_number(other, &number);
        if (is_number < 0) return NULL;
        if (!is_number) Py_RETURN_NOTIMPLEMENTED;
    }
    return py_call(ops[which], left, &right, 1, NULL);
}

static PyObject *add(PyObject *a, PyObject *b) { return binary(ADD, a, b); }
static PyObject *sub(PyObject *a, PyObject *b) { return binary(SUB, a, b); }
static PyObject *mul(PyObject *a, PyObject *b) { return binary(MUL, a, b); }
static PyObject *true_divide(PyObject *a, PyObject *b) { return binary(DIV, a, b); }
static PyObject *add_in_place(PyObject *a, PyObject *b) { return binary(ADD_, a, b); }
static PyObject *sub_in_place(PyObject *a, PyObject *b) { return binary(SUB_, a, b); }
static PyObject *mul_in_place(PyObject *a, PyObject *b) { return binary(MUL_, a, b); }
static PyObject *true_divide_in_place(PyObject *a, PyObject *b) { return binary(DIV_, a, b); }
static PyObject *negative(PyObject *self) { return py_call(ops[NEG], self, NULL, 0, NULL); }
static PyObject *absolute(PyObject *self) { return py_call(ops[ABS], self, NULL, 0, NULL); }

static PyObject *converted_item(PyObject *self, PyObject *(*convert)(PyObject *)) {
    PyObject *item = py_item(self, NULL);
    PyObject *result = item ? convert(item) : NULL;
    Py_XDECREF(item);
    return result;
}

static PyObject *to_int(PyObject *self) { return converted_item(self, PyNumber_Long); }
static PyObject *to_float(PyObject *self) { return converted_item(self, PyNumber_Float); }

static PyObject *to_index(PyObject *self) {
    wk_dtype dtype = wk_dtype_of(py_tensor_of(self));
    if (wk_numel(py_tensor_of(self)) == 1 && !wk_dtype_is_float(dtype) &&
        !wk_dtype_is_complex(dtype))
        return to_int(self);
    PyErr_SetString(PyExc_TypeError, "only an integer tensor of one element can be an index");
    return NULL;
}

static int to_bool(PyObject *self) {
    PyObject *item = py_item(self, NULL);
    int truth = item ? PyObject_IsTrue(item) : -1;
    Py_XDECREF(item);
    return truth;
}

PyType_Slot py_operator_slots[] = {
    {Py_nb_add, add},
    {Py_nb_subtract, sub},
    {Py_nb_multiply, mul},
    {Py_nb_true_divide, true_divide},
    {Py_nb_inplace_add, add_in_place},
    {Py_nb_inplace_subtract, sub_in_place},
    {Py_nb_inplace_multiply, mul_in_place},
    {Py_nb_inplace_true_divide, true_divide_in_place},
    {Py_nb_negative, negative},
    {Py_nb_absolute, absolute},
    {Py_nb_int, to_int},
    {Py_nb_float, to_float},
    {Py_nb_index, to_index},
    {Py_nb_bool, to_bool},
    {0},
};
