/** The form in which shaders are embedded. It compresses to half the size that SPIR-V does.
 *
 *  SPIR-V's ids mostly count upwards, so that repeated code has few repeated bytes. Here a word is
 *  its difference from the word in that place of the last instruction with that opcode, and is
 *  written as a zigzag varint, as in Protocol Buffers. The header is coded like the operands of an
 *  OpNop. cmake/pack_shader.c encodes, and wk_vk_decode_module decodes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    WK_SPIRV_HEADER_WORDS = 5,
    WK_SPIRV_OPCODES = 256, // opcodes that are this far apart share their history
    WK_SPIRV_OPERANDS = 16, // and so do the operands of a longer instruction
};

/** The last word seen in each place. It starts as zeros. */
typedef struct {
    uint32_t words[WK_SPIRV_OPCODES][WK_SPIRV_OPERANDS];
} wk_spirv_history;

static inline uint32_t *wk_spirv_previous(wk_spirv_history *history, uint32_t opcode,
                                          uint32_t operand) {
    return &history->words[opcode % WK_SPIRV_OPCODES][operand % WK_SPIRV_OPERANDS];
}

/** The SPIR-V for `size` coded bytes, and its count of words. The caller frees the result, which is
 *  NULL if memory is short. */
uint32_t *wk_vk_decode_module(const unsigned char *bytes, size_t size, size_t *count);
