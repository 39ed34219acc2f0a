/** Showing text from files and arguments so that it cannot drive a terminal. */
#pragma once

#include <stdio.h>

/** Writes the characters that start within the first `limit` bytes of a text. Control characters,
 *  those that reorder text, and broken UTF-8 become escapes such as \x1b. Returns the columns that
 *  this takes; with a NULL stream it only counts them. */
size_t wk_show(FILE *stream, const char *text, size_t limit);

/** Writes the part of a text around a byte offset, and a caret under that place. */
void wk_show_caret(FILE *stream, const char *text, size_t offset);
