/** The forward pass, in float32 whatever the weights are. */
#include "model.h"

static wk_tensor *linear(wk_ctx *c, wk_tensor *x, const module *m) {
    if (m->gram) wk_addmm_(c, m->gram, wk_t(c, x), x);
    return m->quantized ? wk_quantized_linear(c, x, m->quantized, WK_BIAS(m->bias))
                        : wk_linear(c, x, m->weight, WK_BIAS(m->bias), WK_OUT_DTYPE(WK_FLOAT32));
}

enum { MAX_SIBLINGS = 3 };

/** Modules that have the same input. Quantised ones are faster together. */
static void linear_each(wk_ctx *c, wk_tensor *x, const module *const *modules, size_t count,
                        wk_tensor **results) {
    wk_quantized *weights[MAX_SIBLINGS];
    wk_tensor *biases[MAX_SIBLINGS];
    bool go_together = true;
    for (size_t i = 0; i < count; i++) {
        weights[i] = modules[i]->quantized;
        biases[i] = modules[i]->bias;
        go_together &= weights[i] && !modules[i]->gram;
    }
    wk_list *all = go_together ? wk_quantized_linear_each(c, x, weights, biases, count) : NULL;
    for (size_t i = 0; i < count; i++)
        results[i] = all ? wk_list_items(all)[i] : linear(c, x, modules[i]);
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
    // One large tensor gets huge pages, which are quicker to fill and to read.
    wk_tensor *all =
        wk_empty(c, WK_LIST(2 * self->layer_count, texts, self->key_heads, count, self->head_size),
                 WK_DTYPE(dtype));
    for (int i = 0; i < self->layer_count && !wk_status(c); i++) {
        self->layers[i].keys = wk_select(c, all, 0, 2 * i);
        self->layers[i].values = wk_select(c, all, 0, 2 * i + 1);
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
    int64_t wanted;             // of the last of them, whose states the layer is to give
    wk_tensor *cosines, *sines; // of their rotations
} span;

/** [texts * tokens, heads * size] as [texts, heads, tokens, size]. */
static wk_tensor *by_head(wk_ctx *c, const model *self, wk_tensor *x, span now) {
    return wk_transpose(c, wk_view(c, x, WK_LIST(now.texts, now.count, -1, self->head_size)), 1, 2);
}

/** Rotary position embedding: each element of a head's first half pairs with one of the second. */
static wk_tensor *rotate(wk_ctx *c, const model *self, wk_tensor *x, span now) {
    wk_tensor *partners = wk_roll(c, x, WK_LIST(self->head_size / 2), WK_DIMS(-1));
    return wk_addcmul_(c, wk_mul_(c, x, now.cosines), partners, now.sines);
}

/** Writes to a cache in place, and returns all that it then holds. */
static wk_tensor *remember(wk_ctx *c, wk_tensor *cache, wk_tensor *x, span now) {
    wk_copy_(c, wk_narrow(c, cache, 2, now.first, now.count), x);
    return wk_narrow(c, cache, 2, 0, now.first + now.count);
}

static wk_tensor *attend(wk_ctx *c, const model *self, const layer *l, wk_tensor *x, span now) {
    wk_tensor *query, *key, *value;
    if (self->is_llama) {
        wk_tensor *all[3];
        linear_each(c, x, (const module *[]){&l->query, &l->key, &l->value}, 3, all);
        query = rotate(c, self, by_head(c, self, all[0], now), now);
        key = rotate(c, self, by_head(c, self, all[1], now), now);
        value = by_head(c, self, all[2], now);
    } else {
        query = by_head(c, self, linear(c, x, &l->query), now);
        value = wk_narrow(c, query, 1, 2 * self->heads, self->heads);
        key = wk_narrow(c, query, 1, self->heads, self->heads);
        query = wk_narrow(c, query, 1, 0, self->heads);
    }
    if (now.wanted < now.count) query = wk_narrow(c, query, 2, now.count - 1, 1);
    wk_tensor *mixed = wk_scaled_dot_product_attention(
        c, wk_to_dtype(c, query, wk_dtype_of(l->keys)), remember(c, l->keys, key, now),
        remember(c, l->values, value, now), WK_IS_CAUSAL_IF(now.wanted > 1), WK_ENABLE_GQA);
    mixed = wk_transpose(c, wk_to_dtype(c, mixed, WK_FLOAT32), 1, 2);
    return linear(c, wk_reshape(c, mixed, WK_LIST(now.texts * now.wanted, -1)), &l->attention_out);
}

static wk_tensor *feed_forward(wk_ctx *c, const model *self, const layer *l, wk_tensor *x) {
    if (!self->is_llama)
        return linear(c, wk_gelu_(c, linear(c, x, &l->up), WK_APPROXIMATE("tanh")), &l->down);
    wk_tensor *both[2];
    linear_each(c, x, (const module *[]){&l->up, &l->gate}, 2, both);
    return linear(c, wk_mul_(c, both[0], wk_silu_(c, both[1])), &l->down);
}

static wk_tensor *run_layers(wk_ctx *c, const model *self, wk_tensor *ids, int64_t position,
                             bool wants_all) {
    span now = {.texts = wk_size(c, ids, 0), .first = position, .count = wk_size(c, ids, 1)};
    if (self->is_llama) {
        now.cosines = wk_narrow(c, self->cosines, 0, position, now.count);
        now.sines = wk_narrow(c, self->sines, 0, position, now.count);
    }
    wk_tensor *x = look_up(c, ids, &self->embedding);
    if (!self->is_llama)
        wk_add_(c, x,
                look_up(c, wk_arange(c, wk_int(c, position), wk_int(c, position + now.count)),
                        &self->places));
    x = wk_view(c, x, WK_LIST(-1, self->width));

    size_t mark = wk_mark(c);
    for (const layer *l = self->layers; l < self->layers + self->layer_count; l++) {
        now.wanted = wants_all || l + 1 < self->layers + self->layer_count ? now.count : 1;
        wk_tensor *mixed = attend(c, self, l, normalize(c, self, x, &l->first_norm), now);
        if (now.wanted < now.count)
            x = wk_select(c, wk_view(c, x, WK_LIST(now.texts, now.count, -1)), 1, -1);
        wk_add_(c, x, mixed);
        wk_add_(c, x, feed_forward(c, self, l, normalize(c, self, x, &l->second_norm)));
        wk_unwind(c, mark, WK_KEEP(x));
    }
    return x;
}

wk_tensor *read_tokens(wk_ctx *c, const model *self, wk_tensor *ids) {
    return run_layers(c, self, ids, 0, true);
}

wk_tensor *predict(wk_ctx *c, const model *self, wk_tensor *ids, int64_t position) {
    return logits_of(c, self, run_layers(c, self, ids, position, false));
}

wk_tensor *logits_of(wk_ctx *c, const model *self, wk_tensor *states) {
    return linear(c, normalize(c, self, states, &self->last_norm), &self->head);
}

bool is_sound(wk_ctx *c, const model *self) {
    return !wk_status(c) && (!wk_file_has_changed(self->file) || fail(c, CHANGED));
}
