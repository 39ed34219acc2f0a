/** wick quantize, for a .pt2 file. */
#pragma once

#include "quantize/request.h"

bool wk_quantize_program_file(wk_ctx *c, const wk_quantize_request *request);
