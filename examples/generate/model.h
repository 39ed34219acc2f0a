/** A decoder-only transformer: GPT-2, or Llama. Its tensors belong to the context. */
#pragma once

#include "input.h"

enum { MAX_LAYERS = 256, MAX_END_TOKENS = 8 };

/** A matrix of [outputs, inputs] in one of two forms, and perhaps a bias; or a norm's vectors. */
typedef struct {
    wk_tensor *weight, *bias;
    wk_quantized *quantized;
    char name[96];   // the weight's
    wk_tensor *gram; // while calibrating, x.T @ x for all its inputs x so far
} module;

typedef struct {
    module first_norm, second_norm;
    module query, key, value; // in GPT-2, `query` gives all three
    module attention_out, gate, up, down;
    wk_tensor *keys, *values; // the cache: [texts, heads, positions, head size]
} layer;

typedef struct {
    bool is_llama;
    int64_t layer_count, width, heads, key_heads, head_size, context, vocabulary;
    double epsilon;
    bool needs_own_head;
    int64_t end_tokens[MAX_END_TOKENS];
    size_t end_token_count;

    const wk_file *file; // in which the matrices lie
    module embedding, places, last_norm, head;
    wk_tensor *frequencies, *cosines, *sines; // of Llama's rotations
    layer layers[MAX_LAYERS];
} model;

/** `weights` is a file to read in place of the folder's model.safetensors, or NULL. */
void load_model(wk_ctx *c, model *self, const char *folder, const char *weights);

/** Allocates the KV cache, for that many texts and positions. */
void reserve_positions(wk_ctx *c, model *self, int64_t texts, int64_t count, wk_dtype dtype);

/** The last layer's hidden states, of [texts * tokens, width], for ids of [texts, tokens]. */
wk_tensor *read_tokens(wk_ctx *c, const model *self, wk_tensor *ids);

/** The logits of each text's next token, for ids that start at a position. Either the position is
 *  0, or each text has a single token and all those before it are in the KV cache. */
wk_tensor *predict(wk_ctx *c, const model *self, wk_tensor *ids, int64_t position);

wk_tensor *logits_of(wk_ctx *c, const model *self, wk_tensor *states);

/** Whether all that the model has computed so far can be trusted. */
bool is_sound(wk_ctx *c, const model *self);

#define CHANGED "the weights' file was truncated or rewritten while it was in use"
