/** Lets Python's collector free cycles that pass through a graph, such as a model whose method is a
 *  hook on its own weight.
 *
 *  A graph holds one reference to each callback, but many Tensors may share the graph, so none of
 *  them can report that reference as its own. Instead, for the length of a collection, the graph is
 *  mirrored in Python lists: one for each Tensor and each shared handle, with an item for each
 *  reference that it holds. If something else holds a handle too, such as a backward pass on
 * another thread, its list is kept alive from here. The library releases the GIL only inside
 * kernels, so a graph cannot change while it is being mirrored. */
#include "cycles.h"

#include "context.h"
#include "tensor.h"

static size_t callback_count;
static PyObject *roots; // the lists of handles that are held from elsewhere; NULL with no mirror

static struct {
    size_t work, version, collections_since;
    bool has_freed;
} last; // of the last mirror

/** Stands in the mirror for a graph's reference to a callback. */
typedef struct {
    PyObject_HEAD
    PyObject *callback;
    size_t version;
} callback_edge;

static PyTypeObject *edge_type;
static bool was_outdated, is_retrying;

/** Finalisers and other threads may run before the collector has decided. If they have called the
 *  library, the mirror may be wrong, so the callback is not reported, and survives this time. */
static int traverse_edge(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    if (((callback_edge *)self)->version == py_graph_version)
        Py_VISIT(((callback_edge *)self)->callback);
    else
        was_outdated = true;
    return 0;
}

typedef struct {
    void *handle;
    PyObject *list; // borrowed
} task;

typedef struct {
    PyObject *shared; // the list of each shared handle, by its address
    PyObject *list;   // that gets the references of the handle being traversed
    task *tasks;
    size_t count, capacity, work;
    bool has_failed;
} mirroring;

static bool push(mirroring *m, void *handle, PyObject *list) {
    if (m->count == m->capacity) {
        const size_t capacity = 2 * m->capacity + 16;
        task *grown = PyMem_Realloc(m->tasks, capacity * sizeof *grown);
        if (!grown) return false;
        m->tasks = grown;
        m->capacity = capacity;
    }
    m->tasks[m->count++] = (task){handle, list};
    return true;
}

/** A shared handle's list, borrowed. A new list is empty until its task has run. */
static PyObject *list_of_shared(mirroring *m, void *handle) {
    PyObject *address = PyLong_FromVoidPtr(handle);
    PyObject *list = address ? PyDict_GetItem(m->shared, address) : NULL;
    if (address && !list) {
        PyObject *made = PyList_New(0);
        if (made && PyDict_SetItem(m->shared, address, made) == 0 && push(m, handle, made))
            list = made;
        Py_XDECREF(made);
    }
    Py_XDECREF(address);
    return list;
}

static void visit_handle(void *context, void *handle) {
    mirroring *m = context;
    if (m->has_failed) return;
    if (wk_reference_count(handle) == 1) { // an unshared handle needs no list of its own
        m->has_failed = !push(m, handle, m->list);
        return;
    }
    PyObject *list = list_of_shared(m, handle);
    m->has_failed = !list || PyList_Append(m->list, list) < 0;
}

static void visit_state(void *context, void (*deleter)(void *), void *state) {
    mirroring *m = context;
    if (m->has_failed || deleter != py_release_callback) return;
    callback_edge *made = (callback_edge *)PyType_GenericAlloc(edge_type, 0);
    if (made) {
        made->callback = state;
        made->version = py_graph_version;
    }
    m->has_failed = !made || PyList_Append(m->list, (PyObject *)made) < 0;
    Py_XDECREF((PyObject *)made);
}

/** Fills an empty list, and the lists of the shared handles that no other Tensor has led to. */
static void mirror_tensor(mirroring *m, wk_tensor *tensor, PyObject *list) {
    const wk_visitor visitor = {visit_handle, visit_state, m};
    m->list = list;
    visit_handle(m, tensor);
    for (m->work++; m->count && !m->has_failed; m->work++) {
        const task next = m->tasks[--m->count];
        m->list = next.list;
        wk_traverse(next.handle, &visitor);
    }
}

