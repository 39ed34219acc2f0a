#include "vulkan/delta_coding.h"

#include <stdlib.h>

typedef struct {
    const unsigned char *next;
    uint32_t *out;
    wk_spirv_history history;
} decoder;

static uint32_t read_varint(decoder *d) {
    uint32_t value = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = *d->next++;
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

static void read_operands(decoder *d, uint32_t opcode, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t zigzag = read_varint(d), *previous = wk_spirv_previous(&d->history, opcode, i);
        *previous += zigzag >> 1 ^ -(zigzag & 1);
        *d->out++ = *previous;
    }
}

uint32_t *wk_vk_decode_module(const unsigned char *bytes, size_t size, size_t *count) {
    uint32_t *words = malloc(size * sizeof *words); // each word took a byte or more
    if (!words) return NULL;
    decoder d = {.next = bytes, .out = words};
    read_operands(&d, 0, WK_SPIRV_HEADER_WORDS);
    while (d.next < bytes + size) {
        uint32_t opcode = read_varint(&d), operands = read_varint(&d);
        *d.out++ = (operands + 1) << 16 | opcode;
        read_operands(&d, opcode, operands);
    }
    *count = (size_t)(d.out - words);
    return words;
}
