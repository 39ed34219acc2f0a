/** Text generation with wick: see HELP in options.c, and docs/generate.md. */
#include "calibrate.h"
#include "measure.h"
#include "options.h"
#include "tokenizer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/** Keeps control characters, whether from a file or from the model, away from the terminal. */
static void put_safely(char byte, FILE *stream) {
    static unsigned char last;
    unsigned char next = (unsigned char)byte;
    bool is_control = (next < ' ' && next != '\n' && next != '\t') || (last == 0xc2 && next < 0xa0);
    fputc(is_control && isatty(fileno(stream)) ? '?' : next, stream);
    last = next;
}

static void put(char byte) { put_safely(byte, stdout); }

/** The weights are mapped, so reading past the end of a file that was cut short raises SIGBUS,
 * maybe in several threads at once. */
static void end_by_bus_error(int number) {
    static const char MESSAGE[] = "wick-generate: " CHANGED "\n";
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_ending)) pause();
    _exit(write(STDERR_FILENO, MESSAGE, strlen(MESSAGE)) < 0 ? 128 + number : 1);
}

static int64_t choose_token(wk_ctx *c, wk_tensor *logits, const options *asked) {
    if (asked->temperature == 0) return wk_item_int(c, wk_argmax(c, logits));
    wk_tensor *ids = NULL, *best = wk_topk(c, logits, min_of(asked->top_k, wk_numel(logits)), &ids);
    best = wk_to_dtype(c, wk_sub(c, best, wk_max(c, best)), WK_FLOAT64);
    wk_tensor *chances = wk_softmax(c, wk_div_(c, best, wk_float(c, asked->temperature)), 0);
    wk_tensor *before = wk_sub(c, wk_cumsum(c, chances, 0), chances);
    wk_masked_fill_(c, chances, wk_gt(c, before, wk_float(c, asked->top_p)), wk_int(c, 0));
    return wk_item_int(c, wk_take(c, ids, wk_multinomial(c, chances, 1)));
}

static bool is_end(const model *network, int64_t id) {
    for (size_t i = 0; i < network->end_token_count; i++)
        if (network->end_tokens[i] == id) return true;
    return false;
}

static void generate(wk_ctx *c, model *network, const tokenizer *words, tokens prompt,
                     const options *asked) {
    int64_t length = (int64_t)prompt.count,
            most = min_of(asked->token_count, network->context - length + 1);
    if (!length || most < 1)
        fail(c, "the text has %" PRId64 " tokens, and the model takes 1 to %" PRId64, length,
             network->context);
    reserve_positions(c, network, 1, length + most - 1, asked->cache_dtype);
    if (wk_status(c)) return;

    size_t mark = wk_mark(c);
    double start = seconds(), first_ready = start;
    int64_t made = 0, id = -1;
    for (; made < most && !is_end(network, id); made++) {
        wk_tensor *ids =
            wk_from_data(c, made ? &id : prompt.ids, WK_INT64, WK_LIST(1, made ? 1 : length));
        wk_tensor *logits = predict(c, network, ids, made ? length + made - 1 : 0);
        id = choose_token(c, wk_select(c, logits, 0, 0), asked);
        wk_unwind(c, mark, WK_KEEP_NONE);
        if (!is_sound(c, network)) return;
        if (!made) first_ready = seconds();
        if (!is_end(network, id)) decode(words, id, put);
        if (fflush(stdout) != 0) return;
    }
    putchar('\n');
    fflush(stdout);
    fprintf(stderr, "read %" PRId64 " tokens at %.1f a second", length,
            (double)length / (first_ready - start));
    if (made > 1)
        fprintf(stderr, "; wrote %" PRId64 " at %.1f a second", made,
                (double)(made - 1) / (seconds() - first_ready));
    fputc('\n', stderr);
}

static tokens encode_turn(wk_ctx *c, const tokenizer *words, const char *text, size_t length) {
    static const char BEFORE[] = "<|im_start|>user\n",
                      AFTER[] = "<|im_end|>\n<|im_start|>assistant\n";
    if (special_token(words, "<|im_start|>") < 0)
        fail(c, "--chat needs a model that knows <|im_start|>");
    size_t total = strlen(BEFORE) + length + strlen(AFTER);
    char *turn = allocate(c, total + 1, 1);
    if (!turn) return (tokens){0};
    char *middle = stpcpy(turn, BEFORE);
    memcpy(middle, text, length);
    memcpy(middle + length, AFTER, sizeof AFTER);
    tokens found = encode(c, words, turn, total);
    free(turn);
    return found;
}

static tokens encode_text(wk_ctx *c, const tokenizer *words, const options *asked) {
    if (!asked->text && !asked->text_file) return (tokens){0};
    size_t length = asked->text ? strlen(asked->text) : 0;
    char *contents = asked->text ? NULL : read_file(c, asked->text_file, &length);
    const char *text = asked->text ? asked->text : contents;
    tokens found = {0};
    if (text && !wk_status(c))
        found = (asked->is_chat ? encode_turn : encode)(c, words, text, length);
    free(contents);
    return found;
}

static void check_ids(wk_ctx *c, const model *network, tokens text) {
    for (size_t i = 0; i < text.count && !wk_status(c); i++)
        if (text.ids[i] >= network->vocabulary)
            fail(c,
                 "tokenizer.json gives the id %" PRId64 ", and the weights know %" PRId64 " tokens",
                 text.ids[i], network->vocabulary);
}

static void run(wk_ctx *c, const options *asked) {
    static model network;
    tokenizer *words = load_tokenizer(c, asked->folder);
    tokens text = encode_text(c, words, asked);
    if (asked->wants_ids) {
        for (size_t i = 0; i < text.count && !wk_status(c); i++)
            printf("%" PRId64 "\n", text.ids[i]);
    } else {
        load_model(c, &network, asked->folder, asked->weights);
        check_ids(c, &network, text);
        if (asked->calibration)
            calibrate(c, &network, text, asked);
        else if (asked->wants_perplexity)
            measure_perplexity(c, &network, text, asked);
        else if (asked->wants_divergence)
            measure_divergence(c, &network, text, asked);
        else
            generate(c, &network, words, text, asked);
    }
    free(text.ids);
    free_tokenizer(words);
}

int main(int count, char **words) {
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = end_by_bus_error}, NULL);
    wk_ctx *c = wk_ctx_new(NULL);
    options asked;
    bool is_understood = read_options(c, count, words, &asked);
    if (asked.wants_help)
        fputs(HELP, stdout);
    else if (is_understood)
        run(c, &asked);
    if (fflush(stdout) != 0 || ferror(stdout)) fail(c, "cannot write to standard output");

    int status = !wk_status(c) ? 0 : is_understood ? 1 : 2;
    if (status) {
        fputs("wick-generate: ", stderr);
        for (const char *at = wk_message(c); *at; at++) put_safely(*at, stderr);
        fputc('\n', stderr);
    }
    wk_ctx_free(c);
    return status;
}
