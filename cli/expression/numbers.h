/** Python's arithmetic on plain numbers, with integers from -2^63 to 2^64 - 1. */
#pragma once

#include "expression/symbols.h"

#include <wick/args.h>

/** Applies a symbol; a unary one ignores `right`. Returns NULL, or why there is no result. */
const char *wk_calculate(const wk_symbol *symbol, wk_arg left, wk_arg right, wk_arg *result);

/** Any number but a complex one, rounded. */
double wk_real_value(wk_arg number);
