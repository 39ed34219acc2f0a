/** The form in which shaders are embedded. It compresses to a third of the size that SPIR-V does.
 *
 *  SPIR-V's ids mostly count upwards, so that repeated code has few repeated bytes. Here a word
 * that is near the newest id is its difference from that. Any other is WK_SPIRV_NEAR plus its
 * difference from the last such word in that place of that opcode. Differences are zigzag varints,
 * as in Protocol Buffers. The header is coded like the operands of an OpNop. cmake/pack_shader.c
 * encodes, and wk_vk_decode_module decodes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WK_SPIRV_HEADER_WORDS = 5,
    WK_SPIRV_NEAR = 64,
    WK_SPIRV_OPCODES = 256, // opcodes that are this far apart share their history
    WK_SPIRV_OPERANDS = 16, // and so do the operands of a longer instruction
};

/** It starts as zeros. */
typedef struct {
    uint32_t newest;
    uint32_t words[WK_SPIRV_OPCODES][WK_SPIRV_OPERANDS];
} wk_spirv_history;

static inline uint32_t *wk_spirv_previous(wk_spirv_history *history, uint32_t opcode,
                                          uint32_t operand) {
    return &history->words[opcode % WK_SPIRV_OPCODES][operand % WK_SPIRV_OPERANDS];
}

/** Call after each word. The results of three instructions show where the ids have jumped to. */
static inline void wk_spirv_remember(wk_spirv_history *history, uint32_t opcode, uint32_t operand,
                                     uint32_t word, bool is_near) {
    enum { OP_FUNCTION = 54, OP_LOAD = 61, OP_LABEL = 248 };
    const bool is_result =
        opcode == OP_LABEL || (operand == 1 && (opcode == OP_LOAD || opcode == OP_FUNCTION));
    if (is_near ? word > history->newest : is_result) history->newest = word;
    if (!is_near) *wk_spirv_previous(history, opcode, operand) = word;
}

/** The SPIR-V for `size` coded bytes, and its count of words. The caller frees the result, which is
 *  NULL if memory is short. */
uint32_t *wk_vk_decode_module(const unsigned char *bytes, size_t size, size_t *count);
