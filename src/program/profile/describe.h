/** What a profile says of a piece of work: its kernel, its shapes and its nominal cost. */
#pragma once

#include "cpu/pointwise/fused.h"

typedef struct {
    char chars[128];
} wk_label;

typedef struct {
    wk_label kernel, shapes;
    wk_dtype dtype;
    double flops, bytes, weight_bytes;
} wk_description;

/** The memory that an operand lies in, or {0} if the operand is absent. */
typedef struct {
    size_t bytes;
    bool is_constant;
} wk_operand_buffer;

/** `buffers` has one for each operand, or for each slot of a fused map. The operands' own storages
 *  are not looked at, since those of a plan's problems have been freed. */
WK_COLD wk_description wk_describe_problem(const wk_problem *problem,
                                           const wk_operand_buffer *buffers);
WK_COLD wk_description wk_describe_fused(const wk_fused_map *map, const wk_operand_buffer *buffers);

/** Adds to a label. What does not fit is left out. */
WK_PRINTF(2, 3) void wk_label_add(wk_label *label, const char *format, ...);
