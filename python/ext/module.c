/** The entry point of wick._C. */
#include "module.h"

#include "call.h"

/** _add_operators(name): gives a module that is being imported the operators that belong in it. */
static PyObject *add_operators(PyObject *self, PyObject *name) {
    (void)self;
    static const struct {
        const char *name;
        PyMethodDef *functions;
    } modules[] = {{"wick.linalg", py_op_linalg},
                   {"wick.nn.functional", py_op_functional},
                   {"wick.fft", py_op_fft},
                   {"wick.special", py_op_special},
                   {"wick.signal.windows", py_op_windows}};
    PyObject *module = PyImport_Import(name);
    if (!module) return NULL;
    int failed = 0;
    for (size_t i = 0; i < sizeof modules / sizeof modules[0]; i++)
        if (PyUnicode_CompareWithASCIIString(name, modules[i].name) == 0)
            failed = PyModule_AddFunctions(module, modules[i].functions);
    Py_DECREF(module);
    return failed ? NULL : Py_NewRef(Py_None);
}

static PyObject *assert_close(PyObject *self, PyObject *const *args, Py_ssize_t count,
                              PyObject *names) {
    (void)self;
    return py_call(wk_op_find("assert_close"), NULL, args, count, names);
}

static PyMethodDef own_functions[] = {
    {"_add_operators", add_operators, METH_O, NULL},
    {"_assert_close", PY_METHOD(assert_close), METH_FASTCALL | METH_KEYWORDS, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "wick._C",
    .m_doc = "wick's operators and types. Import them from wick.",
    .m_size = -1,
    .m_methods = own_functions,
};

static bool add_functions(PyObject *module) {
    PyMethodDef *const tables[] = {
        py_op_functions,      py_op_wrapped,         py_setting_functions,  py_promotion_functions,
        py_array_functions,   py_exchange_functions, py_file_functions,     py_program_functions,
        py_device_functions,  py_gradient_functions, py_callback_functions, py_call_functions,
        py_command_functions, py_capture_functions};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0) return false;
    return true;
}

/** Fills in the table through which the generated functions reach their operators. */
static void find_operators(void) {
    for (size_t i = 0; py_op_names[i].name; i++) {
        // A method may order its arguments otherwise than the function does, as `where` does.
        py_ops[i] = wk_op_find(py_op_names[i].name);
        const uint32_t spelling = py_op_names[i].spelling;
        while (py_ops[i] && (wk_op_flags(py_ops[i]) & spelling) != spelling)
            py_ops[i] = wk_op_overload(py_ops[i]);
    }
}

PyMODINIT_FUNC PyInit__C(void) {
    find_operators();
    PyObject *module = PyModule_Create(&definition);
    if (module && py_init_context(module) && py_init_constants(module) && py_init_size(module) &&
        py_init_call() && py_init_tensor(module) && py_init_quant(module) &&
        py_init_generator(module) && py_init_program(module) && py_init_caller(module) &&
        add_functions(module) &&
        PyModule_AddStringConstant(module, "__version__", wk_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
