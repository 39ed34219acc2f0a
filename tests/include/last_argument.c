/** Compiles only if ARGUMENT is a keyword: a bare number must not pass for one. */
#include <wick/wick.h>

#ifndef ARGUMENT
#define ARGUMENT WK_OUT(x)
#endif

wk_tensor *sine(wk_ctx *c, wk_tensor *x) { return wk_sin(c, x, ARGUMENT); }
