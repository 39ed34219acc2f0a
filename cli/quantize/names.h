/** The names of a model's tensors, in one spelling for every framework. */
#pragma once

#include <wick/wick.h>

/** In lower case, with a dot before each part and without TensorFlow's ":0". Of a name that is too
 *  long, the end is kept. */
typedef struct {
    char chars[256];
} wk_dotted_name;

wk_dotted_name wk_dotted_name_of(const wk_file *file, size_t index);

/** Whether any of the shell patterns, which end at NULL, matches. */
bool wk_matches_any(const char *dotted, const char *const *patterns);

/** What follows the number of a repeated block, as ".mlp.up.weight" does in
 *  ".layers.3.mlp.up.weight". The whole name if it is in no such block. */
const char *wk_name_within_block(const char *dotted);
