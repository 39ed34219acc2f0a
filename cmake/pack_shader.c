/** A step of the build: turns the SPIR-V on standard input into the form of vulkan/delta_coding.h,
 *  on standard output. It leaves out the names, which only a debugger reads. */
#include "vulkan/delta_coding.h"

#include <stdbool.h>
#include <stdio.h>

enum { OP_SOURCE = 3, OP_MEMBER_NAME = 6 }; // the first and the last instruction for debuggers

static void write_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) putchar((int)(value & 0x7f) | 0x80);
    putchar((int)value);
}

static uint64_t zigzag(uint32_t delta) { return delta << 1 ^ -(delta >> 31); }

static void write_operands(uint32_t opcode, const uint32_t *operands, uint32_t count) {
    static wk_spirv_history history;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t near = zigzag(operands[i] - history.newest);
        const uint64_t far = zigzag(operands[i] - *wk_spirv_previous(&history, opcode, i));
        write_varint(near < WK_SPIRV_NEAR ? near : WK_SPIRV_NEAR + far);
        wk_spirv_remember(&history, opcode, i, operands[i], near < WK_SPIRV_NEAR);
    }
}

static bool read_words(uint32_t *words, uint32_t count) {
    return fread(words, sizeof *words, count, stdin) == count;
}

int main(void) {
    static uint32_t operands[UINT16_MAX];
    if (!read_words(operands, WK_SPIRV_HEADER_WORDS)) return 1;
    write_operands(0, operands, WK_SPIRV_HEADER_WORDS);
    for (uint32_t first; read_words(&first, 1);) {
        uint32_t opcode = first & 0xffff, length = first >> 16;
        if (!length || !read_words(operands, length - 1)) return 1;
        if (opcode >= OP_SOURCE && opcode <= OP_MEMBER_NAME) continue;
        write_varint(opcode);
        write_varint(length - 1);
        write_operands(opcode, operands, length - 1);
    }
    return ferror(stdin) || fflush(stdout) || ferror(stdout);
}
