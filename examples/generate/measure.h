/** How well a model predicts a text. */
#pragma once

#include "bpe.h"
#include "model.h"
#include "options.h"

void measure_perplexity(wk_ctx *c, model *network, tokens text, const options *asked);

/** The Kullback-Leibler divergence of its predictions from those of the folder's own weights. */
void measure_divergence(wk_ctx *c, model *network, tokens text, const options *asked);
