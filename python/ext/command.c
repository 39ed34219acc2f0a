/** The `wick` command, so that a wheel needs no second copy of the library for it. */
#include "module.h"

int wk_command_main(int count, char **words); // `main` of cli/main.c; see cli/CMakeLists.txt

/** _run_command(*words): runs the command with these bytes as its argv, and returns its status. */
static PyObject *run_command(PyObject *self, PyObject *arguments) {
    (void)self;
    int count = (int)PyTuple_Size(arguments);
    char **words = (char **)PyMem_Calloc((size_t)count + 1, sizeof *words);
    if (!words) return PyErr_NoMemory();
    bool are_bytes = true;
    for (int i = 0; are_bytes && i < count; i++)
        are_bytes = PyBytes_AsStringAndSize(PyTuple_GetItem(arguments, i), &words[i], NULL) == 0;
    PyObject *status = are_bytes ? PyLong_FromLong(wk_command_main(count, words)) : NULL;
    PyMem_Free((void *)words);
    return status;
}

PyMethodDef py_command_functions[] = {{"_run_command", run_command, METH_VARARGS, NULL}, {0}};
