#include "calibrate.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    WINDOW = 512,     // tokens of a given text that are read at once
    OWN_TEXTS = 64,   // that the model writes side by side
    OWN_TOKENS = 256, // in each of those
    MAX_MATRICES = 7 * MAX_LAYERS + 1,
};

typedef struct {
    const char *names[MAX_MATRICES];
    wk_tensor *grams[MAX_MATRICES];
    int64_t rows[MAX_MATRICES];
    size_t count;
} statistics;

static void watch(wk_ctx *c, statistics *all, module *m) {
    int64_t inputs = m->quantized ? wk_quantized_columns(m->quantized) : wk_size(c, m->weight, 1);
    all->names[all->count] = m->name;
    all->grams[all->count++] = m->gram = wk_zeros(c, WK_LIST(inputs, inputs));
}

/** For a module that has the same input as the one before it. */
static void share(statistics *all, const module *m) {
    all->names[all->count] = m->name;
    all->grams[all->count] = all->grams[all->count - 1];
    all->count++;
}

static void watch_all(wk_ctx *c, statistics *all, model *network) {
    for (layer *l = network->layers; l < network->layers + network->layer_count; l++) {
        watch(c, all, &l->query);
        if (network->is_llama) {
            share(all, &l->key);
            share(all, &l->value);
        }
        watch(c, all, &l->attention_out);
        watch(c, all, &l->up);
        if (network->is_llama) share(all, &l->gate);
        watch(c, all, &l->down);
    }
    watch(c, all, &network->head);
}

static void show_progress(int64_t done, int64_t total) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\rcalibrating: %" PRId64 " of %" PRId64 " tokens", done, total);
}

/** Returns the number of tokens. */
static int64_t read_text(wk_ctx *c, model *network, tokens text, int64_t most) {
    int64_t total = min_of((int64_t)text.count, most), window = min_of(WINDOW, network->context);
    if (!total) fail(c, "the text has no tokens");
    reserve_positions(c, network, 1, window, WK_FLOAT32);
    size_t mark = wk_mark(c);
    for (int64_t done = 0; done < total && is_sound(c, network); done += window) {
        show_progress(done, total);
        int64_t count = min_of(window, total - done);
        wk_tensor *ids = wk_from_data(c, text.ids + done, WK_INT64, WK_LIST(1, count));
        logits_of(c, network, read_tokens(c, network, ids));
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    return total;
}

/** Each text starts from a random token, and goes on by the model's own probabilities. Returns the
 *  number of tokens, which is rounded up to whole texts. */
static int64_t write_texts(wk_ctx *c, model *network, int64_t wanted) {
    int64_t length = min_of(min_of(OWN_TOKENS, network->context), wanted);
    int64_t texts = (wanted - 1) / length + 1, rounds = (texts - 1) / OWN_TEXTS + 1;
    texts = (texts - 1) / rounds + 1;
    reserve_positions(c, network, texts, length, WK_FLOAT16);
    size_t mark = wk_mark(c);
    wk_tensor *ids = NULL;
    for (int64_t step = 0; step < rounds * length && is_sound(c, network); step++) {
        show_progress(step * texts, rounds * length * texts);
        if (step % length == 0) ids = wk_randint(c, 0, network->vocabulary, WK_LIST(texts, 1));
        wk_tensor *logits = predict(c, network, ids, step % length);
        ids = wk_multinomial(c, wk_softmax(c, logits, -1), 1);
        wk_unwind(c, mark, WK_KEEP(ids));
    }
    return rounds * length * texts;
}

void calibrate(wk_ctx *c, model *network, tokens text, const options *asked) {
    static statistics all;
    if (!wk_save_calibration(c, asked->calibration, NULL, NULL, NULL, 0))
        return; // before the long work
    watch_all(c, &all, network);
    double start = seconds();
    int64_t count = asked->text || asked->text_file
                        ? read_text(c, network, text, asked->token_count)
                        : write_texts(c, network, asked->token_count);
    if (isatty(STDERR_FILENO)) fputs("\r\x1b[K", stderr);
    for (size_t i = 0; i < all.count; i++) all.rows[i] = count;
    if (is_sound(c, network) &&
        wk_save_calibration(c, asked->calibration, all.names, all.grams, all.rows, all.count))
        fprintf(stderr, "calibrated %zu matrices on %" PRId64 " tokens in %.1f seconds\n",
                all.count, count, seconds() - start);
}
