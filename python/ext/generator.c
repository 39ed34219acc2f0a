/** The Generator type, and the default one. */
#include "generator.h"

#include "constants.h"
#include "context.h"
#include "module.h"
#include "numbers.h"
#include "tensor.h"

typedef struct {
    PyObject_HEAD
    wk_generator *generator;
    PyObject *device; // only for the attribute: a generator works on every device
} py_generator;

enum { STATE_BYTES = 16 }; // the seed and then the offset, each with its lowest byte first

static PyTypeObject *generator_type;

static wk_generator *generator_of(PyObject *self) { return ((py_generator *)self)->generator; }

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(((py_generator *)self)->device);
}

bool py_as_generator(PyObject *object, wk_arg *arg) {
    if (Py_TYPE(object) != generator_type) return false;
    *arg = wk_arg_generator(arg->key, generator_of(object));
    return true;
}

/** Given NULL, it returns NULL and sets no exception. */
static PyObject *wrap(wk_ctx *c, wk_generator *generator, PyObject *device) {
    py_generator *self = generator ? PyObject_New(py_generator, generator_type) : NULL;
    if (!self) return NULL;
    self->generator = wk_claim(c, generator);
    self->device = Py_NewRef(device);
    return (PyObject *)self;
}

static void dealloc(PyObject *self) {
    wk_release(generator_of(self));
    Py_DECREF(((py_generator *)self)->device);
    PyObject_Free(self);
    Py_DECREF((PyObject *)generator_type);
}

static PyObject *construct(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    PyObject *name = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:Generator", (char *[]){"device", NULL},
                                     &name))
        return NULL;
    PyObject *cpu = py_constant(WK_KIND_DEVICE, WK_CPU);
    PyObject *device =
        PyObject_CallFunctionObjArgs((PyObject *)Py_TYPE(cpu), name ? name : cpu, NULL);
    Py_DECREF(cpu);
    if (!device) return NULL;
    py_scope scope = py_enter();
    PyObject *self = wrap(scope.c, wk_generator_unseeded(scope.c), device);
    Py_DECREF(device);
    return py_leave(scope, self);
}

/** As in PyTorch, a negative integer counts back from 2^64. */
static bool read_integer(PyObject *object, uint64_t *value) {
    PyObject *integer = PyNumber_Index(object);
    if (!integer) return false;
    wk_arg number = WK_END;
    bool fits = py_as_number(integer, &number) > 0;
    Py_DECREF(integer);
    *value = number.as.natural;
    return fits;
}

static PyObject *manual_seed(PyObject *self, PyObject *object) {
    uint64_t seed;
    if (!read_integer(object, &seed)) return NULL;
    py_scope scope = py_enter();
    wk_generator_set_state(scope.c, generator_of(self), seed, 0);
    return py_leave(scope, Py_NewRef(self));
}

static PyObject *reseed(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    uint64_t seed = wk_system_seed(scope.c);
    wk_generator_set_state(scope.c, generator_of(self), seed, 0);
    return py_leave(scope, PyLong_FromUnsignedLongLong(seed));
}

typedef struct {
    uint64_t seed, offset;
} state;

static state state_of(wk_ctx *c, PyObject *self) {
    state now = {0, 0};
    wk_generator_get_state(c, generator_of(self), &now.seed, &now.offset);
    return now;
}

static PyObject *initial_seed(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, PyLong_FromUnsignedLongLong(state_of(scope.c, self).seed));
}

static PyObject *get_offset(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    return py_leave(scope, PyLong_FromUnsignedLongLong(state_of(scope.c, self).offset));
}

static PyObject *set_offset(PyObject *self, PyObject *object) {
    uint64_t offset;
    if (!read_integer(object, &offset)) return NULL;
    py_scope scope = py_enter();
    wk_generator_set_state(scope.c, generator_of(self), state_of(scope.c, self).seed, offset);
    return py_leave(scope, Py_NewRef(self));
}

static PyObject *get_state(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    state now = state_of(scope.c, self);
    uint8_t bytes[STATE_BYTES];
    for (int i = 0; i < STATE_BYTES; i++)
        bytes[i] = (uint8_t)((i < 8 ? now.seed : now.offset) >> i % 8 * 8);
    wk_tensor *tensor = wk_from_data(scope.c, bytes, WK_UINT8, WK_LIST(STATE_BYTES));
    return py_leave(scope, py_wrap(scope.c, tensor));
}

