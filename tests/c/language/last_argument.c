/** Compiles only if ARGUMENT is a keyword: a bare number must not pass for one. */
#include <wick/wick.h>

wk_tensor *sine(wk_ctx *c, wk_tensor *x) { return wk_sin(c, x, ARGUMENT); }