static bool mirror_all(mirroring *m) {
    PyObject *spare = NULL, *address, *list;
    for (py_tensor *self = py_all_tensors.next; self != &py_all_tensors; self = self->next) {
        if (m->has_failed || (!spare && !(spare = PyList_New(0)))) return false;
        mirror_tensor(m, self->tensor, spare);
        if (!PyList_Size(spare) && !m->has_failed) continue;
        self->mirror = spare;
        spare = NULL;
        py_track(self);
    }
    Py_XDECREF(spare);
    for (Py_ssize_t at = 0; !m->has_failed && PyDict_Next(m->shared, &at, &address, &list);) {
        const size_t visits = (size_t)Py_REFCNT(list) - 1; // the other is the dictionary's
        if (visits < wk_reference_count(PyLong_AsVoidPtr(address)))
            m->has_failed = PyList_Append(roots, list) < 0;
    }
    return !m->has_failed;
}

static void drop_mirror(void) {
    if (!roots) return;
    py_graph_version++;
    for (py_tensor *self = py_all_tensors.next; self != &py_all_tensors; self = self->next)
        Py_CLEAR(self->mirror);
    Py_CLEAR(roots);
}

/** Without the memory for a mirror, every callback survives. */
static void make_mirror(void) {
    mirroring m = {.shared = PyDict_New()};
    roots = m.shared ? PyList_New(0) : NULL;
    if (!roots || !mirror_all(&m)) {
        PyErr_Clear();
        drop_mirror();
    }
    Py_XDECREF(m.shared);
    PyMem_Free(m.tasks);
    last.work = m.work;
    last.version = py_graph_version;
    last.collections_since = 0;
    last.has_freed = false;
}

/** Whether a young collection should mirror the graphs. Such collections are frequent and short, so
 *  the cost is amortised: the collections and calls since the last mirror must outweigh its work,
 *  which is counted in handles, and FRUITLESS_FACTOR times over if it freed no callback. */
static bool is_due(void) {
    enum { WORK_PER_COLLECTION = 500, WORK_PER_CALL = 4, FRUITLESS_FACTOR = 16 };
    const size_t calls = py_graph_version - last.version;
    return ++last.collections_since * WORK_PER_COLLECTION + calls * WORK_PER_CALL >=
           last.work * (last.has_freed ? 1 : FRUITLESS_FACTOR);
}

/** Finalisers run only once, so a second collection frees what they made the first one keep. */
static int collect_again(void *Py_UNUSED(none)) {
    is_retrying = true;
    PyGC_Collect();
    is_retrying = false;
    return 0;
}

/** One of gc.callbacks. */
static PyObject *on_collection(PyObject *Py_UNUSED(self), PyObject *args) {
    enum { OLDEST_GENERATION = 2 };
    const char *phase;
    PyObject *info;
    if (!PyArg_ParseTuple(args, "sO!", &phase, &PyDict_Type, &info)) return NULL;
    drop_mirror();
    PyObject *generation = PyDict_GetItemString(info, "generation");
    const bool is_full = generation && PyLong_AsLong(generation) == OLDEST_GENERATION;
    const bool starts = !strcmp(phase, "start");
    if (starts && callback_count && (is_full || is_due())) make_mirror();
    if (!starts && is_full && was_outdated && !is_retrying) Py_AddPendingCall(collect_again, NULL);
    was_outdated = false;
    return Py_NewRef(Py_None);
}

static bool register_with_collector(void) {
    static PyMethodDef definition = {"mirror_graphs", on_collection, METH_VARARGS, NULL};
    PyType_Slot slots[] = {{Py_tp_traverse, traverse_edge}, {0}};
    PyType_Spec spec = {"wick._CallbackEdge", sizeof(callback_edge), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                        slots};
    PyObject *gc = PyImport_ImportModule("gc");
    PyObject *callbacks = gc ? PyObject_GetAttrString(gc, "callbacks") : NULL;
    PyObject *function = callbacks ? PyCFunction_New(&definition, NULL) : NULL;
    PyObject *type = function ? PyType_FromSpec(&spec) : NULL;
    // Another thread may have come first, during the import.
    if (type && !edge_type && PyList_Append(callbacks, function) == 0)
        edge_type = (PyTypeObject *)Py_NewRef(type);
    Py_XDECREF(gc);
    Py_XDECREF(callbacks);
    Py_XDECREF(function);
    Py_XDECREF(type);
    return !PyErr_Occurred();
}

PyObject *py_retain_callback(PyObject *callable) {
    if (!edge_type && !register_with_collector()) return NULL;
    callback_count++;
    return Py_NewRef(callable);
}

void py_release_callback(void *callable) {
    if (!Py_IsInitialized()) return;
    PyGILState_STATE state = PyGILState_Ensure();
    callback_count--;
    last.has_freed |= roots != NULL;
    py_graph_version++;
    Py_DECREF((PyObject *)callable);
    PyGILState_Release(state);
}
