/** Cuts one pipeline's code out of a module.
 *
 *  A module holds a hundred kernels, and drivers inline all of them before they look at a
 *  specialisation constant. So switches on those are resolved here, and functions that nothing
 *  calls any more are dropped. What remains is marked as exact arithmetic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WK_VK_KEEPS_SPECIALS, WK_VK_KEEPS_SUBNORMALS, WK_VK_ROUNDS_TO_EVEN, WK_VK_FLOAT_MODES };

/** The execution modes that a device offers for floats of one width. */
typedef struct {
    bool has[WK_VK_FLOAT_MODES];
} wk_vk_float_modes;

/** For glslc's unoptimised output, without its names. `constants` has a value for every
 *  specialisation constant's id, and `modes` are for 32 and 64 bits. Updates the count of words.
 *  The caller frees the result, which is NULL if memory is short. */
uint32_t *wk_vk_specialise(const uint32_t *module, size_t *count, const uint32_t *constants,
                           const wk_vk_float_modes *modes);
