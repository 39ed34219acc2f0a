/** Python's arithmetic on plain numbers, with integers from -2^63 to 2^64 - 1. */
#pragma once

#include "expression/symbols.h"

#include <wick/args.h>

/** Applies a symbol; a unary one ignores `right`. Returns NULL, or why there is no result. */
const char *wk_calculate(const wk_symbol *symbol, wk_arg left, wk_arg right, wk_arg *result);

/** Any number but a complex one, rounded. */
double wk_real_value(wk_arg number);

// Integers, with room for what lies beyond their range

__extension__ typedef __int128 wk_int128;

static inline bool wk_is_integer(wk_arg arg) {
    return arg.kind >= WK_KIND_BOOL && arg.kind < WK_KIND_FLOAT;
}

static inline wk_int128 wk_magnitude(wk_int128 value) { return value < 0 ? -value : value; }

wk_int128 wk_integer_value(wk_arg number);

/** Exact, or else so far out of range that adding an integer cannot bring it back. */
wk_int128 wk_saturated_product(wk_int128 a, wk_int128 b);

// These return NULL, or why there is no result.
const char *wk_give_integer(wk_int128 value, wk_arg *result);
const char *wk_calculate_integers(wk_symbol_id id, wk_int128 a, wk_int128 b, wk_arg *result);
