/** The operators of a graph that are no rows: those that read a number from a tensor, and checks.
 */
#pragma once

#include "program/graph.h"

enum { WK_MAX_BUILTIN_PARAMS = 4 };

typedef struct wk_graph_builtin {
    const char *name;
    /** Gets an argument for each parameter, which is None if absent. Others are ignored. */
    const char *params[WK_MAX_BUILTIN_PARAMS];
    bool (*run)(wk_ctx *c, const wk_arg *args, wk_arg *result);
    bool takes_tensor; // as its first argument
    bool reads_memory; // its elements, or where they start
    bool reads_strides;
} wk_graph_builtin;

/** By a name such as "aten.sym_size.int"; NULL if there is none. */
const wk_graph_builtin *wk_find_builtin(const char *name);

/** Gives a tensor whose dimensions lie in memory in the given order, outermost first, by copying it
 *  if need be. With no order it gives the tensor itself. */
extern const wk_graph_builtin wk_restore_layout;
