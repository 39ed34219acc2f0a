/** What `eval` and `run` both take: a first operand, NAME=FILE[:TENSOR] bindings, and options. */
#pragma once

#include "commands.h"

typedef struct {
    const char *subject; // the expression, or the program's path
    const char *output, *model, *trace, *calibration;
    bool is_timed, is_profiled, lists_all_layers, uses_bfloat16, appends;
    size_t count; // of bindings, in each of these arrays
    const char **variables;
    char **sources;     // FILE[:TENSOR], and after wk_load_bindings only the file
    const char **names; // of the tensors in those files, or NULL
    wk_tensor **tensors;
} wk_invocation;

/** Reads the command line and calls `serve`. The device becomes the context's default one. */
wk_exit wk_serve_request(wk_command *command, char **words, bool is_for_a_program,
                         wk_exit (*serve)(wk_command *command, const wk_invocation *request));

/** Sets each tensor that is still NULL from its file, on the default device. */
bool wk_load_bindings(wk_ctx *c, const wk_invocation *request);

/** A monotonic clock. */
double wk_milliseconds(void);
