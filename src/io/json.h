/** JSON, read value by value with no tree and no allocation, and strings written in it.
 *
 *      for (wk_json_enter(json, '{'); wk_json_next_member(json, &key);) read_value(json, key);
 *
 *  An error goes to the context and ends every loop. */
#pragma once

#include "io/buffer.h"
#include "io/input.h"

#include <wick/args.h>

enum { WK_JSON_DEPTH_LIMIT = 64 };

typedef struct {
    wk_ctx *c;
    const wk_input_file *input; // for messages
    const char *start, *end;
    char *at;
    int depth, depth_limit;
    bool just_entered; // the next value is the first, so no comma comes before it
    bool replaced_nul; // in the last string: a C string cannot hold U+0000, so it reads as U+FFFD
} wk_json;

/** `text` has a zero after its `size` bytes. Strings are decoded within it. */
wk_json wk_json_start(wk_ctx *c, const wk_input_file *input, char *text, size_t size);

/** Fails unless only white space is left. */
bool wk_json_finish(wk_json *json);

/** The first character of the next value. */
char wk_json_peek(wk_json *json);

/** Steps into an object or an array; `bracket` is '{' or '['. */
bool wk_json_enter(wk_json *json, char bracket);

/** Whether another value follows, which the caller must then read. Steps out if none does. */
bool wk_json_next_member(wk_json *json, const char **key);
bool wk_json_next_item(wk_json *json);

bool wk_json_string(wk_json *json, const char **text);

/** A whole number from 0 to INT64_MAX. */
bool wk_json_size(wk_json *json, int64_t *size);

/** A number, true, false or null. */
bool wk_json_scalar(wk_json *json, wk_arg *value);

/** Any value. */
bool wk_json_skip(wk_json *json);

/** Adds UTF-8 text in quotes, with escapes where JSON needs them. */
void wk_json_add_string(wk_ctx *c, wk_buffer *buffer, const char *text);
