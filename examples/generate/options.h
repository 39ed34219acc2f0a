/** The command line. */
#pragma once

#include "input.h"

typedef struct {
    const char *folder, *weights, *calibration;
    const char *text, *text_file; // at most one
    bool wants_help, is_chat, wants_perplexity, wants_divergence, wants_ids;
    wk_dtype cache_dtype;
    int64_t token_count, top_k;
    double temperature, top_p;
} options;

extern const char HELP[];

/** Sets the context's threads and seed too. */
bool read_options(wk_ctx *c, int count, char **words, options *asked);
