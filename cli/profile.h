/** What `wick run --profile` prints. */
#pragma once

#include <wick/wick.h>

/** Writes a table of kernels and one of layers to standard error. That lists the slowest layers,
 *  or with `lists_all` every one in the order of the run. */
bool wk_print_profile(wk_ctx *c, const wk_profile *profile, bool lists_all);
