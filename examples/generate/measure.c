#include "measure.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { PERPLEXITY_WINDOW = 1024, DIVERGENCE_WINDOW = 512, SCORED_AT_ONCE = 128 }; // tokens

static wk_tensor *read_window(wk_ctx *c, const model *network, const int64_t *ids, int64_t count) {
    return read_tokens(c, network, wk_from_data(c, ids, WK_INT64, WK_LIST(1, count)));
}

/** Each token but the first is predicted once, from those before it in its window. */
void measure_perplexity(wk_ctx *c, model *network, tokens text, const options *asked) {
    int64_t targets = (int64_t)text.count - 1,
            window = min_of(min_of(PERPLEXITY_WINDOW, network->context), targets);
    if (targets < 1) fail(c, "perplexity needs at least two tokens");
    reserve_positions(c, network, 1, window, asked->cache_dtype);

    size_t mark = wk_mark(c);
    double loss = 0, start = seconds();
    for (int64_t first = 0; first < targets && !wk_status(c); first += window) {
        int64_t count = min_of(window, targets - first);
        wk_tensor *states = read_window(c, network, text.ids + first, count);
        for (int64_t done = 0; done < count; done += SCORED_AT_ONCE) {
            int64_t now = min_of(SCORED_AT_ONCE, count - done);
            wk_tensor *logits = logits_of(c, network, wk_narrow(c, states, 0, done, now));
            wk_tensor *next = wk_from_data(c, text.ids + first + done + 1, WK_INT64, WK_LIST(now));
            loss += wk_item_float(c, wk_cross_entropy(c, logits, next, WK_REDUCTION("sum")));
            wk_unwind(c, mark, WK_KEEP(states));
        }
    }
    if (!is_sound(c, network)) return;
    printf("perplexity %.4f\n", exp(loss / (double)targets));
    fprintf(stderr, "read %" PRId64 " tokens at %.1f a second\n", targets,
            (double)targets / (seconds() - start));
}

static wk_tensor *predictions(wk_ctx *c, const model *network, wk_tensor *states, int64_t first,
                              int64_t count) {
    return wk_log_softmax(c, logits_of(c, network, wk_narrow(c, states, 0, first, count)), -1);
}

/** Only the second half of each window counts, where the model has some context. */
void measure_divergence(wk_ctx *c, model *network, tokens text, const options *asked) {
    static model original;
    load_model(c, &original, asked->folder, NULL);
    int64_t length = (int64_t)text.count,
            window = min_of(min_of(DIVERGENCE_WINDOW, network->context), length), scored = 0;
    if (!length) fail(c, "divergence needs at least one token");
    if (original.vocabulary != network->vocabulary)
        fail(c, "--weights know %" PRId64 " tokens, and the folder's %" PRId64, network->vocabulary,
             original.vocabulary);
    reserve_positions(c, &original, 1, window, WK_FLOAT32);
    reserve_positions(c, network, 1, window, asked->cache_dtype);

    size_t mark = wk_mark(c);
    double sum = 0;
    for (int64_t first = 0; first + window <= length && !wk_status(c); first += window) {
        wk_tensor *exact = read_window(c, &original, text.ids + first, window);
        wk_tensor *rough = read_window(c, network, text.ids + first, window);
        for (int64_t done = window / 2, now; done < window; done += now, scored += now) {
            now = min_of(SCORED_AT_ONCE, window - done);
            wk_tensor *wanted = predictions(c, &original, exact, done, now);
            wk_tensor *ratios = wk_sub(c, wanted, predictions(c, network, rough, done, now));
            sum += wk_item_float(c, wk_sum(c, wk_mul_(c, ratios, wk_exp_(c, wanted))));
            wk_unwind(c, mark, WK_KEEP(exact, rough));
        }
    }
    if (is_sound(c, &original) && is_sound(c, network))
        printf("divergence %.4f\n", sum / (double)scored);
}
