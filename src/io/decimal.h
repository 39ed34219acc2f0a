/** Reading a decimal number, whatever the locale. */
#pragma once

#include <wick/args.h>

/** Reads a number such as -12, 0.5 or 1e-3, and returns its length, or 0 if `text` starts with
 *  none. One with neither a point nor an exponent is an INT or a UINT if it fits, and any other is
 *  a FLOAT. */
size_t wk_read_decimal(const char *text, wk_arg *number);
