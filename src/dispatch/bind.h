/** Matching a call's arguments to a signature, and converting them. */
#pragma once

#include "dispatch/dispatch.h"

typedef struct {
    const wk_arg *positional;
    size_t positional_count;
    const wk_arg *keywords; // NULL, or ending at WK_KEY_END
} wk_arguments;

typedef struct {
    const wk_arg *given[WK_MAX_PARAMS]; // by parameter; NULL for the default
    size_t loose_items;                 // how many stand for the last positional parameter
} wk_match;

/** Whether the arguments fit the signature. If not, and `c` is not NULL, an error says why. */
bool wk_match_signature(wk_ctx *c, const wk_op *op, const wk_arguments *arguments, wk_match *match);

/** Sets the error for arguments that fit no signature from `op` on. */
WK_COLD void wk_report_no_overload(wk_ctx *c, const wk_op *op, const wk_arguments *arguments);

typedef struct {
    wk_arg args[WK_MAX_PARAMS];                // as wk_op.run expects them
    int64_t ints[WK_MAX_DIMS + WK_MAX_PARAMS]; // for lists that were given as separate integers
} wk_bound;

bool wk_convert_arguments(wk_ctx *c, const wk_op *op, const wk_match *match, wk_bound *bound);

/** The name of a parameter, for messages. */
WK_INLINE const char *wk_param_name(const wk_param *param) {
    return wk_key_names[param->fallback.key];
}
