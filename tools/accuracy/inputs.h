/** The inputs that a function is tried on. Each block depends on its index and the seed alone. */
#pragma once

#include "formats.h"

typedef struct {
    uint64_t seed;
    int64_t samples; // for float64; float32, whose reference is quicker, gets more
    bool every_float32;
} plan;

int64_t block_count(const plan *p, const format *f);

/** Whether the block holds special values, thresholds and inputs with exact results. */
bool is_hard_block(const format *f, int64_t index);

void fill_block(const plan *p, const format *f, int64_t index, block *inputs);

/** Scrambles a number, as the last step of SplitMix64 does. */
uint64_t scramble(uint64_t x);
