/** Quantised matrices as wick stores them, in parts of a .safetensors file. */
#pragma once

#include "quant/quant.h"

bool wk_is_stored_matrix(const wk_file *file, const char *name);
bool wk_is_stored_part(const wk_file *file, size_t index);

// These two take a name for which wk_is_stored_matrix holds.

/** Reads only the file's header. */
bool wk_describe_stored_matrix(wk_ctx *c, const wk_file *file, const char *name,
                               wk_quantized_meta *meta, bool *is_rotated);
wk_quantized *wk_read_stored_matrix(wk_ctx *c, const wk_file *file, const char *name);
