/** Printing and saving an expression's value. */
#pragma once

#include "expression/expression.h"

/** Writes the value to standard output, as Python would. */
bool wk_print_result(wk_ctx *c, const wk_value *value);

/** `extension` includes its dot. Case does not matter. */
bool wk_has_extension(const char *path, const char *extension);

/** Whether the path's extension is one that wk_save_result writes. */
bool wk_is_output_path(const char *path);

/** A number is saved as a 0-d tensor. Where tensors have names, they are "result", or
 *  "result.0" and so on for a sequence. */
bool wk_save_result(wk_ctx *c, const wk_value *value, const char *path);
