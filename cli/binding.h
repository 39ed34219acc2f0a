/** The part of NAME=FILE[:TENSOR] after the '='. */
#pragma once

#include <wick/wick.h>

/** The tensor that `source` names, or NULL and an error. Cuts `source` in two at the colon. */
wk_tensor *wk_load_binding(wk_ctx *c, const char *variable, char *source);
