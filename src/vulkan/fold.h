/** A *fold* reduces lines of elements, in one of the ways of shaders/common/folds.glsl. */
#pragma once

#include "vulkan/launch.h"

typedef struct {
    uint32_t way, options; // a FOLD_ code, and flags
    wk_dtype input;        // WK_NO_DTYPE if the input is partial results, called states
    wk_dtype folded;       // what elements are converted to
    wk_dtype results[2];   // with neither, the result is a state
    double divisor;
} wk_vk_fold;

/** A kernel with the constants that every folding shader starts with. `shaders` are for 32 and 64
 *  bits. */
wk_vk_kernel wk_vk_fold_kernel(wk_vk_job *job, const wk_vk_fold *fold, const char *const *shaders);

/** Folds the lines of slot 1, in a box of any size, to results in slots 0 and 2. The counter gives
 *  the positions of elements. */
void wk_vk_fold_lines(wk_vk_job *job, const wk_vk_fold *fold, const wk_vk_box *box);
