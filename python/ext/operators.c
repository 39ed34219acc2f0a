/** Python's operators on a Tensor, and its conversion to a number. */
#include "call.h"
#include "lists.h"
#include "module.h"
#include "numbers.h"
#include "tensor.h"

/** An operator of the table, looked up when it is first used. */
typedef struct {
    const char *name;
    const wk_op *found;
} named_op;

static PyObject *apply(named_op *op, PyObject *self, PyObject *other) {
    if (!op->found) op->found = wk_op_find(op->name);
    return py_call(op->found, self, &other, other != NULL, NULL);
}

/** Converts a NumPy array and applies the operator. NumPy defers to a Tensor, so if this declined
 *  too, == would just give False. */
static PyObject *apply_with_array(named_op *op, PyObject *left, PyObject *right) {
    PyObject *array = py_is_tensor(left) ? right : left;
    if (!PyObject_HasAttrString(array, "__array_finalize__")) return Py_NewRef(Py_NotImplemented);
    PyObject *module = PyImport_ImportModule("wick");
    const char *device = // or else the default one
        wk_device_of(py_tensor_of(array == left ? right : left)) == WK_CPU ? "cpu" : NULL;
    PyObject *tensor =
        module ? PyObject_CallMethod(module, "as_tensor", "OOz", array, Py_None, device) : NULL;
    PyObject *result = !tensor         ? NULL
                       : array == left ? apply(op, tensor, right)
                                       : apply(op, left, tensor);
    Py_XDECREF(tensor);
    Py_XDECREF(module);
    return result;
}

static PyObject *binary(named_op *op, PyObject *left, PyObject *right) {
    PyObject *other = py_is_tensor(left) ? right : left;
    if (!py_is_tensor(other) && !PyFloat_CheckExact(other) && !PyLong_CheckExact(other)) {
        wk_arg number;
        int is_number = py_as_number(other, &number);
        if (is_number < 0) return NULL;
        if (!is_number) return apply_with_array(op, left, right);
    }
    return apply(op, left, right);
}

// A slot gets no closure, so each needs a function of its own.
#define DEFINE_BINARY(function, operator_name)                   \
    static PyObject *function(PyObject *left, PyObject *right) { \
        static named_op op = {operator_name, NULL};              \
        return binary(&op, left, right);                         \
    }

DEFINE_BINARY(nb_add, "add")
DEFINE_BINARY(nb_inplace_add, "add_")
DEFINE_BINARY(nb_subtract, "sub")
DEFINE_BINARY(nb_inplace_subtract, "sub_")
DEFINE_BINARY(nb_multiply, "mul")
DEFINE_BINARY(nb_inplace_multiply, "mul_")
DEFINE_BINARY(nb_matrix_multiply, "matmul")
DEFINE_BINARY(nb_true_divide, "div")
DEFINE_BINARY(nb_inplace_true_divide, "div_")
DEFINE_BINARY(nb_floor_divide, "floor_divide")
DEFINE_BINARY(nb_inplace_floor_divide, "floor_divide_")
DEFINE_BINARY(nb_remainder, "remainder")
DEFINE_BINARY(nb_inplace_remainder, "remainder_")
DEFINE_BINARY(nb_and, "bitwise_and")
DEFINE_BINARY(nb_inplace_and, "bitwise_and_")
DEFINE_BINARY(nb_or, "bitwise_or")
DEFINE_BINARY(nb_inplace_or, "bitwise_or_")
DEFINE_BINARY(nb_xor, "bitwise_xor")
DEFINE_BINARY(nb_inplace_xor, "bitwise_xor_")
DEFINE_BINARY(nb_lshift, "bitwise_left_shift")
DEFINE_BINARY(nb_inplace_lshift, "bitwise_left_shift_")
DEFINE_BINARY(nb_rshift, "bitwise_right_shift")
DEFINE_BINARY(nb_inplace_rshift, "bitwise_right_shift_")

static PyObject *nb_power(PyObject *base, PyObject *exponent, PyObject *modulus) {
    static named_op op = {"pow", NULL};
    return modulus == Py_None ? binary(&op, base, exponent) : Py_NewRef(Py_NotImplemented);
}

static PyObject *nb_inplace_power(PyObject *base, PyObject *exponent,
                                  PyObject *Py_UNUSED(modulus)) {
    static named_op op = {"pow_", NULL};
    return binary(&op, base, exponent);
}

static PyObject *compare(PyObject *self, PyObject *other, int which) {
    static named_op ops[] = {
        [Py_LT] = {"lt", NULL}, [Py_LE] = {"le", NULL}, [Py_EQ] = {"eq", NULL},
        [Py_NE] = {"ne", NULL}, [Py_GT] = {"gt", NULL}, [Py_GE] = {"ge", NULL}};
    return binary(&ops[which], self, other);
}

