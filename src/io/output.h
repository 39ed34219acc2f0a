/** A file that takes the place of another all at once, or not at all. */
#pragma once

#include "base/context.h"

typedef struct wk_output wk_output;

/** Starts a temporary file beside the one that `path` leads to. The result lasts until the scope
 *  is dropped, and must be given to wk_output_finish before that. */
wk_output *wk_output_start(wk_ctx *c, const char *path);

/** Other threads may run meanwhile, so `bytes` must be private or pinned. */
bool wk_output_write(wk_ctx *c, wk_output *output, const void *bytes, size_t size);

/** Puts the new file in place, or deletes it if an error is pending or arises. */
bool wk_output_finish(wk_ctx *c, wk_output *output);
