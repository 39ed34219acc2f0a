/** Calls that free must work while an error is pending. They set it aside for their length. */
#pragma once

#include "base/context.h"

typedef struct {
    wk_code status;
    int32_t system_error;
    char message[WK_MESSAGE_BYTES];
} wk_saved_error;

/** Moves the pending error, if there is one, out of the context. */
void wk_begin_cleanup(wk_ctx *c, wk_saved_error *saved);

/** Puts it back, in place of any later one. Returns whether no error is pending. */
bool wk_end_cleanup(wk_ctx *c, const wk_saved_error *saved);