/** By identity, as in PyTorch, although == compares elements. */
static Py_hash_t hash(PyObject *self) { return (Py_hash_t)((uintptr_t)self / sizeof(py_tensor)); }

static named_op neg_op = {"neg", NULL}, positive_op = {"positive", NULL}, abs_op = {"abs", NULL},
                not_op = {"bitwise_not", NULL};

static PyObject *nb_negative(PyObject *self) { return apply(&neg_op, self, NULL); }
static PyObject *nb_positive(PyObject *self) { return apply(&positive_op, self, NULL); }
static PyObject *nb_absolute(PyObject *self) { return apply(&abs_op, self, NULL); }

static bool is_integer_or_bool(PyObject *self) {
    wk_dtype dtype = wk_dtype_of(py_tensor_of(self));
    return !wk_dtype_is_float(dtype) && !wk_dtype_is_complex(dtype);
}

static PyObject *nb_invert(PyObject *self) {
    if (is_integer_or_bool(self)) return apply(&not_op, self, NULL);
    PyErr_SetString(PyExc_TypeError, "~ needs an integer or bool tensor");
    return NULL;
}

static PyObject *converted_item(PyObject *self, PyObject *(*convert)(PyObject *)) {
    PyObject *item = py_item_to_convert(self);
    PyObject *result = item ? convert(item) : NULL;
    Py_XDECREF(item);
    return result;
}

static PyObject *to_int(PyObject *self) { return converted_item(self, PyNumber_Long); }
static PyObject *to_float(PyObject *self) { return converted_item(self, PyNumber_Float); }

static PyObject *to_index(PyObject *self) {
    if (wk_numel(py_tensor_of(self)) == 1 && is_integer_or_bool(self)) return to_int(self);
    PyErr_SetString(PyExc_TypeError, "only an integer tensor of one element can be an index");
    return NULL;
}

static int to_bool(PyObject *self) {
    PyObject *item = py_item(self, NULL);
    int truth = item ? PyObject_IsTrue(item) : -1;
    Py_XDECREF(item);
    return truth;
}

static int contains(PyObject *self, PyObject *value) {
    static named_op eq_op = {"eq", NULL}, any_op = {"any", NULL};
    PyObject *matches = apply(&eq_op, self, value);
    PyObject *any = matches ? apply(&any_op, matches, NULL) : NULL;
    int truth = any ? to_bool(any) : -1;
    Py_XDECREF(matches);
    Py_XDECREF(any);
    return truth;
}

PyType_Slot py_operator_slots[] = {
    {Py_nb_add, nb_add},
    {Py_nb_inplace_add, nb_inplace_add},
    {Py_nb_subtract, nb_subtract},
    {Py_nb_inplace_subtract, nb_inplace_subtract},
    {Py_nb_multiply, nb_multiply},
    {Py_nb_inplace_multiply, nb_inplace_multiply},
    {Py_nb_matrix_multiply, nb_matrix_multiply},
    {Py_nb_true_divide, nb_true_divide},
    {Py_nb_inplace_true_divide, nb_inplace_true_divide},
    {Py_nb_floor_divide, nb_floor_divide},
    {Py_nb_inplace_floor_divide, nb_inplace_floor_divide},
    {Py_nb_remainder, nb_remainder},
    {Py_nb_inplace_remainder, nb_inplace_remainder},
    {Py_nb_and, nb_and},
    {Py_nb_inplace_and, nb_inplace_and},
    {Py_nb_or, nb_or},
    {Py_nb_inplace_or, nb_inplace_or},
    {Py_nb_xor, nb_xor},
    {Py_nb_inplace_xor, nb_inplace_xor},
    {Py_nb_lshift, nb_lshift},
    {Py_nb_inplace_lshift, nb_inplace_lshift},
    {Py_nb_rshift, nb_rshift},
    {Py_nb_inplace_rshift, nb_inplace_rshift},
    {Py_nb_power, nb_power},
    {Py_nb_inplace_power, nb_inplace_power},
    {Py_nb_negative, nb_negative},
    {Py_nb_positive, nb_positive},
    {Py_nb_absolute, nb_absolute},
    {Py_nb_invert, nb_invert},
    {Py_tp_richcompare, compare},
    {Py_tp_hash, hash},
    {Py_nb_int, to_int},
    {Py_nb_float, to_float},
    {Py_nb_index, to_index},
    {Py_nb_bool, to_bool},
    {Py_sq_contains, contains},
    {0},
};
