/** .safetensors: a length of 8 bytes, a JSON object of that length, then every tensor's data with
 *  no gaps.
 *
 *      {"__metadata__": {"format": "pt"},
 *       "w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}} */
#pragma once

#include "io/codec.h"

#define WK_SAFETENSORS_METADATA "__metadata__"

enum { WK_SAFETENSORS_PREFIX = 8, WK_SAFETENSORS_HEADER_LIMIT = 100 * 1000 * 1000 };

/** The type of a code such as "F32"; its dtype is WK_NO_DTYPE if there is none. */
wk_element_type wk_safetensors_type(const char *code);

bool wk_safetensors_read_header(wk_ctx *c, wk_file *file);
