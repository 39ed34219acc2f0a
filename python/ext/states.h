/** A checkpoint's tree, to and from Python. wick/_states.py knows the classes of its nodes. */
#pragma once

#include "common.h"

/** `tensors` is a list of the file's. `build` is given a node's type, its bytes or items, and its
 *  attributes, for each node that is not a plain value or a tensor. */
PyObject *py_from_state(const wk_state *root, PyObject *tensors, PyObject *build);

/** `nodes` is a tuple of (type, content, attributes), in which a container refers to earlier nodes
 * by their positions. The tree borrows from it, and lies in one block for PyMem_Free, root last. */
wk_state *py_to_states(PyObject *nodes);