static PyObject *set_state(PyObject *self, PyObject *object) {
    if (!py_is_tensor(object) || wk_dtype_of(py_tensor_of(object)) != WK_UINT8) {
        PyErr_SetString(PyExc_TypeError, "set_state: the state must be a tensor of uint8");
        return NULL;
    }
    if (wk_numel(py_tensor_of(object)) != STATE_BYTES)
        return PyErr_Format(PyExc_RuntimeError, "set_state: the state must be %d bytes, not %lld",
                            STATE_BYTES, (long long)wk_numel(py_tensor_of(object)));
    py_scope scope = py_enter();
    uint8_t bytes[STATE_BYTES] = {0};
    wk_read(scope.c, py_tensor_of(object), WK_UINT8, bytes, sizeof bytes);
    uint64_t halves[2] = {0, 0};
    for (int i = 0; i < STATE_BYTES; i++) halves[i / 8] |= (uint64_t)bytes[i] << i % 8 * 8;
    wk_generator_set_state(scope.c, generator_of(self), halves[0], halves[1]);
    return py_leave(scope, Py_NewRef(self));
}

static PyObject *clone_state(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    state now = state_of(scope.c, self);
    wk_generator *clone = wk_generator_new(scope.c, now.seed);
    wk_generator_set_state(scope.c, clone, now.seed, now.offset);
    return py_leave(scope, wrap(scope.c, clone, ((py_generator *)self)->device));
}

static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    py_scope scope = py_enter();
    state now = state_of(scope.c, self);
    return py_leave(scope,
                    Py_BuildValue("O(N)(KK)", generator_type, get_device(self, NULL),
                                  (unsigned long long)now.seed, (unsigned long long)now.offset));
}

static PyObject *unpickle(PyObject *self, PyObject *pair) {
    unsigned long long seed, offset;
    if (!PyArg_Parse(pair, "(KK):__setstate__", &seed, &offset)) return NULL;
    py_scope scope = py_enter();
    wk_generator_set_state(scope.c, generator_of(self), seed, offset);
    return py_leave(scope, Py_NewRef(Py_None));
}

static PyMethodDef methods[] = {
    {"manual_seed", manual_seed, METH_O, "Restarts from a seed, and returns the generator."},
    {"seed", reseed, METH_NOARGS,
     "Restarts from a seed of the operating system's, and returns it."},
    {"initial_seed", initial_seed, METH_NOARGS, "The seed."},
    {"get_offset", get_offset, METH_NOARGS, "How many calls have drawn since it was seeded."},
    {"set_offset", set_offset, METH_O, "Goes to where it is after that many calls."},
    {"get_state", get_state, METH_NOARGS, "The seed and the offset, as a tensor of 16 bytes."},
    {"set_state", set_state, METH_O, "Goes to a state from get_state."},
    {"clone_state", clone_state, METH_NOARGS, "Another generator in the same state."},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {"__setstate__", unpickle, METH_O, NULL},
    {0},
};

static PyGetSetDef properties[] = {{"device", get_device, NULL, NULL, NULL}, {0}};

bool py_init_generator(PyObject *module) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "A stream of random numbers. Its first seed comes from the operating system."},
        {Py_tp_new, construct},
        {Py_tp_dealloc, dealloc},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    };
    PyType_Spec spec = {"wick.Generator", sizeof(py_generator), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    generator_type = (PyTypeObject *)PyType_FromSpec(&spec);
    if (!generator_type || PyModule_AddType(module, generator_type) < 0) return false;

    PyObject *first = PyObject_CallNoArgs((PyObject *)generator_type);
    if (!first) return false;
    py_default_generator = wk_retain(generator_of(first));
    py_scope scope = py_enter(); // this thread's context is older than the generator
    wk_set_default_generator(scope.c, py_default_generator);
    first = py_leave(scope, first);
    bool is_added = first && PyModule_AddObjectRef(module, "default_generator", first) == 0;
    Py_XDECREF(first);
    return is_added;
}
