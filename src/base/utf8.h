/** UTF-8, without overlong forms and surrogates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Reads the first character of at least one byte, and returns its length; 0 if it is not valid. */
size_t wk_utf8_decode(const char *text, size_t available, uint32_t *code_point);

/** The bytes in the first character of a zero-ended text, or 0 if they are not valid. */
size_t wk_utf8_length(const char *text);

bool wk_is_utf8(const char *text);

/** Writes up to 4 bytes, and returns their count. */
size_t wk_utf8_encode(uint32_t code_point, char *target);
