/** A profile as Python's tuples. */
#include "profile.h"

static PyObject *from_step(const wk_profile_step *step) {
    return Py_BuildValue("(ssssNddddddd)", step->node, step->target, step->kernel, step->shapes,
                         PyBool_FromLong(step->is_replayed), step->start, step->nanoseconds,
                         step->flops, step->bytes, step->weight_bytes, step->compute_nanoseconds,
                         step->memory_nanoseconds);
}

PyObject *py_from_profile(const wk_profile *profile) {
    const wk_profile_summary *summary = wk_summarize_profile(profile);
    PyObject *steps = summary ? PyList_New((Py_ssize_t)summary->step_count) : NULL;
    for (size_t i = 0; steps && i < summary->step_count; i++) {
        PyObject *step = from_step(wk_profile_step_at(profile, i));
        if (!step || PyList_SetItem(steps, (Py_ssize_t)i, step) < 0) Py_CLEAR(steps);
    }
    if (!steps) return NULL;
    return Py_BuildValue("((nddddd)N)", (Py_ssize_t)summary->run_count, summary->nanoseconds,
                         summary->gap_nanoseconds, summary->plain_nanoseconds, summary->peak_gflops,
                         summary->weight_bandwidth, steps);
}
