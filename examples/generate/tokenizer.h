/** Text to tokens and back, by a folder's tokenizer.json. */
#pragma once

#include "bpe.h"

typedef struct tokenizer tokenizer;

/** Pass the result to free_tokenizer, even after an error. */
tokenizer *load_tokenizer(wk_ctx *c, const char *folder);
void free_tokenizer(tokenizer *self);

/** The caller frees the ids. */
tokens encode(wk_ctx *c, const tokenizer *self, const char *text, size_t length);

/** Passes a token's bytes to `put`, one by one. */
void decode(const tokenizer *self, int64_t id, void (*put)(char));

/** The id of a token such as <|im_start|>, or -1. */
int64_t special_token(const tokenizer *self, const char *text);
