/** A tensor on the command line: FILE[:TENSOR]. */
#pragma once

#include <wick/wick.h>

/** Cuts `source` short at the colon, and returns the tensor's name, or NULL if it has none. */
const char *wk_split_source(char *source);

/** Whether a tensor of the file is only the scales or the zeros of a quantised matrix. */
bool wk_is_hidden(const wk_file *file, size_t index);

/** The number of the file's tensors that are not hidden. */
size_t wk_count_shown(const wk_file *file);

/** wk_get, with errors that say what to write instead. A quantised matrix is dequantised, and has
 *  the orientation of the tensor that it was made from. */
wk_tensor *wk_get_named(wk_ctx *c, const wk_file *file, const char *path, const char *name);
