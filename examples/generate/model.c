/** The forward pass, in float32 whatever the weights are. */
#include "model.h"

static wk_tensor *linear(wk_ctx *c, wk_tensor *x, const module *m) {
    if (m->gram) wk_addmm_(c, m->gram, wk_t(c, x), x);
    return m->quantized ? wk_quantized_linear(c, x, m->quantized, WK_BIAS(m->bias))
                        : wk_linear(c, x, m->weight, WK_BIAS(m->bias), WK_OUT_DTYPE(WK_FLOAT32));
}

static wk_tensor *look_up(wk_ctx *c, wk_tensor *ids, const module *m) {
    wk_tensor *rows = m->quantized ? wk_quantized_embedding(c, ids, m->quantized)
                                   : wk_embedding(c, ids, m->weight);
    return wk_to_dtype(c, rows, WK_FLOAT32);
}

static wk_tensor *normalize(wk_ctx *c, const model *self, wk_tensor *x, const module *m) {
    int64_t width = wk_size(c, x, -1);
    return self->is_llama
               ? wk_rms_norm(c, x, WK_LIST(width), WK_WEIGHT(m->weight), WK_EPS(self->epsilon))
               : wk_layer_norm(c, x, WK_LIST(width), WK_WEIGHT(m->weight), WK_BIAS(m->bias),
                               WK_EPS(self->epsilon));
}

void reserve_positions(wk_ctx *c, model *self, int64_t texts, int64_t count, wk_dtype dtype) {
    for (int i = 0; i < self->layer_count && !wk_status(c); i++) {
        self->layers[i].keys =
            wk_empty(c, WK_LIST(texts, self->key_heads, count, self->head_size), WK_DTYPE(dtype));
        self->layers[i].values = wk_empty_like(c, self->layers[i].keys);
    }
    if (!self->is_llama) return;
    wk_tensor *positions = wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DTYPE(WK_FLOAT64));
    wk_tensor *angles = wk_outer(c, positions, self->frequencies);
    wk_tensor *cosines = wk_cos(c, angles), *sines = wk_sin(c, angles);
    self->cosines = wk_to_dtype(c, wk_hstack(c, WK_TENSORS(cosines, cosines)), WK_FLOAT32);
    self->sines = wk_to_dtype(c, wk_hstack(c, WK_TENSORS(wk_neg(c, sines), sines)), WK_FLOAT32);
}

/** The tokens that are being read. */
typedef struct {
    int64_t texts, first, count;
} span;

/** [texts * tokens, heads * size] as [texts, heads, tokens, size]. */
static wk_tensor *by_head(wk_ctx *c, const model *self, wk_tensor *x, span now) {
    return wk_transpose(c, wk_view(c, x, WK_LIST(now.texts, now.count, -1, self->head_size)), 1, 2);
}

/** Rotary position embedding: each element of a head's first half pairs with one of the second. */
static wk_tensor *rotate(wk_ctx *c, const model *self, wk_tensor *x, span now) {
    wk_tensor *partners = wk_roll(c, x, WK_LIST(self->head_size / 2), WK_DIMS(-1));
    return wk_addcmul_(c, wk_mul(c, x, wk_narrow(c, self->cosines, 0, now.first, now.count)),
                       partners, wk_narrow(c, self->sines, 0, now.first, now.count));
}

/** Writes to a cache in place, and returns all that it then holds. */
static wk_tensor *remember(wk_ctx *c, wk_tensor *cache, wk_tensor *x, span now) {
    wk_copy_(c, wk_narrow(c, cache, 2, now.first, now.count), x);
    return wk_narrow(c, cache, 2, 0, now.first + now.count);
}

static wk_tensor *attend(wk_ctx *c, const model *self, const layer *l, wk_tensor *x, span now) {
    wk_tensor *query = by_head(c, self, linear(c, x, &l->query), now), *key, *value;
    if (self->is_llama) {
        query = rotate(c, self, query, now);
        key = rotate(c, self, by_head(c, self, linear(c, x, &l->key), now), now);
        value = by_head(c, self, linear(c, x, &l->value), now);
    } else {
        value = wk_narrow(c, query, 1, 2 * self->heads, self->heads);
        key = wk_narrow(c, query, 1, self->heads, self->heads);
        query = wk_narrow(c, query, 1, 0, self->heads);
    }
    wk_tensor *mixed = wk_scaled_dot_product_attention(
        c, wk_to_dtype(c, query, wk_dtype_of(l->keys)), remember(c, l->keys, key, now),
        remember(c, l->values, value, now), WK_IS_CAUSAL_IF(now.first == 0), WK_ENABLE_GQA);
    mixed = wk_transpose(c, wk_to_dtype(c, mixed, WK_FLOAT32), 1, 2);
    return linear(c, wk_reshape(c, mixed, WK_LIST(now.texts * now.count, -1)), &l->attention_out);
}

static wk_tensor *feed_forward(wk_ctx *c, const model *self, const layer *l, wk_tensor *x) {
    wk_tensor *up = linear(c, x, &l->up);
    if (self->is_llama)
        wk_mul_(c, up, wk_silu_(c, linear(c, x, &l->gate)));
    else
        wk_gelu_(c, up, WK_APPROXIMATE("tanh"));
    return linear(c, up, &l->down);
}

wk_tensor *read_tokens(wk_ctx *c, const model *self, wk_tensor *ids, int64_t position) {
    span now = {wk_size(c, ids, 0), position, wk_size(c, ids, 1)};
    wk_tensor *x = look_up(c, ids, &self->embedding);
    if (!self->is_llama)
        wk_add_(c, x,
                look_up(c, wk_arange(c, wk_int(c, position), wk_int(c, position + now.count)),
                        &self->places));
    x = wk_view(c, x, WK_LIST(-1, self->width));

    size_t mark = wk_mark(c);
    for (const layer *l = self->layers; l < self->layers + self->layer_count; l++) {
        wk_add_(c, x, attend(c, self, l, normalize(c, self, x, &l->first_norm), now));
        wk_add_(c, x, feed_forward(c, self, l, normalize(c, self, x, &l->second_norm)));
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    return x;
}

wk_tensor *logits_of(wk_ctx *c, const model *self, wk_tensor *states) {
    return linear(c, normalize(c, self, states, &self->last_norm), &self->head);
}

bool is_sound(wk_ctx *c, const model *self) {
    return !wk_status(c) && (!wk_file_has_changed(self->file) || fail(c, CHANGED));
}
