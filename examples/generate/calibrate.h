/** Gathering the statistics of each layer's inputs, for wick quantize --calibration. */
#pragma once

#include "bpe.h"
#include "model.h"
#include "options.h"

/** If no text was asked for, the model writes its own. */
void calibrate(wk_ctx *c, model *network, tokens text, const options *asked);
