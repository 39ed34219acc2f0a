/** A context for each thread, the settings that they share, and errors as exceptions. */
#include "context.h"

#include "module.h"

#include <pthread.h>

typedef struct {
    wk_ctx *c;
    unsigned settings_version;
    PyThreadState *suspended; // during long work
    char warning[1024];       // held until the call is over, since showing it runs Python code
} thread_state;

size_t py_graph_version;
wk_generator *py_default_generator;

static pthread_key_t state_key;
static PyObject *out_of_memory_error, *linalg_error;

// Process-wide, as in PyTorch. Each context catches up when the version changes.
static struct {
    unsigned version;
    int32_t threads;
    wk_dtype default_dtype;
    wk_device default_device;
} settings;

static unsigned calls_suspended; // calls that have released the GIL; they borrow their tensors
static PyObject *retired;        // a list of the objects that wait for those calls, or NULL

void py_retire(PyObject *object) {
    if (!calls_suspended) {
        Py_CLEAR(retired);
    } else if (!(retired || (retired = PyList_New(0))) || PyList_Append(retired, object)) {
        PyErr_Clear(); // out of memory: leaking the object is the safe choice
        return;
    }
    Py_DECREF(object);
}

static void release_interpreter(void *state) {
    calls_suspended++;
    ((thread_state *)state)->suspended = PyEval_SaveThread();
}

static void resume_interpreter(void *state) {
    PyEval_RestoreThread(((thread_state *)state)->suspended);
    calls_suspended--;
}

static unsigned warnings_held; // by all threads, so that a call without one need not look

static void hold_warning(void *state, const char *message) {
    thread_state *own = state;
    warnings_held += !own->warning[0];
    snprintf(own->warning, sizeof own->warning, "%s", message);
}

static void free_state(void *state) {
    wk_ctx_free(((thread_state *)state)->c);
    free(state);
}

static thread_state *new_state(void) {
    thread_state *state = calloc(1, sizeof *state);
    if (!state) return NULL;
    state->c = wk_ctx_new(NULL);
    if (!state->c || pthread_setspecific(state_key, state)) {
        free_state(state);
        return NULL;
    }
    wk_set_default_generator(state->c, py_default_generator);
    wk_set_warning_handler(state->c, hold_warning, state);
    wk_set_long_work_hooks(state->c, release_interpreter, resume_interpreter, state);
    return state;
}

py_scope py_enter(void) {
    thread_state *state = pthread_getspecific(state_key);
    if (!state && !(state = new_state())) return (py_scope){NULL, 0};
    if (state->settings_version != settings.version) {
        wk_set_threads(state->c, settings.threads);
        wk_set_default_dtype(state->c, settings.default_dtype);
        wk_set_default_device(state->c, settings.default_device);
        state->settings_version = settings.version;
    }
    return (py_scope){state->c, wk_mark(state->c)};
}

static PyObject *exception_class(wk_code code) {
    switch (code) {
    case WK_ETYPE: return PyExc_TypeError;
    case WK_EARGUMENT:
    case WK_EFORMAT: return PyExc_ValueError;
    case WK_EINDEX: return PyExc_IndexError;
    case WK_EUNSUPPORTED: return PyExc_NotImplementedError;
    case WK_ENOMEM: return out_of_memory_error;
    case WK_EIO: return PyExc_OSError;
    case WK_ENAME: return PyExc_KeyError;
    case WK_EMISMATCH: return PyExc_AssertionError;
    case WK_EEXCHANGE: return PyExc_BufferError;
    case WK_ELINALG: return linalg_error;
    default: return PyExc_RuntimeError;
    }
}

static void raise_and_clear(wk_ctx *c) {
    const char *text = wk_message(c);
    PyObject *type = exception_class(wk_status(c));
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    int error_number = wk_errno(c);
    wk_clear(c);
    if (!message) return;
    PyObject *value = error_number ? Py_BuildValue("(iN)", error_number, message) : message;
    if (value) PyErr_SetObject(type, value);
    Py_XDECREF(value);
}

static bool show_warning(bool wanted) {
    thread_state *state = pthread_getspecific(state_key);
    if (!state || !state->warning[0]) return true;
    char message[sizeof state->warning];
    memcpy(message, state->warning, sizeof message);
    state->warning[0] = 0;
    warnings_held--;
    return !wanted || PyErr_WarnEx(PyExc_UserWarning, message, 1) == 0;
}

PyObject *py_leave(py_scope scope, PyObject *result) {
    bool failed = wk_status(scope.c) != WK_OK;
    py_graph_version++;
    if (failed) raise_and_clear(scope.c);
    wk_unwind(scope.c, scope.mark, WK_KEEP_NONE);
    if (warnings_held && !show_warning(result && !failed)) failed = true;
    if (failed) Py_CLEAR(result);
    return result;
}

PyObject *py_publish_settings(py_scope scope) {
    if (wk_status(scope.c) == WK_OK) {
        settings.threads = wk_threads(scope.c);
        settings.default_dtype = wk_default_dtype(scope.c);
        settings.default_device = wk_default_device(scope.c);
        settings.version++;
    }
    return py_leave(scope, Py_NewRef(Py_None));
}

bool py_init_context(PyObject *module) {
    if (pthread_key_create(&state_key, free_state)) return PyErr_NoMemory();
    // PyTorch raises a RuntimeError, and the rest of Python expects a MemoryError.
    PyObject *bases = PyTuple_Pack(2, PyExc_RuntimeError, PyExc_MemoryError);
    if (!bases) return false;
    out_of_memory_error = PyErr_NewException("wick.OutOfMemoryError", bases, NULL);
    Py_DECREF(bases);
    if (PyModule_AddObjectRef(module, "OutOfMemoryError", out_of_memory_error) < 0) return false;
    linalg_error = PyErr_NewException("wick.linalg.LinAlgError", PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(module, "_LinAlgError", linalg_error) == 0;
}
