/** _Caller, the base of wick.export.Module. It takes the usual calls straight to the program, since
 *  a small one runs in less time than a method written in Python takes to start. */
#include "module.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    PyObject *program;
    PyObject *names;      // a tuple of the inputs' keywords, unless some arguments are nested
    Py_ssize_t ordered;   // how many of them may be given by position
    char has_bare_result; // one, in no container
} py_caller;

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((py_caller *)self)->program);
    Py_VISIT(((py_caller *)self)->names);
    Py_VISIT((PyObject *)Py_TYPE(self));
    return 0;
}

static int clear(PyObject *self) {
    Py_CLEAR(((py_caller *)self)->program);
    Py_CLEAR(((py_caller *)self)->names);
    return 0;
}

static void dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    clear(self);
    PyObject_GC_Del(self);
    Py_DECREF((PyObject *)type);
}

enum { MAX_INPUTS = 16 };

/** Borrows the arguments, in order. Returns their count, or -1 unless there is one for each name.
 */
static Py_ssize_t order_inputs(PyObject *names, PyObject *args, PyObject *kwargs,
                               PyObject **inputs) {
    const Py_ssize_t positional = PyTuple_Size(args);
    const Py_ssize_t count = positional + (kwargs ? PyDict_Size(kwargs) : 0);
    if (!names || !PyTuple_Check(names) || count != PyTuple_Size(names) || count > MAX_INPUTS)
        return -1;
    for (Py_ssize_t i = 0; i < count; i++) {
        inputs[i] = i < positional ? PyTuple_GetItem(args, i)
                                   : PyDict_GetItem(kwargs, PyTuple_GetItem(names, i));
        if (!inputs[i]) return -1;
    }
    return count;
}

static PyObject *call(PyObject *object, PyObject *args, PyObject *kwargs) {
    const py_caller *self = (const py_caller *)object;
    PyObject *inputs[MAX_INPUTS];
    const Py_ssize_t count = order_inputs(self->names, args, kwargs, inputs);
    if (count < 0 || PyTuple_Size(args) > self->ordered || !py_is_program(self->program))
        return PyObject_CallMethod(object, "_call_nested", "OO", args, kwargs ? kwargs : Py_None);
    PyObject *program = Py_NewRef(self->program); // another thread may move the module meanwhile
    PyObject *outputs = py_run_program(program, inputs, count);
    Py_DECREF(program);
    if (!outputs) return NULL;
    PyObject *result = self->has_bare_result ? PySequence_GetItem(outputs, 0)
                                             : PyObject_CallMethod(object, "_nest", "(O)", outputs);
    Py_DECREF(outputs);
    return result;
}

bool py_init_caller(PyObject *module) {
    static PyMemberDef members[] = {
        {"_program", T_OBJECT_EX, offsetof(py_caller, program), 0, NULL},
        {"_names", T_OBJECT_EX, offsetof(py_caller, names), 0, NULL},
        {"_ordered", T_PYSSIZET, offsetof(py_caller, ordered), 0, NULL},
        {"_has_bare_result", T_BOOL, offsetof(py_caller, has_bare_result), 0, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_call, call},   {Py_tp_dealloc, dealloc}, {Py_tp_traverse, traverse},
        {Py_tp_clear, clear}, {Py_tp_members, members}, {0},
    };
    PyType_Spec spec = {"wick._C._Caller", sizeof(py_caller), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
    PyObject *type = PyType_FromSpec(&spec);
    const bool is_added = type && PyModule_AddObjectRef(module, "_Caller", type) == 0;
    Py_XDECREF(type);
    return is_added;
}
