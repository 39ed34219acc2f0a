#include "vulkan/delta_coding.h"

#include <stdlib.h>

typedef struct {
    const unsigned char *next;
    uint32_t *out;
    wk_spirv_history history;
} decoder;

static uint64_t read_varint(decoder *d) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = *d->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

static void read_operands(decoder *d, uint32_t opcode, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t code = read_varint(d);
        const bool is_near = code < WK_SPIRV_NEAR;
        const uint32_t zigzag = (uint32_t)(is_near ? code : code - WK_SPIRV_NEAR);
        const uint32_t from =
            is_near ? d->history.newest : *wk_spirv_previous(&d->history, opcode, i);
        *d->out = from + (zigzag >> 1 ^ -(zigzag & 1));
        wk_spirv_remember(&d->history, opcode, i, *d->out++, is_near);
    }
}

uint32_t *wk_vk_decode_module(const unsigned char *bytes, size_t size, size_t *count) {
    uint32_t *words = malloc(size * sizeof *words); // each word took a byte or more
    if (!words) return NULL;
    decoder d = {.next = bytes, .out = words};
    read_operands(&d, 0, WK_SPIRV_HEADER_WORDS);
    while (d.next < bytes + size) {
        const uint32_t opcode = (uint32_t)read_varint(&d), operands = (uint32_t)read_varint(&d);
        *d.out++ = (operands + 1) << 16 | opcode;
        read_operands(&d, opcode, operands);
    }
    *count = (size_t)(d.out - words);
    return words;
}
