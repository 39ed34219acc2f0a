/** What `wick inspect` shows of a program. */
#pragma once

#include <wick/wick.h>

/** `model` may be NULL. Prints nothing if the file cannot be loaded. */
bool wk_inspect_program(wk_ctx *c, const char *path, const char *model);
